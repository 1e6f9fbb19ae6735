# The doubles of libvirt and of NVIDIA's verifier, which docs/doubles.md describes.
find_package(pugixml REQUIRED)
find_package(OpenSSL REQUIRED)
set(fakes ${PROJECT_BINARY_DIR}/fakes)

add_library(fake_libvirt_books STATIC libvirt/books.cc)
target_include_directories(fake_libvirt_books PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fake_libvirt_books PUBLIC hardware pugixml::pugixml)

add_library(fake_libvirt_so SHARED libvirt/library.cc)
target_link_libraries(fake_libvirt_so PRIVATE fake_libvirt_books)
target_link_options(fake_libvirt_so PRIVATE LINKER:--exclude-libs=ALL,-Bsymbolic)
set_target_properties(fake_libvirt_so PROPERTIES OUTPUT_NAME virt SOVERSION 0
                                                 LIBRARY_OUTPUT_DIRECTORY ${fakes})

add_library(fake_signer STATIC verifier/signer.cc)
bulkhead_test_code(fake_signer -O0)
target_include_directories(fake_signer PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(fake_signer PUBLIC hardware
                                  PRIVATE absl::strings nlohmann_json::nlohmann_json OpenSSL::Crypto)

add_executable(fake_nvattest verifier/nvattest.cc)
target_link_libraries(fake_nvattest PRIVATE fake_signer)
set_target_properties(fake_nvattest PROPERTIES OUTPUT_NAME nvattest
                                               RUNTIME_OUTPUT_DIRECTORY ${fakes})
add_dependencies(fakes fake_libvirt_so fake_nvattest)

# For tests that run against them.
add_library(fake_guests STATIC EXCLUDE_FROM_ALL fake_guest.cc fake_libvirt.cc)
bulkhead_test_code(fake_guests -O0)
target_link_libraries(fake_guests PUBLIC built fake_signer
                                  PRIVATE fake_libvirt_books ${CMAKE_DL_LIBS})
add_dependencies(fake_guests fake_libvirt_so fake_nvattest)

bulkhead_test(guest_test SOURCES attestation_test.cc channel_test.cc domain_xml_test.cc
                                 libvirt_test.cc
                         USES guest fake_guests nlohmann_json::nlohmann_json pugixml::pugixml)

bulkhead_test(real_libvirt_test UNLISTED SOURCES real_libvirt_test.cc USES guest pugixml::pugixml)
add_test(NAME real_libvirt COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with_libvirt.sh
                                   $<TARGET_FILE:real_libvirt_test>)
set_tests_properties(real_libvirt PROPERTIES SKIP_RETURN_CODE 77)

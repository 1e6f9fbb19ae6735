find_package(LibArchive REQUIRED)

add_library(test_image STATIC EXCLUDE_FROM_ALL test_image.cc)
bulkhead_test_code(test_image -O0)
target_include_directories(test_image PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(test_image PRIVATE container hardware fmt::fmt LibArchive::LibArchive)

bulkhead_jail_test(real_container_test SOURCES real_container_test.cc
                   USES container hardware test_image fmt::fmt)

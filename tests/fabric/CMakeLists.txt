# The doubles of Fabric Manager and of NVIDIA's gpu-admin-tools, which docs/doubles.md describes.
set(fakes ${PROJECT_BINARY_DIR}/fakes)

add_library(fake_nvfm SHARED nvfm/exports.cc)
target_include_directories(fake_nvfm PRIVATE ${PROJECT_SOURCE_DIR}/src)
set_target_properties(fake_nvfm PROPERTIES OUTPUT_NAME nvfm SOVERSION 1
                                           LIBRARY_OUTPUT_DIRECTORY ${fakes})
add_executable(fake_gpu_admin gpu_admin.cc)
set_target_properties(fake_gpu_admin PROPERTIES OUTPUT_NAME nvidia_gpu_tools.py
                                                RUNTIME_OUTPUT_DIRECTORY ${fakes})
bulkhead_unsanitized(fake_gpu_admin)
target_compile_options(fake_nvfm PRIVATE -O0)
add_custom_target(fabric_fakes DEPENDS fake_nvfm fake_gpu_admin)

add_library(fake_fabric STATIC EXCLUDE_FROM_ALL fake_fabric.cc)
bulkhead_test_code(fake_fabric -O0)
target_link_libraries(fake_fabric PUBLIC fake_machine)
add_dependencies(fake_fabric fabric_fakes)
# That target is in a folder that is read later.
cmake_language(DEFER DIRECTORY ${PROJECT_SOURCE_DIR} CALL add_dependencies fakes fabric_fakes)

bulkhead_test(survey_test SOURCES confidential_test.cc fabric_test.cc survey_test.cc
              USES fake_fabric fake_sysfs formats placement verify vm fmt::fmt)

bulkhead_test(discover_vms_test SOURCES discover_vms_test.cc doctor_vms_test.cc ../cli/program.cc
              USES fake_fabric fake_sysfs nlohmann_json::nlohmann_json)
add_dependencies(discover_vms_test bulkhead)

add_test(NAME vm_demo COMMAND ${PROJECT_SOURCE_DIR}/examples/vm-demo.sh $<TARGET_FILE:bulkhead>)

# The doubles of vendor libraries and programs, which docs/doubles.md describes.
set(fakes ${PROJECT_BINARY_DIR}/fakes)

add_library(fake_silicon STATIC silicon.cc)
target_include_directories(fake_silicon PUBLIC ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
bulkhead_unsanitized(fake_silicon)

function(bulkhead_double name folder output)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  add_library(${name} SHARED ${sources})
  target_link_libraries(${name} PRIVATE fake_silicon ${ARGN})
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/exports.map)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports},-Bsymbolic)
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${output} SOVERSION 1 LINK_DEPENDS ${exports}
                                           LIBRARY_OUTPUT_DIRECTORY ${fakes})
endfunction()
bulkhead_double(fake_nvml nvml nvidia-ml formats hardware fmt::fmt)
bulkhead_double(fake_cuda cuda cuda)
bulkhead_unsanitized(fake_cuda)
bulkhead_double(fake_sysfs sysfs fake-sysfs)
target_sources(fake_sysfs PRIVATE fake_bus.cc)
bulkhead_unsanitized(fake_sysfs)
target_compile_options(fake_sysfs PRIVATE -O0)  # It spends its time in system calls.

function(bulkhead_double_program name source output)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE fake_silicon)
  bulkhead_unsanitized(${name})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME ${output} RUNTIME_OUTPUT_DIRECTORY ${fakes})
endfunction()
bulkhead_double_program(fake_mps tools/mps_control.cc nvidia-cuda-mps-control)
bulkhead_double_program(fake_smi tools/smi.cc nvidia-smi)
bulkhead_double_program(fake_bus tools/bus.cc fake-bus)
target_link_libraries(fake_bus PRIVATE fake_sysfs)

add_custom_target(fakes DEPENDS fake_nvml fake_cuda fake_sysfs fake_mps fake_smi fake_bus)

# For tests that run against them.
add_library(fake_machine STATIC EXCLUDE_FROM_ALL fake_machine.cc)
bulkhead_test_code(fake_machine -O0)
target_link_libraries(fake_machine PUBLIC built hardware fake_silicon)
add_dependencies(fake_machine fakes)

# NVIDIA's header comes with the CUDA toolkit. The tests that need it skip without it.
find_path(NVML_INCLUDE_DIR nvml.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
bulkhead_test(nvml_abi_test SOURCES nvml/abi_test.cc USES fake_machine hardware)
if(NVML_INCLUDE_DIR)
  target_include_directories(nvml_abi_test SYSTEM PRIVATE ${NVML_INCLUDE_DIR})
endif()
find_path(CUDA_INCLUDE_DIR cudaTypedefs.h PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES include)
bulkhead_test(cuda_abi_test SOURCES cuda/abi_test.cc USES fake_machine)
if(CUDA_INCLUDE_DIR)
  target_include_directories(cuda_abi_test SYSTEM PRIVATE ${CUDA_INCLUDE_DIR})
  target_compile_definitions(cuda_abi_test PRIVATE
                             BULKHEAD_CUDA_TYPEDEFS="${CUDA_INCLUDE_DIR}/cudaTypedefs.h")
endif()

# A CUDA program that is linked to the double. Like a user's, it has no sanitizer of this build's.
function(bulkhead_cuda_program name)
  add_executable(${name} EXCLUDE_FROM_ALL cuda_program.cc stunts.cc
                 ${PROJECT_SOURCE_DIR}/src/selftest/cuda_client.cc
                 ${PROJECT_SOURCE_DIR}/src/selftest/probe.cc)
  bulkhead_unsanitized(${name})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -O1 ${ARGN})
  target_link_options(${name} PRIVATE ${ARGN})
  target_link_libraries(${name} PRIVATE fake_cuda)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
endfunction()
bulkhead_cuda_program(cuda_program)
bulkhead_cuda_program(cuda_program_tsan -fsanitize=thread)
bulkhead_limiter(limiter_tsan -fsanitize=thread)

add_library(limited_gpu STATIC EXCLUDE_FROM_ALL limited_gpu.cc)
bulkhead_test_code(limited_gpu -O0)
target_link_libraries(limited_gpu PUBLIC fake_machine selftest)
add_dependencies(limited_gpu cuda_program)

# Apart from the test's body, so that a sanitized build instruments it.
add_library(limiter_board STATIC EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/src/limiter/board.cc)
target_include_directories(limiter_board PRIVATE ${PROJECT_SOURCE_DIR}/src)
bulkhead_test(limiter_test SOURCES board_test.cc loading_test.cc memory_test.cc
              USES limiter_board limited_gpu fmt::fmt)
find_library(CUDART_LIBRARY cudart PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES lib64)
find_program(PTXAS_PROGRAM ptxas PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
target_compile_definitions(limiter_test PRIVATE
                           BULKHEAD_CUDART="${CUDART_LIBRARY}" BULKHEAD_PTXAS="${PTXAS_PROGRAM}")

# The double's kernels take real time, so these run with nothing beside them.
bulkhead_test(turns_test SERIAL SOURCES turns_test.cc USES limited_gpu fmt::fmt)
add_dependencies(turns_test cuda_program_tsan limiter_tsan)
bulkhead_test(throttle_test SERIAL SOURCES throttle_test.cc USES limited_gpu fmt::fmt)

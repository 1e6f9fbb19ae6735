# For `./dev test gpu`, and not for `ctest`: these use the machine's first idle GPU.
bulkhead_test(gpu_test UNLISTED SOURCES gpu_test.cc USES selftest fmt::fmt)
find_program(NVCC_PROGRAM nvcc PATHS ENV CUDA_HOME /usr/local/cuda PATH_SUFFIXES bin)
foreach(name runtime_program bandwidth_program)
  if(NVCC_PROGRAM)
    cmake_path(GET NVCC_PROGRAM PARENT_PATH tools)
    set(source ${CMAKE_CURRENT_SOURCE_DIR}/${name}.cu)
    set(program ${PROJECT_BINARY_DIR}/test/${name})
    add_custom_command(OUTPUT ${program} DEPENDS ${source}
                       COMMAND ${NVCC_PROGRAM} -O2 -L${tools}/../lib64 -o ${program} ${source})
    add_custom_target(${name} DEPENDS ${program})
  else()
    add_custom_target(${name})
  endif()
endforeach()

# The story that `./dev test gpu` tells with a real hog, on the doubles.
add_test(NAME gpu_hog COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/hog_test.py
                              ${PROJECT_BINARY_DIR} OnTheDoubles)

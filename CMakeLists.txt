cmake_minimum_required(VERSION 3.25)
project(bulkhead VERSION 0.1.0 LANGUAGES CXX)

option(BULKHEAD_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(BULKHEAD_FUZZ "Add the target `fuzz`; needs Clang and BULKHEAD_SANITIZE" OFF)
option(BULKHEAD_WERROR "Treat warnings as errors" OFF)
# The libraries' headers take most of the time, and are then read once for each target.
option(CMAKE_UNITY_BUILD "Compile each target as one translation unit" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)  # The doubles of vendor libraries link our own.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# Designated initialisers leave fields out on purpose. Fused multiply-adds would make packing
# scores, and so placements, depend on the compiler's target.
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers -ffp-contract=off)
add_compile_options(-fno-semantic-interposition)
if(BULKHEAD_WERROR)
  add_compile_options(-Werror)
endif()
if(CMAKE_UNITY_BUILD)
  # Each target is then one translation unit, in which a file sees the names of the others.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
  add_compile_options(-Wno-shadow -Wno-subobject-linkage)
  # Such a unit names its files in full, which would keep two checkouts from sharing a cache.
  add_compile_options(-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=)
endif()
if(BULKHEAD_SANITIZE)
  # The checks on pointers that are left out double the time to compile, and mostly repeat ASan's.
  add_compile_options(-Og -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-sanitize=null,alignment,vptr,pointer-overflow,object-size)
  if(NOT BULKHEAD_FUZZ)
    add_compile_options(-fno-sanitize-address-use-after-scope)  # It adds a third.
  endif()
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
else()
  add_compile_options(-O2 -g1)
endif()
if(BULKHEAD_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 reports these falsely inside std::string and std::optional.
  add_compile_options(-Wno-restrict -Wno-maybe-uninitialized)
endif()

find_package(fmt REQUIRED)
find_package(tl-expected REQUIRED)
find_package(absl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(GTest REQUIRED)

enable_testing()
include(cmake/component.cmake)
include(cmake/jail.cmake)

file(GLOB lists CONFIGURE_DEPENDS src/*/CMakeLists.txt src/kube/*/CMakeLists.txt)
file(GLOB test_lists CONFIGURE_DEPENDS tests/*/CMakeLists.txt)
foreach(list ${lists} ${test_lists})
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
add_subdirectory(bench)
include(cmake/install.cmake)

file(GLOB_RECURSE layered CONFIGURE_DEPENDS src/*.h src/*.cc)
add_custom_command(OUTPUT layers.stamp DEPENDS ${layered} docs/architecture.md cmake/layers.cmake
                   COMMENT "Checking what each folder includes"
                   COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
                           -P ${PROJECT_SOURCE_DIR}/cmake/layers.cmake
                   COMMAND ${CMAKE_COMMAND} -E touch layers.stamp)
add_custom_target(layers DEPENDS layers.stamp)
add_dependencies(bulkhead layers)

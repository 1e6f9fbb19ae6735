include(GoogleTest)

# Tests and their rigs cost more to instrument than to run. They are compiled alike in every build,
# at the optimisation `level`, so that a sanitized one finds them in the compiler's cache.
function(bulkhead_test_code name level)
  get_target_property(options ${name} COMPILE_OPTIONS)
  list(FILTER options EXCLUDE REGEX "sanitize|^-O")
  set_target_properties(${name} PROPERTIES COMPILE_OPTIONS "${options};${level}")
  target_compile_definitions(${name} PRIVATE _GLIBCXX_ASSERTIONS)
endfunction()

# Adds a GoogleTest program to the `tests` target and, unless it is UNLISTED, to `ctest`.
# SERIAL tests run with no other beside them.
add_custom_target(tests)
function(bulkhead_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "UNLISTED;SERIAL" "" "SOURCES;USES")
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE ${arg_USES} built GTest::gmock GTest::gtest_main)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_definitions(${name} PRIVATE BULKHEAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  bulkhead_test_code(${name} -O0)
  if(NOT arg_UNLISTED)
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120 NO_PRETTY_VALUES
                         PROPERTIES RUN_SERIAL ${arg_SERIAL})
  endif()
  add_dependencies(tests ${name})
endfunction()

# Makes the current folder a library, and its *_test.cc files the program <name>_test.
# USES is what its headers include, HIDES what only its sources do, TEST_USES what its tests add.
function(bulkhead_component name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "USES;HIDES;TEST_USES")
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  file(GLOB tests CONFIGURE_DEPENDS *_test.cc)
  list(FILTER sources EXCLUDE REGEX "(_test|_flags|/main)\\.cc$")
  add_library(${name} STATIC ${sources})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(${name} PUBLIC ${arg_USES} PRIVATE ${arg_HIDES})
  if(tests)
    bulkhead_test(${name}_test SOURCES ${tests} USES ${name} ${arg_TEST_USES})
  endif()
endfunction()

# For what is loaded into, or stands for, programs that have no sanitizer.
function(bulkhead_unsanitized name)
  foreach(property COMPILE_OPTIONS LINK_OPTIONS)
    get_target_property(options ${name} ${property})
    if(options)
      list(FILTER options EXCLUDE REGEX "sanitize|^-O")
      set_target_properties(${name} PROPERTIES ${property} "${options}")
    endif()
  endforeach()
  target_compile_options(${name} PRIVATE -O2 -U_GLIBCXX_ASSERTIONS)
endfunction()

# Builds `file` into `name`, so that the program needs nothing beside it. `function` of `header`
# returns its bytes. Any further argument is the target that makes it.
function(bulkhead_embed_file name file header function)
  string(MAKE_C_IDENTIFIER ${function} stem)
  set(source ${CMAKE_CURRENT_BINARY_DIR}/${stem}_bytes.cc)
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed.cmake)
  add_custom_command(OUTPUT ${source} DEPENDS ${file} ${ARGN} ${script}
                     COMMAND ${CMAKE_COMMAND} -DFROM=${file} -DTO=${source}
                             -DHEADER=${header} -DFUNCTION=${function} -P ${script})
  target_sources(${name} PRIVATE ${source})
  set_source_files_properties(${source} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endfunction()

# The same for the file of the target `embedded`.
function(bulkhead_embed name embedded header function)
  bulkhead_embed_file(${name} $<TARGET_FILE:${embedded}> ${header} ${function} ${embedded})
endfunction()

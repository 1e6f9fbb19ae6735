find_package(ZLIB REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(bulkhead_bench EXCLUDE_FROM_ALL ${sources})
target_include_directories(bulkhead_bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(bulkhead_bench PRIVATE BULKHEAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_link_libraries(bulkhead_bench PRIVATE formats placement simulation limited_gpu test_daemon
                                             test_scribe fmt::fmt ZLIB::ZLIB)
if(NOT BULKHEAD_SANITIZE)
  add_dependencies(tests bulkhead_bench)  # So that it keeps compiling.
endif()

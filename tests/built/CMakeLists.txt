add_library(built STATIC EXCLUDE_FROM_ALL built.cc)
target_include_directories(built PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(built PRIVATE BULKHEAD_BUILD_DIR="${PROJECT_BINARY_DIR}")

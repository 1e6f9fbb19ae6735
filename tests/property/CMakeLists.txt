add_library(random_scenario STATIC EXCLUDE_FROM_ALL description.cc random_site.cc random_workload.cc)
bulkhead_test_code(random_scenario -O1)
target_include_directories(random_scenario PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(random_scenario PUBLIC model PRIVATE fmt::fmt verify)

# A library, so that it is optimised as test bodies are not.
add_library(oracle STATIC EXCLUDE_FROM_ALL oracle.cc)
bulkhead_test_code(oracle -O1)
target_include_directories(oracle PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(oracle PUBLIC model PRIVATE verify)

bulkhead_test(property_test SOURCES property_test.cc USES oracle placement random_scenario verify)

add_library(pretend_node STATIC EXCLUDE_FROM_ALL pretend_node.cc)
bulkhead_test_code(pretend_node -O1)
target_link_libraries(pretend_node PUBLIC contention)
target_include_directories(pretend_node PUBLIC ${PROJECT_SOURCE_DIR})

bulkhead_test(detection_test SOURCES report_test.cc scenario_test.cc synthetic_test.cc
              USES pretend_node reports)

foreach(resource cpu disk network)
  bulkhead_jail_test(${resource}_hog LAYOUTS hybrid
                     COMMAND unshare --net python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/hogs_test.py
                             $<TARGET_FILE:bulkhead> Hogs.test_${resource})
  set_tests_properties(${resource}_hog.hybrid PROPERTIES RUN_SERIAL ON)
endforeach()

add_library(test_daemon STATIC EXCLUDE_FROM_ALL child.cc daemon.cc)
bulkhead_test_code(test_daemon -O0)
target_link_libraries(test_daemon PUBLIC api fake_machine)
target_include_directories(test_daemon PUBLIC ${PROJECT_SOURCE_DIR})
add_dependencies(test_daemon bulkhead)

find_package(SQLiteCpp REQUIRED)
find_package(yaml-cpp REQUIRED)

bulkhead_test(daemon_test
              SOURCES api_test.cc crash_test.cc health_test.cc job_test.cc policy_test.cc run_test.cc
              USES test_daemon store SQLiteCpp yaml-cpp)
bulkhead_jail_test(users_test SOURCES users_test.cc USES test_daemon test_image)
# With cgroups, jobs are known and stopped by other means.
bulkhead_jail_test(daemon_test LAYOUTS v1 v2
                   COMMAND $<TARGET_FILE:daemon_test> --gtest_filter=Run.*:Restart.*)
add_test(NAME demo COMMAND ${PROJECT_SOURCE_DIR}/examples/demo.sh $<TARGET_FILE:bulkhead>)
set_tests_properties(demo PROPERTIES PASS_REGULAR_EXPRESSION "Job 6 .*Expected to start")

bulkhead_test(sharing_test SOURCES fraction_test.cc mps_test.cc partition_test.cc
              USES test_daemon limited_gpu fmt::fmt)
bulkhead_test(whole_selftest_test SERIAL SOURCES selftest_test.cc USES test_daemon limited_gpu)
bulkhead_jail_test(shared_users_test SOURCES shared_users_test.cc
                   USES test_daemon limited_gpu fmt::fmt)

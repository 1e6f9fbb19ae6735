# A library, so that it is optimised as test bodies are not.
add_library(
  seeded STATIC EXCLUDE_FROM_ALL
  eviction_check.cc
  gang_check.cc
  grounds.cc
  random_policy.cc
  random_trial.cc
  rebuild_check.cc
  referee.cc
  rule_check.cc
  scenario_yaml.cc
  shrink.cc
  standing.cc
  story.cc
  wait_check.cc)
bulkhead_test_code(seeded -O1)
target_link_libraries(seeded PUBLIC fmt::fmt random_scenario simulation PRIVATE oracle verify)

bulkhead_test(seeded_test SOURCES seeded_test.cc USES formats seeded)
bulkhead_test(fault_test SOURCES fault_test.cc USES fmt::fmt formats simulation)

find_package(SQLiteCpp REQUIRED)

add_library(test_scribe STATIC EXCLUDE_FROM_ALL scribe.cc)
bulkhead_test_code(test_scribe -O1)
target_link_libraries(test_scribe PUBLIC evidence PRIVATE formats placement SQLiteCpp fmt::fmt)
target_include_directories(test_scribe PUBLIC ${PROJECT_SOURCE_DIR})

bulkhead_test(evidence_test SOURCES commands_test.cc replay_test.cc tampering_test.cc witness_test.cc
              USES test_scribe test_daemon fmt::fmt)
bulkhead_jail_test(evidence_test LAYOUTS v2
                   COMMAND $<TARGET_FILE:evidence_test> --gtest_filter=EvidenceUsers.*)

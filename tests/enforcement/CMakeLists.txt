bulkhead_jail_test(enforcement_test
                   SOURCES resident.cc kernel_test.cc commands_test.cc
                   USES doctor fake_machine nlohmann_json::nlohmann_json)
add_dependencies(enforcement_test bulkhead)

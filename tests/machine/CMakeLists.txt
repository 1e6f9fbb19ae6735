bulkhead_test(monitor_test SOURCES monitor_test.cc USES fake_machine formats node fmt::fmt)
bulkhead_test(fitting_test SOURCES fitting_test.cc USES fake_machine formats node fmt::fmt)
bulkhead_test(gpu_meter_test SOURCES gpu_meter_test.cc USES fake_machine meter fmt::fmt)

bulkhead_test(top_test SOURCES top_test.cc ../cli/program.cc
              USES api fake_machine hardware fmt::fmt nlohmann_json::nlohmann_json)
add_dependencies(top_test bulkhead)

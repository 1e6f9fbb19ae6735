bulkhead_test(program_test SOURCES program.cc program_test.cc simulate_test.cc
              USES nlohmann_json::nlohmann_json)
add_dependencies(program_test bulkhead)

bulkhead_test(discover_test SOURCES program.cc discover_test.cc
              USES container fake_machine nlohmann_json::nlohmann_json)
add_dependencies(discover_test bulkhead)

# Black-box cases that are kept outside the repository. Skipped where they are absent.
foreach(command place simulate discover audit)
  add_test(NAME acceptance.${command}
           COMMAND sh -c "test -f \"$0\" || exit 77; exec python3 -B \"$0\" ${command}"
                   ../shared/acceptance/scenarios.py
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(acceptance.${command} PROPERTIES ENVIRONMENT BULKHEAD=$<TARGET_FILE:bulkhead>
                                                        SKIP_RETURN_CODE 77)
endforeach()

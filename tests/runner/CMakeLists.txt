# The same tests run without cgroups, and with them in the jail.
bulkhead_test(runner_test SOURCES runner_test.cc USES node fmt::fmt)
add_dependencies(runner_test bulkhead)
bulkhead_jail_test(runner_test COMMAND $<TARGET_FILE:runner_test>)

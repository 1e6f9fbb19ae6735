find_package(CLI11 REQUIRED)
bulkhead_component(cli
  USES placement reports verify
  HIDES
    audit formats importer kube kube_scheduler overview policy simulation
    api container doctor evidence hardware node selftest server undo usage vm
    CLI11::CLI11 fmt::fmt
  TEST_USES api)

file(GLOB flags CONFIGURE_DEPENDS *_flags.cc)
add_executable(bulkhead main.cc ${flags})
target_link_libraries(bulkhead PRIVATE cli formats version CLI11::CLI11 fmt::fmt)
# CLI11 takes long to optimise, but every command waits for it.
target_compile_options(bulkhead PRIVATE $<IF:$<BOOL:${BULKHEAD_SANITIZE}>,-O0,-O1>)

set(src ${PROJECT_SOURCE_DIR}/src)
file(GLOB harnesses CONFIGURE_DEPENDS *_harness.cc)
# Not the component: watch_harness.cc stands in for its link.
list(APPEND harnesses ${src}/kube/client/roster.cc ${src}/kube/client/watch.cc)

if(NOT BULKHEAD_FUZZ)
  bulkhead_test(fuzz_replay_test SOURCES replay_test.cc ${harnesses}
                USES api evidence formats guest hardware importer kube kube_driver meter server usage
                     absl::strings fmt::fmt)
  return()
endif()

find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED COMPONENTS Crypto)
find_package(pugixml REQUIRED)
find_package(simdjson REQUIRED)
find_package(yaml-cpp REQUIRED)

add_executable(fuzz main.cc ${harnesses})
target_include_directories(fuzz PRIVATE ${PROJECT_SOURCE_DIR})
target_link_options(fuzz PRIVATE -fsanitize=fuzzer)
target_link_libraries(fuzz PRIVATE formats model verify isolation absl::strings absl::time fmt::fmt
                                   OpenSSL::Crypto pugixml::pugixml simdjson::simdjson
                                   ${YAML_LIBRARY})
set_target_properties(fuzz PROPERTIES UNITY_BUILD_MODE GROUP)
set_source_files_properties(${harnesses} PROPERTIES UNITY_GROUP harnesses)

# The other components would bring most of the tree with them, so only their parsers are compiled.
function(fuzz_sources folder)
  list(TRANSFORM ARGN REPLACE "(.+)" "${src}/${folder}/\\1.cc" OUTPUT_VARIABLE patterns)
  file(GLOB sources CONFIGURE_DEPENDS ${patterns})
  list(FILTER sources EXCLUDE REGEX "_test\\.cc$")
  string(MAKE_C_IDENTIFIER ${folder} group)
  target_sources(fuzz PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
endfunction()

fuzz_sources(api bytes_json http_message url)
fuzz_sources(evidence decoding encoding examination history lines links replay replica seal)
fuzz_sources(guest definition domain_xml pinning receipt shielding)
fuzz_sources(hardware file)
fuzz_sources(importer *)
fuzz_sources(kube cluster dra group_mark host objects pod pod_requests quantity queues
             selection supply yaml_json)
fuzz_sources(kube/driver bulletin throttle_order warrant wire)
fuzz_sources(meter report_line)
fuzz_sources(reports text)
fuzz_sources(server application request_body)
fuzz_sources(usage calendar)

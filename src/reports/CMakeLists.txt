bulkhead_component(reports USES capacity contention model policy simulation nlohmann_json::nlohmann_json
                   HIDES isolation absl::strings fmt::fmt TEST_USES formats)

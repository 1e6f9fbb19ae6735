// Arguments, paths and output in JSON, which can hold only UTF-8. Other bytes travel as
// {"base64": "..."}.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace bulkhead {

[[nodiscard]] nlohmann::ordered_json BytesJson(std::string_view bytes);
[[nodiscard]] nlohmann::ordered_json BytesListJson(std::span<const std::string> items);
// Absent if it has neither form.
[[nodiscard]] std::optional<std::string> BytesFrom(const nlohmann::ordered_json& json);

}  // namespace bulkhead

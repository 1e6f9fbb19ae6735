#include "api/bytes_json.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "formats/text.h"

namespace bulkhead {

nlohmann::ordered_json BytesJson(std::string_view bytes) {
  if (ValidUtf8Bytes(bytes) == bytes.size()) return bytes;
  return {{"base64", absl::Base64Escape({bytes.data(), bytes.size()})}};
}

nlohmann::ordered_json BytesListJson(std::span<const std::string> items) {
  auto list = nlohmann::ordered_json::array();
  for (const std::string& item : items) list.push_back(BytesJson(item));
  return list;
}

std::optional<std::string> BytesFrom(const nlohmann::ordered_json& json) {
  if (json.is_string()) return json.get<std::string>();
  const auto encoded = json.find("base64");
  std::string bytes;
  if (encoded == json.end() || !encoded->is_string() ||
      !absl::Base64Unescape(encoded->get_ref<const std::string&>(), &bytes)) {
    return std::nullopt;
  }
  return bytes;
}

}  // namespace bulkhead

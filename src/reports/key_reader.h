// Reads back the JSON that a report has written, which may since have been damaged.
#pragma once

#include <cmath>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>

#include "reports/json.h"

namespace bulkhead {

// Reads the keys of one object, and notes in `fault` the first that is missing or wrong.
class KeyReader {
 public:
  KeyReader(const Json& object, std::string& fault, std::string prefix = "")
      : object_(object), fault_(fault), prefix_(std::move(prefix)) {}

  // Null if it is missing.
  [[nodiscard]] const Json& At(const char* key) const {
    static const Json kNull;
    const auto found = object_.find(key);
    return found == object_.end() ? kNull : *found;
  }
  bool Require(bool good, const char* key) {
    if (!good && fault_.empty()) fault_ = prefix_ + key;
    return good;
  }

  std::string Text(const char* key) {
    return Require(At(key).is_string(), key) ? At(key).get<std::string>() : "";
  }
  bool Flag(const char* key) { return Require(At(key).is_boolean(), key) && At(key).get<bool>(); }
  double Figure(const char* key, double most) {
    const double figure = At(key).is_number() ? At(key).get<double>() : -1;
    return Require(figure >= 0 && figure <= most, key) ? figure : 0;
  }
  Time Moment(const char* key) { return Time(std::llround(Figure(key, 1e12) * 1000)); }
  KeyReader Object(const char* key) {
    Require(At(key).is_object(), key);
    return {At(key), fault_, prefix_ + key + "."};
  }

  template <typename Enum>
  Enum Choice(const char* key) {
    return Choice<Enum>(key, At(key));
  }
  // For an item of the list at `key`.
  template <typename Enum>
  Enum Choice(const char* key, const Json& item) {
    const std::optional<Enum> choice =
        FromName<Enum>(item.is_string() ? item.get<std::string>() : "");
    return Require(choice.has_value(), key) ? *choice : Enum{};
  }

 private:
  const Json& object_;
  std::string& fault_;
  std::string prefix_;
};

}  // namespace bulkhead

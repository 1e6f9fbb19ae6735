// Lists in JSON that are too long to be held twice.
#pragma once

#include <ostream>
#include <string_view>
#include <utility>

#include "reports/json.h"

namespace bulkhead {

// Writes `,"key":[...]`, with a line for each of `items`.
void WriteList(std::string_view key, const auto& items, auto json_of, std::ostream& out) {
  out << ",\n\"" << key << "\":[";
  std::string_view separator = "\n";
  for (const auto& item : items) {
    if (!out) return;
    out << std::exchange(separator, ",\n") << Dump(json_of(item));
  }
  out << ']';
}

}  // namespace bulkhead

// `bulkhead status` and `bulkhead why`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"

namespace bulkhead {

struct StatusOptions {
  std::vector<std::string> ids;  // If any, only these are shown.
  std::optional<std::string> user;
  OutputOptions output;
};

[[nodiscard]] Exit RunStatus(const StatusOptions& options);

struct WhyOptions {
  std::string id;
  std::vector<std::string> dumps;  // If there are any, `id` names a pod in them.
  std::string space;               // That pod's namespace, unless `id` has it.
  OutputOptions output;
};

[[nodiscard]] Exit RunWhy(const WhyOptions& options);

}  // namespace bulkhead

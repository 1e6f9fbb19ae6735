// `bulkhead audit`, `bulkhead impact` and `bulkhead why --from`.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "cli/console.h"
#include "cli/status_command.h"
#include "cli/subject.h"

namespace bulkhead {

struct AuditOptions {
  SubjectOptions subject;
  bool starter_policy = false;
  bool starter_fleet = false;
  bool strict = false;              // A warning fails it too.
  std::optional<std::string> html;  // The file to draw it in.
  OutputOptions output;
};

[[nodiscard]] Exit RunAudit(const AuditOptions& options);

struct ImpactOptions {
  SubjectOptions subject;
  std::map<std::string, std::string> versions;  // By component.
  bool drain = false;
  std::vector<std::string> advisories;
  std::vector<std::string> nodes;
  std::vector<std::string> labels;
  std::optional<int> at_once;
  OutputOptions output;
};

[[nodiscard]] Exit RunImpact(const ImpactOptions& options);

[[nodiscard]] Exit RunWhyPod(const WhyOptions& options);

}  // namespace bulkhead

// `bulkhead evidence` and `bulkhead history`.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/console.h"

namespace bulkhead {

struct EvidenceOptions {
  std::string state;  // A host's folder, to read in place of asking the daemon.
  std::int64_t from = 1;
  bool json = false;
};

struct VerifyEvidenceOptions {
  std::string file;
  std::vector<std::string> keys;
  std::vector<std::string> checkpoints;
  OutputOptions output;
};

struct HistoryOptions {
  std::string file;  // An export. With neither this nor `state`, the daemon is asked.
  std::string state;
  std::string gpu;
  std::string since;
  std::string until;
  OutputOptions output;
};

[[nodiscard]] Exit RunEvidenceExport(const EvidenceOptions& options);
[[nodiscard]] Exit RunEvidenceCheckpoint(const EvidenceOptions& options);
[[nodiscard]] Exit RunEvidenceKey(const EvidenceOptions& options);
[[nodiscard]] Exit RunEvidenceVerify(const VerifyEvidenceOptions& options);
[[nodiscard]] Exit RunHistory(const HistoryOptions& options);

}  // namespace bulkhead

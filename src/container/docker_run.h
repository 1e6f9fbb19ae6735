// `docker run`, in Bulkhead's words. podman and nerdctl take the same flags.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bulkhead::oci {

// True if `word` is one of the words of `spaced`.
[[nodiscard]] bool IsAmong(const std::string& word, std::string_view spaced);

struct Translation {
  std::string command;               // For a shell. Empty with no image, or with hundreds of flags.
  std::vector<std::string> dropped;  // The flags that have no equivalent.
  bool keeps_cgroup = false;         // podman was told to stay in its caller's.
};

// `arguments` are those after `run`.
[[nodiscard]] Translation TranslateDockerRun(std::span<const std::string> arguments,
                                             std::string_view verb);

}  // namespace bulkhead::oci

#include "container/docker_run.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "container/environment.h"
#include "container/mounts.h"

namespace bulkhead::oci {
namespace {

using Words = std::vector<std::string>;

constexpr std::size_t kMostFlags = 256;

// Every other flag takes a value.
constexpr std::string_view kSwitches =
    "-d -i -t -P -q --detach --interactive --tty --rm --init --privileged --read-only --quiet "
    "--publish-all --no-healthcheck --oom-kill-disable --sig-proxy --disable-content-trust --help "
    "--use-api-socket --replace --rmi --env-host --http-proxy --no-hosts --no-hostname --passwd "
    "--read-only-tmpfs --rootfs --tls-verify --unsetenv-all --insecure-registry";

std::string Quote(const std::string& word) {
  const auto is_plain = [](char letter) {
    return absl::ascii_isalnum(letter) ||
           std::string_view("%+,-./:=@_").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return word;
  // The message is shown on one line, so control characters need bash's $'...'.
  const bool escapes = std::ranges::any_of(word, absl::ascii_iscntrl);
  std::string quoted = escapes ? "$'" : "'";
  for (const char letter : word) {
    if (escapes && (absl::ascii_iscntrl(letter) || letter == '\\' || letter == '\'')) {
      quoted += fmt::format("\\x{:02x}", static_cast<int>(letter));
    } else {
      quoted += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
  }
  return quoted + "'";
}

struct Flag {
  std::string name;
  std::string value;
};

// Takes the flags off the front of `words`.
std::vector<Flag> TakeFlags(std::span<const std::string>& words) {
  const auto take = [&] {
    if (words.empty()) return std::string();
    return std::exchange(words, words.subspan(1)).front();
  };
  std::vector<Flag> flags;
  while (!words.empty() && words.front().starts_with('-') && flags.size() <= kMostFlags) {
    const std::string word = take();
    if (word == "--") break;
    if (word.starts_with("--")) {
      const std::size_t equals = word.find('=');
      if (equals != std::string::npos) {
        flags.push_back({word.substr(0, equals), word.substr(equals + 1)});
      } else {
        flags.push_back({word, IsAmong(word, kSwitches) ? "" : take()});
      }
      continue;
    }
    for (std::size_t at = 1; at < word.size() && flags.size() <= kMostFlags; ++at) {
      Flag& flag = flags.emplace_back(Flag{.name = {'-', word[at]}});
      const std::string_view rest = std::string_view(word).substr(at + 1);
      if (IsAmong(flag.name, kSwitches) && !rest.starts_with('=')) continue;
      flag.value = rest.empty() ? take() : std::string(rest.substr(rest.starts_with('=') ? 1 : 0));
      break;
    }
  }
  return flags;
}

// Docker's units are powers of 1024, however they are spelt.
std::optional<std::string> Size(const std::string& text) {
  const std::size_t digits = std::min(text.find_first_not_of("0123456789."), text.size());
  const std::string unit = absl::AsciiStrToUpper(text.substr(digits, 1));
  if (digits == 0) return std::nullopt;
  if (unit.empty() || unit == "B") return text.substr(0, digits) + "B";
  if (!IsAmong(unit, "K M G T")) return std::nullopt;
  return text.substr(0, digits) + unit + "iB";
}

std::optional<std::string> Bound(const std::string& source, const std::string& target,
                                 bool read_only) {
  // Any other source names one of Docker's volumes.
  if (!source.starts_with('/') && !source.starts_with('.')) return std::nullopt;
  std::string text = source + (target == source ? "" : ":" + target) + (read_only ? ":ro" : "");
  if (!ParseMount(text)) return std::nullopt;
  return text;
}

std::optional<std::string> FromVolume(const std::string& text) {
  const Words parts = absl::StrSplit(text, ':');
  if (parts.size() < 2) return std::nullopt;
  const Words options = absl::StrSplit(parts.size() > 2 ? parts[2] : "", ',');
  return Bound(parts[0], parts[1], std::ranges::count(options, "ro") > 0);
}

std::optional<std::string> FromMount(const std::string& text) {
  std::map<std::string, std::string> fields;
  for (const std::string& field : Words(absl::StrSplit(text, ','))) {
    const Words pair = absl::StrSplit(field, absl::MaxSplits('=', 1));
    fields[pair[0]] = pair.size() > 1 ? pair[1] : "true";
  }
  if (fields["type"] != "bind") return std::nullopt;
  return Bound(fields["source"] + fields["src"],
               fields["target"] + fields["dst"] + fields["destination"],
               IsAmong(fields["readonly"] + fields["ro"], "true 1"));
}

std::optional<std::string> GpuCount(std::string text) {
  std::erase(text, '"');
  if (text.starts_with("device=")) {
    const Words parts = absl::StrSplit(text.substr(0, text.find(",capabilities")), ',');
    return std::to_string(parts.size());
  }
  if (text.starts_with("count=")) text.erase(0, text.find('=') + 1);
  int count = 0;
  if (!absl::SimpleAtoi(text.substr(0, text.find(',')), &count) || count < 0) return std::nullopt;
  return std::to_string(count);
}

// Those that ask for what a container has here anyway.
bool IsNeedless(const Flag& flag) {
  return IsAmong(flag.name, "-i -t -q --interactive --tty --quiet --rm --init") ||
         IsAmong(flag.name + "=" + flag.value, "--net=host --network=host --runtime=nvidia");
}

std::string Dropped(const Flag& flag) {
  std::string text =
      flag.value.empty() ? Quote(flag.name) : Quote(flag.name) + " " + Quote(flag.value);
  const auto hint = [&](std::string_view names, std::string_view words) {
    if (IsAmong(flag.name, names)) text += fmt::format(" ({})", words);
  };
  hint("--gpus", "ask for a number with --gpus");
  hint("-d --detach", "use `bulkhead submit`");
  hint("-p --publish", "the network is the host's");
  hint("-u --user", "it runs as you");
  hint("-w --workdir", "the current directory is mounted, and a command starts there");
  hint("--ipc", "/dev/shm may already grow to half of memory");
  return text;
}

class Translator {
 public:
  // False if it has no equivalent.
  bool Add(const Flag& flag) {
    if (IsAmong(flag.name, "-v --volume")) return Pass("--mount", FromVolume(flag.value));
    if (flag.name == "--mount") return Pass("--mount", FromMount(flag.value));
    if (flag.name == "--shm-size") return Pass("--shm-size", Size(flag.value));
    if (IsAmong(flag.name, "-m --memory")) return Pass("--memory", Size(flag.value));
    if (flag.name == "--cpus") return Pass("--cpu", flag.value);
    if (flag.name == "--gpus") return Pass("--gpus", GpuCount(flag.value));
    if (flag.name == "--name") return Pass("--name", flag.value);
    if (IsAmong(flag.name, "-e --env")) return Assign(flag.value);
    return IsNeedless(flag);
  }

  std::string Command(std::string_view verb, std::span<const std::string> rest) const {
    Words words = assignments_;
    words.push_back(fmt::format("bulkhead {} --image {}", verb, Quote(rest.front())));
    words.insert(words.end(), flags_.begin(), flags_.end());
    if (rest.size() > 1) words.emplace_back("--");
    for (const std::string& word : rest.subspan(1)) words.push_back(Quote(word));
    return absl::StrJoin(words, " ");
  }

 private:
  bool Pass(const std::string& name, const std::optional<std::string>& value) {
    if (value) flags_.push_back(name + " " + Quote(*value));
    return value.has_value();
  }

  bool Assign(const std::string& pair) {
    const std::string name = pair.substr(0, pair.find('='));
    const auto fits = [](char letter) { return absl::ascii_isalnum(letter) || letter == '_'; };
    if (name.empty() || absl::ascii_isdigit(name[0]) || !std::ranges::all_of(name, fits) ||
        DescribesHost(name) || name.ends_with("_VISIBLE_DEVICES")) {
      return false;
    }
    if (name != pair) assignments_.push_back(name + "=" + Quote(pair.substr(name.size() + 1)));
    return true;
  }

  Words assignments_;
  Words flags_;
};

}  // namespace

bool IsAmong(const std::string& word, std::string_view spaced) {
  return word.find(' ') == std::string::npos &&
         fmt::format(" {} ", spaced).find(" " + word + " ") != std::string::npos;
}

Translation TranslateDockerRun(std::span<const std::string> arguments, std::string_view verb) {
  Translation translation;
  Translator translator;
  const std::vector<Flag> flags = TakeFlags(arguments);
  if (flags.size() > kMostFlags) return translation;
  for (const Flag& flag : flags) {
    if (flag.name == "--cgroups") translation.keeps_cgroup = IsAmong(flag.value, "disabled split");
    if (!translator.Add(flag)) translation.dropped.push_back(Dropped(flag));
  }
  if (!arguments.empty()) translation.command = translator.Command(verb, arguments);
  return translation;
}

}  // namespace bulkhead::oci

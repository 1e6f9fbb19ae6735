#include "kube/credentials.h"

#include <absl/strings/ascii.h>
#include <absl/time/clock.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <map>

#include "formats/encoding.h"
#include "formats/input_file.h"
#include "hardware/file.h"
#include "hardware/subprocess.h"
#include "kube/objects.h"

namespace bulkhead::kube {
namespace {

constexpr std::size_t kMostSecretBytes = 1 << 20;

tl::unexpected<Error> PluginError(const ExecPlugin& plugin, std::string_view problem) {
  // Arguments put in the command by mistake are still arguments.
  const std::string name = plugin.command.substr(0, plugin.command.find_first_of(" \t\n"));
  return tl::unexpected(Error{fmt::format("the credential plugin {} {}", name, problem)});
}

// `Subprocess` will not do: it mixes a program's errors into its output, and quotes both.
Result<pid_t> SpawnPlugin(const ExecPlugin& plugin, const Descriptor& output) {
  std::vector<char*> words = Pointers(plugin.arguments);
  words.insert(words.begin(), const_cast<char*>(plugin.command.c_str()));

  std::map<std::string_view, const char*> variables;
  const auto set = [&](const char* pair) { variables[{pair, std::strcspn(pair, "=")}] = pair; };
  for (char** pair = environ; *pair != nullptr; ++pair) set(*pair);
  for (const std::string& pair : plugin.environment) set(pair.c_str());
  std::vector<char*> environment;
  for (const auto& [name, pair] : variables) environment.push_back(const_cast<char*>(pair));
  environment.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t pid = 0;
  const int code =
      posix_spawnp(&pid, words[0], &actions, nullptr, words.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (code == 0) return pid;
  return PluginError(plugin, fmt::format("cannot be run; install it, or put it on the PATH ({})",
                                         std::strerror(code)));
}

Result<std::string> RunPlugin(const ExecPlugin& plugin) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot run the credential plugin");
  const Descriptor ours(ends[0]);
  const Result<pid_t> pid = SpawnPlugin(plugin, Descriptor(ends[1]));
  if (!pid) return tl::unexpected(pid.error());

  // Its exit ends the wait, and not the end of its output: a browser that it opened may keep that.
  const absl::Time deadline = absl::Now() + absl::Milliseconds(plugin.patience.count());
  pollfd watched{ours.get(), POLLIN};
  std::string said;
  int status = 0;
  bool exited = false;
  while (said.size() <= kMostSecretBytes && (exited || absl::Now() < deadline)) {
    if (poll(&watched, 1, exited ? 0 : 5) > 0) {
      std::array<char, 4096> bytes{};
      const ssize_t count = TEMP_FAILURE_RETRY(read(ours.get(), bytes.data(), bytes.size()));
      if (count > 0) said.append(bytes.data(), count);
      if (count <= 0) watched.fd = -1;
    } else if (exited) {
      break;
    } else {
      exited = waitpid(*pid, &status, WNOHANG) != 0;
    }
  }
  if (!exited) {
    kill(*pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(*pid, nullptr, 0));
  }
  if (said.size() > kMostSecretBytes) return PluginError(plugin, "printed more than 1MiB");
  if (exited && status == 0) return said;
  const std::string problem =
      !exited             ? fmt::format("has not finished in {} s", plugin.patience / Seconds(1))
      : WIFEXITED(status) ? fmt::format("failed with exit status {}", WEXITSTATUS(status))
                          : fmt::format("was killed by signal {}", WTERMSIG(status));
  return PluginError(plugin, problem + "; run `kubectl version` to log in, or to see its errors");
}

}  // namespace

Result<Identity> Keyring::Current(absl::Time now) {
  Result<void> renewed;
  if (login_.plugin) {
    if (now >= expiry_) renewed = AskPlugin();
  } else if (!login_.token_file.empty()) {
    renewed = ReadTokenFile();
  }
  if (!renewed) return tl::unexpected(renewed.error());
  if (!login_.certificate_file.empty()) ReadCertificateFiles();
  // It goes in a header.
  if (std::ranges::any_of(login_.fixed.token, absl::ascii_iscntrl))
    return tl::unexpected(Error{"the token has a line break or a control character in it"});
  return login_.fixed;
}

Result<void> Keyring::ReadTokenFile() {
  Result<std::vector<InputText>> read = ReadInputFiles({&login_.token_file, 1}, kMostSecretBytes);
  if (read && DecodeText(read->front().bytes)) {
    std::string& token = read->front().bytes;
    absl::StripAsciiWhitespace(&token);
    if (!token.empty()) login_.fixed.token = std::move(token);
  }
  if (!login_.fixed.token.empty()) return {};
  // The path is left out, in case a token was put in its place.
  return tl::unexpected(
      Error{"the user's tokenFile is missing, empty or unreadable, or is over 1 MiB"});
}

void Keyring::ReadCertificateFiles() {
  std::string certificate = ReadWhole(login_.certificate_file).value_or("");
  std::string key = ReadWhole(login_.key_file).value_or("");
  if (certificate.empty() || key.empty()) return;
  login_.fixed.certificate = std::move(certificate);
  login_.fixed.key = std::move(key);
}

Result<void> Keyring::AskPlugin() {
  const ExecPlugin& plugin = *login_.plugin;
  Result<std::string> said = RunPlugin(plugin);
  if (!said) return tl::unexpected(said.error());
  bool understood = false;
  Identity identity;
  std::string expires;
  const Result<Reading> read = ReadObjects("", *said, [&](const Object& object) -> Result<void> {
    understood =
        object.kind == "ExecCredential" && object.value["apiVersion"].View() == plugin.api_version;
    const Value status = object.value["status"];
    identity = {.token = status["token"].Text(),
                .certificate = status["clientCertificateData"].Text(),
                .key = status["clientKeyData"].Text()};
    expires = status["expirationTimestamp"].Text();
    return {};
  });
  if (!read || !understood)
    return PluginError(plugin, "did not print an ExecCredential of " + plugin.api_version);
  if (identity == Identity() || identity.certificate.empty() != identity.key.empty())
    return PluginError(plugin, "must give a token, or a certificate with its key");
  absl::Time expiry = absl::InfiniteFuture();
  if (!expires.empty() && !absl::ParseTime(absl::RFC3339_full, expires, &expiry, nullptr))
    return PluginError(plugin, "gave an expirationTimestamp that is not an RFC 3339 time");
  login_.fixed = std::move(identity);
  expiry_ = expiry;
  return {};
}

}  // namespace bulkhead::kube

#include "hardware/subprocess.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <utility>

namespace bulkhead {
namespace {

constexpr std::size_t kMostOutput = 1 << 20;
constexpr int kCannotRun = 127;

// libc's own functions would wait for the parent's other threads.
bool Become(const Credentials& user) {
  return user.uid == geteuid() ||
         (syscall(SYS_setgroups, user.groups.size(), user.groups.data()) == 0 &&
          syscall(SYS_setresgid, user.gid, user.gid, user.gid) == 0 &&
          syscall(SYS_setresuid, user.uid, user.uid, user.uid) == 0);
}

}  // namespace

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> ToolEnvironment() {
  std::vector<std::string> pairs;
  for (char** pair = environ; *pair != nullptr; ++pair) {
    for (const char* start : {"PATH=", "LD_LIBRARY_PATH=", "BULKHEAD_FAKE_"}) {
      if (std::string_view(*pair).starts_with(start)) pairs.emplace_back(*pair);
    }
  }
  return pairs;
}

Result<Subprocess> Subprocess::Start(const Command& command) {
  const std::string& name = command.words.front();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot run " + name);
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const std::vector<char*> words = Pointers(command.words);
  const std::vector<char*> environment = Pointers(command.environment);
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot run " + name);
  if (pid > 0) return Subprocess(name, pid, std::move(ours));

  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(theirs.get(), stream);
  close_range(STDERR_FILENO + 1, ~0U, 0);
  if (!command.user || Become(*command.user)) execvpe(words[0], words.data(), environment.data());
  _exit(kCannotRun);
}

Subprocess::Subprocess(std::string name, pid_t pid, Descriptor line)
    : name_(std::move(name)), pid_(pid), line_(std::move(line)) {}

Subprocess::Subprocess(Subprocess&& other) noexcept
    : name_(std::move(other.name_)),
      pid_(std::exchange(other.pid_, 0)),
      line_(std::move(other.line_)),
      heard_(std::move(other.heard_)) {}

Subprocess::~Subprocess() { Kill(); }

void Subprocess::Kill() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
  pid_ = 0;
}

void Subprocess::Say(std::string_view line) {
  const std::string text = fmt::format("{}\n", line);
  send(line_.get(), text.data(), text.size(), MSG_NOSIGNAL);
}

Result<bool> Subprocess::Listen(Duration patience) {
  pollfd watched{line_.get(), POLLIN};
  if (heard_.size() > kMostOutput ||
      TEMP_FAILURE_RETRY(poll(&watched, 1, static_cast<int>(patience.count()))) <= 0) {
    return tl::unexpected(
        Error{fmt::format("{} has not answered in {} s", name_, patience / Seconds(1))});
  }
  std::array<char, 4096> bytes{};
  const ssize_t count = read(line_.get(), bytes.data(), bytes.size());
  if (count > 0) heard_.append(bytes.data(), count);
  return count > 0;
}

Result<std::string> Subprocess::Hear(Duration patience) {
  while (heard_.find('\n') == std::string::npos) {
    const Result<bool> more = Listen(patience);
    if (!more) return tl::unexpected(more.error());
    if (*more) continue;
    const Result<std::string> rest = Finish(patience);
    return tl::unexpected(rest ? Error{name_ + " has ended"} : rest.error());
  }
  std::string line = heard_.substr(0, heard_.find('\n'));
  heard_.erase(0, line.size() + 1);
  return line;
}

Result<std::string> Subprocess::Finish(Duration patience) {
  shutdown(line_.get(), SHUT_WR);
  Result<bool> more = true;
  while (more && *more) more = Listen(patience);
  if (!more) return tl::unexpected(more.error());
  int status = 0;
  if (pid_ != 0) TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = 0;
  std::string said = std::exchange(heard_, {});
  absl::StripAsciiWhitespace(&said);
  if (status == 0) return said;
  if (said.empty()) {
    said = WIFSIGNALED(status) ? fmt::format("killed by signal {}", WTERMSIG(status))
           : WEXITSTATUS(status) == kCannotRun ? "it is not installed, or cannot be run"
                                               : fmt::format("exit status {}", WEXITSTATUS(status));
  }
  return tl::unexpected(Error{fmt::format("{}: {}", name_, said.substr(0, said.find('\n')))});
}

Result<std::string> Consult(const Subprocess::Command& command, std::string_view input,
                            Duration patience) {
  Result<Subprocess> program = Subprocess::Start(command);
  if (!program) return tl::unexpected(program.error());
  if (!input.empty()) program->Say(input);
  return program->Finish(patience);
}

}  // namespace bulkhead

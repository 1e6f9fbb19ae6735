#include "container/tool.h"

#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "hardware/file.h"
#include "hardware/subprocess.h"

namespace bulkhead::oci {
namespace {

[[noreturn]] void BecomeTool(const ToolCall& call, std::vector<int> fds) {
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  const int count = static_cast<int>(fds.size());
  // Moved out of the way first, since one may have the number that another is to get.
  for (int& fd : fds) fd = fcntl(fd, F_DUPFD, count);
  for (int number = 0; number < count; ++number) dup2(fds[number], number);
  close_range(count, ~0U, 0);
  if (chdir(call.directory.c_str()) == 0) {
    execve(call.command[0].c_str(), Pointers(call.command).data(),
           Pointers(call.environment).data());
  }
  dprintf(STDERR_FILENO, "cannot run %s: %s", call.command[0].c_str(), std::strerror(errno));
  _exit(127);
}

std::string Contents(const Descriptor& file) {
  std::string bytes(std::max<off_t>(0, lseek(file.get(), 0, SEEK_END)), '\0');
  bytes.resize(std::max<ssize_t>(0, pread(file.get(), bytes.data(), bytes.size(), 0)));
  return bytes;
}

std::string LastLines(const std::string& text) {
  constexpr std::ptrdiff_t kLines = 3;
  const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  return absl::StrJoin(lines.end() - std::min(kLines, std::ssize(lines)), lines.end(), " ");
}

}  // namespace

std::optional<std::string> FindTool(std::string_view name, std::string_view path) {
  const std::vector<std::string> folders = absl::StrSplit(std::string(path), ':');
  for (const std::string& folder : folders) {
    const std::string file = fmt::format("{}/{}", folder, name);
    std::error_code ignored;
    if (folder.starts_with('/') && access(file.c_str(), X_OK) == 0 &&
        std::filesystem::is_regular_file(file, ignored)) {
      return file;
    }
  }
  return std::nullopt;
}

Result<std::string> RunTool(const ToolCall& call) {
  // Files and not pipes, because a runtime leaves its container holding them.
  const Descriptor input(open("/dev/null", O_RDONLY | O_CLOEXEC));
  const Descriptor output(memfd_create("output", MFD_CLOEXEC));
  const Descriptor errors(memfd_create("errors", MFD_CLOEXEC));
  if (!input || !output || !errors) return SystemError("cannot run " + call.command[0]);
  std::vector<int> fds = {input.get(), call.output >= 0 ? call.output : output.get(), errors.get()};
  fds.insert(fds.end(), call.inherited.begin(), call.inherited.end());

  const pid_t child = fork();
  if (child == 0) BecomeTool(call, std::move(fds));
  int status = 0;
  if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0) {
    return SystemError("cannot run " + call.command[0]);
  }
  if (status == 0) return Contents(output);
  std::string said = LastLines(Contents(errors));
  if (said.empty()) {
    said = WIFSIGNALED(status) ? fmt::format("killed by signal {}", WTERMSIG(status))
                               : fmt::format("exit status {}", WEXITSTATUS(status));
  }
  return tl::unexpected(Error{std::move(said)});
}

void Tell(std::string_view message) {
  std::string line = "bulkhead: ";
  for (const char letter : message) {
    line += absl::ascii_iscntrl(letter) ? absl::CHexEscape({&letter, 1}) : std::string(1, letter);
  }
  static_cast<void>(WriteAll(STDERR_FILENO, line + "\n"));
}

}  // namespace bulkhead::oci

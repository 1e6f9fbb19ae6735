#include "node/launch.h"

#include <absl/strings/str_split.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <gnu/lib-names.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <string_view>
#include <utility>
#include <vector>

#include "container/container.h"
#include "hardware/file.h"
#include "hardware/mps.h"
#include "hardware/preload.h"
#include "hardware/subprocess.h"

namespace bulkhead {
namespace {

std::string_view VariableName(std::string_view pair) { return pair.substr(0, pair.find('=')); }

std::string_view ValueIn(const std::vector<std::string>& pairs, std::string_view name) {
  const auto found = std::ranges::find(pairs, name, VariableName);
  return found == pairs.end()
             ? ""
             : std::string_view(*found).substr(std::min(found->size(), name.size() + 1));
}

// A job that was submitted from inside another inherits neither its limiter nor its MPS server.
Program WithoutInheritedLimits(Program program) {
  const std::string preloaded(ValueIn(program.environment, kPreloadVariable));
  if (!PreloadsLimiter(preloaded)) return program;
  std::erase_if(program.environment, [](const std::string& pair) {
    const std::string_view name = VariableName(pair);
    return name == kPreloadVariable || name == kMpsFolderVariable || name == kMpsThreadsVariable;
  });
  if (const std::string rest = Preloading("", preloaded); !rest.empty()) {
    program.environment.push_back(fmt::format("{}={}", kPreloadVariable, rest));
  }
  return program;
}

std::vector<std::string> EnvironmentOf(const Program& program, const Berth& berth) {
  std::vector<std::string> pairs = program.environment;
  std::erase_if(pairs, [&](const std::string& pair) {
    return std::ranges::count(berth.environment, VariableName(pair), VariableName) > 0;
  });
  for (const std::string& pair : berth.environment) {
    pairs.push_back(pair);
    if (VariableName(pair) != kPreloadVariable) continue;
    pairs.back() = fmt::format("{}={}", kPreloadVariable,
                               Preloading(ValueIn(berth.environment, kPreloadVariable),
                                          ValueIn(program.environment, kPreloadVariable)));
  }
  return pairs;
}

LaunchFailure Execute(const std::vector<std::string>& command) {
  if (command.empty()) return {127, "there is no command; give one after `--`"};
  const std::vector<char*> arguments = Pointers(command);
  // libc's own: if `bulkhead run` is itself in a job, that job's limiter would put itself back.
  void* const libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
  reinterpret_cast<decltype(&execvp)>(dlsym(libc, "execvp"))(arguments[0], arguments.data());

  const int code = errno;
  const std::string& name = command.front();
  if (code != ENOENT) return {126, SystemError("cannot run " + name, code).value().message};
  return MissingCommand(name).value_or(
      LaunchFailure{127, fmt::format("cannot run {}: its interpreter is missing; check its first "
                                     "line, and that it has Unix line endings",
                                     name)});
}

LaunchFailure Launch(Program program, const Berth& berth) {
  if (berth.tier == Tier::kProcess) return Execute(program.command);
  if (berth.tier != Tier::kContainer) {
    return {126, fmt::format("this server cannot run the `{}` tier", Name(berth.tier))};
  }
  std::vector<std::string>& mounts = program.container.mounts;
  // A state folder may be closed to this user, whose job can do without reporting progress.
  std::vector<std::string> folders = berth.folders;
  std::erase_if(folders, [&](const std::string& folder) {
    const auto reports_there = [&](const std::string& pair) {
      return pair.starts_with("BULKHEAD_PROGRESS_FILE=" + folder + "/");
    };
    return std::ranges::any_of(berth.environment, reports_there) &&
           access(folder.c_str(), X_OK) != 0;
  });
  mounts.insert(mounts.begin(), folders.begin(), folders.end());
  const Result<ExitStatus> status = RunInContainer(program, berth.gpus, berth.environment);
  if (status) EndWith(*status);
  return {126, status.error().message};
}

}  // namespace

std::optional<LaunchFailure> MissingCommand(const std::string& name) {
  if (name.find('/') != std::string::npos) {
    if (access(name.c_str(), F_OK) == 0 || errno != ENOENT) return std::nullopt;
    return LaunchFailure{127, SystemError("cannot run " + name, ENOENT).value().message};
  }
  const char* path = std::getenv("PATH");
  const std::vector<std::string> folders = absl::StrSplit(path ? path : "/bin:/usr/bin", ':');
  for (const std::string& folder : folders) {
    const std::string file = (folder.empty() ? "." : folder) + "/" + name;
    if (!name.empty() && access(file.c_str(), F_OK) == 0) return std::nullopt;
  }
  std::string advice = "check its spelling and the job's PATH";
  if (access(name.c_str(), F_OK) == 0) {
    advice = fmt::format("for the file here, write ./{}", name);
  } else if (name.find(' ') != std::string::npos) {
    advice = "for a line of shell, put `sh -c` before it";
  } else if (name.find('=') != std::string::npos) {
    advice = "to set a variable, put `env` before it";
  }
  return LaunchFailure{127, fmt::format("{}: command not found; {}", name, advice)};
}

LaunchFailure BecomeProgram(const Program& program, const Berth& berth) {
  // `execvp` searches the PATH of this process, and a container's tools read the rest.
  Program own = WithoutInheritedLimits(program);
  std::vector<std::string> pairs = EnvironmentOf(own, berth);
  std::vector<char*> environment;
  environment.reserve(pairs.size() + 1);
  for (std::string& pair : pairs) environment.push_back(pair.data());
  environment.push_back(nullptr);
  char** const before = std::exchange(environ, environment.data());
  LaunchFailure failure = Launch(std::move(own), berth);
  environ = before;
  return failure;
}

ExitStatus ExitStatusOfWait(int wait_status) {
  if (WIFSIGNALED(wait_status)) return {.signal = WTERMSIG(wait_status)};
  return {.code = WEXITSTATUS(wait_status)};
}

void EndWith(ExitStatus status) {
  if (status.signal != 0) {
    prctl(PR_SET_DUMPABLE, 0);  // Our core would overwrite the program's.
    TakeDefaultAction(status.signal);
  }
  _exit(status.AsShellDoes());
}

void TakeDefaultAction(int signal) {
  sigset_t only;
  sigset_t before;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  raise(signal);  // Before it is unblocked, or one that is pending would stop this process twice.
  pthread_sigmask(SIG_UNBLOCK, &only, &before);
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace bulkhead

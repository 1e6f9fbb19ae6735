#include "tests/cli/program.h"
#include "tests/built/built.h"

#include <fcntl.h>
#include <pty.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace bulkhead {
namespace {

template <typename Value>
Value Checked(Value result) {
  if (result < 0) throw std::system_error(errno, std::generic_category());
  return result;
}

// Reads to the end, which on a terminal is an error, and closes.
std::string Drain(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = read(descriptor, buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), size);
  }
  close(descriptor);
  return text;
}

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

struct Channel {
  int reader = -1;  // Stays so if nothing reads.
  int writer = -1;
};

Channel Open(Sink sink) {
  Channel channel;
  if (sink == Sink::kFullDisk) return {.writer = Checked(open("/dev/full", O_WRONLY))};
  if (sink == Sink::kTerminal) {
    Checked(openpty(&channel.reader, &channel.writer, nullptr, nullptr, nullptr));
    return channel;
  }
  std::array<int, 2> ends{};
  Checked(pipe(ends.data()));
  if (sink == Sink::kPipe) return {ends[0], ends[1]};
  close(ends[0]);
  return {.writer = ends[1]};
}

}  // namespace

Outcome RunProgram(Invocation invocation) {
  const int in = Checked(memfd_create("in", 0));
  Checked(pwrite(in, invocation.input.data(), invocation.input.size(), 0));
  const int err = Checked(memfd_create("err", 0));
  const Channel out = Open(invocation.sink);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, out.writer, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
  invocation.arguments.insert(invocation.arguments.begin(), built::Program());
  pid_t child = 0;
  const int failure =
      posix_spawn(&child, invocation.arguments[0].c_str(), &actions, nullptr,
                  Pointers(invocation.arguments).data(), Pointers(invocation.environment).data());
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) throw std::system_error(failure, std::generic_category());
  close(in);
  close(out.writer);

  Outcome outcome;
  if (out.reader >= 0) outcome.out = Drain(out.reader);
  int status = 0;
  Checked(waitpid(child, &status, 0));
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  Checked(lseek(err, 0, SEEK_SET));
  outcome.err = Drain(err);
  return outcome;
}

}  // namespace bulkhead

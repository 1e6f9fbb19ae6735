// A program that Bulkhead talks to by lines, and that may hang. Any thread may start one.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hardware/file.h"
#include "hardware/unix_user.h"
#include "model/error.h"
#include "model/units.h"

namespace bulkhead {

// Of this process's variables, those that find a vendor's programs and libraries, or their doubles.
[[nodiscard]] std::vector<std::string> ToolEnvironment();

// As `execve` takes them. They point into `strings`.
[[nodiscard]] std::vector<char*> Pointers(const std::vector<std::string>& strings);

// It is killed if it outlives this. Not thread-safe.
class Subprocess {
 public:
  struct Command {
    std::vector<std::string> words;  // The first is looked for on this process's PATH.
    std::vector<std::string> environment = ToolEnvironment();
    std::optional<Credentials> user;  // Only root can name another.
  };

  [[nodiscard]] static Result<Subprocess> Start(const Command& command);
  Subprocess(Subprocess&& other) noexcept;
  Subprocess& operator=(Subprocess&&) = delete;
  ~Subprocess();

  [[nodiscard]] pid_t pid() const { return pid_; }

  void Say(std::string_view line);
  // The next line of its output or its errors. Fails if it ends first, or is silent for so long.
  [[nodiscard]] Result<std::string> Hear(Duration patience);
  // Closes its input, and returns the rest of what it says. If it fails, that is the error.
  [[nodiscard]] Result<std::string> Finish(Duration patience);
  // Returns once it is gone.
  void Kill();

 private:
  Subprocess(std::string name, pid_t pid, Descriptor line);
  // False at the end of its output.
  [[nodiscard]] Result<bool> Listen(Duration patience);

  std::string name_;
  pid_t pid_;
  Descriptor line_;
  std::string heard_;
};

// Gives it `input`, and returns all that it says.
[[nodiscard]] Result<std::string> Consult(const Subprocess::Command& command,
                                          std::string_view input, Duration patience);

}  // namespace bulkhead

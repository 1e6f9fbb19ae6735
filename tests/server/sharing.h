// What the tests of shared GPUs have in common. Their daemons run on the doubles.
#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "tests/built/built.h"
#include "tests/server/daemon.h"

namespace bulkhead {

inline constexpr char kOneH100[] = "nodes: [{name: lab, model: H100, gpus: 1}]";
inline constexpr char kTwoH100s[] = "nodes: [{name: lab, model: H100, gpus: 2}]";

// A script that becomes the tests' CUDA program, which makes its context and then does these.
inline std::string Cuda(std::initializer_list<std::string> requests) {
  std::string script = "exec " + built::CudaProgram() + " 'open lookup'";
  for (const std::string& request : requests) script += " '" + request + "'";
  return script;
}

// Returns the job's log once it has so many lines.
inline std::string AwaitLines(const TestDaemon& daemon, int id, int lines) {
  std::string log;
  static_cast<void>(
      Eventually([&] { return std::ranges::count(log = daemon.Log(id), '\n') >= lines; }));
  return log;
}

// What `cuMemGetInfo` gave as the total, if `info` was the script's first request.
inline int TotalMebibytes(const TestDaemon& daemon, int id) {
  const std::string log = AwaitLines(daemon, id, 2);
  return std::stoi(log.substr(log.find('\n') + 2));
}

inline std::string Notices(const TestDaemon& daemon, int id) {
  return daemon.Why(id)["notices"].dump();
}

}  // namespace bulkhead

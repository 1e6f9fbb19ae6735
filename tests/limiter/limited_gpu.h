// An 80 GiB GPU of the doubles, on which the tests' CUDA program runs under the limiter.
#pragma once

#include "selftest/rig.h"
#include "tests/built/built.h"
#include "tests/fakes/fake_machine.h"

namespace bulkhead {

// What the limiter charges for one of the double's contexts.
inline constexpr std::int64_t kContextMebibytes = 64;

class LimitedGpu {
 public:
  explicit LimitedGpu(const std::string& program = built::CudaProgram());

  [[nodiscard]] Rig& rig() { return rig_; }
  // What the double itself says that all processes hold.
  [[nodiscard]] static std::int64_t UsedMebibytes();

 private:
  FakeMachine machine_;
  Rig rig_;
};

}  // namespace bulkhead

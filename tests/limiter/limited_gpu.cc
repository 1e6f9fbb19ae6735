#include "tests/limiter/limited_gpu.h"

#include "tests/fakes/silicon.h"

namespace bulkhead {
namespace {

std::string PowerOn(const FakeMachine& machine) {
  machine.PowerOn();
  return fake::SiliconLock()->UuidOf({0});
}

}  // namespace

LimitedGpu::LimitedGpu(const std::string& program)
    : machine_("nodes: [{name: lab, model: H100, gpus: 1}]"), rig_({program}, PowerOn(machine_)) {}

std::int64_t LimitedGpu::UsedMebibytes() {
  return static_cast<std::int64_t>(fake::SiliconLock()->UsedOf({0}) >> 20);
}

}  // namespace bulkhead

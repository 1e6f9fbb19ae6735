// Real programs under the limiter, on a real GPU. Nothing here changes a setting.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "selftest/rig.h"
#include "selftest/selftest.h"
#include "tests/built/built.h"

namespace bulkhead {
namespace {

struct Subject {
  const char* name;
  std::vector<std::string> program;
  std::vector<std::string> is_there;  // Succeeds if the program can run.
};

// Empty if there is none.
std::string IdleGpu() {
  const Result<std::unique_ptr<Monitor>> monitor = Monitor::Open();
  if (!monitor) return "";
  for (const GpuSample& sample : (*monitor)->TakeAll()) {
    const Card& card = (*monitor)->inventory().cards[sample.gpu];
    if (!UnfitForSelftest(card, sample)) return card.device.uuid;
  }
  return "";
}

class OnAGpu : public testing::TestWithParam<Subject> {
 protected:
  void SetUp() override {
    static const std::string uuid = IdleGpu();
    if (uuid.empty()) GTEST_SKIP() << "needs an idle GPU that is not in MIG mode";
    if (!Consult({GetParam().is_there}, "", Seconds(120))) GTEST_SKIP() << "it is not installed";
    rig_.emplace(GetParam().program, uuid);
  }

  static constexpr Shift kShift{Launcher::kKernel, 200, 200, 1000, 5000};
  std::optional<Rig> rig_;
};

TEST_P(OnAGpu, IsToldItsBudgetAndStopsAtIt) {
  for (const Allocator allocator : {Allocator::kPlain, Allocator::kAsync}) {
    Probe probe = Opened(rig_->Job(Mebibytes(4096)));
    EXPECT_EQ(probe.Demand("info").at(0), 4096);
    EXPECT_TRUE(probe.Take(allocator, 2048));
    EXPECT_FALSE(probe.Take(allocator, 2048));
  }
}

TEST_P(OnAGpu, SharesOfThirtyAndSeventyHoldWithinFivePoints) {
  Probe smaller = Opened(rig_->Job({}, PartOfGpu(3, 10)));
  Probe larger = Opened(rig_->Job({}, PartOfGpu(7, 10)));
  const std::vector<double> work = Race({&smaller, &larger}, kShift);
  const double percent = 100 * work[0] / (work[0] + work[1]);
  fmt::print("{}: {:.1f} and {:.1f}\n", GetParam().name, percent, 100 - percent);
  EXPECT_NEAR(percent, 30, 5);
}

// The target is 99%. Speed is reported, and never fails a test.
TEST_P(OnAGpu, RunsAloneAndSaysHowFast) {
  Probe native = Opened(rig_->Unlimited());
  Probe limited = Opened(rig_->Job(Mebibytes(4096), PartOfGpu(1, 10)));
  double best_native = 0;
  double best_limited = 0;
  for (int round = 0; round < 3; ++round) {
    best_native = std::max(best_native, Race({&native}, kShift).front());
    best_limited = std::max(best_limited, Race({&limited}, kShift).front());
  }
  fmt::print("{}: {:.2f}% of its speed with no limiter\n", GetParam().name,
             100 * best_limited / best_native);
  EXPECT_GT(best_limited, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Programs, OnAGpu,
    testing::Values(Subject{"Runtime",
                            {built::File("test/runtime_program")},
                            {"test", "-x", built::File("test/runtime_program")}},
                    Subject{"PyTorch",
                            {"python3", BULKHEAD_SOURCE_DIR "/tests/gpu/torch_program.py"},
                            {"python3", "-c", "import torch"}}),
    [](const auto& subject) { return subject.param.name; });

}  // namespace
}  // namespace bulkhead

// Real processes take turns on the double, whose steps are nanoseconds.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <numeric>
#include <random>
#include <thread>

#include "tests/built/built.h"
#include "tests/fakes/silicon.h"
#include "tests/limiter/limited_gpu.h"

namespace bulkhead {
namespace {

using namespace std::chrono_literals;
using cuda::Status;

constexpr std::uint64_t kMillisecond = 1'000'000;
constexpr std::uint64_t kHour = 3'600'000 * kMillisecond;

class Turns : public testing::Test {
 protected:
  Subprocess::Command Job(int percent) { return gpu_.rig().Job({}, PartOfGpu(percent, 100)); }

  // Keeps the GPU busy for a minute, unless it is killed.
  static void Saturate(Probe& probe) {
    probe.Begin({Launcher::kKernel, kMillisecond / 10, 2000, 0, MonotonicMilliseconds() + 60'000});
  }

  LimitedGpu gpu_;
};

double PercentOfFirst(const std::vector<double>& steps) {
  return 100 * steps[0] / std::accumulate(steps.begin(), steps.end(), 0.0);
}

TEST_F(Turns, WithNoLimiterTheDoubleSharesEquallyByProcess) {
  std::deque<Probe> probes;
  for (int i = 0; i < 4; ++i) probes.push_back(Opened(gpu_.rig().Unlimited()));
  EXPECT_NEAR(PercentOfFirst(Race({&probes[0], &probes[1], &probes[2], &probes[3]},
                                  {Launcher::kKernel, kMillisecond, 20, 200, 1200})),
              25, 2);
}

struct Load {
  const char* name;
  Shift smaller;
  Shift larger = smaller;
};

class Shares : public Turns, public testing::WithParamInterface<Load> {};

TEST_P(Shares, Fault27OfThirtyAndSeventyHoldWithinFivePoints) {
  Probe smaller = Opened(Job(30));
  Probe larger = Opened(Job(70), Route::kPerThread);
  const double now = MonotonicMilliseconds();
  for (auto [probe, shift] :
       {std::pair(&smaller, GetParam().smaller), std::pair(&larger, GetParam().larger)}) {
    shift.from = now + 400;
    shift.until += shift.from;
    probe->Begin(shift);
  }
  const std::vector<double> steps = {smaller.StepsTaken(), larger.StepsTaken()};
  RecordProperty("percent", fmt::format("{:.1f}", PercentOfFirst(steps)));
  RecordProperty("busy",
                 fmt::format("{:.1f}", (steps[0] + steps[1]) / GetParam().smaller.until / 1e4));
  EXPECT_NEAR(PercentOfFirst(steps), 30, 5);
}

constexpr Shift kShort{Launcher::kKernel, kMillisecond / 20, 2000, 0, 2500};
constexpr Shift kLong{Launcher::kCooperative, 30 * kMillisecond, 4, 0, 4000};
constexpr Shift kLongerThanAHandOver{Launcher::kKernel, 120 * kMillisecond, 1, 0, 6000};

constexpr Shift Lasting(Shift shift, double milliseconds) {
  shift.until = milliseconds;
  return shift;
}

INSTANTIATE_TEST_SUITE_P(
    Loads, Shares,
    testing::Values(Load{"ShortKernels", kShort}, Load{"LongKernels", kLong},
                    Load{"Graphs", {Launcher::kGraph, kMillisecond / 10, 1000, 0, 2500}},
                    Load{"EachKernelAwaited", {Launcher::kExtended, kMillisecond, 1, 0, 2500}},
                    Load{"VeryLongAgainstShort", kLongerThanAHandOver, Lasting(kShort, 6000)},
                    Load{"ShortAgainstLong", Lasting(kShort, 4000), kLong}),
    [](const auto& load) { return load.param.name; });

TEST_F(Turns, MoreProcessesBuyAJobNothing) {
  const Subprocess::Command greedy = Job(30);
  Probe modest = Opened(Job(70));
  std::deque<Probe> many;
  for (int i = 0; i < 3; ++i) many.push_back(Opened(greedy));
  EXPECT_NEAR(PercentOfFirst(Race({&modest, &many[0], &many[1], &many[2]},
                                  {Launcher::kKernel, kMillisecond / 2, 100, 400, 2900})),
              70, 5);
}

// With its share of the time it would take twenty times as long.
TEST_F(Turns, ALoneJobOrOneWhoseNeighbourIsIdleHasTheWholeGpu) {
  Probe idle = Opened(Job(95));
  Probe probe = Opened(Job(5));
  const Shift shift{Launcher::kKernel, kMillisecond, 100, 100, 700};
  EXPECT_GT(Race({&probe}, shift).front(), 400 * kMillisecond);

  idle.Say("trickle 100000 100 8");
  EXPECT_GT(Race({&probe}, shift).front(), 300 * kMillisecond);
  EXPECT_EQ(idle.Hear().status, Status::kSuccess);
}

TEST_F(Turns, ALoneJobsLaunchesNeverWaitForItsWork) {
  EXPECT_EQ(Opened(Job(10)).Ask(fmt::format("queue {} 500", kHour)).status, Status::kSuccess);
}

TEST_F(Turns, WithCompanyOnlyALittleWorkIsQueued) {
  Probe saturating = Opened(Job(50));
  Probe other = Opened(Job(50));
  other.Say("trickle 100000 20 100");
  std::this_thread::sleep_for(100ms);
  Saturate(saturating);
  double most = 0;
  for (int look = 0; look < 50; ++look, std::this_thread::sleep_for(10ms)) {
    const fake::SiliconLock silicon;
    silicon->Run();
    for (const fake::Use& use : silicon->Uses()) most = std::max(most, use.queued - use.done);
  }
  EXPECT_GT(most, 0);
  EXPECT_LT(most, 30 * kMillisecond);
}

// Such a kernel may be one half of a collective, which waits for a launch that is being held.
TEST_F(Turns, AKernelThatNeverEndsBlocksNeitherANeighbourNorItsOwnJob) {
  Probe stuck = Opened(Job(10));
  Probe neighbour = Opened(Job(90));
  stuck.Demand(fmt::format("queue {} 1", kHour));

  EXPECT_EQ(neighbour.Ask("trickle 100000 0 20").status, Status::kSuccess);
  Saturate(neighbour);
  EXPECT_EQ(stuck.Ask("queue 1000 3").status, Status::kSuccess);
}

TEST_F(Turns, LongWorkOnOneStreamDoesNotHoldUpAnother) {
  Probe copier = Opened(Job(70));
  Probe neighbour = Opened(Job(30));
  neighbour.Demand("trickle 1000 0 1");
  copier.Demand(fmt::format("aside copy {}", kHour));
  // For its first two seconds, the copy counts as work that has yet to drain.
  EXPECT_NEAR(PercentOfFirst(Race({&copier, &neighbour},
                                  {Launcher::kKernel, kMillisecond / 10, 100, 3500, 5500})),
              70, 10);
}

TEST_F(Turns, StreamsMayComeAndGoInAnyNumber) {
  Probe neighbour = Opened(Job(50));
  Saturate(neighbour);
  Probe probe = Opened(Job(50));
  EXPECT_EQ(probe.Ask("streams 300 0").status, Status::kSuccess);
  EXPECT_EQ(probe.Ask("streams 300 40").status, Status::kSuccess);
  EXPECT_EQ(probe.Ask("reset").status, Status::kSuccess);
}

TEST_F(Turns, AHolderThatIsStoppedBlocksNobody) {
  Probe holder = Opened(Job(90));
  Probe waiter = Opened(Job(10));
  Saturate(holder);
  waiter.Demand("trickle 100000 0 5");
  std::this_thread::sleep_for(100ms);
  {
    const fake::SiliconLock not_inside_the_double;
    kill(holder.process().pid(), SIGSTOP);
    waitpid(holder.process().pid(), nullptr, WUNTRACED);
  }
  EXPECT_EQ(waiter.Ask("trickle 100000 0 50").status, Status::kSuccess);
}

TEST_F(Turns, FollowingQueuedWorkNeverSpoilsACapture) {
  Probe neighbour = Opened(Job(50));
  Saturate(neighbour);
  for (const Route route : {Route::kDlsym, Route::kPerThread}) {
    EXPECT_EQ(Opened(Job(50), route).Ask("captures 60").status, Status::kSuccess);
  }
}

TEST_F(Turns, Fault26SixteenProcessesKilledAtRandomNeverStallTheRestForASecond) {
  constexpr int kMilliseconds = 4000;
  constexpr std::int64_t kBudget = 4096;
  const std::array jobs = {gpu_.rig().Job(Mebibytes(kBudget), PartOfGpu(3, 10)),
                           gpu_.rig().Job(Mebibytes(kBudget), PartOfGpu(7, 10))};
  std::minstd_rand dice(26);
  const auto churning = [&](int job) {
    Probe probe = Opened(jobs[job]);
    probe.Say(fmt::format("churn 1 {} {}", dice(), kMilliseconds));
    return probe;
  };
  std::array witnesses = {churning(0), churning(1)};
  std::vector<std::optional<Probe>> victims(16);
  int kills = 0;
  for (const double end = MonotonicMilliseconds() + kMilliseconds; MonotonicMilliseconds() < end;
       ++kills) {
    const std::size_t victim = kills < std::ssize(victims) ? kills : dice() % victims.size();
    // With the budget full, its context may be refused.
    victims[victim]
        .emplace(jobs[victim % 2])
        .Say(fmt::format("churn 1 {} {}", dice(), kMilliseconds));
    std::this_thread::sleep_for(std::chrono::microseconds(dice() % 30'000));
  }
  victims.clear();

  EXPECT_GT(kills, 32);
  for (Probe& witness : witnesses) {
    const Probe::Answer answer = witness.Hear();
    ASSERT_EQ(answer.status, Status::kSuccess);
    RecordProperty("longest_ms", answer.numbers.at(0));
    EXPECT_LT(answer.numbers.at(0), 1000);
    // The dead are charged nothing, and the limit still holds.
    EXPECT_TRUE(witness.Take(Allocator::kPlain, kBudget - kContextMebibytes));
    EXPECT_FALSE(witness.Take(Allocator::kPlain, 2));
  }
}

TEST(Limiter, IsCleanUnderThreadSanitizer) {
  LimitedGpu gpu(built::File("test/cuda_program_tsan"));
  std::deque<Probe> probes;
  for (int job = 0; job < 2; ++job) {
    Subprocess::Command command = gpu.rig().Job(Mebibytes(1024), PartOfGpu(1, 2));
    const std::filesystem::path library = command.environment.back().substr(11);
    std::filesystem::remove(library);
    std::filesystem::copy_file(built::File("lib/liblimiter_tsan.so"), library);
    // GCC 12's sanitizer cannot start under the wider address randomisation of recent kernels.
    command.words.insert(command.words.begin(), {"setarch", "--addr-no-randomize"});
    // The launcher has no sanitizer, so it must not load that library.
    command.words.insert(command.words.end() - 1, {"env", command.environment.back()});
    command.environment.back() = "TSAN_OPTIONS=halt_on_error=1";
    for (int process = 0; process < 2; ++process) probes.push_back(Opened(command));
  }
  ASSERT_TRUE(Limits(gpu.rig().folder() / "limits").Throttle("1", PartOfGpu(1, 3)));
  // Only now, since one that churns can leave no room in the budget for another's context.
  for (int seed = 0; Probe & probe : probes) probe.Say(fmt::format("churn 4 {} 2000", seed += 10));
  for (Probe& probe : probes) {
    EXPECT_EQ(probe.Hear().status, Status::kSuccess);
    EXPECT_EQ(Must(probe.process().Finish(Seconds(60))) + probe.remarks(), "");
  }
}

}  // namespace
}  // namespace bulkhead

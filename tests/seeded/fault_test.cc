// Faults that users of other GPU schedulers have reported, each as a scenario with its right
// outcome.

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "model/limits.h"
#include "simulation/simulation.h"
#include "tests/seeded/host.h"

namespace bulkhead::seeded {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::UnorderedElementsAre;

constexpr const char* kNoDelays =
    "\nsettings: {eviction-grace: 0s, min-runtime: 0s, reconfigure-time: 0s}\n";

// Indented sections, with settings under which nothing takes time.
std::string Instant(const std::string& sections) { return sections + "\n---" + kNoDelays; }

// The times of a simulation's events, under names such as `start a`.
class Timeline : public Observer {
 public:
  explicit Timeline(const std::string& yaml, Mishaps* mishaps = nullptr)
      : scenario_(ScenarioOf(yaml)) {
    const Ending ending = Simulate(scenario_, {.observers = {this}, .mishaps = mishaps});
    EXPECT_THAT(ending.violations, IsEmpty());
    EXPECT_EQ(ending.bug, "");
  }

  void OnEvent(const Event& event) override {
    const std::string& name = scenario_.workloads[Index(event.workload)].name;
    seconds_[fmt::format("{} {}", Name(event.kind), name)].push_back(event.time / Seconds(1));
  }

  // In seconds.
  [[nodiscard]] std::vector<std::int64_t> When(const std::string& event) const {
    const auto found = seconds_.find(event);
    return found == seconds_.end() ? std::vector<std::int64_t>() : found->second;
  }

 private:
  Scenario scenario_;
  std::map<std::string, std::vector<std::int64_t>> seconds_;
};

Grant RunningOnWholeGpus(GpuSet gpus) {
  WorkerGrant worker;
  for (const int gpu : gpus) worker.gpus.push_back({.index = gpu});
  return {.workers = {worker}, .phase = Phase::kRunning};
}

constexpr const char* kFullNode = R"(
  nodes: [{name: n, model: plain, gpus: 8}]
  workloads: [{name: holder, count: 8}, {name: pending}])";

TEST(Restart, DecidesNothingUntilItKnowsAllThatRuns) {
  Host host(Instant(kFullNode));
  host.Restart({.site = host.scenario().site});

  host.Submit("pending");
  EXPECT_THAT(host.Decide(), IsEmpty());
  host.Pass(Seconds(5));
  for (int gpu = 0; gpu < 8; ++gpu) {
    host.scheduler().Adopt(host.scenario().workloads[gpu], RunningOnWholeGpus({gpu}), host.now());
  }
  host.scheduler().Recovered();

  EXPECT_THAT(host.Decide(), IsEmpty());
  EXPECT_EQ(host.Why("pending").reason.code, Code::kBusy);
}

TEST(Restart, AStandbyCountsTheStartThatItDidNotSee) {
  Host host(Instant(kFullNode));
  for (int i = 0; i < 7; ++i) host.Submit(fmt::format("holder-{}", i));
  host.Settle();
  const Snapshot followed = host.scheduler().Save();
  host.Submit("holder-7");
  host.Settle();
  const Grant unseen = host.job("holder-7")->grant;

  host.Restart(followed);
  host.Submit("pending");
  EXPECT_THAT(host.Decide(), IsEmpty());
  host.Pass(Seconds(5));
  host.scheduler().Adopt(host.workload("holder-7"), unseen, host.now());
  host.scheduler().Recovered();

  EXPECT_THAT(host.Decide(), IsEmpty());
}

constexpr const char* kLongGrace = R"(
  nodes: [{name: n, model: plain, gpus: 1}]
  workloads: [{name: a}, {name: b}]
  settings: {eviction-grace: 600s})";

TEST(Restart, KeepsChargingWorkThatIsStillLeaving) {
  Host host(kLongGrace);
  host.Submit("a");
  host.Settle();
  host.scheduler().Cancel(host.id("a"), host.now());
  ASSERT_THAT(host.Decide(), ElementsAre("cancel a"));

  host.Pass(Seconds(10));
  host.Restart(host.scheduler().Save());
  host.scheduler().Recovered();
  host.Submit("b");
  EXPECT_THAT(host.Decide(), ElementsAre("cancel a"));

  EXPECT_THAT(host.Settle(), ElementsAre("start b"));
  EXPECT_EQ(host.job("b")->since, Seconds(600));
}

TEST(Restart, KeepsChargingLeavingWorkThatItFindsOnTheNodes) {
  Host host(kLongGrace);
  Grant leaving = RunningOnWholeGpus({0});
  leaving.phase = Phase::kReleasing;
  host.Pass(Seconds(10));
  host.scheduler().Adopt(host.workload("a"), leaving, host.now());
  host.Submit("b");
  EXPECT_THAT(host.Decide(), IsEmpty());

  host.Pass(Seconds(590));
  host.Restart(host.scheduler().Save());
  host.scheduler().Recovered();
  EXPECT_THAT(host.Decide(), IsEmpty());

  host.scheduler().Ended(host.id("a"), host.now());
  EXPECT_THAT(host.Decide(), ElementsAre("start b"));
}

TEST(Books, ABurstWithSlowAcknowledgementsDoesNotOverfillAGpu) {
  std::array<std::string, 3> order = {"a", "b", "c"};
  do {
    for (const bool at_once : {true, false}) {
      SCOPED_TRACE(order[0] + order[1] + order[2] + (at_once ? " at once" : " one by one"));
      Host host(Instant(R"(
        nodes: [{name: n, model: plain, gpus: 1, gpu-memory: 24GiB}]
        workloads:
          - {name: a, gpu-memory: 12GiB}
          - {name: b, gpu-memory: 12GiB}
          - {name: c, gpu-memory: 12GiB})"));
      std::size_t starts = 0;
      for (const std::string& name : order) {
        host.Submit(name);
        if (!at_once || name == order[2]) starts += host.Decide().size();
      }
      EXPECT_EQ(starts, 2U);

      // The later start is acknowledged first.
      const auto waits = [&](const std::string& name) {
        return host.job(name)->grant.workers.empty();
      };
      for (const std::string& name : {order[2], order[1], order[0]}) {
        if (waits(name)) continue;
        host.Pass(Seconds(30));
        host.scheduler().Done(host.id(name), host.TakePending(name).ticket, host.now());
        EXPECT_THAT(host.Decide(), IsEmpty());
      }
      EXPECT_EQ(std::ranges::count_if(order, waits), 1);
    }
  } while (std::ranges::next_permutation(order).found);
}

TEST(Books, FractionsNeverAddUpToMoreThanTheGpu) {
  struct Case {
    std::string request;
    int fit;
  };
  for (const auto& [request, fit] : {Case{"gpu-memory: 2000MiB", 23}, Case{"gpus: 0.1", 10}}) {
    SCOPED_TRACE(request);
    Host host(Instant(fmt::format(R"(
      nodes: [{{name: n, model: L40S, gpus: 1}}]
      workloads: [{{name: w, count: {}, {}}}])",
                                  fit + 1, request)));
    host.Submit("w");

    EXPECT_THAT(host.Settle(), SizeIs(fit));
    EXPECT_EQ(host.Why(fmt::format("w-{}", fit)).reason.code, Code::kBusy);
  }
}

constexpr const char* kTwoWholeFleetGangs = R"(
  nodes: [{name: n, count: 100, model: plain, gpus: 1}]
  workloads: [{name: a, workers: 100}, {name: b, workers: 100}])";

TEST(Gangs, OfTwoThatEachNeedTheFleetOneRunsAndTheOtherHoldsNothing) {
  Host host(kTwoWholeFleetGangs);
  host.Submit("");

  EXPECT_THAT(host.Settle(), ElementsAre("start a"));
  EXPECT_THAT(host.job("a")->grant.workers, SizeIs(100));
  EXPECT_THAT(host.job("b")->grant.workers, IsEmpty());
}

TEST(Gangs, AStartThatFailsOnOneNodeIsUndoneOnAll) {
  Host host(kTwoWholeFleetGangs);
  host.Submit("");
  ASSERT_THAT(host.Decide(), ElementsAre("start a"));

  host.scheduler().Failed(host.id("a"), host.TakePending("a").ticket, "n-56 refused", host.now());

  EXPECT_THAT(host.Settle(), ElementsAre("start b"));
  EXPECT_THAT(host.job("a")->grant.workers, IsEmpty());
  EXPECT_THAT(host.job("b")->grant.workers, SizeIs(100));
}

TEST(Gangs, AStartThatHangsIsUndoneAtTheTimeout) {
  Host host(kTwoWholeFleetGangs);
  host.Submit("");
  ASSERT_THAT(host.Decide(), ElementsAre("start a"));
  const Time deadline = host.TakePending("a").due + host.scenario().site.settings.start_timeout;

  ASSERT_LE(host.scheduler().NextWake().value_or(kMaxDuration), deadline);
  host.Pass(deadline);

  EXPECT_THAT(host.Decide(), ElementsAre("abort a"));
  EXPECT_THAT(host.job("a")->grant.workers, IsEmpty());
  ASSERT_THAT(host.job("a")->departures, SizeIs(1));
  EXPECT_THAT(host.job("a")->departures[0].workers, SizeIs(100));
  EXPECT_THAT(host.Settle(), SizeIs(1));
}

TEST(Backfill, AStreamOfSmallWorkDoesNotStarveALargeGang) {
  // Sixteen GPUs fill over 15 minutes, and come free one at a time. The last limit ends at 75.
  std::string yaml = R"(
    nodes: [{name: n, count: 2, model: plain, gpus: 8}]
    workloads:
      - {name: large, workers: 2, gpus: 8, submit: 20m, duration: 1h}
      - {name: brief, submit: 62m, time-limit: 10m})";
  constexpr int kSmall = 300;
  for (int minute = 0; minute < kSmall; ++minute) {
    const int submit = minute < 16 ? minute : minute + 5;
    yaml += fmt::format("\n      - {{name: small{}, submit: {}m, time-limit: 1h}}", minute, submit);
  }

  const Timeline timeline(Instant(yaml));

  EXPECT_THAT(timeline.When("start large"), ElementsAre(75 * 60));
  EXPECT_THAT(timeline.When("start brief"), ElementsAre(62 * 60));
  for (int i = 16; i < kSmall; ++i) {
    EXPECT_THAT(timeline.When(fmt::format("start small{}", i)), ElementsAre(testing::Gt(75 * 60)));
  }
}

TEST(Backfill, WorkWhoseStartAlwaysFailsBacksOffAndLetsOthersPass) {
  Host host(Instant(R"(
    nodes: [{name: n, model: plain, gpus: 1}]
    workloads: [{name: a, priority: 9}, {name: b}])"));
  const auto fail = [&] {
    host.scheduler().Failed(host.id("a"), host.TakePending("a").ticket, "denied", host.now());
  };
  const auto back_off = [&](int failures) {
    const HeldBack held = std::get<HeldBack>(host.Why("a").reason.cause);
    EXPECT_EQ(held.failures, failures);
    EXPECT_EQ(held.message, "denied");
    return held.until - host.now();
  };
  host.Submit("");
  ASSERT_THAT(host.Decide(), ElementsAre("start a"));

  fail();
  EXPECT_THAT(host.Settle(), ElementsAre("start b"));
  const Duration first = back_off(1);

  host.scheduler().Ended(host.id("b"), host.now());
  EXPECT_THAT(host.Decide(), IsEmpty());
  host.Pass(first);
  ASSERT_THAT(host.Decide(), ElementsAre("start a"));
  fail();
  EXPECT_THAT(host.Decide(), IsEmpty());
  EXPECT_EQ(back_off(2), first * 2);
}

TEST(Backfill, AStartThatFailedIsNeverReportedAsAStart) {
  struct FirstWorkloadFails : Mishaps {
    Reply ReplyTo(const Action& action, Time now) override {
      return {.fails = action.workload == WorkloadId{0} && now < Seconds(3600)};
    }
  } mishaps;

  const Timeline timeline(Instant(R"(
    nodes: [{name: n, model: plain, gpus: 1}]
    workloads: [{name: a, duration: 1m}, {name: b, duration: 1m}])"),
                          &mishaps);

  EXPECT_THAT(timeline.When("start b"), ElementsAre(0));
  EXPECT_THAT(timeline.When("start a"), ElementsAre(testing::Ge(3600)));
}

TEST(Eviction, AVictimDoesNotTakeItsPlaceBack) {
  Host host(Instant(R"(
    nodes: [{name: n, model: plain, gpus: 8}]
    tenants: [{name: q1, quota: 3}, {name: q2, quota: 5}]
    workloads:
      - {name: old-four, tenant: q1, gpus: 4}
      - {name: old-one, tenant: q2, gpus: 1}
      - {name: new, tenant: q2, gpus: 4})"));
  host.Submit("old");
  host.Settle();

  host.Submit("new");
  EXPECT_THAT(host.Settle(), ElementsAre("evict old-four for new", "start new"));
  for (int cycle = 0; cycle < 1000; ++cycle) {
    host.Pass(Seconds(60));
    ASSERT_THAT(host.Decide(), IsEmpty());
  }
}

TEST(Eviction, NothingIsEvictedForWorkThatWouldStillNotFit) {
  std::string yaml = R"(
    nodes: [{name: n, count: 4, model: plain, gpus: 8}]
    workloads:
      - {name: large, gpus: 8, priority: 9}
      - {name: single, priority: 9})";
  for (int node = 0; node < 4; ++node) {
    yaml += fmt::format(R"(
      - {{name: old-high{0}, count: 6, priority: 9, node-filter: {{node: n-{0}}}}}
      - {{name: old-low{0}, count: 2, node-filter: {{node: n-{0}}}}})",
                        node);
  }
  Host host(Instant(yaml));
  host.Submit("old");
  ASSERT_THAT(host.Settle(), SizeIs(32));

  host.Submit("large");
  EXPECT_THAT(host.Settle(), IsEmpty());

  host.Pass(Seconds(1));
  host.Submit("single");
  EXPECT_THAT(host.Settle(), ElementsAre(testing::StartsWith("evict old-low"), "start single"));
}

TEST(Eviction, AnElasticGangLosesOnlyTheWorkerThatIsNeeded) {
  Host host(Instant(R"(
    nodes: [{name: n, model: plain, gpus: 11}]
    workloads: [{name: elastic, workers: 11, min-workers: 1}, {name: urgent, priority: 9}])"));
  host.Submit("elastic");
  host.Settle();

  host.Submit("urgent");

  EXPECT_THAT(host.Settle(), ElementsAre("shrink elastic for urgent", "start urgent"));
  EXPECT_THAT(host.job("elastic")->grant.workers, SizeIs(10));
}

TEST(Eviction, AGangThatCannotFitHoldsUpNoReclaimOnALargeFleet) {
  // One GPU of firm work keeps the gang from ever having all the nodes.
  Host host(Instant(R"(
    nodes: [{name: n, count: 500, model: plain, gpus: 8}]
    tenants: [{name: rival, quota: 4000}, {name: owner, quota: 4000}, {name: borrower, quota: 1}]
    workloads:
      - {name: old-firm, tenant: borrower, preemptible: false}
      - {name: old, tenant: borrower, count: 3999}
      - {name: new-gang, tenant: rival, workers: 500, gpus: 8}
      - {name: new, tenant: owner, count: 4000}
      - {name: vast, tenant: owner, workers: 501, gpus: 8})"));
  host.Submit("old");
  ASSERT_THAT(host.Settle(), SizeIs(4000));

  const std::optional<Reason> refusal = host.scheduler().Submit(host.workload("vast"), host.now());
  ASSERT_TRUE(refusal.has_value());
  EXPECT_EQ(refusal->code, Code::kNeverFits);
  EXPECT_TRUE(std::holds_alternative<GangTooLarge>(refusal->cause));

  host.Submit("new");
  std::map<std::string, int> counts;
  for (const std::string& line : host.Settle()) ++counts[line.substr(0, line.find('-'))];
  EXPECT_EQ(counts, (std::map<std::string, int>{{"evict old", 3999}, {"start new", 3999}}));
  const Wait wait = host.Why("new-gang");
  EXPECT_FALSE(wait.reason.refused);
  EXPECT_FALSE(std::holds_alternative<GaveUp>(wait.reason.cause));
}

constexpr const char* kNeighbours = R"(
  nodes: [{name: n, model: L40S, gpus: 4}]
  tenants: [{name: a, quota: 2}, {name: b, quota: 2}]
  workloads:
    - {name: valid-a, tenant: a, count: 3}
    - {name: valid-b, tenant: b, count: 3}
    - {name: absurd, tenant: a})";

TEST(Admission, AnAbsurdAmountIsRefusedByNameAndChangesNoOtherDecision) {
  static constexpr int kMost = std::numeric_limits<int>::max();
  static constexpr std::int64_t kMost64 = std::numeric_limits<std::int64_t>::max();
  using Spoil = std::function<void(Workload&, Request&)>;
  const std::vector<std::pair<std::string, Spoil>> cases = {
      {"gpus", [](Workload&, Request& r) { r.gpus = kMost; }},
      {"gpus", [](Workload&, Request& r) { r.gpus = -1; }},
      {"gpus", [](Workload&, Request& r) { r.fraction = Share(kMost64); }},
      {"gpus", [](Workload&, Request& r) { r.fraction = Share(-1); }},
      {"gpu-memory", [](Workload&, Request& r) { r.gpu_memory = Mebibytes(kMost64); }},
      {"gpu-memory", [](Workload&, Request& r) { r.gpu_memory = Mebibytes(-1); }},
      {"cpu", [](Workload&, Request& r) { r.cpu = Millicores(kMost64); }},
      {"cpu", [](Workload&, Request& r) { r.cpu = Millicores(-1); }},
      {"memory", [](Workload&, Request& r) { r.memory = Bytes(kMost64); }},
      {"memory", [](Workload&, Request& r) { r.memory = Bytes(-1); }},
      {"resources", [](Workload&, Request& r) { r.resources["rdma"] = kMost64; }},
      {"resources", [](Workload&, Request& r) { r.resources["rdma"] = -1; }},
      {"workers", [](Workload& w, Request&) { w.roles[0].workers = kMost; }},
      {"workers", [](Workload& w, Request&) { w.roles[0].workers = -1; }},
      {"min-workers", [](Workload& w, Request&) { w.roles[0].min_workers = 2; }},
      {"time-limit", [](Workload& w, Request&) { w.time_limit = Duration(kMost64); }},
      {"time-limit", [](Workload& w, Request&) { w.time_limit = Duration(-1); }},
      {"checkpoint", [](Workload& w, Request&) { w.checkpoint = Duration(-1); }},
  };
  Host undisturbed(kNeighbours);
  undisturbed.Submit("valid");
  const Host::Lines want = undisturbed.Settle();
  ASSERT_THAT(want, SizeIs(4));

  for (const auto& [field, spoil] : cases) {
    SCOPED_TRACE(field);
    Host host(kNeighbours);
    Workload absurd = host.workload("absurd");
    spoil(absurd, absurd.roles[0].request);

    const std::optional<Reason> refusal = host.scheduler().Submit(absurd, host.now());
    host.Submit("valid");

    ASSERT_TRUE(refusal.has_value());
    EXPECT_TRUE(refusal->refused);
    EXPECT_EQ(refusal->cause, Cause(Invalid{field}));
    EXPECT_EQ(host.Settle(), want);
    EXPECT_EQ(host.scheduler().Save().jobs, undisturbed.scheduler().Save().jobs);
  }
}

TEST(Admission, AFileWithAnAbsurdAmountIsRefusedByName) {
  const std::map<std::string, std::string> units = {{"gpus", ""},          {"workers", ""},
                                                    {"cpu", ""},           {"memory", "GiB"},
                                                    {"gpu-memory", "GiB"}, {"time-limit", "s"}};
  for (const auto& [field, unit] : units) {
    for (const char* amount : {"9223372036854775807", "-1", "NaN", ".nan", ".inf", "1e400"}) {
      const std::string yaml =
          fmt::format("workloads: [{{name: w, {}: {}{}}}]", field, amount, unit);
      const Result<Scenario> scenario = ParseScenario(std::array{InputText{"test.yaml", yaml}});

      ASSERT_FALSE(scenario.has_value()) << yaml;
      EXPECT_THAT(scenario.error().message, HasSubstr(": " + field + ": ")) << yaml;
    }
  }
}

// An H100 with the smallest instances at slices 0, 1 and 5, and a workload that waits for half.
Host FragmentedGpu(const std::string& settings) {
  Host host(fmt::format(R"(
    nodes: [{{name: n, model: H100, gpus: 1}}]
    workloads:
      - {{name: at0, mig: 1g.10gb}}
      - {{name: at1, mig: 1g.10gb}}
      - {{name: at5, mig: 1g.10gb}}
      - {{name: half, mig: 3g.40gb}}
    settings: {})",
                        settings));
  const Site& site = host.scenario().site;
  const GpuModel& model = site[site.nodes[0].machine.model];
  const int profile = *model.FindProfile("1g.10gb");
  for (const int start : {0, 1, 5}) {
    const GpuGrant gpu{.sharing = Sharing::kMig,
                       .share = PartOfGpu(1, 8),
                       .memory = model.profiles[profile].usable_memory,
                       .partition = Partition{.profile = profile, .start = start}};
    host.scheduler().Adopt(host.workload(fmt::format("at{}", start)),
                           {.workers = {{.gpus = {gpu}}}, .phase = Phase::kRunning}, host.now());
  }
  host.Pass(site.settings.min_runtime);
  host.Submit("half");
  return host;
}

TEST(Reasons, EnoughSlicesInTheWrongPlacesAreFragmentedAndOneMoveIsProposed) {
  Host host = FragmentedGpu("{}");

  EXPECT_THAT(host.Decide(), IsEmpty());

  const Wait wait = host.Why("half");
  EXPECT_EQ(wait.reason.code, Code::kFragmented);
  EXPECT_THAT(wait.moves, ElementsAre(host.id("at5")));
}

TEST(Reasons, TheProposedMoveIsMadeIfThePolicyConsolidates) {
  Host host = FragmentedGpu("{consolidate: true}");

  EXPECT_THAT(host.Decide(), ElementsAre("evict at5 for half"));

  EXPECT_THAT(host.Settle(), UnorderedElementsAre("start half", "start at5"));
  EXPECT_EQ(host.job("half")->grant.workers.at(0).gpus.at(0).partition->start, 4);
}

TEST(Reasons, AWaitAtALimitGivesTheNumbersAndARemedyThatWorks) {
  Host host(R"(
    nodes: [{name: n, count: 2, model: plain, gpus: 8}]
    tenants: [{name: other}, {name: team, limit: 8}]
    workloads: [{name: using, tenant: team, gpus: 6}, {name: asking, tenant: team, gpus: 4}])");
  host.Submit("");
  ASSERT_THAT(host.Settle(), ElementsAre("start using"));

  const Reason reason = host.Why("asking").reason;

  EXPECT_EQ(reason.code, Code::kOverLimit);
  EXPECT_EQ(reason.cause, Cause(OverAllowance{.tenant = host.workload("asking").tenant,
                                              .meter = {Meter::Kind::kGpus},
                                              .limit = Gpus(8).count(),
                                              .held = Gpus(6).count(),
                                              .asked = Gpus(4).count()}));
  ASSERT_TRUE(reason.remedy.has_value());
  Snapshot saved = host.scheduler().Save();
  saved.jobs.back().workload = WithRemedy(host.workload("asking"), reason.role, *reason.remedy);
  host.Restart(saved);
  host.scheduler().Recovered();
  EXPECT_THAT(host.Decide(), ElementsAre("start asking"));
}

}  // namespace
}  // namespace bulkhead::seeded

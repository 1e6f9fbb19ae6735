#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <cmath>

#include "contention/detector.h"
#include "tests/contention/pretend_node.h"

namespace bulkhead::contention {
namespace {

using telemetry::Attribution;
using enum telemetry::Resource;

PretendJob Steady(std::string name, const Appetite& wants, Voice voice = Voice::kSilent) {
  return {std::move(name), {{.wants = wants}}, voice};
}

PretendJob Visitor(std::string name, const Appetite& wants, int from = 40, int to = 80) {
  return {std::move(name), {{.from = from, .wants = wants}, {.from = to, .runs = false}}};
}

PretendJob Victim(const Appetite& wants) { return Steady("victim", wants, Voice::kProgress); }

PretendJob With(PretendJob job, const std::vector<Phase>& phases) {
  job.phases.insert(job.phases.end(), phases.begin(), phases.end());
  return job;
}

// Applies `change` to each of the victim's uses of `resource`.
auto OnVictim(telemetry::Resource resource,
              const std::function<void(int, telemetry::Sample&, telemetry::Use&)>& change) {
  return [=](int number, telemetry::Frame& frame) {
    for (telemetry::Use& use : frame.samples[0].uses) {
      if (use.pool.resource == resource) change(number, frame.samples[0], use);
    }
    return true;
  };
}

auto Granted(int percent) {
  return OnVictim(kCompute, [=](int, telemetry::Sample& sample, telemetry::Use&) {
    sample.gpus = {{0, "gpu0", Sharing::kFractional, PartOfGpu(percent, 100)}};
  });
}

// The victim's episodes.
std::string Verdicts(const Outcome& outcome) {
  std::string text;
  for (const Episode& episode : outcome.episodes) {
    if (episode.victim.id != "victim") continue;
    text.append(text.empty() ? "" : "; ")
        .append(episode.offender ? episode.offender->id : "nobody");
    for (const std::string_view word :
         {Name(episode.pool.resource), Name(episode.symptom), Name(episode.certainty)}) {
      text.append(" ").append(word);
    }
    if (episode.open) text += " open";
  }
  return text;
}

struct Story {
  std::string_view name;
  PretendNode node;
  std::string_view want;
};

void Check(const std::vector<Story>& stories) {
  for (const Story& story : stories) {
    for (int seed = 1; seed <= 3; ++seed) {
      Dice dice(seed);
      const Outcome outcome = Play(story.node, dice);
      EXPECT_EQ(Verdicts(outcome), story.want) << story.name << ", seed " << seed;
      for (const Episode& episode : outcome.changes) {
        EXPECT_TRUE(!episode.offender || episode.offender->id.starts_with("hog"))
            << story.name << ": " << episode.offender->id << " is named for " << episode.victim.id;
      }
    }
  }
}

const PretendJob kCpuVictim = Victim({{kCpu, 0.5}});
const PretendJob kCpuHog = Visitor("hog", {{kCpu, 2}});

TEST(Detector, NamesTheHogOfEachResourceByEachSymptom) {
  for (std::size_t i = 0; i < Appetite::kResources; ++i) {
    const auto resource = static_cast<telemetry::Resource>(i);
    for (const Voice voice : {Voice::kProgress, Voice::kLatency, Voice::kSilent}) {
      const bool has_pressure = resource == kCpu;
      const std::string symptom = voice == Voice::kProgress  ? "progress"
                                  : voice == Voice::kLatency ? "latency"
                                  : has_pressure             ? "pressure"
                                                             : "throughput";
      const std::string want = "hog " + std::string(Name(resource)) + " " + symptom + " confirmed";
      Check({{want,
              {.jobs = {Steady("victim", {{kCompute, 0.1}, {resource, 0.5}}, voice),
                        Steady("busy", {{resource, 0.3}}), Visitor("hog", {{resource, 2}})}},
              want}});
    }
  }
}

TEST(Detector, NamesADiskHogThoughTheVictimsPressureDips) {
  const auto waits = [](double during) {
    return OnVictim(kStorage, [=](int n, auto&, auto& use) {
      use.pressure = n >= 40 && n < 80 ? during : 0.98;
    });
  };
  const std::vector jobs = {Victim({{kStorage, 0.9}}), Visitor("hog", {{kStorage, 4}})};
  Check({{"it waits nearly as much",
          {.jobs = jobs, .tamper = waits(0.86)},
          "hog storage progress confirmed"},
         {"it waits far less", {.jobs = jobs, .tamper = waits(0.62)}, ""}});
}

TEST(Detector, TellsANeighbourFromTheWorkloadItself) {
  Check({
      {"its own slow phase beside a busy neighbour",
       {.jobs = {With(kCpuVictim, {{40, {{kCpu, 0.2}}, 0.4}}), Steady("busy", {{kCpu, 0.45}})}},
       ""},
      {"harder work, as a neighbour starts and fits",
       {.jobs = {With(Victim({{kPcie, 0.4}}), {{40, {{kPcie, 0.4}}, 0.5}}),
                 Visitor("fits", {{kPcie, 0.55}})}},
       ""},
      {"a neighbour takes up what it lets go of",
       {.jobs = {With(Victim({{kNetwork, 0.9}}), {{40, {{kNetwork, 0.2}}, 0.22}}),
                 Steady("eager", {{kNetwork, 0.9}})}},
       ""},
      {"a checkpoint, while a neighbour uses the GPU that it left",
       {.jobs = {With(Victim({{kCompute, 0.8}}), {{40, {{kCompute, 0.1}, {kStorage, 0.6}}, 0.1}}),
                 Visitor("filler", {{kCompute, 0.88}})}},
       ""},
      {"it starts more threads than there are cores",
       {.jobs = {With(Steady("victim", {{kCpu, 0.3}}), {{40, {{kCpu, 0.75}}}}),
                 Steady("busy", {{kCpu, 0.28}})}},
       ""},
      {"it restarts with slower work as a neighbour starts",
       {.jobs = {With(Victim({{kPcie, 0.8}}), {{40, {{kPcie, 0.3}}, 0.4, true, 1}}),
                 Visitor("other", {{kPcie, 0.65}})}},
       ""},
      {"its own limit holds it",
       {.jobs = {kCpuVictim, kCpuHog},
        .tamper = OnVictim(kCpu, [](int n, auto&, auto& use) { use.held = n >= 40 && n < 80; })},
       ""},
      {"a fraction falls back to its share",
       {.jobs = {Victim({{kCompute, 1}}), Visitor("owner", {{kCompute, 1}})},
        .tamper = Granted(40)},
       ""},
      {"a fraction is pushed below its share",
       {.jobs = {Victim({{kCompute, 0.6}}), Visitor("hog", {{kCompute, 3}})},
        .tamper = Granted(50)},
       "hog compute progress confirmed"},
  });
}

TEST(Detector, PassesOverTheInnocent) {
  PretendJob elsewhere = Visitor("elsewhere", {{kStorage, 3}});
  elsewhere.device = 1;
  Check({
      {"a small job starts with the hog",
       {.jobs = {kCpuVictim, Visitor("small", {{kCpu, 0.1}}), kCpuHog}},
       "hog cpu progress confirmed"},
      {"the steady one takes more than the hog",
       {.jobs = {Victim({{kCpu, 0.35}}), Steady("big", {{kCpu, 0.62}}),
                 Visitor("hog", {{kCpu, 0.55}})}},
       "hog cpu progress confirmed"},
      {"a greater hog is on another disk",
       {.jobs = {Victim({{kStorage, 0.5}}), elsewhere, Visitor("hog", {{kStorage, 1.5}})}},
       "hog storage progress confirmed"},
      {"the hog moves several resources, and fills one",
       {.jobs = {Victim({{kCpu, 0.2}, {kPcie, 0.5}, {kNetwork, 0.3}}),
                 Visitor("hog", {{kCpu, 0.9}, {kPcie, 2}, {kNetwork, 0.9}})}},
       "hog pcie progress confirmed"},
      {"the cause is outside all workloads",
       {.jobs = {kCpuVictim, Visitor("small", {{kCpu, 0.1}}), Visitor("", {{kCpu, 2}})}},
       "nobody cpu progress correlation"},
      {"one hog follows another",
       {.jobs = {kCpuVictim, Visitor("hog1", {{kCpu, 2}}, 30, 60),
                 Visitor("hog2", {{kCpu, 2}}, 60, 100)}},
       "hog1 cpu progress likely; hog2 cpu progress confirmed"},
  });
}

TEST(Detector, IsNoSurerThanItsFiguresAllow) {
  const auto power = [](Attribution attribution, int to) {
    return PretendNode{.jobs = {Victim({{kCompute, 0.9}, {kPower, 0.5}}),
                                Visitor("hog", {{kCompute, 0.9}, {kPower, 1.2}}, 40, to)},
                       .mig = true,
                       .attribution = {{kPower, attribution}}};
  };
  PretendNode crowd = power(Attribution::kUnattributed, 80);
  crowd.jobs.push_back(Visitor("twin", {{kPower, 0.1}}));
  const auto unseen_link = [](int, telemetry::Frame& frame) {
    for (telemetry::Load& load : frame.loads) load.capacity = load.busy = std::nullopt;
    return true;
  };
  Check({
      {"measured, and it goes on",
       {.jobs = {kCpuVictim, Visitor("hog", {{kCpu, 2}}, 40, 999)}},
       "hog cpu progress likely open"},
      {"estimated, and it goes on", power(Attribution::kEstimated, 999),
       "hog power progress correlation open"},
      {"estimated, with a recovery", power(Attribution::kEstimated, 80),
       "hog power progress likely"},
      {"unattributed, with a recovery", power(Attribution::kUnattributed, 80),
       "hog power progress correlation"},
      {"unattributed, between two newcomers", crowd, "nobody power progress correlation"},
      {"two hogs at once",
       {.jobs = {kCpuVictim, Visitor("hog1", {{kCpu, 1.3}}, 40, 999),
                 Visitor("hog2", {{kCpu, 1}}, 40, 999)}},
       "hog1 cpu progress correlation open"},
      {"the link's capacity is unknown",
       {.jobs = {Victim({{kNetwork, 0.5}}), Visitor("hog", {{kNetwork, 2}}, 40, 999)},
        .tamper = unseen_link},
       "hog network progress correlation open"},
      {"the second time, it is sure at once",
       {.jobs = {kCpuVictim, With(Visitor("hog", {{kCpu, 2}}, 30, 50), {{70, {{kCpu, 2}}}})}},
       "hog cpu progress confirmed; hog cpu progress confirmed open"},
      {"the hog stops and the victim stays slow",
       {.jobs = {With(kCpuVictim, {{80, {{kCpu, 0.2}}, 0.4}}), kCpuHog}},
       "hog cpu progress correlation"},
      {"it began while no frames came",
       {.jobs = {kCpuVictim, Visitor("hog", {{kCpu, 2}}, 40, 999)},
        .tamper = [](int number, auto&) { return number < 30 || number > 50; }},
       "hog cpu progress correlation open"},
  });
}

TEST(Detector, DoesNotChargeANeighbourWithTheWholeDevicesFigure) {
  Dice dice(1);
  const Outcome outcome = Play({.jobs = {Victim({{kCompute, 0.9}, {kPower, 0.5}}),
                                         Visitor("hog", {{kCompute, 0.9}, {kPower, 1.2}})},
                                .mig = true,
                                .attribution = {{kPower, Attribution::kUnattributed}}},
                               dice);

  ASSERT_EQ(Verdicts(outcome), "hog power progress correlation");
  for (const Episode& episode : outcome.changes) EXPECT_EQ(episode.taken, 0);
}

TEST(Detector, FollowsAwkwardTiming) {
  PretendJob sparse = kCpuVictim;
  sparse.reports_every = 10;
  PretendJob rare = kCpuVictim;
  rare.reports_every = 100;
  PretendJob ramp{"hog"};
  for (int step = 0; step < 15; ++step) ramp.phases.push_back({40 + step, {{kCpu, 0.15 * step}}});
  Check({
      {"a report every ten frames",
       {.jobs = {sparse, Visitor("hog", {{kCpu, 2}}, 85, 200)}, .frames = 260},
       "hog cpu progress confirmed"},
      {"reports too rare to go by",
       {.jobs = {rare, Visitor("hog", {{kCpu, 2}}, 620, 680)}, .frames = 700},
       "hog cpu pressure confirmed"},
      {"an episode that outlasts the history",
       {.jobs = {kCpuVictim, Visitor("hog", {{kCpu, 2}}, 40, 900)}, .frames = 920},
       "hog cpu progress confirmed"},
      {"a hog that grows slowly", {.jobs = {kCpuVictim, ramp}}, "hog cpu progress likely open"},
      {"it starts beside a CPU hog",
       {.jobs = {Steady("hog", {{kCpu, 2}}), Visitor("victim", {{kCpu, 0.4}}, 40, 999)}},
       "hog cpu pressure correlation open"},
      {"it starts beside a GPU hog, which then stops",
       {.jobs = {Visitor("hog", {{kCompute, 2}}, 0, 80),
                 Visitor("victim", {{kCompute, 0.5}}, 40, 999)}},
       "hog compute throughput likely"},
      {"the victim ends first",
       {.jobs = {With(kCpuVictim, {{.from = 60, .runs = false}}), kCpuHog}},
       "hog cpu progress likely"},
      {"no frame comes for ten minutes",
       {.jobs = {kCpuVictim, Visitor("hog", {{kCpu, 2}}, 40, 100)},
        .frames = 400,
        .tamper = [](int number, auto&) { return number < 60 || number > 360; }},
       "hog cpu progress likely"},
  });
}

TEST(Detector, SaysWhenHowMuchAndWhatWasTaken) {
  Dice dice(1);
  const Outcome outcome = Play({.jobs = {kCpuVictim, kCpuHog}}, dice);
  ASSERT_EQ(outcome.changes.size(), 2);
  EXPECT_LE(outcome.changes[0].end, StartOfFrame(44));
  const Episode& episode = outcome.changes[1];
  EXPECT_EQ(episode.start, StartOfFrame(40));
  EXPECT_EQ(episode.end, StartOfFrame(80));
  EXPECT_NEAR(episode.slowdown, 1 - outcome.paces[60][0], 0.02);
  EXPECT_EQ(episode.taken_before, 0);
  EXPECT_NEAR(episode.taken, 2 * 16 * outcome.paces[60][1], 0.5);
}

TEST(Detector, NonsenseInAFrameIsPassedOver) {
  const auto spoil = [](int number, telemetry::Frame& frame) {
    const double junk = std::array{std::nan(""), -1.0, HUGE_VAL}[number % 3];
    if (number % 7 == 0) frame.samples.push_back(frame.samples[0]);
    if (number % 17 == 0) frame.span = {};
    if (number % 19 == 0) frame.end = {};
    if (number % 11 != 0) return true;
    for (telemetry::Load& load : frame.loads) load.capacity = load.amount = junk;
    for (telemetry::Sample& sample : frame.samples) {
      for (telemetry::Use& use : sample.uses) use.pressure = use.amount = junk;
      if (sample.report) sample.report->rate = junk;
    }
    return true;
  };
  Check({{"junk", {.jobs = {kCpuVictim, kCpuHog}, .tamper = spoil}, "hog cpu progress confirmed"}});
}

TEST(Detector, ForgetsWorkloadsAndDevicesThatHaveGone) {
  Detector detector;
  const auto churn = [&](int from, int to) {
    for (int number = from; number < to; ++number) {
      const telemetry::Pool link{kNetwork, "veth" + std::to_string(number)};
      const telemetry::Frame frame{
          .end = StartOfFrame(number + 1),
          .span = kPretendPeriod,
          .loads = {{link, 2}},
          .samples = {{.subject = {.id = "stays"}, .uses = {{link, 1}}},
                      {.subject = {.id = std::to_string(number)}, .uses = {{link, 1}}}}};
      EXPECT_TRUE(detector.Observe(frame).empty());
    }
    return mallinfo2().uordblks;
  };
  const std::size_t settled = churn(0, 400);
  if (settled == 0) GTEST_SKIP() << "this allocator keeps no count";
  EXPECT_LT(churn(400, 1200), settled + 20'000);
}

}  // namespace
}  // namespace bulkhead::contention

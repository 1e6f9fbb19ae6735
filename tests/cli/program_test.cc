#include "tests/cli/program.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace bulkhead {
namespace {

using nlohmann::json;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr const char* kExample = BULKHEAD_SOURCE_DIR "/examples/mixed-fleet.yaml";
const std::string kOneGpu = "nodes: [{name: n, model: H100-80GB-SXM, gpus: 1}]\n";

json JsonOf(const std::string& command, const std::string& input, int status = 0) {
  const Outcome outcome = RunProgram({{command, "-", "--json"}, input});
  EXPECT_EQ(outcome.status, status);
  EXPECT_EQ(outcome.err, "");
  return json::parse(outcome.out);
}

TEST(Program, HelpAndVersionGoToStandardOutput) {
  const Outcome help = RunProgram({{"--help"}});
  EXPECT_EQ(help.status, 0);
  EXPECT_THAT(help.out, AllOf(HasSubstr("place"), HasSubstr("check")));
  EXPECT_THAT(RunProgram({{"place", "--help"}}).out, HasSubstr("best-fit"));
  EXPECT_EQ(RunProgram({{"help"}}).out, help.out);
  EXPECT_THAT(RunProgram({{"help", "run"}}).out, HasSubstr("--gpu-memory"));
  EXPECT_THAT(RunProgram({{"--version"}}).out,
              testing::MatchesRegex("bulkhead [0-9.]+ \\(commit [0-9a-z, ]+\\)\n"));
}

TEST(Program, BadUsageAndBadInputExitWith2AndSayWhy) {
  const std::vector<std::pair<Invocation, std::string>> cases = {
      {{}, "Usage"},
      {{{"plaec"}}, "no command `plaec`; try `bulkhead place`"},
      {{{"squeue"}}, "try `bulkhead status`"},
      {{{"redact"}}, "`redact`; `bulkhead --help` lists them"},
      {{{"lease"}}, "`bulkhead lease` needs one of: create, "},
      {{{"evidence", "exprot"}}, "try `bulkhead evidence export`"},
      {{{"lease", "end"}}, "see `bulkhead lease end --help`"},
      {{{"place"}}, "FILE"},
      {{{"place", kExample, "--packing", "tight"}}, "best-fit"},
      {{{"check", "no-such-file.yaml"}}, "no-such-file.yaml"},
      {{{"place", "-", "--json"}, kOneGpu + "workloads: [{name: w, isolaton: vm}]"}, "isolation"},
      {{{"place", "-"}, kOneGpu + "tenants: [{name: t, qos: hard, sharing: mps}]"},
       "tenant t: hard QoS cannot be given on mps"},
      {{{"\x1b[2J"}}, "\\x1b[2J"},
  };
  for (const auto& [invocation, says] : cases) {
    const Outcome outcome = RunProgram(invocation);
    EXPECT_EQ(outcome.status, 2) << says;
    EXPECT_EQ(outcome.out, "");
    EXPECT_THAT(outcome.err, HasSubstr(says));
  }
}

TEST(Program, ColourIsOnlyForATerminalThatWantsIt) {
  for (const char* command : {"place", "check"}) {
    const auto coloured = [&](Sink sink, const std::string& variable) {
      const Outcome outcome = RunProgram({{command, kExample}, "", sink, {variable}});
      EXPECT_EQ(outcome.status, 0);
      return outcome.out.find('\x1b') != std::string::npos;
    };
    EXPECT_TRUE(coloured(Sink::kTerminal, "TERM=xterm"));
    EXPECT_FALSE(coloured(Sink::kTerminal, "TERM=dumb"));
    EXPECT_FALSE(coloured(Sink::kTerminal, "NO_COLOR=1"));
    EXPECT_FALSE(coloured(Sink::kPipe, "TERM=xterm"));
  }
}

TEST(Program, LostOutputIsAFailure) {
  for (const std::vector<std::string>& arguments : std::vector<std::vector<std::string>>{
           {"place", kExample}, {"place", kExample, "--json"}, {"check", kExample}, {"--help"}}) {
    const Outcome full = RunProgram({.arguments = arguments, .sink = Sink::kFullDisk});
    EXPECT_EQ(full.status, 1);
    EXPECT_THAT(full.err, HasSubstr("No space left"));
    EXPECT_NE(RunProgram({.arguments = arguments, .sink = Sink::kClosedPipe}).status, 0);
  }
}

TEST(Place, TheExampleFitsTwoScreensUnderEveryPacking) {
  for (const char* packing : {"priced", "best-fit", "spread", "fgd"}) {
    const Outcome outcome = RunProgram({{"place", kExample, "--packing", packing}});
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    EXPECT_THAT(outcome.out, AllOf(HasSubstr("Nothing was applied"), HasSubstr("would start now")));
    EXPECT_LE(std::ranges::count(outcome.out, '\n'), 90);
  }
}

TEST(Place, JsonHasGrantsGuaranteesReasonsAndASummary) {
  json plan = JsonOf("place", kOneGpu + R"(
workloads:
  - {name: chat, tenant: acme, mig: 3g.40gb, qos: hard}
  - {name: big, tenant: acme}
  - {name: demo, tenant: acme, gpus: 0.25, qos: hard, sharing: mps}
)");
  json& chat = plan["workloads"][0];
  EXPECT_EQ(chat["tenant"], "acme");
  EXPECT_EQ(chat["state"], "placed");
  EXPECT_EQ(chat["workers"], json::parse(R"([{"node": "n", "gpus": [{"index": 0, "sharing": "mig",
      "share": 0.5, "memory_mib": 40320, "mig": {"profile": "3g.40gb", "start": 4},
      "scrub": false}]}])"));
  EXPECT_EQ(chat["guarantee"]["qos"], "hard");
  EXPECT_EQ(chat["guarantee"]["basis"]["qos"], "configured");
  EXPECT_EQ(chat["guarantee"]["patching"], "unknown");

  EXPECT_EQ(plan["workloads"][1]["state"], "waiting");
  EXPECT_EQ(plan["workloads"][2]["state"], "refused");
  json& reason = plan["workloads"][2]["reason"];
  EXPECT_EQ(reason["code"], "hard-qos-on-soft-sharing");
  EXPECT_EQ(reason["remedy_checked"], true);
  EXPECT_THAT(reason["message"].get<std::string>(), HasSubstr(reason["remedy"].get<std::string>()));

  EXPECT_EQ(plan["summary"]["granted_gpus"], 0.5);
  EXPECT_EQ(plan["summary"]["applied"], false);
}

TEST(Place, JsonHasRolesPartitionsIdleGpusAndNumaPins) {
  json plan = JsonOf("place", R"(
nodes:
  - {name: amd, model: MI300X, gpus: 1}
  - {name: pcie, model: L40S, gpus: 2, cpu: 8, memory: 8GiB, runtimes: [vm],
     iommu-groups: [[0, 1]], numa-nodes: [[0, 1]]}
workloads:
  - {name: a, qos: hard, models: [MI300X], roles: [{name: head, gpus: 0.25}]}
  - {name: b, isolation: vm, cpu: 1.5, memory: 1GiB}
)");
  json& head = plan["workloads"][0]["workers"][0];
  EXPECT_EQ(head["role"], "head");
  EXPECT_EQ(head["gpus"][0]["sr_iov"]["profile"], "QPX");
  json& vm = plan["workloads"][1]["workers"][0];
  EXPECT_EQ(vm["idle_gpus"].size(), 1);
  EXPECT_EQ(vm["numa"], json::parse(R"([{"index": 0, "cpu": 1.5, "memory_bytes": 1073741824}])"));
}

TEST(Place, SharesAddUp) {
  json plan = JsonOf("place", kOneGpu +
                                  "settings: {time-slices: 7}\n"
                                  "workloads: [{name: w, count: 7, sharing: time-slice}]");
  double sum = 0;
  for (json& workload : plan["workloads"]) {
    sum += workload["workers"][0]["gpus"][0]["share"].get<double>();
  }
  EXPECT_NEAR(sum, 1, 1e-12);
}

TEST(Place, NoWorkloadsIsAnEmptyPlan) {
  EXPECT_EQ(JsonOf("place", kOneGpu)["workloads"], json::array());
}

TEST(Place, AModelWithNoSizeIsToldWhichItMayMean) {
  for (const char* input :
       {"nodes: [{name: n, model: A100, gpus: 1}]\nworkloads: [{name: w, mig: 3g.40gb}]",
        "nodes: [{name: n, model: A100-80GB, gpus: 1}]\nworkloads: [{name: w, models: A100}]"}) {
    EXPECT_THAT(JsonOf("place", input).dump(), HasSubstr("if A100 means A100-40GB or A100-80GB"));
  }
}

TEST(Place, OddNamesSurviveJson) {
  const std::string name = "訓練 \"é\" \\ {} %s";
  const std::string input = kOneGpu + "workloads: [{name: '" + name + "'}]";
  EXPECT_EQ(JsonOf("place", input)["workloads"][0]["name"], name);
  EXPECT_THAT(RunProgram({{"place", "-"}, input}).out, HasSubstr(name));
}

TEST(Place, ControlCharactersInNamesNeverReachTheTerminal) {
  const Outcome outcome =
      RunProgram({{"place", "-"}, kOneGpu + R"(workloads: [{name: "a\e[2Jb"}])"});
  EXPECT_THAT(outcome.out + outcome.err, AllOf(HasSubstr("[2Jb"), Not(HasSubstr("\x1b"))));
}

TEST(Check, ErrorsExitWith1) {
  json review = JsonOf(
      "check", kOneGpu + "tenants: [{name: t, quota: 2}, {name: u, qos: hard, sharing: mps}]", 1);
  EXPECT_EQ(review["summary"]["errors"], 2);
  EXPECT_EQ(review["findings"][0]["code"], "contradiction");
  EXPECT_EQ(review["findings"][1]["code"], "quota-above-fleet");
  EXPECT_EQ(review["findings"][1]["tenants"], json::array({"t"}));
  EXPECT_EQ(review["tenants"][1]["whole"], nullptr);
}

TEST(Check, WarningsExitWith0AndEachTenantHasItsGuarantees) {
  json review = JsonOf("check", kOneGpu + R"(
tenants: [{name: t, trust-domain: outside, qos: hard, quota: 1, allowances: {cpu: {limit: 2.5}}}]
)");
  EXPECT_EQ(review["findings"][0]["severity"], "warning");
  EXPECT_EQ(review["findings"][0]["nodes"], json::array({"n"}));
  json& tenant = review["tenants"][0];
  EXPECT_EQ(tenant["quota"], 1);
  EXPECT_EQ(tenant["other_allowances"][0]["limit"], 2.5);
  EXPECT_EQ(tenant["part"]["sharing"], json::array({"mig"}));
  EXPECT_EQ(tenant["part"]["guarantee"]["trusted_domains"], json::array({"outside"}));
}

}  // namespace
}  // namespace bulkhead

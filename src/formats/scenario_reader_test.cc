#include "formats/scenario_reader.h"

#include <fmt/core.h>

#include <fstream>
#include <random>

#include "formats/testing.h"

namespace bulkhead {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::StartsWith;

std::string Repeated(const std::string& text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

// The first YAML block of the reference, which shows most keys.
std::string DocumentedExample() {
  std::ifstream file(BULKHEAD_SOURCE_DIR "/docs/files.md");
  std::string example;
  std::string line;
  while (std::getline(file, line) && line != "```yaml") continue;
  while (std::getline(file, line) && line != "```") example += line + "\n";
  return example;
}

TEST(ScenarioReader, SectionsMayComeInAnyOrderFromAnyFile) {
  const Scenario scenario = Parsed({
      {"a.yaml",
       "workloads: [{name: w, tenant: t, models: [mine]}]\n"
       "failures: [{node: n, gpu: 1, at: 1h, for: 30m}, {node: n, at: 0s}]"},
      {"b.csv", "name,model,gpus\nn,mine,2\n"},
      {"c.json", R"({"tenants": [{"name": "t", "limit": null}], "workloads": [{"name": "v"}]})"},
      {"d.yaml",
       "gpu-models: [{name: X1, aliases: [mine]}]\n---\nsettings: {separate-tenants: yes}"},
  });
  const Site& site = scenario.site;
  EXPECT_EQ(site[site.nodes[0].machine.model].name, "X1");
  EXPECT_THAT(scenario.workloads[0].models, ElementsAre(site.nodes[0].machine.model));
  EXPECT_EQ(scenario.workloads[1].name, "v");
  EXPECT_THAT(site.domains, ElementsAre("internal", "t", "default"));
  EXPECT_THAT(scenario.failures,
              ElementsAre(Failure{NodeId{0}, 1, Seconds(3600), Seconds(1800)}, Failure{}));
}

TEST(ScenarioReader, ReadsEverySetting) {
  const Settings settings = FromYaml(R"(settings:
    {require-patched: true, mps-multi-user: true, time-slices: 8, topology: [row], min-runtime: 2s,
     system-namespaces: [], eviction-grace: 1s, reconfigure-time: 3s, fair-share-eviction: true})")
                                .site.settings;
  EXPECT_TRUE(settings.require_patched && settings.mps_multi_user && settings.fair_share_eviction);
  EXPECT_EQ(settings.time_slices, 8);
  EXPECT_THAT(settings.topology, ElementsAre("row"));
  EXPECT_THAT(settings.system_namespaces, ElementsAre());
  EXPECT_EQ(settings.eviction_grace, Seconds(1));
  EXPECT_EQ(settings.min_runtime, Seconds(2));
  EXPECT_EQ(settings.reconfigure_time, Seconds(3));
}

TEST(ScenarioReader, ReadsTheSettingsOfOrderAndPatience) {
  const Settings settings = FromYaml(R"(settings:
    {start-timeout: 4s, usage-half-life: 5s, patience: 0, consolidate: on, deadline-ordering: no})")
                                .site.settings;
  EXPECT_EQ(settings.start_timeout, Seconds(4));
  EXPECT_EQ(settings.usage_half_life, Seconds(5));
  EXPECT_EQ(settings.patience, Seconds(0));
  EXPECT_TRUE(settings.consolidate);
  EXPECT_FALSE(settings.deadline_ordering);
  ExpectRejections("in.yaml", "settings: {", ": 0s}",
                   {{"start-timeout", "must be above 0"}, {"usage-half-life", "must be above 0"}});
}

TEST(ScenarioReader, DefaultsFillWhatWorkloadsOfAnyFileLeaveOut) {
  const Scenario got = Parsed({
      {"a.yaml", "workloads: [{name: a, checkpoint: 1h, priority: 0, deadline: 1d, same: null}]"},
      {"east.csv", "job_id,submission_time,duration,num_gpu\nb,0,60,1\n"},
      {"c.yaml", "workload-defaults: {checkpoint: 30m, priority: 2, tenant: t}"},
      {"d.yaml", "workload-defaults: {time-limit: 4h, same: rack}"},
  });
  EXPECT_EQ(got.workloads, FromYaml(R"(workloads:
  - {name: a, tenant: t, checkpoint: 1h, priority: 0, deadline: 1d, time-limit: 4h, same: rack}
  - {name: b, tenant: east, checkpoint: 30m, priority: 2, time-limit: 4h, same: rack})")
                               .workloads);
}

TEST(ScenarioReader, BadDefaultsAreErrorsEvenIfUnused) {
  ExpectRejections(
      "in.yaml", "workload-defaults: ", "",
      {{"{checkpoint: 30}", "checkpoint: `30`"},
       {"{chekpoint: 30m}", "the nearest known key is `checkpoint`"},
       {"{gpus: 2}", "`gpus` cannot be in `workload-defaults`, which takes tenant, "},
       {"[checkpoint]", "must describe the workload defaults"},
       {"{priority: 1}\n---\nworkload-defaults: {priority: 2}", "already set at in.yaml:1"},
       {"{deadline: 1h}\nworkloads: [{name: w}]", ":2: deadline: `1h` needs a `time-limit`"},
       {"{tags: [" + Repeated("t, ", 5000) + "t]}\nworkloads: [{name: w, count: 1e6}]",
        "more than 2GiB"}});
}

TEST(ScenarioReader, TwoFilesMayNotSetOneSetting) {
  EXPECT_EQ(ErrorOf({{"a.yaml", "settings: {time-slices: 2}"},
                     {"b.yaml", "\nsettings: {time-slices: 3}"}}),
            "b.yaml:2: `time-slices` is already set at a.yaml:1; keep one");
}

TEST(ScenarioReader, OwnKeysWinOverMergedOnesAndEarlierOverLater) {
  const Scenario scenario = FromYaml(R"(
x-small: &small {gpus: 1, cpu: 2}
x-large: &large {gpus: 8, cpu: 96, memory: 1GiB}
workloads:
  - {cpu: 3, <<: [*small, *large], name: w}
)");
  EXPECT_EQ(scenario.workloads[0].roles[0].request,
            (Request{.gpus = 1, .cpu = Cores(3), .memory = HostMebibytes(1024)}));
}

TEST(ScenarioReader, ErrorsGiveTheLineAndTheFix) {
  ExpectRejections(
      "in.yaml", "", "",
      {{"workloads:\n  - name: w\n    isolaton: vm\n",
        ":3: unknown key `isolaton` for a workload; the nearest known key is `isolation`"},
       {"workloads: [{name: w, mem: 1GiB}]", "nearest known key is `memory`"},
       {"workloads: [{name: w, GPU_memory: 1GiB}]", "nearest known key is `gpu-memory`"},
       {"workload: []",
        ":1: unknown key `workload` for a file; the nearest known key is `workloads`"},
       {"workloads:\n- name: w\n  gpus: 1\n  gpus: 2\n", ":4: the key `gpus` is repeated"},
       {"nodes: []\nnodes: []", ":2: the key `nodes` is repeated"},
       {"x-a: &a {gpus: 1, gpus: 2}\nworkloads: [{<<: *a, name: w}]", "`gpus` is repeated"},
       {"workloads: [{<<: 3, name: w}]", "must be an alias of a map"},
       {"nodes: {name: n}", "`nodes` must be a list"},
       {"nodes: [n]", "must describe a node"},
       {"name,gpus\nw,1\n", "must end in .csv"},
       {"# Nothing yet.\n", "the file is empty"},
       {"nodes:\n\t- name: n\n", ":2: not valid YAML"},
       {"workloads:\n- name: w\n  driver: >=560\n", "put a range of versions in quotes"},
       {"workloads:\n- name: \"a\n- name: b\n", "never closed"},
       {",", "stray character"},
       {"workloads: [{name: \"a\\e[2J\"}]", "`a?[2J` must not hold"},
       {"workloads: [{name: caf\xe9s}]", "not UTF-8"},
       {"settings: {time-slices: 0}", "time-slices: `0` must be from 1 to 64"},
       {"nodes: [{name: n, gpus: 0}]\nfailures: [{node: m, at: 1h}]", "the nearest is `n`"},
       {"nodes: [{name: n, model: T4, gpus: 2}]\nfailures: [{node: n, gpu: 2, at: 1h}]",
        "gpu: `2` must be from 0 to 1"}});
}

std::string InUtf16(std::u16string_view text, bool little) {
  std::string bytes;
  for (const char16_t unit : text) {
    const char high = static_cast<char>(unit >> 8);
    const char low = static_cast<char>(unit);
    bytes += little ? std::string{low, high} : std::string{high, low};
  }
  return bytes;
}

TEST(ScenarioReader, TheWayOfSavingChangesNothing) {
  const std::vector<InputText> forms = {
      {"in.yaml", "# Old line ends.\rworkloads:\r- name: é🚀\r  priority: -3\r"},
      {"in.yaml", "# Mixed.\rworkloads:\r\n- name: é🚀\r  priority: -3\n"},
      {"in.yaml", InUtf16(u"\ufeffworkloads: [{name: é🚀, priority: -3}]\r\n", true)},
      {"in.json", R"({"x-a": "\\ud83d\\ude80",
                      "workloads": [{"name": "\u00e9\ud83d\uDE80", "priority": -3}]})"},
      {"in.tsv", InUtf16(u"\ufeffname\tpriority\r\né🚀\t-3\r\n", true)},
      {"in.csv", InUtf16(u"\ufeffname;priority\r\né🚀;\u22123\r\n", false)}};
  for (const InputText& form : forms) {
    const Workload workload = Parsed({form}).workloads.at(0);
    EXPECT_EQ(workload.name, "é🚀") << form.bytes;
    EXPECT_EQ(workload.priority, -3) << form.bytes;
  }
  const std::string history = InUtf16(u"\ufeffJobID|Elapsed|AllocTRES\r\n7|01:00|gres/gpu=1", true);
  EXPECT_EQ(Parsed({{"in", history}}).timings.at(0).duration, Seconds(60));
}

TEST(ScenarioReader, WhatCannotBeReadIsNamedForWhatItIs) {
  ExpectRejections("in.yaml", "", "",
                   {{InUtf16(u"\ufeffnodes: []", true) + "x", "not valid UTF-16"},
                    {"PK\x03\x04", "workbook"},
                    {"# a\r\rnodes: 1\r", ":3: nodes: `1` must be a list"},
                    {"```yaml\nnodes: []\n```\n", "Markdown fence"},
                    {"tenants: [{name: a, namespaces: [vision ml]}]", "cannot be a namespace"},
                    {"settings: {system-namespaces: ['kube-*']}", "cannot be a namespace"},
                    {R"({"apiVersion": "v1", "items": []})", "--starter-fleet"},
                    {"tenants: [{name: a, groups: [@phd]}]", "cannot start with `@`"},
                    {"tenants:\n- name: a\n  quota:4\n  lend: false\n", "a space after"},
                    {"// Exported.\n{}", "a comment starts with `#`"},
                    {"nodes:\n- name:\u00a0n\n  gpus: 0\n", "no-break spaces"},
                    {"settings: {contention: {lasts: 0s}}", "leave it out for the default"}});
}

TEST(ScenarioReader, RefusesWhatWouldExpandPastTheLimits) {
  std::string bomb = "x-0: &a0 [x, x]\n";
  std::string tower = bomb;
  for (int i = 1; i < 40; ++i) {
    bomb += fmt::format("x-{0}: &a{0} [*a{1}, *a{1}]\n", i, i - 1);
    tower += fmt::format("x-{0}: &a{0} [*a{1}]\n", i, i - 1);
  }
  ExpectRejections(
      "in.yaml", "", "",
      {{bomb, "aliases expand to more than"},
       {tower, "nest more than 32 deep"},
       {"nodes: &a [*a]", "inside its own anchor"},
       {Repeated("[", 100'000), "nest more than 32 deep"},
       {Repeated("- ", 100'000), "nest more than 32 deep"},
       {"workloads: [{name: w, count: 1e12}]", "count: `1e12` must be from 0 to 2000000"},
       {"workloads: [{name: v}, {name: w, count: 2e6}]", "more than 2000000 workloads"},
       {"workloads: [{name: w, count: 1e6, tags: [" + Repeated("t, ", 5000) + "t]}]",
        "more than 2GiB"},
       {"workloads: [{name: " + Repeated("w", 254) + "}]", "longer than 253 bytes"}});
}

TEST(ScenarioReader, ReadsFilesAndNamesThoseThatItCannot) {
  const std::string path = BULKHEAD_SOURCE_DIR "/data/advisories.yaml";
  EXPECT_EQ(ReadScenario(std::vector{path}).value().site.advisories.size(),
            Parsed({}).site.advisories.size());
  EXPECT_EQ(ReadScenario(std::vector{path + ".gone"}).error().message,
            path + ".gone: cannot read it: No such file or directory");
  EXPECT_THAT(ReadScenario(std::vector<std::string>{BULKHEAD_SOURCE_DIR}).error().message,
              HasSubstr("Is a directory"));
}

TEST(ScenarioReader, TheDocumentedExampleIsValid) {
  const Scenario scenario = FromYaml(DocumentedExample());
  EXPECT_EQ(scenario.site.nodes.size(), 5);
  EXPECT_THAT(scenario.contradictions, ElementsAre());
}

TEST(ScenarioReader, DamagedInputGivesAScenarioOrAnErrorWithItsPlace) {
  const std::vector<InputText> samples = {
      {"in.yaml", DocumentedExample()},
      {"in.csv", "name;model;gpus;cpu;labels.a;numa-nodes\nn;H100;2;1,5;x;[[0], [1]]\n"},
      {"in.txt",
       "JobID|Start|Elapsed|AllocTRES\n7+0|2026-03-01T09:30:00|1-00:00:01|gres/"
       "gpu=3,mem=1G,node=2\n"},
      {"in.txt", "JobID Elapsed  AllocTRES\n----- ------- ----------\n7       00:01 gres/gpu=1\n"}};
  const std::vector<std::string> scraps = {"",  "-", "0", "9", "e9", ",", ";",  ".",
                                           "[", "]", "{", "}", "\"", "~", "\n", "\xff"};
  std::mt19937 random(1);
  for (int i = 0; i < 400; ++i) {
    InputText input = samples[i % samples.size()];
    input.bytes.replace(random() % input.bytes.size(), random() % 4,
                        scraps[random() % scraps.size()]);
    const std::string error = ErrorOf({input});
    ASSERT_THAT(error, testing::AnyOf("no error", StartsWith(input.name + ":"))) << input.bytes;
  }
}

}  // namespace
}  // namespace bulkhead

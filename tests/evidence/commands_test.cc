// The real daemon's evidence, through the real commands.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "tests/evidence/auditor.h"
#include "tests/evidence/scribe.h"
#include "tests/server/daemon.h"

namespace bulkhead::evidence {
namespace {

using Json = TestDaemon::Json;
using testing::AllOf;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::string Printed(const TestDaemon& daemon, const Lines& arguments) {
  const Outcome outcome = daemon.Run(arguments);
  EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
  return outcome.out;
}

Lines Exported(const TestDaemon& daemon) {
  Lines lines;
  std::istringstream text(Printed(daemon, {"evidence", "export"}));
  for (std::string line; std::getline(text, line);) lines.push_back(line);
  return lines;
}

TEST(EvidenceCommands, AnAuditorChecksAHandOverThatSpansACrash) {
  TestDaemon daemon(
      {.fleet = "nodes: [{name: lab, model: L40S, gpus: 1}]",
       .policy = "tenants: [{name: a, trust-domain: a}, {name: b, trust-domain: b}]"});
  daemon.Await(daemon.Submit({"--tenant", "a"}, Until("go")), "running");
  const int second = daemon.Submit({"--tenant", "b"}, "true");
  daemon.Write("key.pub", Printed(daemon, {"evidence", "key"}));
  std::filesystem::create_directory(daemon.work() / "held");
  daemon.Write("held/monday", Printed(daemon, {"evidence", "checkpoint"}));
  const Lines early = Exported(daemon);
  daemon.Stop(SIGKILL);
  daemon.Start();
  daemon.Write("go");
  daemon.Await(second, "finished");
  daemon.Write("held/tuesday", Printed(daemon, {"evidence", "checkpoint"}));

  Lines lines = Exported(daemon);
  EXPECT_THAT(TypesIn(lines, early.size() - 3),
              ElementsAre("grant", "override", "release", "scrub", "grant", "release"));
  const Lines verify = {"evidence", "verify",        "e.jsonl", "--key",
                        "key.pub",  "--checkpoints", "held"};
  daemon.Write("e.jsonl", Joined(lines));
  EXPECT_THAT(Printed(daemon, verify),
              AllOf(HasSubstr("EMULATED"), ContainsRegex("PASS +A scrub .*: 1 hand-over"),
                    ContainsRegex("PASS +It agrees .*: 2 checkpoints"), HasSubstr("Not claimed")));
  EXPECT_THAT(Printed(daemon, {"evidence", "verify", "e.jsonl"}),
              AllOf(HasSubstr("without --key"), ContainsRegex("UNKNOWN +It agrees")));
  const std::string history = Printed(daemon, {"history", "--gpu", "0", "--json"});
  EXPECT_EQ(Printed(daemon, {"history", "e.jsonl", "--since", "1d", "--json"}), history);
  EXPECT_EQ(Json::parse(history)["events"][4]["message"],
            "the scrub for holder 2 succeeded (emulated)");
  EXPECT_EQ(Json::parse(history)["events"][5]["tenant"], "b");
  EXPECT_EQ(
      Printed(daemon, {"history", "--since", "yesterday", "--until", "2100-01-01T09:30", "--json"}),
      history);
  EXPECT_TRUE(
      Json::parse(Printed(daemon, {"history", "--until", "1d", "--json"}))["events"].empty());
  daemon.Write("held/wednesday", "");
  const Outcome missed = daemon.Run(verify);
  EXPECT_EQ(missed.status, 0);
  EXPECT_THAT(missed.err, HasSubstr("held/wednesday is empty"));
  std::filesystem::remove(daemon.work() / "held/wednesday");

  const std::string rest =
      Printed(daemon, {"evidence", "export", "--from", std::to_string(early.size())});
  daemon.Write("e.jsonl", Joined(early) + rest);
  Printed(daemon, verify);
  daemon.Write("e.jsonl", Joined(early));
  EXPECT_EQ(daemon.Run(verify).status, 1);

  std::string& grant = lines[early.size() - 3];
  grant.replace(grant.find(R"("tenant":"a")") + 10, 1, "b");
  daemon.Write("e.jsonl", Joined(lines));
  const Outcome edited = daemon.Run({"evidence", "verify", "--json", "e.jsonl"});
  EXPECT_EQ(edited.status, 1);
  EXPECT_EQ(Json::parse(edited.out)["claims"][0]["findings"][0]["line"], early.size() - 2);
  EXPECT_EQ(daemon.Run({"history", "e.jsonl"}).status, 1);

  for (const Lines& bad :
       std::vector<Lines>{{"evidence", "verify", "fleet.yaml"},
                          {"evidence", "verify", "absent"},
                          {"evidence", "verify", "e.jsonl", "--key", "e.jsonl"},
                          {"evidence", "verify", "e.jsonl", "--checkpoints", "key.pub"},
                          {"evidence", "export", "--state", "held"},
                          {"history", "--gpu", "9"},
                          {"history", "--since", "1d", "--until", "2d"},
                          {"history", "--since", "2026-02-30"}}) {
    EXPECT_EQ(daemon.Run(bad).status, 2) << bad.back();
  }
}

TEST(EvidenceCommands, GangsFractionsAndEvictionsBreakNoRule) {
  const TestDaemon daemon({.policy = "tenants: [{name: a}, {name: b, quota: 3}]\n"
                                     "settings: {min-runtime: 0s, eviction-grace: 0s}"});
  const int gang =
      daemon.Submit({"--tenant", "a", "--workers", "4", "--min-workers", "2"}, Until("end"));
  daemon.Await(gang, "running");
  const auto workers = [&](std::size_t count) {
    return Eventually([&] { return daemon.Job(gang)["workers"].size() == count; });
  };
  for (int i = 0; i < 2; ++i) {
    daemon.Await(daemon.Submit({"--tenant", "b", "--gpus", "0.5"}, Until("go")), "running");
  }
  ASSERT_TRUE(workers(3));
  daemon.Write("go");
  ASSERT_TRUE(workers(4));
  daemon.Await(daemon.Submit({"--tenant", "b", "--gpus", "3"}, "true"), "finished");
  ASSERT_TRUE(workers(4));

  const Lines lines = Exported(daemon);
  EXPECT_THAT(Joined(lines), AllOf(HasSubstr(R"("joins":)"), HasSubstr(R"("same_gpu":)")));
  EXPECT_THAT(Findings(Examined(lines)), IsEmpty());
}

TEST(EvidenceCommands, AFaultAndAStrangerAreOnRecord) {
  const TestDaemon daemon({.driver = true});
  daemon.machine().SetState(
      "gpus: {0: {processes: [{pid: 1, memory: 2GiB}]}, 1: {calls: {all: gpu-is-lost}}}");
  ASSERT_TRUE(Eventually([&] {
    const Lines types = TypesIn(Exported(daemon));
    return std::ranges::count(types, "grant") > 0 && std::ranges::count(types, "quarantine") > 0;
  }));
  EXPECT_THAT(Printed(daemon, {"history", "--gpu", "0"}), HasSubstr("had not let in"));
  const Examination found = Examined(Exported(daemon));
  EXPECT_THAT(Findings(found), IsEmpty());
  EXPECT_FALSE(found.emulated);
  EXPECT_EQ(found.strangers, 1);
}

TEST(EvidenceCommands, ALongChainComesInPagesFromAFolderOrADaemon) {
  Scribe scribe(kRivalsSite);
  for (int i = 0; i < 300; ++i) scribe.Tell(Drift{"a/0", std::string(4000, 'x')});
  scribe.Commit();
  ASSERT_NE(scribe.chain().Read(1, {})->next, 0);
  TestDaemon daemon;
  daemon.Write("e.jsonl", Printed(daemon, {"evidence", "export", "--state", scribe.folder()}));
  EXPECT_EQ(Json::parse(Printed(daemon, {"evidence", "verify", "e.jsonl", "--json"}))["records"],
            308);

  daemon.Stop();
  std::filesystem::remove(daemon.state() / "bulkhead.db");
  scribe.Restart();
  for (const std::string suffix : {"", "-wal"}) {
    std::filesystem::copy(scribe.folder() / ("register.db" + suffix),
                          daemon.state() / ("bulkhead.db" + suffix));
  }
  std::filesystem::copy(scribe.folder() / kKeyFile, daemon.state(),
                        std::filesystem::copy_options::overwrite_existing);
  daemon.Start();
  const Examination found = Examined(Exported(daemon));
  EXPECT_THAT(Findings(found), IsEmpty());
  EXPECT_GT(found.records, 308);

  std::filesystem::remove(scribe.folder() / kKeyFile);
  const Outcome keyless = daemon.Run({"evidence", "export", "--state", scribe.folder()});
  EXPECT_EQ(keyless.status, 1);
  EXPECT_THAT(keyless.err, HasSubstr("cannot be signed"));
  EXPECT_THAT(keyless.out, HasSubstr(R"({"seq":308,)"));
}

TEST(EvidenceUsers, OnlyAdminsReadItAndAFullDiskLosesNone) {
  if (!Jailed()) GTEST_SKIP() << "it needs tests/jail";
  const TestDaemon daemon({.disk = "4m"});
  const int job = daemon.Submit({}, Until("go"), kUserA);
  daemon.Await(job, "running");
  for (const Lines& asked : std::vector<Lines>{
           {"evidence", "export"}, {"evidence", "checkpoint"}, {"evidence", "key"}, {"history"}}) {
    const Outcome refused = daemon.Run(asked, kUserA);
    EXPECT_THAT(refused.err, HasSubstr("only an admin"));
    EXPECT_EQ(refused.out, "");
  }
  EXPECT_EQ(daemon.Run({"evidence", "export", "--state", daemon.state()}, kUserA).status, 2);

  std::ofstream(daemon.state() / "ballast") << std::string(4 << 20, 'x');
  EXPECT_EQ(daemon.Run({"cancel", std::to_string(job)}, kUserA).status, 0);
  daemon.Await(job, "cancelled");
  const Lines lines = Exported(daemon);
  EXPECT_THAT(TypesIn(lines), testing::Contains("release"));
  EXPECT_THAT(Findings(Examined(lines)), IsEmpty());
}

}  // namespace
}  // namespace bulkhead::evidence

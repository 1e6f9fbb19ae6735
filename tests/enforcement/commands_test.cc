// `bulkhead enforce` and `bulkhead doctor`, as root and as a user.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <nlohmann/json.hpp>

#include "doctor/ways_round.h"
#include "hardware/cgroup.h"
#include "hardware/cgroup_mounts.h"
#include "node/job_cgroups.h"
#include "tests/built/built.h"
#include "tests/enforcement/resident.h"
#include "tests/fakes/fake_machine.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;
using testing::ContainsRegex;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr char kAsUser[] = "setpriv --reuid user-a --regid user-a --init-groups ";
constexpr char kTwoGpus[] = "nodes: [{name: lab, model: H100-80GB-SXM, gpus: 2}]";

struct Ran {
  int status = 0;
  std::string text;  // Both streams.
};

class Commands : public JailTest {
 protected:
  // Runs a script in mounts of its own, with the program as $B and the state folder as $S.
  Ran Shell(const std::string& script, const FakeMachine& machine = FakeMachine(kTwoGpus)) {
    const fs::path folder = NewFolder();
    std::ofstream file(folder / "script");
    file << "set -e; B='" << built::Program() << "' S=" << state_ << '\n';
    file << "export BULKHEAD_SOCKET=$S/bulkhead.sock\n";
    for (const std::string& variable : machine.Environment())
      file << "export '" << variable << "'\n";
    file << script << std::endl;
    const int status =
        std::system(("cd " + folder.string() + " && unshare --mount sh script >out 2>&1").c_str());
    return {WEXITSTATUS(status), *ReadWhole(folder / "out")};
  }

  // The checks and the ways round, by name.
  json Doctor(const std::string& before = "", const FakeMachine& machine = FakeMachine(kTwoGpus)) {
    const Ran ran = Shell(before + " $B doctor --json", machine);
    json found = json::parse(ran.text, nullptr, false);
    if (!found.is_object()) throw std::runtime_error(ran.text);
    found["status"] = ran.status;
    for (const char* list : {"checks", "ways_round"}) {
      for (const json& entry : json(found[list])) found[entry["name"].get<std::string>()] = entry;
    }
    return found;
  }
};

std::string Words(const json& finding) { return finding.dump(); }

TEST_F(Commands, EnforceGoesOnAndOffWithNoDaemon) {
  Resident session(kUserA);
  const Ran on = Shell("$B enforce on");
  EXPECT_EQ(on.status, 0) << on.text;
  EXPECT_THAT(on.text, HasSubstr("The daemon does not answer"));
  EXPECT_EQ(session.Reach(), "0 1 2 3 4 5 6 7 ctl");

  EXPECT_EQ(Shell("$B enforce on --strict --state $S/ --json").text,
            "{\"enforcement\":\"strict\",\"still_open\":[]}\n");
  EXPECT_EQ(session.Reach(), "");

  const Ran off = Shell("env -u BULKHEAD_SOCKET $B enforce off");
  EXPECT_EQ(off.status, 0) << off.text;
  EXPECT_THAT(off.text, HasSubstr("Enforcement is off"));
  EXPECT_EQ(session.Reach(), kEverything);
  EXPECT_EQ(Fence(state_, Gpus()).Reconcile({}), Enforcement::kOff);
  EXPECT_THAT(Shell("$B enforce off").text, HasSubstr("off already"));
}

TEST_F(Commands, EnforceOffWorksAfterTheStateFolderIsLost) {
  ASSERT_EQ(Shell("$B enforce on; rm -r $S; $B enforce off").status, 0);
  EXPECT_EQ(Resident(kUserA).Reach(), kEverything);
}

TEST_F(Commands, EnforceRefusesWithTheCauseAndChangesNothing) {
  struct Case {
    std::string script;
    int status;
    std::string cause;
  };
  const std::vector<Case> cases = {
      {"$B enforce", 2, "required"},
      {"$B enforce maybe", 2, "maybe"},
      {"$B enforce off --strict", 2, "--strict goes with `on`"},
      {kAsUser + std::string("$B enforce on"), 1, "sudo"},
      {"$B enforce on --state $S/typo", 1, "no state folder"},
      {"install -d -o user-a $S/theirs; $B enforce on --state $S/theirs", 1, "is not root's"},
      {"mount --bind /dev/null /dev/nvidia-uvm; $B enforce on", 1, "nvidia-modprobe"},
  };
  for (const Case& refused : cases) {
    SCOPED_TRACE(refused.script);
    const Ran ran = Shell(refused.script);
    EXPECT_EQ(ran.status, refused.status);
    EXPECT_THAT(ran.text, HasSubstr(refused.cause));
    EXPECT_EQ(Resident(kUserA).Reach(), kEverything);
    EXPECT_EQ(Fence(state_, Gpus()).Reconcile({}), Enforcement::kOff);
  }
}

TEST_F(Commands, BothNameThoseOutsideJobsWhoHaveAGpuOpenAlready) {
  const std::unique_ptr<JobCgroups> cgroups = *JobCgroups::Open(state_, Gpus());
  Resident trainer(kUserA);
  Resident watcher(kUserB);
  Resident job(kUserB);
  Resident service(kSystemAccount);
  ASSERT_TRUE(cgroups->Create("1.0", {}) && cgroups->Add("1.0", job.pid()));
  for (Resident* process : {&trainer, &job, &service}) process->Keep("/dev/nvidia-uvm");
  watcher.Keep("/dev/nvidia0");

  const std::string name = "resident (pid " + std::to_string(trainer.pid()) + ", user-a)";
  EXPECT_THAT(Shell("$B enforce on").text, HasSubstr(name));
  EXPECT_EQ(Doctor()["open-devices"]["who"], json::array({name}));
  EXPECT_EQ(Doctor(kAsUser)["open-devices"]["who"], json::array({name}));
  EXPECT_EQ(json::parse(Shell("$B enforce on --strict --json").text)["still_open"].size(), 2);
}

TEST_F(Commands, DoctorAgreesWithWhatJobsGetForRootAndUsersAlike) {
  const CgroupAbilities abilities = (*JobCgroups::Open(state_, Gpus()))->abilities();
  for (const char* caller : {"", kAsUser}) {
    SCOPED_TRACE(caller);
    json found = Doctor(caller);
    EXPECT_EQ(found["status"], 0) << found;
    EXPECT_THAT(Words(found["driver"]), ContainsRegex("2 x .*H100"));
    EXPECT_THAT(Words(found["cgroups"]), HasSubstr("\"" + layout_ + " "));
    EXPECT_EQ(found["devices"]["state"], "ok");
    EXPECT_EQ(found["cpu"]["state"], abilities.cpu ? "ok" : "warning");
    EXPECT_EQ(found["memory"]["state"], abilities.memory ? "ok" : "warning");
    EXPECT_THAT(Words(found["fence"]), HasSubstr("sudo bulkhead enforce on"));
    EXPECT_THAT(Words(found["daemon"]), HasSubstr("bulkhead serve"));
  }
  EXPECT_TRUE(fs::is_empty(state_));
  EXPECT_THAT(Shell("$B doctor").text, ContainsRegex("devices +ok +The kernel can keep"));
}

TEST_F(Commands, DoctorSeesTheFenceAndThatNoDaemonLetsAnybodyIn) {
  ASSERT_EQ(Shell("umask 077; $B enforce on").status, 0);
  json found = Doctor(kAsUser);
  EXPECT_EQ(found["enforcement"], "on");
  EXPECT_EQ(found["daemon"]["state"], "problem");
  EXPECT_EQ(found["status"], 1);
  EXPECT_TRUE(found.contains("graphics"));

  ASSERT_EQ(Shell("$B enforce on --strict").status, 0);
  found = Doctor(kAsUser);
  EXPECT_THAT(Words(found["driver"]), HasSubstr("strict fence"));
  EXPECT_FALSE(found.contains("graphics"));
  EXPECT_EQ(Doctor()["driver"]["state"], "ok");
}

TEST_F(Commands, DoctorSaysWhatIsMissing) {
  json found = Doctor("", FakeMachine());
  EXPECT_EQ(found["driver"]["state"], "problem");
  EXPECT_EQ(found["status"], 1);

  found = Doctor("umount -Rl /sys/fs/cgroup; mount -t tmpfs none /run/bulkhead 2>&- || true;");
  EXPECT_THAT(Words(found["cgroups"]), HasSubstr("mount -t cgroup2"));
  EXPECT_EQ(found["devices"]["state"], "problem");

  found = Doctor("mount -o remount,bind,ro " + FindHierarchies().back().folder.string() + ";");
  EXPECT_THAT(Words(found["cgroups"]), HasSubstr("read-only"));
  EXPECT_EQ(found["devices"]["state"], "problem");

  EXPECT_THAT(Words(Doctor("PATH=/nowhere")["images"]), HasSubstr("apt install skopeo"));
}

TEST_F(Commands, DoctorNamesThoseWhoCanGoRound) {
  const fs::path etc = NewFolder();
  std::ofstream(etc / "passwd") << "root:x:0:0::/root:/bin/sh\n"
                                   "ann:x:2000:2000::/home/ann:/bin/sh\n"
                                   "bob:x:2001:990::/home/bob:/bin/sh\n"
                                   "old:x:1500:1500::/home/old:/bin/sh\n";
  std::ofstream(etc / "group") << "docker:x:990:ann,root\nwheel:x:10:bob\nlxd:x:991:\n";
  std::ofstream(etc / "login.defs") << "#UID_MIN 1\nSYS_UID_MIN 100\nUID_MIN\t2000\n";
  std::ofstream(etc / "sudoers") << "root ALL=(ALL) ALL\n%wheel ALL=(ALL) ALL\n";
  fs::create_directory(etc / "sudoers.d");
  std::ofstream(etc / "sudoers.d/guest") << "cat ALL=NOPASSWD: ALL";
  std::ofstream(etc / "sudoers.d/guest.bak") << "gone ALL=NOPASSWD: ALL";

  json found = Doctor("cp /etc/ld.so.cache " + etc.string() + "; mount --bind " + etc.string() +
                      " /etc; mount -t tmpfs none /home; mkdir /home/old /home/ann;");
  EXPECT_EQ(found["docker-group"]["who"], json::array({"ann", "bob"}));
  EXPECT_FALSE(found.contains("lxd-group"));
  EXPECT_EQ(found["sudo"]["who"], json::array({"bob", "cat"}));
  EXPECT_EQ(found["system-accounts"]["who"], json::array({"old"}));
}

TEST_F(Commands, DoctorNamesACgroupWhoseOwnRulesLiftTheFence) {
  ASSERT_TRUE(RaiseFence(state_, Enforcement::kStrict));
  const Cgroup slice(FindHierarchies().front().folder / "user.slice", true);
  ASSERT_TRUE(slice.Make() && slice.LimitDevices({}, {}));
  Resident session(kUserA);
  ASSERT_TRUE(WriteSetting(slice.Entrance(), std::to_string(session.pid())));

  EXPECT_EQ(session.Reach(), kEverything);
  EXPECT_EQ(Doctor()["device-rules"]["who"], json::array({slice.folder().string()}));
}

TEST(SudoersIn, NamesWhomRulesAreForAndNothingElse) {
  EXPECT_THAT(SudoersIn("# ann ALL=ALL\n"
                        "Defaults:bob secure_path=/bin\n"
                        "User_Alias ADMINS = cat, dan\n"
                        "@includedir /etc/sudoers.d\n"
                        "  eve , %ops,\\\n  !fay\tALL=(ALL) /bin/a, /bin/b\r\n"
                        "ADMINS ALL=ALL\n"
                        "#1234 ALL=ALL"),
              ElementsAre("eve", "%ops", "ADMINS", "#1234"));
}

}  // namespace
}  // namespace bulkhead

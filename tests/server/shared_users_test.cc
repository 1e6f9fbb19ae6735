// Real Unix users on one GPU of the doubles, under a daemon that is root, in tests/jail.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "tests/built/built.h"
#include "tests/server/sharing.h"

namespace bulkhead {
namespace {

using Json = TestDaemon::Json;
using testing::EndsWith;
using testing::HasSubstr;

class SharedUsers : public testing::Test {
 protected:
  void SetUp() override {
    if (!Jailed()) GTEST_SKIP() << "it needs tests/jail";
  }
};

TEST_F(SharedUsers, TheKernelLetsAMigJobOpenExactlyItsOwnCapabilities) {
  mkdir("/dev/nvidia-caps", 0755);
  for (int minor = 1; minor < 138; ++minor) {
    mknod(fmt::format("/dev/nvidia-caps/nvidia-cap{}", minor).c_str(), S_IFCHR | 0444,
          makedev(508, minor));
  }
  const TestDaemon daemon({.fleet = kTwoH100s, .driver = true});
  const std::string script =
      "for f in /dev/nvidia[0-9] /dev/nvidia-caps/*; do case $(cat $f 2>&1) in *'No such device'*) "
      "printf '[%s]' ${f##*/};; esac; done; echo; " +
      Until("never");
  const int first = daemon.Submit({"--mig", "3g.40gb"}, script, kUserA);
  const int second = daemon.Submit({"--mig", "3g.40gb"}, script, kUserB);

  EXPECT_EQ(AwaitLines(daemon, first, 1), "[nvidia0][nvidia-cap48][nvidia-cap49]\n");
  EXPECT_EQ(AwaitLines(daemon, second, 1), "[nvidia0][nvidia-cap12][nvidia-cap13]\n");
  const Json guarantee = daemon.Job(first)["guarantee"];
  EXPECT_THAT(guarantee["memory"].dump(), HasSubstr("hardware"));
}

TEST_F(SharedUsers, TwoUsersTakeTurnsAndNeitherCanFindTheOthersLimits) {
  const TestDaemon daemon({.fleet = kOneH100, .driver = true});
  const int first = daemon.Submit({"--gpus", "0.3"}, Cuda({"info", "work-until done"}), kUserA);
  const int second =
      daemon.Submit({"--gpus", "0.7"},
                    fmt::format("ls {} 2>/dev/null; ", (daemon.state() / "limits").string()) +
                        Cuda({"info", "trickle 1000 1 20"}),
                    kUserB);
  EXPECT_EQ(TotalMebibytes(daemon, first), 24467);
  EXPECT_EQ(TotalMebibytes(daemon, second), 57091);
  daemon.Await(second, "finished");
  EXPECT_THAT(daemon.Job(first)["guarantee"]["compute"].dump(), HasSubstr("limiter"));
}

TEST_F(SharedUsers, EachUserHasAnMpsServerOfTheirOwnUnlessThePolicySaysOtherwise) {
  for (const bool multi_user : {false, true}) {
    const TestDaemon daemon({.fleet = kOneH100,
                             .policy = fmt::format("settings: {{mps-multi-user: {}}}", multi_user),
                             .driver = true});
    const std::string script = "stat -c %U $CUDA_MPS_PIPE_DIRECTORY/control; " + Cuda({"await go"});
    const int first = daemon.Submit({"--sharing", "mps", "--gpus", "0.5"}, script, kUserA);
    const int second = daemon.Submit({"--sharing", "mps", "--gpus", "0.5"}, script, kUserB);
    EXPECT_THAT(AwaitLines(daemon, first, 2),
                testing::StartsWith(multi_user ? "root\n0 " : "user-a\n0 "));
    if (!multi_user) {
      EXPECT_EQ(daemon.Job(second)["state"], "waiting");
      daemon.Write("go");
    }
    EXPECT_THAT(AwaitLines(daemon, second, 2),
                testing::StartsWith(multi_user ? "root\n0 " : "user-b\n0 "));
  }
}

TEST_F(SharedUsers, AContainerHasTheLimiterAndReachesItsMpsServer) {
  const TestDaemon daemon({.fleet = kOneH100, .driver = true});
  const std::string machine = daemon.machine().Below("/").parent_path().parent_path();
  // A container has a /tmp of its own, and the build may be in the host's.
  const std::string build = std::filesystem::path(built::Fakes()).parent_path().string() + ":ro";
  for (const char* sharing : {"fractional", "mps"}) {
    const Outcome run = daemon.Run(
        {"run", "--isolation", "container", "--sharing", sharing, "--gpu-memory", "4GiB", "--mount",
         machine, "--mount", build, "--", "sh", "-c", Cuda({"info", "take plain 5120"})},
        kUserA);
    EXPECT_THAT(run.out, testing::AllOf(HasSubstr("0 4096 "), EndsWith("\n2\n"))) << run.err;
  }
}

// The job's own SSH server gives its logins a new environment.
TEST_F(SharedUsers, Fault22AnSshLoginIntoAJobKeepsTheLimitEvenIfItIsTheFirst) {
  const TestDaemon daemon({.fleet = kOneH100, .driver = true});
  daemon.Write("login.sh", "echo ${BULKHEAD_JOB_ID:-new}; . $(dirname $0)/variables; " +
                               Cuda({"take plain 5120"}));
  // It has a network of its own, and so opens no port on the host.
  const std::string script = R"(
      busybox ip link set lo up && mkdir -m 700 /run/home/user-a/.ssh
      dropbearkey -t ed25519 -f key 2>/dev/null | grep ^ssh >/run/home/user-a/.ssh/authorized_keys
      env | sed -n 's/^BULKHEAD_FAKE/export &/p' >variables
      dropbear -F -r key -p 127.0.0.1:2222 -P pid &
      until [ -s pid ]; do sleep 0.05; done
      dbclient -y -y -i key -p 2222 127.0.0.1 sh $PWD/login.sh)";
  const Outcome run = daemon.Run({"run", "--gpu-memory", "4GiB", "--", "unshare",
                                  "--map-current-user", "--keep-caps", "--net", "sh", "-c", script},
                                 kUserA);
  EXPECT_THAT(run.out, testing::AllOf(testing::StartsWith("new\n0 "), EndsWith("\n2\n")))
      << run.err;
}

}  // namespace
}  // namespace bulkhead

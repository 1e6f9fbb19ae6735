// Real processes under the real shim. In tests/jail they have cgroups and other owners too.
#include "node/runner.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <map>
#include <random>

#include "node/descent.h"
#include "node/exit_file.h"
#include "node/launch.h"
#include "tests/built/built.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr Duration kPatience = Seconds(60);
constexpr WorkerId kOne{WorkloadId{1}, 0};
constexpr WorkerId kTwo{WorkloadId{2}, 0};
constexpr char kUntilGo[] = "until [ -e go ]; do sleep 0.02; done; ";

bool Jailed() { return std::getenv("BULKHEAD_JAIL") != nullptr; }

Device Gpu(int number) {
  return {.number = number,
          .vendor = Vendor::kNvidia,
          .files = {{fmt::format("/dev/nvidia{}", number), kNvidiaMajor, unsigned(number)}}};
}

ProcessId IdOf(pid_t pid) { return InspectProcess(pid).value_or(ProcessInfo{}).id; }

class RunnerTest : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = fs::temp_directory_path() / "runner-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    top_ = name;
    state_ = top_ / "state";
    work_ = top_ / "work";
    for (const fs::path& folder : {top_, state_, work_}) {
      fs::create_directory(folder);
      chmod(folder.c_str(), folder == work_ ? 0777 : 0755);
    }
    if (Jailed()) owner_ = {.uid = 20001, .gid = 20001, .groups = {20000}};
    Restart();
  }

  void TearDown() override {
    for (const WorkerId worker : runner_ ? runner_->Workers() : std::vector<WorkerId>()) {
      runner_->Stop(worker, Time());
      End(worker);
      runner_->Forget(worker);
    }
    runner_.reset();
    cgroups_.reset();
    if (Jailed()) umount2(state_.c_str(), MNT_DETACH);
    fs::remove_all(top_);
  }

  void Restart() {
    runner_.reset();
    cgroups_.reset();
    ends_.clear();
    if (Jailed()) {
      auto cgroups = JobCgroups::Open(state_, {Gpu(0), Gpu(1)});
      ASSERT_TRUE(cgroups) << cgroups.error().message;
      cgroups_ = *std::move(cgroups);
    }
    auto runner = Runner::Open(state_, cgroups_.get(), built::Program());
    ASSERT_TRUE(runner) << runner.error().message;
    runner_ = *std::move(runner);
  }

  [[nodiscard]] Program Script(const std::string& script) const {
    return {
        .command = {"sh", "-c", script}, .directory = work_, .environment = {"PATH=/usr/bin:/bin"}};
  }

  Result<void> TrySpawn(WorkerId worker, const Program& program, const Berth& berth = {}) {
    return runner_->Spawn(worker, berth, program, owner_, top_ / "log");
  }

  void Spawn(WorkerId worker, const Program& program, const Berth& berth = {}) {
    const Result<void> spawned = TrySpawn(worker, program, berth);
    ASSERT_TRUE(spawned) << spawned.error().message;
  }

  // Polls only when the runner asks for it, as a daemon would.
  void Until(const std::function<bool()>& done) {
    for (const Time limit = TimeSinceEpoch() + kPatience; !done() && !HasFatalFailure();) {
      ASSERT_LT(TimeSinceEpoch(), limit) << "the log has: " << Log();
      pollfd ready{runner_->fd(), POLLIN};
      const bool woken = poll(&ready, 1, 2) > 0;
      const Time now = TimeSinceEpoch();
      if (!woken && runner_->NextWake().value_or(limit) > now) continue;
      for (WorkerEnd& end : runner_->Poll(now)) {
        EXPECT_TRUE(ends_.emplace(end.worker, end).second) << "an end was reported twice";
      }
    }
  }

  WorkerEnd End(WorkerId worker) {
    Until([&] { return ends_.contains(worker); });
    return ends_[worker];
  }

  // The pid that a script has written to the file.
  ProcessId Noted(const std::string& name) {
    Until([&] { return Text(name).ends_with('\n'); });
    return IdOf(std::atoi(Text(name).c_str()));
  }

  [[nodiscard]] std::string Text(const std::string& name) const {
    return ReadWhole(work_ / name).value_or("");
  }
  [[nodiscard]] std::string Log() const { return ReadWhole(top_ / "log").value_or(""); }
  void Go() const { std::ofstream(work_ / "go").put('\n'); }

  fs::path top_;
  fs::path state_;
  fs::path work_;
  Credentials owner_{.uid = getuid(), .gid = getgid()};
  std::unique_ptr<JobCgroups> cgroups_;
  std::unique_ptr<Runner> runner_;
  std::map<WorkerId, WorkerEnd> ends_;
};

TEST_F(RunnerTest, RunsTheProgramAsGivenAndReportsItsStatus) {
  Program program = Script("pwd; umask; id -u; echo \"$A $B $0\"; cat; echo oops >&2; exit 7");
  program.command.emplace_back("two words\xff");
  program.environment.insert(program.environment.end(), {"A=mine", "B=mine"});
  program.umask = 027;
  const Time before = TimeSinceEpoch();
  Spawn(kOne, program, {.environment = {"B=granted"}});

  const WorkerEnd end = End(kOne);
  EXPECT_EQ(end.status, ExitStatus{.code = 7});
  EXPECT_GE(end.at, before);
  EXPECT_EQ(end.problem, "");
  EXPECT_EQ(Log(), fmt::format("{}\n0027\n{}\nmine granted two words\xff\noops\n",
                               fs::canonical(work_).string(), owner_.uid));
  EXPECT_EQ(fs::status(top_ / "log").permissions(), fs::perms(0600));

  runner_->Forget(kOne);
  EXPECT_THAT(runner_->Workers(), IsEmpty());
  EXPECT_TRUE(fs::is_empty(state_ / "workers"));
}

TEST_F(RunnerTest, TheProgramInheritsNothingOfTheDaemon) {
  const Descriptor leaky(fcntl(STDERR_FILENO, F_DUPFD, 40));
  const auto before = std::signal(SIGPIPE, SIG_IGN);
  Program program = Script("");
  program.command = {"grep", "^Sig[BI]", "/proc/self/status"};
  Spawn(kOne, program);
  std::signal(SIGPIPE, before);
  End(kOne);
  Spawn(kTwo, Script("ls /proc/$$/fd; tr '\\0' '\\n' </proc/$$/environ"));
  End(kTwo);
  EXPECT_EQ(Log(),
            "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n0\n1\n2\nPATH=/usr/bin:/bin\n");
}

TEST_F(RunnerTest, SaysWhyAProgramCannotBeRun) {
  std::ofstream(work_ / "plain") << "echo\n";
  std::ofstream(work_ / "dos") << "#!/bin/sh\r\necho\r\n";
  chmod((work_ / "dos").c_str(), 0755);
  struct Case {
    Program program;
    int code;
    std::string problem;
  };
  const std::vector<Case> cases = {
      {{.command = {"no-such-command"}, .directory = work_}, 127, "command not found"},
      {{.command = {"./absent"}, .directory = work_}, 127, "No such file"},
      {{.command = {"./plain"}, .directory = work_}, 126, "Permission denied"},
      {{.command = {"./dos"}, .directory = work_}, 127, "line endings"},
      {{.command = {"true"}, .directory = work_ / "gone"}, 127, "cannot enter the directory"},
      {{.command = {"true"}, .directory = work_, .output = "gone/out"}, 126, "gone/out"},
  };
  WorkerId worker = kOne;
  for (const Case& each : cases) {
    SCOPED_TRACE(each.problem);
    ++worker.serial;
    Spawn(worker, each.program);
    EXPECT_EQ(End(worker).status, ExitStatus{.code = each.code});
    EXPECT_THAT(End(worker).problem, HasSubstr(each.problem));
    EXPECT_THAT(Log(), HasSubstr(each.problem));
  }
}

TEST_F(RunnerTest, AppendsToTheUsersOwnOutputFile) {
  Program program = Script("echo out; echo err >&2");
  program.output = "mine";
  for (const WorkerId worker : {kOne, kTwo}) {
    Spawn(worker, program);
    End(worker);
  }
  EXPECT_EQ(Text("mine"), "out\nerr\nout\nerr\n");
  EXPECT_EQ(Log(), "");
}

TEST_F(RunnerTest, AProgramThatKillsItsGroupSparesItsShim) {
  Spawn(kOne, Script("kill -KILL 0"));
  EXPECT_EQ(End(kOne).status, ExitStatus{.signal = SIGKILL});
}

TEST_F(RunnerTest, StopAsksOnceAndThenKills) {
  Spawn(kOne, Script("trap 'echo term >>got' TERM; echo $$ >pid; while :; do sleep 0.02; done"));
  const ProcessId leader = Noted("pid");
  EXPECT_EQ(runner_->WorkerOf(leader.pid), kOne);
  EXPECT_EQ(runner_->WorkerOf(getpid()), std::nullopt);
  const Time far = TimeSinceEpoch() + Seconds(3600);
  EXPECT_TRUE(runner_->Stop(kOne, far));
  Until([&] { return !Text("got").empty(); });

  Restart();
  runner_->Stop(kOne, far + Seconds(1));
  EXPECT_THAT(runner_->Poll(far - Seconds(1)), IsEmpty());
  EXPECT_TRUE(StillRuns(leader));
  for (WorkerEnd& end : runner_->Poll(far)) ends_[kOne] = end;
  Until([&] { return !StillRuns(leader); });
  EXPECT_EQ(End(kOne).status, ExitStatus{.signal = SIGKILL});
  EXPECT_EQ(Text("got"), "term\n");
}

TEST_F(RunnerTest, StopReachesAProgramThatHasNotStartedYetOrIsSuspended) {
  const Time far = TimeSinceEpoch() + Seconds(3600);
  Spawn(kOne, Script("exec sleep 1000"));
  runner_->Stop(kOne, far);
  EXPECT_EQ(End(kOne).status, ExitStatus{.signal = SIGTERM});

  Spawn(kTwo, Script("echo $$ >pid; exec sleep 1000"));
  SignalProcess(Noted("pid"), SIGSTOP);
  runner_->Stop(kTwo, far);
  EXPECT_EQ(End(kTwo).status, ExitStatus{.signal = SIGTERM});
}

TEST_F(RunnerTest, AWorkerEndsOnlyWhenWhatItLeftBehindIsGone) {
  Spawn(kOne, Script(fmt::format(
                  "(setsid sh -c 'trap \"\" TERM; echo $$ >stray; exec sleep 1000' &); {}exit 3",
                  kUntilGo)));
  const ProcessId stray = Noted("stray");
  EXPECT_EQ(runner_->WorkerOf(stray.pid), kOne);
  Go();
  EXPECT_EQ(End(kOne).status, ExitStatus{.code = 3});
  EXPECT_FALSE(StillRuns(stray));
}

TEST_F(RunnerTest, ALaterRunnerAdoptsWorkersWhetherTheyRunOrHaveEnded) {
  Spawn(kOne, Script(fmt::format("echo $$ >>one; {}exit 1", kUntilGo)));
  Spawn(kTwo, Script("echo ran >>two; exit 2"));
  const ProcessId first = Noted("one");
  End(kTwo);

  Restart();
  EXPECT_THAT(runner_->Workers(), ElementsAre(kOne, kTwo));
  Spawn(kOne, Script("echo again >>one"));
  Spawn(kTwo, Script("echo again >>two"));
  EXPECT_EQ(End(kTwo).status, ExitStatus{.code = 2});
  runner_->Forget(kTwo);
  EXPECT_TRUE(StillRuns(first));

  runner_.reset();
  Go();
  Restart();
  EXPECT_THAT(runner_->Workers(), ElementsAre(kOne));
  EXPECT_EQ(End(kOne).status, ExitStatus{.code = 1});
  EXPECT_EQ(Text("one") + Text("two"), fmt::format("{}\nran\n", first.pid));
}

TEST_F(RunnerTest, AProgramOutlivesItsShimAndThenHasNoStatus) {
  Spawn(kOne, Script(fmt::format("echo $PPID >shim; {}echo done", kUntilGo)));
  const ProcessId shim = Noted("shim");
  SignalProcess(shim, SIGKILL);
  Until([&] { return !StillRuns(shim); });
  EXPECT_THAT(runner_->Poll(TimeSinceEpoch()), IsEmpty());
  Go();
  EXPECT_EQ(End(kOne).status, std::nullopt);
  EXPECT_THAT(End(kOne).problem, HasSubstr("its shim was killed"));
  EXPECT_EQ(Log(), "done\n");
}

TEST_F(RunnerTest, AWorkerFromBeforeARebootIsLostAndNotRunAgain) {
  Spawn(kOne, Script("echo ran"));
  End(kOne);
  runner_.reset();
  const std::string boot = ReadWhole("/proc/sys/kernel/random/boot_id").value();
  std::string record = ReadWhole(state_ / "workers/1.0").value();
  record.replace(record.find(boot), boot.size(), "another\n");
  fs::remove_all(state_ / "workers");
  fs::create_directory(state_ / "workers");
  std::ofstream(state_ / "workers/1.0") << record;
  std::ofstream(state_ / "workers/2.0") << "torn";

  Restart();
  Spawn(kOne, Script("echo again"));
  EXPECT_THAT(End(kOne).problem, HasSubstr("the machine restarted"));
  EXPECT_THAT(End(kTwo).problem, HasSubstr("damaged"));
  EXPECT_EQ(Log(), "ran\n");
}

TEST_F(RunnerTest, EachProgramStartsOnceWheneverItsRunnerIsKilled) {
  constexpr std::uint32_t kWorkers = 40;
  const auto spawn = [&](std::uint32_t job) {
    return TrySpawn({WorkloadId{job}}, Script(fmt::format("echo >>ran{0}; exit {0}", job)));
  };
  runner_.reset();
  cgroups_.reset();
  std::mt19937 random(1);
  for (std::uint32_t round = 0; round < kWorkers * 2; ++round) {
    std::array<int, 2> ready{};
    ASSERT_EQ(pipe2(ready.data(), O_CLOEXEC), 0);
    const pid_t daemon = fork();
    if (daemon == 0) {
      Restart();
      close(ready[1]);
      static_cast<void>(spawn(round / 2));
      pause();
    }
    close(ready[1]);
    char none = 0;
    ASSERT_EQ(read(Descriptor(ready[0]).get(), &none, 1), 0);
    usleep(random() % (1U << (random() % 13)));
    kill(daemon, SIGKILL);
    waitpid(daemon, nullptr, 0);
  }

  Restart();
  for (std::uint32_t job = 0; job < kWorkers; ++job) {
    ASSERT_TRUE(spawn(job));
    EXPECT_EQ(End({WorkloadId{job}}).status, ExitStatus{.code = static_cast<int>(job)});
    EXPECT_EQ(Text(fmt::format("ran{}", job)), "\n") << job;
  }
}

TEST_F(RunnerTest, AShimThatCannotBeRunLeavesNothing) {
  runner_.reset();
  runner_ = Runner::Open(state_, cgroups_.get(), top_ / "absent").value();
  const Result<void> spawned = TrySpawn(kOne, Script("true"));
  ASSERT_FALSE(spawned);
  EXPECT_THAT(spawned.error().message, HasSubstr("absent: No such file"));
  EXPECT_FALSE(runner_->Knows(kOne));
  EXPECT_TRUE(fs::is_empty(state_ / "workers"));
}

TEST_F(RunnerTest, AdmitsOneChildOfTheKeeperAndTakesItsStatusFromTheFile) {
  const pid_t child = fork();
  if (child == 0) _exit(pause());
  const ProcessId self = IdOf(getpid());
  EXPECT_FALSE(runner_->Admit(kOne, {}, self, IdOf(child)));
  const Result<fs::path> file = runner_->Admit(kOne, {}, IdOf(child), self);
  ASSERT_TRUE(file) << file.error().message;

  Restart();
  EXPECT_EQ(runner_->Admit(kOne, {}, IdOf(child), self), file);
  EXPECT_FALSE(runner_->Admit(kOne, {}, self, IdOf(getppid())));
  EXPECT_EQ(runner_->WorkerOf(child), kOne);
  EXPECT_EQ(runner_->WorkerOf(getpid()), std::nullopt);

  runner_->Stop(kOne, TimeSinceEpoch() + Seconds(3600));
  int status = 0;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_THAT(runner_->Poll(TimeSinceEpoch()), IsEmpty());
  ASSERT_TRUE(StoreExit(*file, ExitStatusOfWait(status)));
  EXPECT_EQ(End(kOne).status, ExitStatus{.signal = SIGTERM});
}

TEST_F(RunnerTest, AnAdmittedWorkerIsStoppedIfItsKeeperIsKilled) {
  Spawn(kTwo, Script("sleep 1000 & echo $! >child; echo $$ >keeper; wait"));
  const ProcessId keeper = Noted("keeper");
  const ProcessId child = Noted("child");
  // A runner of another folder, to which the first one's worker is a user's `bulkhead run`.
  const auto other = Runner::Open(top_, nullptr, built::Program()).value();
  ASSERT_TRUE(other->Admit(kOne, {}, child, keeper));
  SignalProcess(keeper, SIGKILL);

  std::vector<WorkerEnd> ends;
  for (const Time limit = TimeSinceEpoch() + kPatience; ends.empty(); usleep(2000)) {
    ASSERT_LT(TimeSinceEpoch(), limit);
    ends = other->Poll(TimeSinceEpoch());
  }
  EXPECT_FALSE(StillRuns(child));
  EXPECT_THAT(ends[0].problem, HasSubstr("`bulkhead run` was killed"));
}

TEST_F(RunnerTest, AnExitFileHoldsAWholeStatusOrNone) {
  const fs::path path = top_ / "exit";
  ASSERT_TRUE(ReserveExitFile(path));
  EXPECT_FALSE(ReadExit(path));
  const auto size = fs::file_size(path);
  ASSERT_TRUE(StoreExit(path, {.signal = 9}, "two\nlines" + std::string(5000, '.')));
  EXPECT_EQ(fs::file_size(path), size);
  EXPECT_EQ(ReadExit(path).value().status, ExitStatus{.signal = 9});
  EXPECT_THAT(ReadExit(path).value().problem, testing::StartsWith("two\nlines."));

  for (const std::string text : {"", "x", "256 0 1", "0 -1 1", "0 0 99999999999999999"}) {
    std::ofstream(path) << text << std::string(size, '\n');
    EXPECT_FALSE(ReadExit(path)) << text;
  }
}

class JailedRunnerTest : public RunnerTest {
 protected:
  void SetUp() override {
    RunnerTest::SetUp();
    if (!Jailed()) GTEST_SKIP() << "it runs in tests/jail";
  }
};

TEST_F(JailedRunnerTest, TheProgramOpensOnlyItsOwnGpuAndTheShimIsOutsideBothCgroups) {
  Spawn(kOne, Script(fmt::format("cat /dev/nvidia0 /dev/nvidia1; echo $PPID >shim; {}", kUntilGo)),
        {.gpus = {Gpu(1)}});
  const pid_t shim = Noted("shim").pid;
  EXPECT_THAT(Log(), HasSubstr("nvidia0: Operation not permitted"));
  EXPECT_THAT(Log(), HasSubstr("nvidia1: No such device"));
  EXPECT_EQ(runner_->WorkerOf(shim), std::nullopt);
  EXPECT_NE(ReadWhole(fmt::format("/proc/{}/cgroup", shim)), ReadWhole("/proc/self/cgroup"));
  Go();
  End(kOne);
  runner_->Forget(kOne);
  EXPECT_THAT(cgroups_->Groups(), Not(testing::Contains("1.0")));
}

TEST_F(JailedRunnerTest, TheUsersPathsAndEnvironmentAreUsedWithTheUsersRightsAlone) {
  Program program = Script("true");
  program.directory = "/run/home/user-b";
  Spawn(kOne, program);
  EXPECT_THAT(End(kOne).problem, HasSubstr("Permission denied"));

  program = Script("true");
  program.output = state_ / "roots";
  Spawn(kTwo, program);
  EXPECT_THAT(End(kTwo).problem, HasSubstr("Permission denied"));
  EXPECT_FALSE(fs::exists(program.output));

  const WorkerId third{WorkloadId{3}};
  program =
      Script(fmt::format("id -G; grep CapPrm /proc/$$/status; echo $PPID >shim; {}", kUntilGo));
  program.environment.emplace_back("LD_LIBRARY_PATH=/secret");
  Spawn(third, program);
  const std::string shim = fmt::format("/proc/{}/", Noted("shim").pid);
  EXPECT_THAT(Log(), HasSubstr("20001 20000\nCapPrm:\t0000000000000000\n"));
  EXPECT_THAT(ReadWhole(shim + "environ").value(), Not(HasSubstr("secret")));
  EXPECT_EQ(fs::read_symlink(shim + "cwd"), "/");
}

TEST_F(JailedRunnerTest, AFullDiskLosesNoStatusAndStartsNothing) {
  runner_.reset();
  ASSERT_EQ(mount("none", state_.c_str(), "tmpfs", 0, "size=64k,mode=755"), 0);
  Restart();
  Spawn(kOne, Script(fmt::format("echo $$ >pid; {}exit 42", kUntilGo)));
  Noted("pid");
  std::ofstream(state_ / "filler") << std::string(1 << 20, 'x');

  const Result<void> spawned = TrySpawn(kTwo, Script("echo ran"));
  ASSERT_FALSE(spawned);
  EXPECT_THAT(spawned.error().message, HasSubstr("No space left"));
  Go();
  Restart();
  EXPECT_THAT(runner_->Workers(), ElementsAre(kOne));
  EXPECT_EQ(End(kOne).status, ExitStatus{.code = 42});
  EXPECT_EQ(Log(), "");
}

TEST_F(JailedRunnerTest, TellsOfAKillForMemory) {
  if (!cgroups_->abilities().memory) GTEST_SKIP() << "this layout has no memory controller";
  Spawn(kOne, Script("exec dd if=/dev/zero of=/dev/null bs=512M count=1"),
        {.memory = HostMebibytes(64)});
  EXPECT_EQ(End(kOne).status, ExitStatus{.signal = SIGKILL});
  EXPECT_TRUE(End(kOne).out_of_memory);
}

}  // namespace
}  // namespace bulkhead

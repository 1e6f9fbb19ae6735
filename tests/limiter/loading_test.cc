// How the limiter gets into a program, and stays there.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <fstream>
#include <set>
#include <sstream>

#include "limiter/terms.h"
#include "tests/built/built.h"
#include "tests/limiter/limited_gpu.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;
using cuda::Status;
using testing::ElementsAre;
using testing::HasSubstr;

std::vector<std::string> LastWords(const std::vector<std::string>& command) {
  std::istringstream lines(Must(Consult({command}, "", Seconds(60))));
  std::vector<std::string> words;
  for (std::string line; std::getline(lines, line);)
    words.push_back(line.substr(line.rfind(' ') + 1));
  return words;
}

std::set<std::string> HookedSymbols() {
#define BULKHEAD_NAME(symbol, ...) #symbol,
  return {BULKHEAD_CUDA_HOOKED(BULKHEAD_NAME)};
}

TEST(Library, NeedsOnlyLibcAndExportsOnlyItsHooks) {
  std::vector<std::string> needed =
      LastWords({"readelf", "--dynamic", built::File("lib/liblimiter.so")});
  std::erase_if(needed, [](const std::string& word) { return !word.starts_with('['); });
  EXPECT_THAT(needed, ElementsAre("[libc.so.6]"));

  std::set<std::string> hooks = HookedSymbols();
  hooks.insert({"dlsym", "execl", "execle", "execlp", "execv", "execve", "execveat", "execvp",
                "execvpe", "fexecve", "popen", "posix_spawn", "posix_spawnp", "system"});
  EXPECT_THAT(LastWords({"nm", "--dynamic", "--defined-only", built::File("lib/liblimiter.so")}),
              testing::UnorderedElementsAreArray(hooks));
  // So that it loads in any image with this glibc or a later one.
  for (const std::string& symbol :
       LastWords({"nm", "--dynamic", "--undefined-only", built::File("lib/liblimiter.so")})) {
    const std::size_t at = symbol.find("@GLIBC_2.");
    EXPECT_LE(at == std::string::npos ? 0 : std::stoi(symbol.substr(at + 9)), 34) << symbol;
  }
}

TEST(Probe, HasAKernelThatNvidiasAssemblerTakes) {
  if (!fs::exists(BULKHEAD_PTXAS)) GTEST_SKIP() << "needs the CUDA toolkit";
  LimitedGpu gpu;
  const fs::path source = gpu.rig().folder() / "spin.ptx";
  std::ofstream(source) << kSpinPtx;
  const Result<std::string> said = Consult(
      {{BULKHEAD_PTXAS, "-arch=sm_90", source, "-o", source.string() + ".cubin"}}, "", Seconds(60));
  EXPECT_EQ(said ? *said : said.error().message, "");
}

class Loading : public testing::Test {
 protected:
  [[nodiscard]] fs::path Home() const {
    return fs::path(job_.environment.back().substr(11)).parent_path();
  }

  LimitedGpu gpu_;
  Subprocess::Command job_ = gpu_.rig().Job(Mebibytes(4096), PartOfGpu(1, 2));
};

TEST_F(Loading, Fault22AProgramThatClearsItsEnvironmentKeepsTheLimitEvenIfItIsTheFirst) {
  Probe probe = Opened(WithEnvironmentCleared(job_));
  EXPECT_FALSE(probe.Take(Allocator::kPlain, 5 << 10));
}

TEST_F(Loading, Fault22EveryWayOfStartingAChildKeepsTheLimit) {
  for (const char* how : {"system", "posix_spawn", "execle", "execvp"}) {
    Probe parent(job_);
    EXPECT_EQ(parent.Demand(fmt::format("start {}", how)).at(0), 4096) << how;
  }
}

TEST_F(Loading, KeepsWhatElseAProgramPreloads) {
  job_.words = {"env", "LD_PRELOAD=libm.so.6", "sh", "-c", "echo $LD_PRELOAD"};
  EXPECT_EQ(Must(Consult(job_, "", Seconds(60))),
            (Home() / limiter::kLibraryFile).string() + ":libm.so.6");
}

TEST_F(Loading, ItsVariablesOutlastTheEnvironment) {
  Subprocess::Command job =
      gpu_.rig().Job({.gpus = {{gpu_.rig().uuid()}}, .variables = {"A=b=c", "D=e f"}});
  job.words = {"env", "-i", "A=own", "/bin/bash", "--norc", "-c", "echo $A $D"};
  EXPECT_EQ(Must(Consult(job, "", Seconds(60))), "b=c e f");
}

TEST_F(Loading, AProcessThatCannotJoinItsLimitsGetsNoCuda) {
  fs::resize_file(Home() / "ledger-0", 10);
  Probe probe(job_);
  EXPECT_EQ(probe.Ask("open dlsym").status, Status::kNotPermitted);
  EXPECT_THAT(probe.remarks(), HasSubstr("cannot join its job's limits"));
  EXPECT_EQ(probe.Ask("take plain 1").status, Status::kNotPermitted);
}

TEST_F(Loading, AGpuThatTheJobWasNotGrantedGetsNoContext) {
  Probe probe(gpu_.rig().Job({.gpus = {{"GPU-12345678-0000-0000-0000-000000000000"}}}));
  EXPECT_EQ(probe.Ask("open lookup").status, Status::kNotPermitted);
  EXPECT_THAT(probe.remarks(), HasSubstr("is not one of this job's GPUs"));
}

TEST_F(Loading, DlsymStillSearchesFromItsCaller) {
  EXPECT_THAT(Probe(job_).Demand("next execve"), ElementsAre(1));
}

TEST_F(Loading, AProgramWithNoDriverFindsNone) {
  job_.words = {"python3", "-c", "import ctypes; print(hasattr(ctypes.CDLL(None), 'cuInit'))"};
  EXPECT_EQ(Must(Consult(job_, "", Seconds(60))), "False");
}

TEST_F(Loading, ALookupGivesAHookOnlyOfTheVersionAskedFor) {
  Probe probe(job_);
  EXPECT_THAT(probe.Demand("look-up cuMemAllocManaged 13000 0"), ElementsAre(1, 1));
  EXPECT_THAT(probe.Demand("look-up cuMemAllocManaged 99000 0"), ElementsAre(1, 0));
  EXPECT_THAT(probe.Demand("look-up cuMemAllocManaged 5000 0"), ElementsAre(0, 0));
  EXPECT_THAT(probe.Demand("look-up cuStreamCreate 13000 0"), ElementsAre(1, 0));
  EXPECT_THAT(probe.Demand("look-up cuMem 13000 0"), ElementsAre(0, 0));
}

// The runtime cannot run on the double, which lacks the driver's private tables. It does get as far
// as looking up every function.
TEST_F(Loading, NvidiasRuntimeIsGivenAHookForEveryFunctionThatHasOne) {
  if (!fs::exists(BULKHEAD_CUDART)) GTEST_SKIP() << "needs the CUDA toolkit";
  Subprocess::Command told = job_;
  told.environment.emplace_back("BULKHEAD_FAKE_TELL_LOOKUPS=1");
  told.words.emplace_back("runtime " BULKHEAD_CUDART);
  std::istringstream lookups(Must(Consult(told, "", Seconds(60))));
  std::set<std::string> names;
  for (const std::string& symbol : HookedSymbols())
    names.insert(symbol.substr(0, symbol.find('_')));

  Probe probe(job_);
  std::set<std::string> hooked;
  for (std::string line; std::getline(lookups, line);) {
    const std::string name = line.substr(0, line.find(' '));
    if (!names.contains(name)) continue;
    EXPECT_THAT(probe.Demand("look-up " + line), ElementsAre(1, 1)) << line;
    hooked.insert(name);
  }
  EXPECT_THAT(hooked, testing::IsSupersetOf(
                          {"cuMemAlloc", "cuLaunchKernel", "cuGraphLaunch", "cuMemAllocAsync"}));
}

}  // namespace
}  // namespace bulkhead

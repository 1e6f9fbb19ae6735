#include <fmt/core.h>
#include <sys/resource.h>

#include <fstream>
#include <map>

#include "bench/bench.h"
#include "model/check.h"
#include "tests/built/built.h"
#include "tests/evidence/scribe.h"
#include "tests/server/daemon.h"

namespace bulkhead {
namespace {

constexpr std::int64_t kEvidenceRecords = 1'000'000;
constexpr int kEvidenceCustomers = 200;

double CpuSecondsOfChildren() {
  rusage usage{};
  getrusage(RUSAGE_CHILDREN, &usage);
  return static_cast<double>(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         static_cast<double>(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

// Runs `bulkhead ARGUMENTS > OUT` in `folder`, and prints its times if it has a title.
void RunInFolder(const std::string& folder, const std::string& arguments, const char* out,
                 const char* title = nullptr) {
  const Child::Command command{
      .arguments = {"/bin/sh", "-c", fmt::format(R"(exec "$0" {} > {})", arguments, out),
                    built::Program()},
      .directory = folder};
  const double before = CpuSecondsOfChildren();
  const double seconds = SecondsOf([&] { CHECK(Child(command).Wait().status == 0); });
  if (title == nullptr) return;
  fmt::print("{:24}{:9.2f}{:9.2f}\n", title, seconds, CpuSecondsOfChildren() - before);
}

}  // namespace

void BenchEvidence(const std::string& /*data*/) {
  evidence::Scribe scribe(evidence::BusySite(kEvidenceCustomers));
  scribe.Churn(1, kEvidenceRecords);
  const std::string folder = scribe.folder();
  RunInFolder(folder, "evidence key --state .", "key.pub");
  RunInFolder(folder, "evidence checkpoint --state .", "held");

  fmt::print("{:24}{:>9}{:>9}\n", "Command", "Seconds", "CPU");
  RunInFolder(folder, "evidence export --state .", "export", "evidence export");
  RunInFolder(folder, "evidence verify export --key key.pub --checkpoints held --json", "report",
              "evidence verify");
  RunInFolder(folder, "history export --gpu 3", "history", "history --gpu");

  const auto report = TestDaemon::Json::parse(std::ifstream(folder + "/report"));
  CHECK(report["records"] >= kEvidenceRecords);
  fmt::print("{} records in {} MB, of {} trust domains on 24 GPUs:\n", report["records"].get<int>(),
             std::filesystem::file_size(folder + "/export") / 1'000'000, kEvidenceCustomers + 1);
  std::map<std::string, int> counts;
  std::ifstream lines(folder + "/export");
  for (std::string line; std::getline(lines, line);) {
    const std::size_t start = line.find(R"("type":")") + 8;
    ++counts[line.substr(start, line.find('"', start) - start)];
  }
  for (const auto& [type, count] : counts) fmt::print("  {:14}{:9}\n", type, count);
}

}  // namespace bulkhead

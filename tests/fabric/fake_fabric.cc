#include "tests/fabric/fake_fabric.h"
#include "tests/built/built.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <stdexcept>

namespace bulkhead {
namespace {

// By the partitions' ids.
const std::vector<std::vector<int>>& HgxPartitions() {
  static const std::vector<std::vector<int>> modules = {{1, 2, 3, 4, 5, 6, 7, 8},
                                                        {1, 2, 3, 4},
                                                        {5, 6, 7, 8},
                                                        {1, 3},
                                                        {2, 4},
                                                        {5, 7},
                                                        {6, 8},
                                                        {1},
                                                        {2},
                                                        {3},
                                                        {4},
                                                        {5},
                                                        {6},
                                                        {7},
                                                        {8}};
  return modules;
}

GpuSet GpusOfHgxPartition(std::size_t id) {
  GpuSet gpus;
  for (const int module : HgxPartitions()[id])
    gpus.Add(static_cast<int>(std::ranges::find(kHgxModuleIds, module) - kHgxModuleIds.begin()));
  return gpus;
}

std::string ActiveFile(std::size_t id) { return "/fabric/active/" + std::to_string(id); }

}  // namespace

FakeFabric::FakeFabric(const FakeMachine& machine) : machine_(machine) {
  std::string table;
  for (std::size_t id = 0; id < HgxPartitions().size(); ++id) {
    table += std::to_string(id);
    for (const int module : HgxPartitions()[id]) table += " " + std::to_string(module);
    table += '\n';
  }
  machine.Write("/fabric/partitions", table);
  machine.SetState(kHgxState);
  Start();
  // The loader finds by name what it has loaded.
  if (dlopen(built::File("fakes/libnvfm.so.1").c_str(), RTLD_NOW | RTLD_NODELETE) == nullptr)
    throw std::runtime_error(dlerror());
}

std::vector<GpuSet> FakeFabric::Active() const {
  std::vector<GpuSet> active;
  for (std::size_t id = 0; id < HgxPartitions().size(); ++id) {
    if (std::filesystem::exists(machine_.Below(ActiveFile(id))))
      active.push_back(GpusOfHgxPartition(id));
  }
  std::ranges::sort(active);
  return active;
}

void FakeFabric::SetActive(GpuSet gpus, bool active) const {
  for (std::size_t id = 0; id < HgxPartitions().size(); ++id) {
    if (GpusOfHgxPartition(id) != gpus) continue;
    if (active) return machine_.Write(ActiveFile(id), "");
    std::filesystem::remove(machine_.Below(ActiveFile(id)));
    return;
  }
  throw std::runtime_error("those GPUs are no partition");
}

void FakeFabric::Stop() const { machine_.Write("/fabric/state", "down"); }

void FakeFabric::Start() const {
  for (const GpuSet gpus : Active()) SetActive(gpus, false);
  machine_.Write("/fabric/state", "up");
}

void FakeFabric::Restart() const { machine_.Write("/fabric/state", "restarted"); }

void FakeFabric::SetFault(std::string_view call, std::string_view what) const {
  machine_.Write("/fabric/faults", std::string(call) + " " + std::string(what));
}

std::vector<std::string> FakeFabric::Calls() const {
  std::vector<std::string> calls;
  std::ifstream file(machine_.Below("/fabric/calls"));
  for (std::string line; std::getline(file, line);) calls.push_back(line);
  return calls;
}

void SetGpuMode(const FakeMachine& machine, const std::string& address, std::string_view mode) {
  machine.Write("/modes/" + address, mode);
  const char* found = std::getenv("PATH");
  const std::string path = found != nullptr ? found : "";
  if (!path.starts_with(built::Fakes() + ":"))
    setenv("PATH", (built::Fakes() + ":" + path).c_str(), 1);
}

}  // namespace bulkhead

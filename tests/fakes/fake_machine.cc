#include "tests/fakes/fake_machine.h"

#include <dlfcn.h>

#include <cstdlib>
#include <stdexcept>

#include "hardware/file.h"
#include "tests/built/built.h"
#include "tests/fakes/sysfs/kernel.h"

namespace bulkhead {
namespace {

namespace fs = std::filesystem;

void Replace(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  const Result<void> written = ReplaceWhole(path, bytes, 0644);
  if (!written) throw std::runtime_error(written.error().message);
}

}  // namespace

FakeMachine::FakeMachine(std::string_view fleet) {
  std::string name = fs::temp_directory_path() / "bulkhead-machine-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make " + name);
  folder_ = name;
  fs::permissions(folder_, static_cast<fs::perms>(0755));
  Replace(folder_ / "fleet.yaml", fleet);
  Replace(folder_ / "silicon", "");
  fs::permissions(folder_ / "silicon", static_cast<fs::perms>(0666));
  if (fleet.empty()) SetState("calls: {nvmlInit: driver-not-loaded}");
}

FakeMachine::~FakeMachine() {
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void FakeMachine::SetState(std::string_view state) const {
  Replace(folder_ / "state.yaml", state.empty() ? "{}" : state);
}

void FakeMachine::Write(std::string_view path, std::string_view bytes) const {
  Replace(Below(path), bytes);
}

void FakeMachine::Link(std::string_view path, std::string_view target) const {
  fs::create_directories(Below(target));
  fs::create_directories(Below(path).parent_path());
  fs::create_directory_symlink(Below(target), Below(path));
}

fs::path FakeMachine::Below(std::string_view path) const {
  return folder_ / "root" / path.substr(1);
}

std::vector<std::string> FakeMachine::Environment() const {
  std::vector<std::string> variables = Places();
  if (!fs::exists(Below(fake::kWritesFile))) return variables;
  const char* options = std::getenv("ASAN_OPTIONS");
  variables.emplace_back("LD_PRELOAD=" + built::Fakes() + "/libfake-sysfs.so.1");
  variables.push_back(std::string("ASAN_OPTIONS=verify_asan_link_order=0:") +
                      (options == nullptr ? "" : options));
  return variables;
}

std::vector<std::string> FakeMachine::Places() const {
  return {"LD_LIBRARY_PATH=" + built::Fakes(),
          "BULKHEAD_FAKE_FLEET=" + (folder_ / "fleet.yaml").string(),
          "BULKHEAD_FAKE_STATE=" + (folder_ / "state.yaml").string(),
          "BULKHEAD_FAKE_SILICON=" + (folder_ / "silicon").string(),
          "BULKHEAD_FAKE_ROOT=" + (folder_ / "root").string()};
}

void FakeMachine::Enter() const {
  for (const std::string& entry : Places()) {
    const std::size_t equals = entry.find('=');
    setenv(entry.substr(0, equals).c_str(), entry.c_str() + equals + 1, 1);
  }
  // The loader read LD_LIBRARY_PATH at the start, but finds by name what it has loaded.
  if (dlopen(built::File("fakes/libnvidia-ml.so.1").c_str(), RTLD_NOW | RTLD_NODELETE) == nullptr) {
    throw std::runtime_error(dlerror());
  }
}

Nvml FakeMachine::PowerOn() const {
  Enter();
  const Nvml nvml = LoadNvml().value();
  if (nvml.nvmlInit_v2() != nvml::Return::kSuccess) throw std::runtime_error("NVML does not start");
  return nvml;
}

}  // namespace bulkhead

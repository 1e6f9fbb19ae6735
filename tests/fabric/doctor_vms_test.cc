#include <fcntl.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <map>
#include <nlohmann/json.hpp>

#include "hardware/file.h"
#include "tests/built/built.h"
#include "tests/cli/program.h"
#include "tests/fabric/fake_fabric.h"
#include "tests/fakes/fake_bus.h"
#include "tests/fakes/sysfs/virtual_functions.h"

namespace bulkhead {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

struct DoctoredHost {
  explicit DoctoredHost(const BusPlan& plan)
      : machine("nodes: [{name: n, model: H100, gpus: " + std::to_string(plan.gpus) + "}]"),
        bus(machine.Below("/"), plan) {
    machine.Write("/proc/interrupts", "0: 9 IR-IO-APIC 2-edge timer\n");
  }

  // Each as `STATE: MESSAGE REMEDY`, and the exit status as `exit`.
  [[nodiscard]] std::map<std::string, std::string> Rows(
      const std::string& vms = "libvirt: none") const {
    std::vector<std::string> environment = machine.Environment();
    environment.push_back("BULKHEAD_SOCKET=" + machine.Below("/state/bulkhead.sock").string());
    environment.emplace_back("PATH=" + built::Fakes());
    const Outcome outcome = RunProgram({.arguments = {"doctor", "--json", "--vms", "-"},
                                        .input = "server: {vms: {" + vms + "}}",
                                        .environment = environment});
    std::map<std::string, std::string> rows = {{"exit", std::to_string(outcome.status)}};
    const auto report = nlohmann::json::parse(outcome.out);
    for (const auto& check : report.at("checks")) {
      rows[check.value("name", "")] = check.value("state", "") + ": " + check.value("message", "") +
                                      " " + check.value("remedy", "");
    }
    return rows;
  }

  FakeMachine machine;
  FakeBus bus;
};

TEST(DoctorVms, PassesASoundHostAndChangesNothing) {
  const DoctoredHost host({.gpus = 8});
  const FakeFabric fabric(host.machine);
  const std::string vms = "libvirt: none, fabric-manager: /fm.sock";
  auto rows = host.Rows(vms);
  EXPECT_EQ(rows["exit"], "0");
  for (const char* name : {"iommu", "interrupts", "vfio-pci", "kvm", "survey", "fabric-manager"})
    EXPECT_THAT(rows[name], StartsWith("ok")) << name;
  EXPECT_THAT(rows["gpu-7"],
              AllOf(StartsWith(geteuid() == 0 ? "ok" : "unknown"), HasSubstr("flr")));
  EXPECT_THAT(rows["partitions"], HasSubstr("enable its virtual functions"));
  for (const char* name : {"driver", "cgroups", "fence", "cdi"}) EXPECT_FALSE(rows.contains(name));
  EXPECT_THAT(host.bus.Writes(), testing::IsEmpty());
  EXPECT_FALSE(std::filesystem::exists(host.machine.Below("/state")));

  fabric.Stop();
  rows = host.Rows(vms);
  EXPECT_THAT(rows["fabric-manager"], AllOf(StartsWith("problem"), HasSubstr("Start nvidia-")));
  EXPECT_TRUE(rows.contains("gpu-7"));
}

TEST(DoctorVms, NamesWhatTheKernelLacks) {
  const DoctoredHost host({.gpus_per_group = 0});
  host.bus.kernel().Remove("/dev/kvm");
  host.bus.kernel().Remove("/sys/bus/pci/drivers/vfio-pci");
  host.machine.Write("/proc/interrupts", "0: 9 IO-APIC 2-edge timer\n");
  auto rows = host.Rows();
  EXPECT_EQ(rows["exit"], "1");
  for (const char* name : {"iommu", "interrupts", "vfio-pci", "kvm", "survey"})
    EXPECT_THAT(rows[name], StartsWith("problem")) << name;
  host.machine.Write("/proc/interrupts", "");
  EXPECT_THAT(host.Rows()["interrupts"], StartsWith("unknown"));
}

TEST(DoctorVms, NamesEachGpusRefusalAndTheVerifiersGaps) {
  const DoctoredHost host({.gpus = 4, .gpus_per_group = 2});
  host.bus.Hold(900, "nvidia-persiste", "/dev/nvidia0");
  host.bus.kernel().Remove(fake::Kernel::Folder(FakeBus::Address(1)) + "/reset");
  host.machine.Write("/sys/module/nvidia_drm/parameters/modeset", "Y\n");
  auto rows = host.Rows("libvirt: none, verifier: {issuer: v, keys: '" +
                        host.machine.Below("/keys").string() + "', gpu-ids: {0: a}}");
  EXPECT_THAT(rows["gpu-0"], AllOf(StartsWith("problem"), HasSubstr("Stop nvidia-persistenced")));
  EXPECT_THAT(rows["gpu-1"], AllOf(StartsWith("problem"), HasSubstr("no way to reset")));
  EXPECT_THAT(rows["gpu-2"], AllOf(HasSubstr("GPUs 2, 3 share"), HasSubstr("modeset=0")));
  EXPECT_THAT(rows["verifier"], AllOf(HasSubstr("Put its public keys"), HasSubstr("GPU 1, 2, 3")));
}

TEST(DoctorVms, CountsAmdsFunctions) {
  const DoctoredHost host({.vendor = 0x1002, .device = 0x74a1, .driver = "gim"});
  fake::EnableFunctions(host.bus.kernel(), 0, {fake::HostDriver::kGim, 8});
  fake::EnableFunctions(host.bus.kernel(), 1, {fake::HostDriver::kGim, 3});
  auto rows = host.Rows();
  EXPECT_THAT(rows["partitions"], HasSubstr("GPU 0: 8 x CPX"));
  EXPECT_THAT(rows["gpu-1"], AllOf(StartsWith("problem"), HasSubstr("vf_num")));
}

TEST(DoctorVms, LeavesADaemonsGpusAlone) {
  const DoctoredHost host({.driver = "vfio-pci"});
  for (const int gpu : {0, 1}) SetGpuMode(host.machine, FakeBus::Address(gpu), "off");
  host.machine.Write(
      "/state/vms/taken/" + FakeBus::Address(0),
      "boot " + host.bus.kernel().Read("/proc/sys/kernel/random/boot_id") + "\ndriver vfio-pci\n");
  host.bus.Hold(900, "qemu", host.bus.GroupFile(0));
  {
    const Descriptor lock(
        open(host.machine.Below("/state/lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    ASSERT_EQ(lockf(lock.get(), F_TLOCK, 0), 0);
    auto rows = host.Rows();
    EXPECT_THAT(rows["gpu-0"], AllOf(StartsWith("ok"), HasSubstr("taken it for a VM")));
    EXPECT_THAT(rows["confidential"], StartsWith("unknown"));
    EXPECT_FALSE(std::filesystem::exists(host.machine.Below("/modes/asked")));
  }
  EXPECT_THAT(host.Rows()["confidential"], StartsWith("ok"));
}

}  // namespace
}  // namespace bulkhead

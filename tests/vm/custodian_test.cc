#include <algorithm>

#include "tests/built/built.h"
#include "tests/fakes/sysfs/virtual_functions.h"
#include "tests/vm/fake_host.h"

namespace bulkhead::vm {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::Field;
using testing::FieldsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr char kNic[] = "0000:40:00.0";

void AddNic(const FakeHost& host, const std::string& driver) {
  host.bus.kernel().AddFunction(
      {.address = kNic, .vendor = 0x15b3, .pci_class = 0x020000, .group = 20, .driver = driver});
}

TEST(Custodian, GivesAGroupToAVmAndTakesItBackClean) {
  FakeHost host({.audio = true, .bridges = true});
  Keeper& keeper = *host.keeper;
  host.bus.Soil(1);
  const Handout handout = keeper.custodian().HandoutOf(keeper.Hold("a", WholeGpus({1}))).value();
  EXPECT_THAT(handout.functions, ElementsAre(FieldsAre("0000:11:00.0", "", 1, 1),
                                             FieldsAre("0000:11:00.1", "", -1, 1)));
  EXPECT_THAT(handout.files, ElementsAre(DeviceFile{"/dev/vfio/vfio", 10, 196},
                                         DeviceFile{"/dev/vfio/21", 243, 21}));
  EXPECT_EQ(host.bus.DriverOf(1), "vfio-pci");
  EXPECT_EQ(host.bus.kernel().DriverOf("0000:11:00.1"), "vfio-pci");
  EXPECT_EQ(host.bus.DriverOf(0), "nvidia");
  EXPECT_FALSE(host.bus.Soiled(1));

  host.bus.Soil(1);
  keeper.End("a");
  EXPECT_FALSE(host.bus.Soiled(1));
  EXPECT_EQ(host.bus.DriverOf(1), "nvidia");
  EXPECT_EQ(host.bus.kernel().DriverOf("0000:11:00.1"), "snd_hda_intel");
  EXPECT_EQ(host.bus.kernel().Read("/sys/bus/pci/devices/0000:11:00.0/driver_override"), "(null)");
  EXPECT_THAT(keeper.quarantines, IsEmpty());
  ASSERT_EQ(keeper.scrubs.size(), 2);
  EXPECT_THAT(keeper.scrubs, Each(FieldsAre(GpuPart{.gpu = 1}, true, "pci-reset (flr)",
                                            HasSubstr("not read back"))));
  EXPECT_THAT(keeper.scrubs.back().detail, testing::ContainsRegex("UUID.*Not checked"));
}

TEST(Custodian, RefusesAndChangesNothing) {
  struct Case {
    std::function<void(FakeHost&)> spoil;
    std::string words;
  };
  const std::vector<Case> cases = {
      {[](FakeHost& host) { host.bus.kernel().JoinGroup("/sys/bus/pci/devices/0000:11:00.0", 20); },
       "would be split: GPU 1 is in it too"},
      {[](FakeHost& host) { AddNic(host, "mlx5_core"); },
       "uses 0000:40:00.0 in it, through mlx5_core"},
      {[](FakeHost& host) { host.bus.kernel().Remove("/sys/kernel/iommu_groups/20"); }, "no IOMMU"},
      {[](FakeHost& host) { host.Put(0, "iommu_group/name", "vfio-noiommu"); }, "noiommu"},
      {[](FakeHost& host) { host.Put(0, "sriov_numvfs", "4"); }, "4 virtual functions"},
      {[](FakeHost& host) { host.Put(0, "reset_method", ""); }, "no way to reset"},
      {[](FakeHost& host) { host.Put(0, "boot_vga", "1"); }, "console"},
      {[](FakeHost& host) { host.bus.kernel().Remove("/sys/bus/pci/drivers/vfio-pci"); },
       "modprobe vfio_pci"},
      {[](FakeHost& host) { host.bus.Hold(70, "nvidia-persiste", "/dev/nvidia0"); },
       "(pid 70) has /dev/nvidia0 open; stop nvidia-persistenced"},
      {[](FakeHost& host) { host.bus.Hold(70, "nv-hostengine", "/run/driver/dev/nvidia0"); },
       "stop DCGM"},
      {[](FakeHost& host) {
         host.machine.Write("/proc/70/comm", "odd\x1b[2J");
         host.machine.Write("/proc/70/maps", "7f00-7f10 rw-s 0 00:05 9 /dev/nvidia0\n");
       },
       "odd?[2J (pid 70)"},
      {[](FakeHost& host) {
         host.bus.Hold(70, "Xorg", "/dev/dri/card91");
         host.Put(0, "drm/card91/dev", "226:91");
       },
       "Xorg (pid 70) has /dev/dri/card91 open"},
      {[](FakeHost& host) {
         host.Rebind(0, "vfio-pci");
         host.Put(0, "vfio-dev/vfio93/dev", "511:93");
         host.bus.Hold(70, "qemu", "/dev/vfio/devices/vfio93");
       },
       "stop that VM"},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(one.words);
    FakeHost host;
    one.spoil(host);
    const Custody& custody = host.keeper->Hold("a", WholeGpus({0}));
    EXPECT_EQ(custody.step, Step::kOver);
    EXPECT_THAT(custody.failure, HasSubstr(one.words));
    EXPECT_THAT(host.bus.Writes(), IsEmpty());
    EXPECT_THAT(host.keeper->quarantines, IsEmpty());
  }
}

TEST(Custodian, KeepsIdleGpusAndStrangersOfTheGroupFromTheHostAndFromTheVm) {
  FakeHost host({.gpus_per_group = 2});
  AddNic(host, "");
  host.bus.Hold(70, "other", "/dev/nvidia10");
  const Custody& custody = host.keeper->Hold("a", {{.gpu = 0, .idle = true}, {.gpu = 1}});
  EXPECT_THAT(host.keeper->custodian().HandoutOf(custody).value().functions,
              ElementsAre(FieldsAre("0000:11:00.0", "", 1, 1)));
  EXPECT_EQ(host.bus.DriverOf(0), "vfio-pci");
  EXPECT_EQ(host.bus.kernel().DriverOf(kNic), "vfio-pci");
  host.keeper->End("a");
  EXPECT_EQ(host.bus.DriverOf(0), "nvidia");
  EXPECT_EQ(host.bus.kernel().DriverOf(kNic), "");
}

TEST(Custodian, TakesTheVariantDriverThatModulesAliasNames) {
  FakeHost host({.audio = true});
  host.machine.Write("/lib/modules/6.1.0/modules.alias",
                     "alias vfio_pci:v*d*sv*sd*bc*sc*i* vfio_pci\n"
                     "alias vfio_pci:v000010DEd00002330sv*sd*bc*sc*i* nvgrace_gpu_vfio_pci\n"
                     "alias vfio_pci:v000015B3d0000101Esv*sd*bc*sc*i* mlx5_vfio_pci\n");
  EXPECT_THAT(host.keeper->Hold("a", WholeGpus({0})).failure,
              HasSubstr("modprobe nvgrace_gpu_vfio_pci"));
  host.bus.kernel().AddDriver("nvgrace_gpu_vfio_pci");
  host.keeper->Hold("b", WholeGpus({0}));
  EXPECT_EQ(host.bus.DriverOf(0), "nvgrace_gpu_vfio_pci");
  EXPECT_EQ(host.bus.kernel().DriverOf("0000:10:00.1"), "vfio-pci");
}

TEST(Custodian, OnlyResetsAGpuThatTheOperatorKeepsOnVfio) {
  FakeHost host({.driver = "vfio-pci"});
  host.keeper->Hold("a", WholeGpus({0}));
  host.keeper->End("a");
  EXPECT_THAT(host.bus.Writes(), ElementsAre("0000:10:00.0/reset=1", "0000:10:00.0/reset=1"));
  EXPECT_THAT(host.keeper->scrubs.back().detail, testing::ContainsRegex("Not checked.*identity"));
}

TEST(Custodian, WaitsForHandlesAndThenLeavesAloneOnlyTheGpuThatIsStillOpen) {
  FakeHost host;
  Keeper& keeper = *host.keeper;
  Custody& custody = keeper.Hold("a", WholeGpus({0, 1}));
  host.bus.Hold(70, "qemu", host.bus.GroupFile(0));
  host.bus.Soil(0);
  host.bus.Soil(1);
  custody.wanted = false;
  keeper.RunUntil([&] { return !custody.trouble.empty(); });
  EXPECT_THAT(custody.trouble, HasSubstr("qemu (pid 70) has /dev/vfio/20 open"));
  EXPECT_TRUE(host.bus.Soiled(1));

  keeper.now += VmRules().close_timeout;
  keeper.Settle("a");
  EXPECT_EQ(keeper.Quarantined(), GpuSet{0});
  EXPECT_TRUE(host.bus.Soiled(0));
  EXPECT_THAT(host.bus.Writes(), Not(Contains("vfio-pci/unbind=0000:10:00.0")));
  EXPECT_FALSE(host.bus.Soiled(1));
  EXPECT_EQ(host.bus.DriverOf(1), "nvidia");

  // The driver that it first had is known even to another process.
  host.bus.Exit(70);
  keeper.Restart();
  keeper.ScrubOnly({0});
  EXPECT_THAT(keeper.quarantines, IsEmpty());
  EXPECT_FALSE(host.bus.Soiled(0));
  EXPECT_EQ(host.bus.DriverOf(0), "nvidia");
}

TEST(Custodian, QuarantinesAGpuThatComesBackUnwell) {
  struct Case {
    std::function<void(FakeHost&)> spoil;
    std::string words;
  };
  const auto state = [](const char* text) {
    return [text](FakeHost& host) { host.machine.SetState(text); };
  };
  const std::vector<Case> cases = {
      {[](FakeHost& host) { host.Put(0, "config", "\xff\xff\xff\xff"); }, "0xffff:0xffff"},
      {[](FakeHost& host) { host.Put(0, "aer_dev_fatal", "TOTAL_ERR_FATAL 5"); }, "2 fatal PCIe"},
      {[](FakeHost& host) { host.bus.kernel().RemoveFunction(FakeBus::Address(0)); },
       "0000:10:00.0"},
      {state("gpus: {0: {needs-reset: true}}"), "asks for a reset"},
      {state("gpus: {0: {repair-pending: true}}"), "wait to be remapped"},
      {state("gpus: {0: {dropped: true}}"), "does not list it"},
      {state("gpus: {0: {calls: {nvmlDeviceGetUUID: gpu-is-lost}}}"), "gpu-is-lost"},
  };
  for (const Case& one : cases) {
    SCOPED_TRACE(one.words);
    FakeHost host;
    host.Put(0, "aer_dev_fatal", "TOTAL_ERR_FATAL 3");
    host.keeper->Hold("a", WholeGpus({0, 1}));
    host.keeper->scrubs.clear();
    one.spoil(host);
    host.keeper->End("a");
    EXPECT_THAT(host.keeper->quarantines, ElementsAre(testing::Pair(0, HasSubstr(one.words))));
    ASSERT_EQ(host.keeper->scrubs.size(), 2);
    for (const Scrub& scrub : host.keeper->scrubs) EXPECT_EQ(scrub.succeeded, scrub.part.gpu == 1);
  }
}

TEST(Custodian, QuarantinesAGpuThatComesBackAsAnother) {
  FakeHost host;
  Host surveyed = host.keeper->custodian().host();
  surveyed.inventory.cards[0].device.uuid = "GPU-other";
  surveyed.inventory.cards[1].firmware = "95.00";
  Keeper keeper(surveyed, {2, BuiltInCatalog()[*BuiltInCatalog().Find("H100")]});
  keeper.ScrubOnly({0, 1});
  EXPECT_THAT(keeper.quarantines[0], HasSubstr("its UUID is now"));
  EXPECT_THAT(keeper.quarantines[1], HasSubstr("its firmware is now"));
}

TEST(Custodian, GivesUpACallThatHangsAndFinishesTheOtherGpu) {
  FakeHost host;
  Keeper& keeper = *host.keeper;
  Custody& custody = keeper.Hold("a", WholeGpus({0, 1}));
  host.bus.SetFaults("hang unbind=0000:10:00.0");
  custody.wanted = false;
  keeper.RunUntil([&] { return host.bus.Writes().back() == "vfio-pci/unbind=0000:10:00.0"; });
  EXPECT_THAT(keeper.custodian().Take(keeper.now), IsEmpty());
  keeper.now += Seconds(200);
  keeper.Settle("a");
  EXPECT_THAT(keeper.quarantines, ElementsAre(testing::Pair(0, HasSubstr("does not return"))));
  EXPECT_EQ(host.bus.DriverOf(1), "nvidia");

  // Nothing else is done to it while that call may yet go on.
  const std::size_t writes = host.bus.Writes().size();
  keeper.ScrubOnly({0});
  EXPECT_EQ(keeper.Quarantined(), GpuSet{0});
  EXPECT_EQ(host.bus.Writes().size(), writes);
  const auto drifts = [&] {
    return !keeper.custodian().drift().value_or(std::vector<Drift>()).empty();
  };
  keeper.RunUntil(drifts);

  host.bus.SetFaults("");
  keeper.RunUntil([&] { return !drifts(); });
  keeper.ScrubOnly({0});
  EXPECT_THAT(keeper.quarantines, IsEmpty());
}

TEST(Custodian, KeepsTryingForAHolderAfterARestartOfTheMachine) {
  FakeHost host;
  Keeper& keeper = *host.keeper;
  Custody& custody = keeper.Hold("a", WholeGpus({0}));
  host.bus.Reboot();
  host.bus.Hold(70, "nvidia-persiste", "/dev/nvidia0");
  keeper.Restart();
  EXPECT_FALSE(keeper.custodian().HandoutOf(custody));
  keeper.RunUntil([&] { return !custody.trouble.empty(); });
  EXPECT_THAT(custody, AllOf(Field(&Custody::failure, ""), Field(&Custody::step, Step::kInspect)));
  host.bus.Exit(70);
  EXPECT_THAT(keeper.Settle("a"),
              AllOf(Field(&Custody::trouble, ""), Field(&Custody::step, Step::kHeld)));
  EXPECT_EQ(host.bus.DriverOf(0), "vfio-pci");
}

TEST(Custodian, MakesTheNextHolderWaitForTheLast) {
  FakeHost host;
  Keeper& keeper = *host.keeper;
  Custody& first = keeper.Hold("a", WholeGpus({0}));
  const Custody& second = keeper.Add("b", WholeGpus({0}));
  keeper.RunUntil([&] { return !second.trouble.empty(); });
  first.wanted = false;
  EXPECT_EQ(keeper.Settle("b").step, Step::kHeld);
  EXPECT_EQ(first.step, Step::kOver);
  EXPECT_EQ(second.taken.at(0).host_driver, "nvidia");
}

TEST(Custodian, QuarantinesAPartitionOfTheFabricThatCannotBeReleased) {
  FakeHost host({.gpus = 8}, WithFabric);
  Keeper& keeper = *host.keeper;
  keeper.Hold("a", WholeGpus({0, 1}));
  keeper.Hold("b", WholeGpus({2}));
  EXPECT_THAT(host.fabric->Active(), ElementsAre(GpuSet{0, 1}, GpuSet{2}));
  host.fabric->SetFault("fmDeactivateFabricPartition", "-3");
  keeper.End("a");
  EXPECT_EQ(keeper.Quarantined(), (GpuSet{0, 1}));

  host.fabric->SetFault();
  keeper.ScrubOnly({1, 0});
  EXPECT_THAT(keeper.quarantines, IsEmpty());
  EXPECT_THAT(host.fabric->Active(), ElementsAre(GpuSet{2}));
  EXPECT_EQ(host.bus.DriverOf(0), "nvidia");
}

TEST(Custodian, GivesPartitionsOfOneGpuTheirOwnFunctions) {
  FakeHost host({.gpus = 1}, [](FakeHost& it) {
    it.machine.SetState("gpus: {0: {mig: true}}");
    fake::EnableFunctions(it.bus.kernel(), 0, {.driver = fake::HostDriver::kMdev, .count = 3});
  });
  Keeper& keeper = *host.keeper;
  EXPECT_THAT(keeper.custodian().PinOf(0).modes, ElementsAre(Sharing::kMig));
  keeper.Add("a", {{.sharing = Sharing::kMig, .profile = "3g.40gb", .start = 0}});
  const Custody& second =
      keeper.Hold("b", {{.sharing = Sharing::kMig, .profile = "3g.40gb", .start = 4}});
  Custody& first = keeper.Settle("a");
  const Handout one = keeper.custodian().HandoutOf(first).value();
  const Handout other = keeper.custodian().HandoutOf(second).value();
  EXPECT_NE(one.functions.at(0).address, other.functions.at(0).address);
  EXPECT_NE(one.functions.at(0).mdev, "");
  EXPECT_NE(one.files.at(1), other.files.at(1));

  host.bus.Hold(70, "qemu", one.files[1].path);
  host.bus.Hold(71, "qemu", other.files[1].path);
  host.bus.Hold(72, "nvidia-vgpu-mgr", "/dev/nvidia0");
  first.wanted = false;
  keeper.RunUntil([&] { return !first.trouble.empty(); });
  host.bus.Exit(70);
  keeper.Settle("a");
  EXPECT_THAT(keeper.quarantines, IsEmpty());
  EXPECT_EQ(fake::VgpuOn(host.bus.kernel(), one.functions[0].address), "");
  EXPECT_NE(fake::VgpuOn(host.bus.kernel(), other.functions[0].address), "");
}

TEST(Custodian, GivesOneOfAmdsVirtualFunctionsAndClearsIt) {
  FakeHost host({.gpus = 1, .vendor = 0x1002, .device = 0x74a1, .driver = "gim"}, [](FakeHost& it) {
    it.model = "MI300X";
    setenv("PATH", built::Fakes().c_str(), 1);
    fake::EnableFunctions(it.bus.kernel(), 0, {.driver = fake::HostDriver::kGim});
  });
  const std::string address = fake::FunctionAddress(0, 5);
  const Custody& custody =
      host.keeper->Hold("a", {{.sharing = Sharing::kSrIov, .profile = "CPX", .start = 5}});
  ASSERT_EQ(custody.failure, "");
  EXPECT_THAT(host.keeper->custodian().HandoutOf(custody).value().functions,
              ElementsAre(FieldsAre(address, "", 0, 0)));
  fake::SoilFunction(host.bus.kernel(), address);
  host.keeper->End("a");
  EXPECT_THAT(host.keeper->quarantines, IsEmpty());
  EXPECT_FALSE(fake::FunctionSoiled(host.bus.kernel(), address));
  EXPECT_EQ(host.bus.DriverOf(0), "gim");
}

TEST(Custodian, GivesTheSwitchesWithTheGpusInPpcieMode) {
  const auto switch_at = [](int index) { return fmt::format("0000:4{}:00.0", index); };
  FakeHost host({.gpus = 8, .driver = ""}, [&](FakeHost& it) {
    it.machine.Write("/sys/module/kvm_amd/parameters/sev_snp", "Y");
    for (int i = 0; i < 8; ++i) SetGpuMode(it.machine, FakeBus::Address(i), "ppcie");
    for (int i = 0; i < 4; ++i) {
      it.bus.kernel().AddFunction(
          {.address = switch_at(i), .pci_class = 0x068000, .group = 90 + i});
      SetGpuMode(it.machine, switch_at(i), "ppcie");
    }
  });
  Keeper& keeper = *host.keeper;
  EXPECT_THAT(keeper.Hold("plain", WholeGpus({0})).failure, HasSubstr("ppcie"));
  keeper.Add("a", WholeGpus(GpuSet::First(8))).tier = Tier::kConfidentialVm;
  ASSERT_EQ(keeper.Settle("a").failure, "");
  const Handout handout = keeper.custodian().HandoutOf(keeper.custodies["a"]).value();
  EXPECT_EQ(std::ranges::count(handout.functions, -1, &Handout::Function::gpu), 4);
  EXPECT_EQ(handout.files.size(), 1 + 8 + 4);

  host.bus.SetFaults("fail 0000:43:00.0/reset");
  keeper.End("a");
  EXPECT_EQ(keeper.Quarantined(), GpuSet{0});
  host.bus.SetFaults("");
  keeper.ScrubOnly({0});
  EXPECT_THAT(keeper.quarantines, IsEmpty());
  for (int i = 0; i < 4; ++i) EXPECT_EQ(host.bus.kernel().DriverOf(switch_at(i)), "");
}

}  // namespace
}  // namespace bulkhead::vm

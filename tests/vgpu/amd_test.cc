// AMD's virtual functions, against the doubles of sysfs and `amd-smi`.
#include <cstdlib>

#include "tests/built/built.h"
#include "tests/vgpu/partitioned_host.h"

namespace bulkhead::vm {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

class AmdVfs : public PartitionedHost {
 protected:
  AmdVfs()
      : PartitionedHost("MI300X", "",
                        {.gpus = 1, .vendor = 0x1002, .device = 0x74a1, .driver = "gim"}) {
    setenv("PATH", built::Fakes().c_str(), 1);
    Load(8);
  }

  void Load(int count) { fake::EnableFunctions(kernel(), 0, {fake::HostDriver::kGim, count}); }
  void Soil(const HeldPartition& one) { fake::SoilFunction(kernel(), one.function.address); }
  bool Soiled(const HeldPartition& one) {
    return fake::FunctionSoiled(kernel(), one.function.address);
  }
  void Rebind(const std::string& address, const std::string& driver) {
    kernel().AddDriver(driver);
    kernel().Unbind(address);
    kernel().Put(fake::Kernel::Folder(address) + "/driver_override", driver);
    kernel().Probe(address);
  }
};

TEST_F(AmdVfs, TheirNumberSaysWhatIsOffered) {
  const Pin eight = OfferOf(host_, model_, 0);
  EXPECT_THAT(eight.modes, ElementsAre(Sharing::kSrIov));
  EXPECT_TRUE(eight.fixed);
  ASSERT_EQ(eight.standing.size(), 8);
  EXPECT_EQ(eight.standing[5], (Partition{*model_.FindProfile("CPX"), 5}));
  EXPECT_EQ(Pick("CPX", 5).function.address, fake::FunctionAddress(0, 5));
  EXPECT_THAT(TroubleOf(PickFunction(host_, model_, Part("SPX", 0), {})), HasSubstr("vf_num=1"));
  EXPECT_THAT(bus_.Writes(), IsEmpty());

  Load(1);
  EXPECT_THAT(OfferOf(host_, model_, 0).standing,
              ElementsAre(Partition{*model_.FindProfile("SPX"), 0}));
  EXPECT_EQ(Drift({Hold("SPX", 0)}), "");
}

TEST_F(AmdVfs, ANumberWithNoProfileForVmsOffersNothingAndSaysWhy) {
  for (const int count : {0, 4}) {
    Load(count);
    const Pin pin = OfferOf(host_, model_, 0);
    EXPECT_TRUE(pin.fixed && pin.standing.empty() && !pin.Allows(Sharing::kWhole));
    EXPECT_THAT(Drift(), HasSubstr(fmt::format("it has {} virtual functions", count)));
  }
}

TEST_F(AmdVfs, WithoutTheHostDriverTheGpuIsOfferedWhole) {
  Load(0);
  Rebind(FakeBus::Address(0), "amdgpu");
  EXPECT_THAT(OfferOf(host_, model_, 0).modes, ElementsAre(Sharing::kWhole));
  EXPECT_EQ(Drift(), "");
  EXPECT_THAT(TroubleOf(PickFunction(host_, model_, Part("CPX", 0), {})),
              HasSubstr("modprobe gim"));
}

TEST_F(AmdVfs, OneIsClearedBeforeAndAfterItsHolderAndItsNeighbourIsNot) {
  const HeldPartition neighbour = Hold("CPX", 1);
  const HeldPartition one = Pick("CPX", 2);
  Soil(neighbour);
  Soil(one);
  EXPECT_THAT(Make(one).value(), HasSubstr("not verified"));
  EXPECT_EQ(kernel().DriverOf(one.function.address), "vfio-pci");
  EXPECT_FALSE(Soiled(one));
  Soil(one);
  EXPECT_EQ(TroubleOf(Remove(one)), "");
  EXPECT_FALSE(Soiled(one));
  EXPECT_TRUE(Soiled(neighbour));
  EXPECT_EQ(Drift({neighbour}), "");

  EXPECT_EQ(TroubleOf(RemoveLeftovers(host_, model_, 0)), "");
  EXPECT_FALSE(Soiled(neighbour));
}

TEST_F(AmdVfs, MemoryThatWasNotClearedIsAFailure) {
  const HeldPartition one = Hold("CPX", 0);
  kernel().Put(fake::Kernel::Folder(one.function.address) + "/.unsupported", "");
  EXPECT_THAT(TroubleOf(Remove(one)), HasSubstr("was not cleared"));
  setenv("PATH", host_.state.c_str(), 1);
  EXPECT_THAT(TroubleOf(Make(Pick("CPX", 1))), HasSubstr("comes with GIM"));
}

TEST_F(AmdVfs, OneThatIsTakenOrIsTheHostsIsRefused) {
  const HeldPartition one = Pick("CPX", 3);
  EXPECT_THAT(TroubleOf(PickFunction(host_, model_, one.part, {&one.function, 1})),
              HasSubstr("still taken"));
  Rebind(one.function.address, "amdgpu");
  EXPECT_THAT(TroubleOf(Make(one)), HasSubstr("the host's amdgpu has"));
  EXPECT_THAT(Drift(), HasSubstr("the host's amdgpu has"));
  EXPECT_THAT(bus_.Writes(), IsEmpty());
}

TEST_F(AmdVfs, AChangedNumberOrDriverIsDrift) {
  const HeldPartition one = Hold("CPX", 0);
  kernel().Unbind(one.function.address);
  EXPECT_THAT(Drift({one}), HasSubstr("has left vfio-pci"));
  Load(1);
  EXPECT_THAT(Drift({one}), HasSubstr("CPX needs 8 virtual functions, and it has 1"));
  // The function of that address is now the whole GPU.
  EXPECT_THAT(TroubleOf(Make(one)), HasSubstr("vf_num=8"));
}

TEST_F(AmdVfs, ACrashOrFailureAtEachWriteIsMendedByGoingOn) {
  const HeldPartition neighbour = Hold("CPX", 7);
  Soil(neighbour);
  int start = 0;
  for (const char* mishap : {"crash", "fail"}) {
    for (int write = 1; write <= 3; ++write) {
      SCOPED_TRACE(fmt::format("{} {}", mishap, write));
      const HeldPartition one = Pick("CPX", start++);
      Soil(one);
      bus_.SetFaults(fmt::format("{} {}", mishap, write));
      EXPECT_TRUE(StumblesInAnotherProcess([&] { return Make(one).has_value(); }));
      bus_.SetFaults("");
      EXPECT_EQ(TroubleOf(Make(one)), "");
      EXPECT_FALSE(Soiled(one));
      EXPECT_EQ(Drift({one, neighbour}), "");
    }
  }
  EXPECT_TRUE(Soiled(neighbour));
}

}  // namespace
}  // namespace bulkhead::vm

#include "guest/domain_xml.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <tuple>

#include "hardware/subprocess.h"
#include "tests/guest/fake_guest.h"
#include "tests/guest/leases.h"
#include "tests/guest/scratch.h"

namespace bulkhead::guest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string Beside(const std::string& elements) {
  return With(kPlainDomain, "<devices>", elements + "<devices>");
}
std::string AmongDevices(const std::string& elements) {
  return With(kPlainDomain, "<devices>", "<devices>" + elements);
}
std::string Furnished(const std::string& kind, const std::string& xml = kPlainDomain) {
  return Must(Furnish(xml, KindsOfLease().at(kind)));
}

TEST(DomainXml, ReadsTheExampleForEitherTier) {
  const std::string bytes = Must(ReadWhole(BULKHEAD_SOURCE_DIR "/examples/domain.xml"));
  for (const Tier tier : {Tier::kVm, Tier::kConfidentialVm}) {
    const DomainFacts facts = Must(ReadDomain(bytes, tier));
    EXPECT_EQ(facts.name, "tenant-guest");
    EXPECT_EQ(facts.cpu, Cores(16));
    EXPECT_EQ(facts.memory, HostMebibytes(64 << 10));
  }
}

TEST(DomainXml, ReadsEveryUnitOfMemory) {
  for (const auto& [written, bytes] :
       std::map<std::string, std::int64_t>{{">2048", 2 << 20},
                                           {" unit='b'>1025", 2048},
                                           {" unit='bytes'>4096", 4096},
                                           {" unit='KB'>1024", 1024000},
                                           {" unit='k'> 3 ", 3072},
                                           {" unit='MB'>128", 128000000},
                                           {" unit='M'>1<!-- -->6", 16 << 20},
                                           {" unit='gib'>3", 3LL << 30},
                                           {" unit='GB'>2", 2000000000},
                                           {" unit='T'>1", 1LL << 40},
                                           {" unit='TB'>1", 1000000000000},
                                           {" unit='PiB'>1", 1LL << 50}}) {
    const std::string xml = With(kPlainDomain, " unit='MiB'>256", written);
    EXPECT_EQ(Must(ReadDomain(xml, Tier::kVm)).memory, Bytes(bytes)) << written;
  }
}

TEST(DomainXml, CountsTheMemoryThatLibvirtWouldGive) {
  const std::string xml =
      With(Beside("<cpu><numa><cell cpus='0-3' memory='8' unit='GiB'/></numa></cpu>"), "<devices>",
           "<devices><memory model='dimm'><target><size unit='GiB'>1</size></target></memory>");
  EXPECT_EQ(Must(ReadDomain(xml, Tier::kVm)).memory, HostMebibytes(9 << 10));
}

TEST(DomainXml, ReadsAFileHoweverItWasSaved) {
  const std::string clean = With(kPlainDomain, "guest<", "gu\u00e9st<");
  std::string windows;
  std::string little = "\xff\xfe";
  std::string big = "\xfe\xff";
  const std::string latin = With(kPlainDomain, "guest<", "gu\xe9st<");
  for (const char c : clean) windows += c == '\n' ? "\r\n" : std::string(1, c);
  for (const char c : latin) {
    little += {c, '\0'};
    big += {'\0', c};
  }
  for (const std::string& saved : {"\ufeff" + windows + "\r\n\r\n", little, big,
                                   "<?xml version='1.0' encoding='ISO-8859-1'?>\n" + latin}) {
    EXPECT_EQ(Must(ReadDomain(saved, Tier::kVm)).xml, Must(ReadDomain(clean, Tier::kVm)).xml);
  }
}

TEST(DomainXml, ListsWhatTheDomainPassesThroughItself) {
  const std::string xml = AmongDevices(
      "<hostdev type='pci'><source><address bus='59' slot='010' function='0x1'/></source></hostdev>"
      "<interface type='hostdev'><source><address type='pci' bus='0xAF'/></source></interface>");
  EXPECT_THAT(Must(ReadDomain(xml, Tier::kVm)).host_devices,
              ElementsAre("0000:3b:08.1", "0000:af:00.0"));
  Furnishing lease = KindsOfLease().at("whole");
  lease.handout.functions[0].address = "0000:af:00.0";
  EXPECT_THAT(WhyNot(Furnish(xml, lease)), HasSubstr("passes 0000:af:00.0 through by itself"));
}

TEST(DomainXml, RefusesWhatIsNoDomainOrContradictsTheTier) {
  constexpr Tier kVm = Tier::kVm;
  constexpr Tier kCvm = Tier::kConfidentialVm;
  const auto security = [](const std::string& type, const std::string& policy) {
    return Beside("<launchSecurity type='" + type + "'><policy>" + policy +
                  "</policy></launchSecurity>");
  };
  const auto qemu = [](const std::string& name, const std::string& inside) {
    return "<q:" + name + " xmlns:q='http://libvirt.org/schemas/domain/qemu/1.0'>" + inside +
           "</q:" + name + ">";
  };
  const auto argument = [&](const std::string& word) {
    return Beside(qemu("commandline", "<q:arg value='" + word + "'/>"));
  };
  std::string deep;
  for (int i = 0; i < 20000; ++i) deep += "<a>";
  for (int i = 0; i < 20000; ++i) deep += "</a>";
  const std::vector<std::tuple<std::string, Tier, std::string>> cases = {
      {"", kVm, "line 1: there is no <domain>"},
      {"name: guest", kVm, "one <domain>"},
      {"<network/>", kVm, "one <domain>"},
      {kPlainDomain + kPlainDomain, kVm, "line 12: it must hold one <domain>"},
      {"<!DOCTYPE d [<!ENTITY e 'x'>]>" + kPlainDomain, kVm, "DOCTYPE"},
      {With(kPlainDomain, "</vcpu>", "</cpu>"), kVm, "line 4: this is not XML"},
      {With(kPlainDomain, "guest", "gu\xff"), kVm, "line 2: this is not text"},
      {kPlainDomain + std::string(kMostDomainBytes, ' '), kVm, "at most 256 KiB"},
      {Beside(deep), kVm, "nest more than"},
      {With(kPlainDomain, "<name>guest</name>", ""), kVm, "no <name>"},
      {With(kPlainDomain, "guest", "../guest"), kVm, "no `/`"},
      {With(kPlainDomain, "<memory unit='MiB'>256</memory>", ""), kVm, "no <memory>"},
      {With(kPlainDomain, "256", "1.5"), kVm, "line 3: memory must be"},
      {With(kPlainDomain, "MiB", "EiB"), kVm, "line 3: memory must be"},
      {With(kPlainDomain, "MiB", "mice"), kVm, "line 3: memory must be"},
      {With(kPlainDomain, ">4<", ">-4<"), kVm, "line 4: <vcpu> must be"},
      {With(kPlainDomain, "kvm", "lxc"), kVm, "QEMU guest"},
      {Beside("<devices/>"), kVm, "<devices> already"},
      {With(kPlainDomain, "<vcpu>", "<vcpu cpuset='0'>"), kVm, "remove `cpuset`"},
      {Beside("<numatune/>"), kVm, "line 7: a lease pins"},
      {Beside("<cputune><vcpupin/></cputune>"), kVm, "remove <vcpupin>"},
      {AmongDevices("<hostdev type='mdev'/>"), kVm, "its own mediated device"},
      {AmongDevices("<hostdev type='pci'/>"), kVm, "no valid PCI"},
      {argument("vfio-pci,host=3b:00.0"), kVm, "write it as a <hostdev>"},
      {Beside("<qemu:commandline/>"), kVm, "line 7: write one <qemu:commandline> only"},
      {With(argument("-S"), "</domain>", qemu("commandline", "") + "</domain>"), kVm, "write one"},
      {Beside(qemu("override", "<q:device><q:property name='host'/></q:device>")), kVm,
       "an overridden host device"},
      {argument("sev-snp-guest,policy=0xb0000"), kCvm, "cannot be checked"},
      {security("sev-snp", "0x30000"), kVm, "only a confidential VM"},
      {security("sev", "0x3"), kCvm, "needs `sev-snp` or `tdx`"},
      {security("sev-snp", "0xb0000"), kCvm, "clear the bits 0x80000"},
      {security("sev-snp", "70000"), kCvm, "clear the bits 0x40000"},
      {security("tdx", "0x10000001"), kCvm, "clear the bits 0x1"},
      {security("tdx", "debug"), kCvm, "hexadecimal"},
      {With(kPlainDomain, "kvm", "qemu"), kCvm, "type='kvm'"},
      {With(kPlainDomain, "q35", "pc"), kCvm, "q35"},
      {With(kPlainDomain, " firmware='efi'", ""), kCvm, "UEFI"},
      {With(kPlainDomain, "</os>", "<nvram/></os>"), kCvm, "stateless"},
      {With(kPlainDomain, "<acpi/>", "<smm/>"), kCvm, "SMM off"}};
  for (const auto& [xml, tier, message] : cases) {
    EXPECT_THAT(WhyNot(ReadDomain(xml, tier)), HasSubstr(message));
  }
}

TEST(DomainXml, AddsUnmanagedDevicesAndPinsThemToOneNode) {
  const std::string xml = Furnished("whole");
  EXPECT_EQ(At(xml, "count(//hostdev[@type='pci'][@managed='no']/source/address[@bus='0x3b'])"),
            "2");
  EXPECT_EQ(At(xml, "//hostdev[2]/source/address/@function"), "0x1");
  EXPECT_EQ(At(xml, "//vcpu/@cpuset"), "16-31,48-63");
  EXPECT_EQ(At(xml, "//numatune/memory[@mode='strict']/@nodeset"), "1");
  EXPECT_EQ(At(xml, "count(//numa | //launchSecurity | //channel)"), "0");
  EXPECT_THAT(xml, HasSubstr("<!-- the operator's -->"));
  EXPECT_EQ(At(Furnished("vgpu-mdev"), "//hostdev[@type='mdev']/source/address/@uuid"), kMdev);
}

TEST(DomainXml, KeepsATagAsText) {
  const std::string tag = "a'\"/><devices>&";
  EXPECT_EQ(At(Must(Furnish(kPlainDomain, {.tag = tag})), "//metadata/*/@tag"), tag);
}

TEST(DomainXml, GivesTheGuestACellForEachNodeWithItsGpusBelowIt) {
  const std::string xml = Furnished("two-nodes");
  EXPECT_EQ(At(xml, "concat(//cell[1]/@cpus, ' ', //cell[1]/@memory)"), "0-0 65536");
  EXPECT_EQ(At(xml, "concat(//cell[2]/@cpus, ' ', //cell[2]/@memory)"), "1-3 196608");
  EXPECT_EQ(At(xml, "//memnode[@cellid=1]/@nodeset"), "1");
  EXPECT_EQ(At(xml, "concat(//vcpupin[@vcpu=0]/@cpuset, ' ', //vcpupin[@vcpu=1]/@cpuset)"),
            "0-15 16-31");
  const auto above = [&](const std::string& device) {
    const int bus = std::stoi(At(xml, device + "/address/@bus"), nullptr, 0);
    return "//controller[@index=" + std::to_string(bus) + "]";
  };
  EXPECT_EQ(At(xml, above(above("//hostdev[1]")) + "/target/node"), "0");
  EXPECT_EQ(At(xml, above(above("//hostdev[4]")) + "/target/node"), "1");
}

TEST(DomainXml, SplitsNoCoreAndNoHugePageBetweenCells) {
  const std::string xml = Furnished(
      "two-nodes",
      With(Beside("<cpu><topology sockets='1' cores='2' threads='2'/></cpu><memoryBacking>"
                  "<hugepages><page size='1' unit='G'/></hugepages></memoryBacking>"),
           "256", "5120"));
  EXPECT_EQ(At(xml, "concat(//cell[1]/@cpus, ' ', //cell[1]/@memory)"), "0-1 1048576");
  EXPECT_EQ(At(xml, "concat(//cell[2]/@cpus, ' ', //cell[2]/@memory)"), "2-3 4194304");
}

TEST(DomainXml, RespectsTheOperatorsCellsIfTheyFitTheNodes) {
  const std::string fitting = Beside(
      "<cpu><numa><cell id='1' cpus='0-3,^2' memory='192' unit='MiB'/>"
      "<cell id='0' cpus='2' memory='65536'/></numa></cpu>");
  const std::string xml = Furnished("two-nodes", fitting);
  EXPECT_EQ(At(xml, "count(//cell)"), "2");
  EXPECT_EQ(At(xml, "//vcpupin[@cpuset='0-15']/@vcpu"), "2");
  EXPECT_EQ(At(Must(ReadDomain(xml, Tier::kVm)).xml, "count(//cell)"), "2");
  const std::string uneven = With(With(fitting, "192", "128"), "65536", "131072");
  EXPECT_THAT(WhyNot(Furnish(uneven, KindsOfLease().at("two-nodes"))),
              HasSubstr("1 vCPUs with 64 MiB and 3 vCPUs with 192 MiB"));
}

TEST(DomainXml, ShieldsAConfidentialGuest) {
  const std::string snp = Furnished("sev-snp", Beside("<on_reboot>restart</on_reboot>"));
  EXPECT_EQ(At(snp, "//launchSecurity[@type='sev-snp']/policy"), "0x00030000");
  EXPECT_EQ(At(snp, "concat(//on_reboot, //loader/@stateless, //memballoon/@model)"),
            "destroyyesnone");
  EXPECT_EQ(fakes::ChannelOf(snp), "/run/bulkhead/lease-1.sock");
  const std::string tdx = Furnished("tdx");
  EXPECT_EQ(At(tdx, "//launchSecurity[@type='tdx']/policy"), "0x10000000");
  EXPECT_EQ(At(tdx, "concat(//ioapic/@driver, ' ', //cpu/@mode)"), "qemu host-passthrough");
  EXPECT_THAT(tdx, HasSubstr("X-PciMmio64Mb,string=1048576"));

  const std::string own = Beside("<launchSecurity type='sev-snp' kernelHashes='yes'/>");
  EXPECT_EQ(At(Furnished("sev-snp", own), "//launchSecurity[policy]/@kernelHashes"), "yes");
  Furnishing lease = KindsOfLease().at("tdx");
  EXPECT_THAT(WhyNot(Furnish(own, lease)), HasSubstr("this host offers `tdx`"));
  for (const std::string& unfit :
       {Beside("<cpu mode='host-model'/>"), With(kPlainDomain, "<acpi/>", "<pmu/>"),
        With(kPlainDomain, "</os>", "<loader type='pflash'/></os>")}) {
    EXPECT_THAT(WhyNot(Furnish(unfit, lease)), HasSubstr("TDX"));
  }
  lease.channel = "/" + std::string(107, 'x');
  EXPECT_THAT(WhyNot(Furnish(kPlainDomain, lease)), HasSubstr("at most 107 bytes"));
}

TEST(DomainXml, FurnishingAgainReplacesTheOldAdditions) {
  const std::string plain = Must(ReadDomain(kPlainDomain, Tier::kVm)).xml;
  for (const auto& [kind, lease] : KindsOfLease()) {
    const std::string once = Furnished(kind);
    const std::string twice = Furnished(kind, once);
    EXPECT_EQ(At(twice, "count(//* | //@*)"), At(once, "count(//* | //@*)")) << kind;
    if (lease.shield) continue;
    EXPECT_EQ(Furnished("amd-vf", once), Furnished("amd-vf")) << kind;
    EXPECT_EQ(With(Must(ReadDomain(once, Tier::kVm)).xml, " placement=\"static\"", ""), plain);
  }
}

// These are what libvirt itself validates with. Debian 12's predate SEV-SNP and TDX.
TEST(DomainXml, EachKindOfLeasePassesANewLibvirtsSchema) {
  const std::string schema = BULKHEAD_SOURCE_DIR "/.cache/libvirt/schemas/domain.rng";
  if (!std::filesystem::exists(schema) || !Consult({{"xmllint", "--version"}}, "", Seconds(60))) {
    GTEST_SKIP() << "it needs xmllint, and `tests/guest/install.sh .cache/libvirt`";
  }
  const fakes::Scratch folder;
  const std::string example = Must(ReadWhole(BULKHEAD_SOURCE_DIR "/examples/domain.xml"));
  Subprocess::Command check{{"xmllint", "--noout", "--nonet", "--relaxng", schema}};
  for (const auto& [kind, lease] : KindsOfLease()) {
    check.words.push_back(folder.path() / kind);
    std::ofstream(check.words.back()) << Furnished(kind, example);
  }
  EXPECT_THAT(Must(Consult(check, "", Seconds(300))), HasSubstr("tdx validates"));
  std::ofstream(folder.path() / "tdx") << With(Furnished("tdx"), "\"tdx\"", "\"tdy\"");
  EXPECT_FALSE(Consult(check, "", Seconds(300)));
}

}  // namespace
}  // namespace bulkhead::guest

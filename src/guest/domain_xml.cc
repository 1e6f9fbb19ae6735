#include "guest/domain_xml.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>

#include "formats/text.h"
#include "guest/definition.h"
#include "guest/pinning.h"
#include "guest/receipt.h"
#include "guest/shielding.h"

namespace bulkhead::guest {
namespace {

constexpr std::uint64_t kMostVcpus = 4096;
constexpr std::size_t kLongestDomainName = 200;  // libvirt names files after it.

Result<Bytes> MemoryOf(const Definition& definition) {
  const pugi::xml_node domain = definition.root();
  const auto unreadable = [&](pugi::xml_node node) {
    return definition.Fault(node,
                            "memory must be a whole number above 0 of a unit such as KiB, MiB, GiB "
                            "or GB, and at most 1 PiB");
  };
  const pugi::xml_node memory = domain.child("memory");
  if (!memory) return definition.Fault(domain, "the domain has no <memory>");
  const std::optional<Bytes> stated = SizeIn(TextOf(memory), AttributeOf(memory, "unit"));
  if (!stated) return unreadable(memory);

  // Given cells, libvirt goes by their sum and that of any modules.
  Bytes parts;
  const auto add = [&](std::optional<Bytes> size) {
    if (size) parts += *size;
    return size && parts <= HostMebibytes(1 << 30);
  };
  for (const pugi::xml_node cell : domain.child("cpu").child("numa").children("cell")) {
    if (!add(SizeIn(AttributeOf(cell, "memory"), AttributeOf(cell, "unit")))) {
      return unreadable(cell);
    }
  }
  if (parts.zero()) return *stated;
  for (const pugi::xml_node module : domain.child("devices").children("memory")) {
    const pugi::xml_node size = module.child("target").child("size");
    if (!add(SizeIn(TextOf(size), AttributeOf(size, "unit")))) return unreadable(module);
  }
  return parts;
}

// The checks read the first of each in QEMU's namespace. libvirt reads them all, and one in another
// namespace would come to life when a lease binds the prefix `qemu`.
Result<void> CheckQemuElements(const Definition& definition) {
  const pugi::xml_node domain = definition.root();
  for (const pugi::xml_node child : domain.children()) {
    const std::string_view full = child.name();
    const std::string_view name = full.substr(full.find(':') + 1);
    if ((name == "commandline" || name == "override") &&
        child != ChildIn(domain, kQemuNamespace, name)) {
      return definition.Fault(child, fmt::format("write one <qemu:{}> only, with xmlns:qemu='{}'",
                                                 name, kQemuNamespace));
    }
  }
  const pugi::xml_node source =
      ChildIn(domain, kQemuNamespace, "override").find_node([](pugi::xml_node property) {
        return AttributeOf(property, "name") == "host" ||
               AttributeOf(property, "name") == "sysfsdev";
      });
  if (source)
    return definition.Fault(source, "an overridden host device cannot be checked; remove it");
  return {};
}

// Whatever it passes through must be visible, so that the caller can tell if it is a GPU.
Result<void> CheckOwnDevices(const Definition& definition) {
  const pugi::xml_node domain = definition.root();
  for (const pugi::xml_node device : domain.child("devices").children()) {
    if (AttributeOf(device, "type") == "mdev") {
      return definition.Fault(device, "a lease adds its own mediated device; remove this one");
    }
    if (!HostDeviceOf(device)) {
      return definition.Fault(device, "this device's <source> has no valid PCI <address>");
    }
  }
  for (const pugi::xml_node word : ChildIn(domain, kQemuNamespace, "commandline").children()) {
    if (AttributeOf(word, "value").find("vfio-") != std::string_view::npos) {
      return definition.Fault(
          word, "a VFIO device on QEMU's command line cannot be checked; write it as a <hostdev>");
    }
  }
  return {};
}

Result<DomainFacts> Examine(const Definition& definition, Tier tier) {
  const pugi::xml_node domain = definition.root();
  for (const char* name : {"name", "memory", "vcpu", "metadata", "os", "cpu", "cputune", "features",
                           "devices", "launchSecurity"}) {
    if (const pugi::xml_node second = domain.child(name).next_sibling(name)) {
      return definition.Fault(second, fmt::format("there is a <{}> already; keep one", name));
    }
  }
  if (const auto type = AttributeOf(domain, "type"); type != "kvm" && type != "qemu") {
    return definition.Fault(domain, "a lease is for a QEMU guest; write <domain type='kvm'>");
  }
  Strip(domain, Additions(domain, Addition::kDevice));

  DomainFacts facts{.name = TextOf(domain.child("name")), .host_devices = HostDevicesOf(domain)};
  if (Trimmed(facts.name).empty()) return definition.Fault(domain, "the domain has no <name>");
  const auto unfit = [](unsigned char c) { return c < ' ' || c == 0x7f || c == '/'; };
  if (facts.name.size() > kLongestDomainName || std::ranges::any_of(facts.name, unfit)) {
    return definition.Fault(domain.child("name"),
                            fmt::format("<name> must be one line of at most {} bytes, with no `/`",
                                        kLongestDomainName));
  }
  const pugi::xml_node vcpu = domain.child("vcpu");
  const std::uint64_t vcpus = vcpu ? NumberIn(TextOf(vcpu)).value_or(0) : 1;
  if (vcpus == 0 || vcpus > kMostVcpus) {
    return definition.Fault(vcpu, fmt::format("<vcpu> must be from 1 to {}", kMostVcpus));
  }
  facts.cpu = Cores(static_cast<std::int64_t>(vcpus));
  const Result<Bytes> memory = MemoryOf(definition);
  if (!memory) return tl::unexpected(memory.error());
  facts.memory = *memory;
  for (const Result<void>& checked : {CheckQemuElements(definition), CheckOwnDevices(definition),
                                      CheckUnpinned(definition), CheckTier(definition, tier)}) {
    if (!checked) return tl::unexpected(checked.error());
  }
  return facts;
}

// Unmanaged, since the binding is Bulkhead's: libvirt would give the device back to the host's
// driver when the guest stops, and would take a vGPU's function from the driver that makes it.
Result<pugi::xml_node> AddHostDevice(pugi::xml_node domain, const vm::Handout::Function& function) {
  const pugi::xml_node device = Ensure(domain, "devices").append_child("hostdev");
  SetAttribute(device, "mode", "subsystem");
  SetAttribute(device, "type", function.mdev.empty() ? "pci" : "mdev");
  SetAttribute(device, "managed", "no");
  if (function.mdev.empty()) SetAttribute(Ensure(device, "driver"), "name", "vfio");
  const pugi::xml_node address = Ensure(Ensure(device, "source"), "address");
  if (function.mdev.empty()) {
    std::vector<std::string> parts = absl::StrSplit(function.address, absl::ByAnyChar(":."));
    parts.resize(4);
    std::size_t i = 0;
    for (const char* name : {"domain", "bus", "slot", "function"}) {
      SetAttribute(address, name, "0x" + parts[i++]);
    }
  } else {
    SetAttribute(device, "model", "vfio-pci");
    SetAttribute(address, "uuid", function.mdev);
  }
  const std::optional<std::string> name = HostDeviceOf(device);
  if (!name) return tl::unexpected(Error{Quoted(function.address) + " is no PCI address"});
  if (std::ranges::count(HostDevicesOf(domain), *name) > 1) {
    return tl::unexpected(
        Error{fmt::format("the domain passes {} through by itself; remove that <hostdev>", *name)});
  }
  NoteAddition(domain, Addition::kDevice, *name);
  return device;
}

}  // namespace

Result<DomainFacts> ReadDomain(std::string_view bytes, Tier tier) {
  const auto too_large = tl::unexpected(
      Error{fmt::format("a domain may be at most {} KiB long", kMostDomainBytes >> 10)});
  if (bytes.size() > kMostDomainBytes) return too_large;
  const Result<Definition> definition = Definition::Parse(bytes);
  if (!definition) return tl::unexpected(definition.error());
  Result<DomainFacts> facts = Examine(*definition, tier);
  if (!facts) return facts;
  facts->xml = definition->Text();
  if (facts->xml.size() > kMostDomainBytes) return too_large;
  return facts;
}

Result<std::string> Furnish(std::string_view xml, const Furnishing& furnishing) {
  const Result<Definition> definition = Definition::Parse(xml);
  if (!definition) return tl::unexpected(definition.error());
  const Result<DomainFacts> facts =
      Examine(*definition, furnishing.shield ? Tier::kConfidentialVm : Tier::kVm);
  if (!facts) return tl::unexpected(facts.error());

  const pugi::xml_node domain = definition->root();
  OpenReceipt(domain, furnishing.tag);
  Result<void> done = PinToCells(*definition, *facts, furnishing.cells);
  if (done && furnishing.shield) done = AddShield(*definition, furnishing);
  if (!done) return tl::unexpected(done.error());

  const std::map<std::size_t, int> buses = AddCellBuses(domain, furnishing);
  for (std::size_t i = 0; i < furnishing.handout.functions.size(); ++i) {
    const Result<pugi::xml_node> device = AddHostDevice(domain, furnishing.handout.functions[i]);
    if (!device) return tl::unexpected(device.error());
    if (!buses.contains(i)) continue;
    const pugi::xml_node address = Ensure(*device, "address");
    SetAttribute(address, "type", "pci");
    SetAttribute(address, "bus", fmt::format("{:#04x}", buses.at(i)));
    SetAttribute(address, "slot", "0x00");
  }
  return definition->Text();
}

}  // namespace bulkhead::guest

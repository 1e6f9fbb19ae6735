#include "reports/reason_words.h"

#include <absl/strings/match.h>
#include <fmt/format.h>

#include <algorithm>
#include <variant>
#include <vector>

#include "isolation/ask.h"
#include "reports/advisory_words.h"
#include "reports/words.h"

namespace bulkhead {
namespace {

using fmt::format;

bool IsPart(const Request& request) {
  return request.fraction || request.gpu_memory || !request.profile.empty();
}

// What differs in `changed`.
void AddChanges(const Request& asked, const Request& changed, std::vector<std::string>& changes) {
  if (GpuWords(asked) != GpuWords(changed)) changes.push_back(GpuWords(changed));
  if (asked.cpu != changed.cpu) changes.push_back(Words(changed.cpu));
  if (asked.memory != changed.memory) changes.push_back(Words(changed.memory) + " of memory");
  for (const auto& [name, count] : asked.resources) {
    const auto found = changed.resources.find(name);
    const std::int64_t left = found == changed.resources.end() ? 0 : found->second;
    if (left != count) changes.push_back(format("{} {}", Number(left), name));
  }
}

// `GPU 0 is kept to whole, GPU 1 is cut into 3g.40gb and 2g.20gb`.
std::string PinWords(const Machine& machine, const GpuModel& model) {
  constexpr std::size_t kMostNamed = 3;
  std::vector<std::string> parts;
  for (int gpu = 0; gpu < std::ssize(machine.pins); ++gpu) {
    const Pin& pin = machine.pins[gpu];
    if (pin == Pin()) continue;
    if (parts.size() == kMostNamed) {
      parts.emplace_back("others are pinned too");
      break;
    }
    std::vector<std::string> names;
    for (const Partition partition : pin.standing)
      names.push_back(model.profiles[partition.profile].name);
    if (names.size() > 2 && std::ranges::count(names, names.front()) == std::ssize(names))
      names = {format("{} of {}", names.size(), names.front())};
    std::string kept = format("{} {}", pin.fixed ? "is cut into" : "keeps", Series(names, "and"));
    if (names.empty()) {
      for (const Sharing mode : pin.modes) names.emplace_back(Name(mode));
      kept = names.empty() ? "takes no partition" : "is kept to " + Series(names, "or");
    }
    parts.push_back(format("GPU {} {}", gpu, kept));
  }
  return format("{}", fmt::join(parts, ", "));
}

// Words each cause, with advice for when no remedy was found.
class Explainer {
 public:
  Explainer(const Site& site, const Workload& workload, const Reason& reason, TimeWords time_words)
      : time_words_(time_words),
        site_(site),
        workload_(workload),
        reason_(reason),
        role_(workload.roles[reason.role]),
        request_(role_.request),
        tenant_(workload.tenant ? &site[*workload.tenant] : nullptr) {}

  Explanation operator()(const Unsuited& cause) const {
    using enum Unsuited::Kind;
    switch (cause.kind) {
      case kNoNodes:
        return {"the fleet has no nodes", "add a file with a `nodes` section"};
      case kHardQosOnSoftSharing:
        return {format("asks for hard QoS, which {} sharing cannot give", Name(sharing())),
                "use `sharing: auto`, or accept `qos: soft`"};
      case kSoftSharingInVm:
        return {format("would run in a VM, which cannot have {} sharing", Name(sharing())),
                "use `sharing: auto`, which gives a VM a hardware partition or a whole GPU"};
      case kModel:
        return {format("needs the model {}, which no node has{}", ModelWords(),
                       workload_.models.empty() ? "" : Vagueness(site_[workload_.models.front()])),
                "add a model of this fleet to `models`, or add such nodes"};
      case kRuntime:
        return {format("needs {} isolation{}, which no {}node offers", Name(floor()),
                       floor() == kTiers.back() ? "" : " or stronger",
                       workload_.models.empty() ? "" : ModelWords() + " "),
                format("add a node with {} among its `runtimes`; a tier is never lowered",
                       Name(floor()))};
      case kTooFewGpus:
        return {format("{} {} on one node; the largest that suits has {}", Needs(),
                       Count(request_.gpus, "GPU"), cause.available),
                cause.available > 0
                    ? format("split it into workers of at most {}", Count(cause.available, "GPU"))
                    : "add a node with GPUs"};
      case kSharingUnsupported:
      case kNoSuchProfile:
      case kPinned:
      case kGpuMemoryUnknown:
      case kGpuMemory:
        return UnsuitedGpu(cause);
      case kCpu:
        return TooSmall(Words(request_.cpu), Words(Millicores(cause.available)));
      case kMemory:
        return TooSmall(Words(request_.memory) + " of memory", Words(Bytes(cause.available)));
      case kResource:
        return TooSmall(ResourceWords(cause.subject), Number(cause.available));
      case kConfidentialOff:
      case kConfidentialShape:
      case kNoFabricPartition:
      case kLayout:
        return UnsuitedLayout(cause);
      case kDriver:
        return WrongVersion(kDriverComponent, workload_.driver, cause);
      case kFirmware:
        return WrongVersion(kFirmwareComponent, workload_.firmware, cause);
      case kSecureBoot:
        return {format("needs secure boot, which {} is not known to have", Closest(cause)),
                "turn it on and state `secure-boot: true` for the node"};
      case kVulnerable:
        return {format("is from outside `internal`, and {} is open to the escape {}",
                       Closest(cause), cause.subject),
                FixWords(site_, MachineOf(cause), cause.subject)};
      case kUnknownVersion:
        return {format("is from outside `internal` under `require-patched`, and {} is not known to "
                       "be patched against {}",
                       Closest(cause), cause.subject),
                FixWords(site_, MachineOf(cause), cause.subject)};
      case kNodeFilter:
        break;
    }
    if (workload_.same.empty()) {
      return {"no node that suits passes its node filter", "relax the filter, or label the nodes"};
    }
    return {format("no node that suits has the label `{}`{}", workload_.same,
                   workload_.node_filter.empty() ? "" : " and passes its node filter"),
            format("give the nodes a `{}` label, or drop `same`", workload_.same)};
  }

  Explanation operator()(const RuleBlocks& cause) const {
    // The cause has the node of a gang's first worker, which may not be the one that is blocked.
    std::string fits = format("{} would fit on {}", request_.gpus > 0 ? GpuWords(request_) : "it",
                              site_[cause.node].name);
    if (IsGang()) fits = "the gang's last worker would fit on some node";
    Explanation words = Obstacle(cause);
    words.cause = fits + ", but " + words.cause;
    if (reason_.refused) {
      words.remedy = "shrink the gang, or add nodes that meet the rule";
    } else if (reason_.code == Code::kSpansFabricDomains && !IsGang() && !IsPart(request_) &&
               cause.largest_free < request_.gpus) {
      words.cause =
          format("needs {} {}; the best has {}", Count(request_.gpus, "free GPU"),
                 FitsOneDomain(cause.node) ? "in one fabric domain" : "in whole fabric domains",
                 cause.largest_free);
    }
    return words;
  }

  Explanation operator()(const GpusTaken& cause) const {
    std::string text;
    if (cause.sharing == Sharing::kWhole) {
      text = format("{} {} {}; the best has {}", Needs(), Count(request_.gpus, "free GPU"),
                    cause.in_fabric_domain ? "in one fabric domain" : "on one node",
                    Decimal(InGpus(cause.best), 4));
      if (IsPart(request_)) text += format(" (only whole GPUs can give {})", GpuWords(request_));
    } else {
      std::string best = cause.best.zero() ? "nothing" : Words(cause.best);
      if (cause.best_memory && !cause.best.zero())
        best += format(" ({})", Words(*cause.best_memory));
      const bool turn = cause.sharing == Sharing::kTimeSlice;
      text =
          format("{} {}{} under {} sharing; the best has {} free in that mode", Needs(),
                 turn ? "a turn on " : "", turn ? Count(request_.gpus, "GPU") : GpuWords(request_),
                 Name(cause.sharing), best);
      const bool slices = IsMig(cause.sharing) || cause.sharing == Sharing::kSrIov;
      if (slices && !cause.best.zero())
        text += AnyPin() ? ", where that partition cannot stand or a pin allows only others"
                         : ", where that partition cannot stand";
    }
    if (reason_.code == Code::kFragmented) {
      text += format("; {} free in all, in the wrong places",
                     cause.free.zero() ? "enough is" : Words(cause.free));
    }
    const bool mps = cause.sharing == Sharing::kMps || cause.sharing == Sharing::kMpsInMig;
    if (mps && reason_.code == Code::kFragmented) text += "; " + MpsWords();
    if (cause.unavailable_gpus == 0) return {text, "wait for other work to end, or add GPUs"};
    return {format("{}; {} out of service", text, Count(cause.unavailable_gpus, "GPU")),
            "wait for other work to end, or return those GPUs to service"};
  }

  Explanation operator()(const HostTaken& cause) const {
    std::vector<std::string> needs;
    std::vector<std::string> has;
    if (cause.cpu && *cause.cpu < request_.cpu) {
      needs.push_back(Words(request_.cpu));
      has.push_back(Words(std::max(*cause.cpu, Millicores())));
    }
    if (cause.memory && *cause.memory < request_.memory) {
      needs.push_back(Words(request_.memory) + " of memory");
      has.push_back(Words(std::max(*cause.memory, Bytes())));
    }
    if (!cause.resource.empty()) {
      needs.push_back(ResourceWords(cause.resource));
      has.push_back("too few " + cause.resource);
    }
    const std::string& node = site_[cause.node].name;
    const std::string advice = "wait for other work to end, or ask for less";
    if (needs.empty()) {
      return {format("{} {} and {} of memory; {} has the GPUs, but not that much beside them",
                     Needs(), Words(request_.cpu), Words(request_.memory), node),
              advice};
    }
    return {format("{} {}; the closest node{}, {}, has {} left", Needs(), Series(needs, "and"),
                   request_.gpus > 0 ? " with the GPUs" : "", node, Series(has, "and")),
            advice};
  }

  Explanation operator()(const GangTooLarge& cause) const {
    const bool same = !workload_.same.empty();
    std::string text = format(
        "needs {}{}{}{}", Count(cause.needed, WorkerNoun()), request_.gpus > 0 ? " of " : "",
        request_.gpus > 0 ? GpuWords(request_) : "", same ? " in one " + workload_.same : "");
    if (cause.room >= cause.needed) {
      text += "; they fit alone, but not together with the rest of the gang";
    } else {
      text += format("; {} has room for {}{}", same ? "the best" : "the fleet", Number(cause.room),
                     reason_.refused ? " even when empty" : "");
      if (same && cause.room_anywhere > cause.room) {
        text += format(", and the whole fleet for {}", Number(cause.room_anywhere));
      }
    }
    if (!reason_.refused) return {text, "wait for other work to end, or lower `min-workers`"};
    if (same && cause.room_anywhere >= cause.needed) return {text, "drop `same`, or add nodes"};
    if (cause.room == 0 || cause.room >= cause.needed)
      return {text, "shrink the gang, or add nodes"};
    return {text, format("ask for at most {}, or add nodes", Count(cause.room, "worker"))};
  }

  Explanation operator()(const Constrained&) const {
    const std::string text = "there is room, but `avoid` or a constraint rules it out";
    if (reason_.refused) return {text, "relax its `constraints`, or add nodes that meet them"};
    return {text, "wait for other work to end, or relax its `avoid`, `tags` or `constraints`"};
  }

  Explanation operator()(const OverAllowance& cause) const {
    const auto amount = [&](std::int64_t count) {
      return Words(site_.catalog, cause.meter, count);
    };
    const std::string bound = reason_.code == Code::kOverQuota ? "quota" : "limit";
    const std::string owner = cause.tenant ? TenantWords(*cause.tenant) : "";
    std::string text =
        format("needs {}{}; ", amount(cause.asked), cause.firm ? " and cannot be evicted" : "");
    text += cause.tenant ? format("{} has a {} of {}", owner, bound, amount(cause.limit))
                         : format("the fleet has {}", amount(cause.limit));
    std::vector<std::string> taken;
    if (cause.held > 0) {
      taken.push_back(amount(cause.held) + (cause.firm ? " held by such work" : " held"));
    }
    if (cause.set_aside > 0) {
      taken.push_back(amount(cause.set_aside) + (cause.firm ? " promised to others by quota"
                                                            : " set aside for hard partitions"));
    }
    if (!taken.empty()) text += ", with " + Series(taken, "and");

    const std::int64_t enough = cause.held + cause.set_aside + cause.asked;
    std::string change = cause.tenant
                             ? format("raise the {} of {} to {}", bound, owner, amount(enough))
                             : format("add {}", amount(enough - cause.limit));
    if (cause.firm) {
      change += ", or make it preemptible with soft QoS";
    } else if (!cause.tenant && cause.set_aside > 0) {
      change += ", or let a hard partition lend";
    }
    return {text, reason_.refused ? change : "wait for other work to end, or " + change};
  }

  Explanation operator()(const GaveUp&) const {
    return {"the search reached its bound without finding a place; one may exist",
            "try again later, or give the gang fewer roles or constraints"};
  }

  Explanation operator()(const Invalid& cause) const {
    return {format("its `{}` is out of range", cause.field),
            format("correct `{}` and submit it again", cause.field)};
  }

  Explanation operator()(const TooLate&) const {
    const std::string deadline = Words(workload_.deadline.value_or(Duration()));
    return {format("its time limit of {} is longer than its deadline of {}",
                   Words(workload_.time_limit.value_or(Duration())), deadline),
            format("set a `time-limit` of at most {}, or a later `deadline`", deadline)};
  }

  Explanation operator()(const Reserved& cause) const {
    const std::string text =
        format("it fits, but could delay a workload of {} that is ahead of it and ",
               Trusts(cause.tenant) ? "tenant " + site_[cause.tenant].name : "another tenant");
    if (!cause.until) {
      return {text + "waits on work with no time limit",
              "wait for that to start; time limits on running work would let short work pass"};
    }
    return {text + "will start by " + When(*cause.until),
            "wait for that to start, or set a `time-limit` that ends before then"};
  }

  Explanation operator()(const Promised& cause) const {
    return {format("it has a place, which other work is to leave by {}", When(cause.until)),
            "wait: the place is kept for it"};
  }

  Explanation operator()(const HeldBack& cause) const {
    if (cause.failures == 0) {
      return {format("its own workers are still leaving, and are due to be gone by {}",
                     When(cause.until)),
              "wait: it is back in the queue once they have gone"};
    }
    return {format("{} failed{}; it may try again at {}",
                   cause.failures == 1 ? "its last start"
                                       : format("its last {} starts", Number(cause.failures)),
                   cause.message.empty() ? "" : format(" ({})", cause.message), When(cause.until)),
            "wait, and mend what made the start fail"};
  }

  [[nodiscard]] std::string RemedyWords(const Remedy& remedy) const {
    std::vector<std::string> with;
    if (remedy.workers) with.push_back(Count(*remedy.workers, WorkerNoun()));
    if (remedy.request) {
      const std::size_t before = with.size();
      AddChanges(request_, *remedy.request, with);
      if ((IsGang() || remedy.workers) && with.size() > before)
        with.back() += " for each " + WorkerNoun();
    }
    if (remedy.sharing) with.push_back(format("`sharing: {}`", Name(*remedy.sharing)));
    if (remedy.isolation) with.push_back(format("`isolation: {}`", Name(*remedy.isolation)));
    if (remedy.time_limit) with.push_back(format("`time-limit: {}`", Words(*remedy.time_limit)));
    if (remedy.preemptible) {
      const bool hard = QosOf(site_, workload_) == Qos::kHard;
      if (hard) with.emplace_back("`qos: soft`");
      if (!hard || !workload_.preemptible) with.emplace_back("`preemptible: true`");
    }

    std::vector<std::string> conditions;
    if (!with.empty()) conditions.push_back("with " + Series(with, "and"));
    if (remedy.any_model) conditions.emplace_back("on any GPU model");
    if (remedy.anywhere) conditions.push_back(format("without `same: {}`", workload_.same));
    if (remedy.unconstrained) conditions.emplace_back("without `avoid`, `tags` and `constraints`");
    return Series(conditions, "and") + " it would start now";
  }

 private:
  [[nodiscard]] bool AnyPin() const {
    return std::ranges::any_of(site_.nodes,
                               [](const Node& node) { return !node.machine.pins.empty(); });
  }

  [[nodiscard]] std::string MpsWords() const {
    if (workload_.own_mps_server) return "after repeated faults it needs an MPS server to itself";
    return format(
        "an MPS server takes {}no job beside one that is suspected of faults",
        site_.settings.mps_multi_user ? "" : "only one user's jobs (see `mps-multi-user`), and ");
  }

  // What follows "would fit, but".
  [[nodiscard]] Explanation Obstacle(const RuleBlocks& cause) const {
    const Machine& machine = site_[cause.node].machine;
    switch (reason_.code) {
      case Code::kSharedKernel:
        return {"another trust domain is there, and not all would be in VMs",
                "wait for a node that no other trust domain holds, or add one"};
      case Code::kSharedGpu:
        return {"only on a GPU that another trust domain holds",
                tenant_ != nullptr && tenant_->accept_side_channels
                    ? "wait for a free GPU: every tenant on a shared one must accept side channels"
                    : "wait for a free GPU; or, to share one, every tenant on it sets "
                      "`accept-side-channels`"};
      case Code::kSplitIommuGroup:
        return NumaOrGroups(machine);
      case Code::kSharedFabric:
        if (IsVm(floor()) && !machine.fabric_partitions.empty() && !IsPart(request_)) {
          return {"the free GPUs form no fabric partition that could be cut off for it",
                  "wait for a fabric partition of that size to come free"};
        }
        return {"the free GPUs are not cut off from another trust domain's fabric",
                machine.fabric_partitions.empty()
                    ? "wait for a free fabric; or, for VMs, state the node's `fabric-partitions`"
                    : "wait for a fabric partition of that size to come free"};
      case Code::kSpansFabricDomains:
        return {"only across fabric domains", "wait for a fabric domain to clear"};
      case Code::kUnscrubbedGpu:
        return {"only on a GPU that is quarantined or not yet scrubbed",
                "reset the GPU and lift its quarantine, or wait for another"};
      case Code::kNotConfidential:
        return {"that node cannot give such a confidential VM", "wait for a node that can"};
      case Code::kVulnerableSoftware:
        return {"that node is not known to be patched against an escape",
                "wait for a patched node, or patch those that `bulkhead check` names"};
      case Code::kSoftwareMismatch:
        return {"that node lacks the driver, firmware or secure boot that it needs",
                "wait for a node that has them, or upgrade another"};
      default:
        return {format("for the rule {}", Name(reason_.code)),
                "wait for another node to come free"};
    }
  }

  // One rule covers both a VM's IOMMU groups and the NUMA nodes of its CPUs and memory.
  [[nodiscard]] Explanation NumaOrGroups(const Machine& machine) const {
    if (machine.numa_nodes.empty() || (request_.cpu.zero() && request_.memory.zero())) {
      return {"only by splitting an IOMMU group with a VM",
              "wait for a whole IOMMU group to come free"};
    }
    const bool grouped =
        std::ranges::any_of(machine.iommu_groups, [](GpuSet group) { return group.size() > 1; });
    return {format("only {}with CPU or memory from beyond its GPUs' NUMA nodes",
                   grouped ? "by splitting an IOMMU group with a VM, or " : ""),
            "wait for other work to end, or ask for less CPU or memory"};
  }

  [[nodiscard]] Explanation UnsuitedGpu(const Unsuited& cause) const {
    const Machine& machine = MachineOf(cause);
    const GpuModel& model = site_[machine.model];
    const std::string needs = format("{} {}", Needs(), GpuWords(request_));
    if (cause.kind == Unsuited::Kind::kGpuMemoryUnknown) {
      return {format("{}; how much {} has to give is unknown", needs, Closest(cause)),
              machine.gpu_memory
                  ? "ask for a fraction or a profile, or state the profiles' usable memory"
                  : "state `gpu-memory` for the node, or ask for a fraction of a GPU"};
    }
    if (cause.kind == Unsuited::Kind::kGpuMemory) {
      const std::string most = Words(Mebibytes(cause.available));
      return {format("{}; the most that suits is {}", needs, most),
              format("ask for at most {} on each GPU, or use a larger {}", most,
                     request_.profile.empty() ? "model" : "profile")};
    }
    if (cause.kind == Unsuited::Kind::kPinned) {
      return {format("{}; {} has {} for that, as {}", needs, Closest(cause),
                     cause.available == 0 ? "no GPU" : Count(cause.available, "GPU"),
                     PinWords(machine, model)),
              "ask for what they allow, or have an admin lift the pins or remove the partitions"};
    }
    if (cause.kind == Unsuited::Kind::kSharingUnsupported) {
      if (machine.picks_own_gpus) {
        return {
            format("{}; {} picks its own GPUs, and gives only whole ones", needs, Closest(cause)),
            "ask for whole GPUs"};
      }
      return {format("needs {} sharing, which {} cannot give{}", Name(sharing()), Closest(cause),
                     Vagueness(model)),
              request_.profile.empty() ? "use `sharing: auto`, or add GPUs that have that mode"
                                       : "ask for `gpu-memory` in place of `mig`, or add MIG GPUs"};
    }
    const std::optional<int> named = model.FindProfile(request_.profile);
    if (named && (model.profiles[*named].in_vm || !IsVm(floor()))) {
      return {format("{}; on {}, that instance is smaller than that", needs, Closest(cause)),
              "name a larger profile, or ask for less: a fraction counts in whole GPUs"};
    }
    std::vector<std::string> profiles;
    for (const Profile& profile : model.profiles) {
      if (profile.in_vm || !IsVm(floor())) profiles.push_back(profile.name);
    }
    return {format("{}; {} has no such partition{}", needs, Closest(cause),
                   IsVm(floor()) ? " for a VM" : ""),
            request_.profile.empty() || profiles.empty()
                ? "ask for less, or use `sharing: auto`"
                : "name one of its profiles: " + Series(profiles, "or")};
  }

  [[nodiscard]] Explanation UnsuitedLayout(const Unsuited& cause) const {
    const Machine& machine = MachineOf(cause);
    if (cause.kind == Unsuited::Kind::kConfidentialOff) {
      if (request_.gpus > 0 && site_[machine.model].confidential == Confidential::kNone) {
        return {format("needs a confidential VM, and the GPUs of {} have no confidential mode",
                       Closest(cause)),
                "add a node whose GPUs have it, such as H100s, and turn it on"};
      }
      return {format("needs a confidential VM, and {} does not have confidential mode on",
                     Closest(cause)),
              "turn the mode on, not to `devtools`, on a node whose GPUs can do it"};
    }
    if (cause.kind == Unsuited::Kind::kConfidentialShape) {
      const bool board = site_[machine.model].confidential == Confidential::kSingleOrBoard;
      return {format("{} {} in a confidential VM, which {} cannot give", Needs(),
                     GpuWords(request_), Closest(cause)),
              board ? "ask for one whole GPU, or for all eight of a node in `ppcie` mode"
                    : "ask for one whole GPU"};
    }
    if (cause.kind == Unsuited::Kind::kNoFabricPartition) {
      std::vector<std::string> sizes;
      for (int size = 1; size <= machine.gpus; ++size) {
        if (std::ranges::count(machine.fabric_partitions, size, &GpuSet::size) > 0) {
          sizes.push_back(Number(size));
        }
      }
      return {format("{} a VM of {}, and {} has no fabric partition of that size", Needs(),
                     Count(request_.gpus, "GPU"), Closest(cause)),
              format("ask for a size that it has: {}", Series(sizes, "or"))};
    }
    return {format("{} {}, and the {} of {} allow no such set", Needs(), GpuWords(request_),
                   reason_.code == Code::kSplitIommuGroup ? "IOMMU groups and NUMA nodes"
                                                          : "fabric domains and partitions",
                   Closest(cause)),
            "ask for GPUs, CPU and memory that match the node's layout"};
  }

  [[nodiscard]] Explanation TooSmall(const std::string& needed, const std::string& most) const {
    return {format("{} {} on one node; the largest that suits has {}", Needs(), needed, most),
            format("ask for at most {}, or add a larger node", most)};
  }

  [[nodiscard]] Explanation WrongVersion(std::string_view component,
                                         const std::optional<VersionRange>& range,
                                         const Unsuited& cause) const {
    const std::string wanted = format("{} {}", component, range ? range->text() : "");
    if (cause.subject.empty()) {
      return {format("needs {}; that of {} is unknown", wanted, Closest(cause)),
              format("state `{}` under the node's `software`", component)};
    }
    return {format("needs {}; {} has {}", wanted, Closest(cause), cause.subject),
            format("install {} on a node, or widen the range", wanted)};
  }

  [[nodiscard]] const Machine& MachineOf(const Unsuited& cause) const {
    return site_[cause.node.value_or(NodeId{})].machine;
  }

  [[nodiscard]] std::string Closest(const Unsuited& cause) const {
    if (!cause.node) return "the closest node";
    const Node& node = site_[*cause.node];
    if (node.machine.gpus == 0) return format("the closest node ({})", node.name);
    return format("the closest node ({}, {})", node.name, site_[node.machine.model].name);
  }

  [[nodiscard]] bool FitsOneDomain(NodeId node) const {
    return std::ranges::any_of(site_[node].machine.fabric_domains,
                               [&](GpuSet domain) { return domain.size() >= request_.gpus; });
  }

  [[nodiscard]] bool Trusts(TenantId id) const {
    return tenant_ != nullptr && site_[id].domain == tenant_->domain;
  }

  // An ancestor may be in another trust domain.
  [[nodiscard]] std::string TenantWords(TenantId id) const {
    return Trusts(id) ? "tenant " + site_[id].name : "a parent tenant";
  }

  [[nodiscard]] std::string ModelWords() const {
    std::vector<std::string> names;
    names.reserve(workload_.models.size());
    for (const ModelId model : workload_.models) names.push_back(site_[model].name);
    return Series(names, "or");
  }

  // A bare `A100` is a plain GPU, and none of the models whose names it begins.
  [[nodiscard]] std::string Vagueness(const GpuModel& model) const {
    std::vector<std::string> meant;
    for (const GpuModel& other : site_.catalog.models()) {
      if (!model.memory && other.memory && absl::StartsWithIgnoreCase(other.name, model.name + "-"))
        meant.push_back(other.name);
    }
    return meant.empty() ? ""
                         : format("; if {} means {}, write that", model.name, Series(meant, "or"));
  }

  [[nodiscard]] std::string ResourceWords(const std::string& name) const {
    const auto found = request_.resources.find(name);
    return format("{} {}", found == request_.resources.end() ? "more" : Number(found->second),
                  name);
  }

  [[nodiscard]] bool IsGang() const { return workload_.roles.size() > 1 || role_.workers > 1; }
  [[nodiscard]] std::string WorkerNoun() const {
    return workload_.roles.size() > 1 && !role_.name.empty() ? format("`{}` worker", role_.name)
                                                             : "worker";
  }
  [[nodiscard]] std::string Needs() const {
    return IsGang() ? format("each {} needs", WorkerNoun()) : "needs";
  }

  [[nodiscard]] Tier floor() const { return FloorOf(site_, workload_); }
  [[nodiscard]] Sharing sharing() const {
    return AskOf(site_, workload_, reason_.role, floor()).sharing;
  }

  [[nodiscard]] std::string When(Time time) const {
    return time_words_ != nullptr ? time_words_(time) : Words(time);
  }

  TimeWords time_words_;
  const Site& site_;
  const Workload& workload_;
  const Reason& reason_;
  const Role& role_;
  const Request& request_;
  const Tenant* tenant_;  // Null for infrastructure.
};

}  // namespace

std::string GpuWords(const Request& request) {
  if (!IsPart(request)) return Count(request.gpus, "GPU");
  std::vector<std::string> parts;
  if (!request.profile.empty()) parts.push_back(format("a {} instance", request.profile));
  if (request.fraction) parts.push_back(Words(*request.fraction));
  if (request.gpu_memory) parts.push_back(Words(*request.gpu_memory) + " of GPU memory");
  return Series(parts, "and") +
         (request.gpus > 1 ? format(" on each of {} GPUs", request.gpus) : "");
}

Explanation Explain(const Site& site, const Workload& workload, const Reason& reason,
                    TimeWords time_words) {
  const Explainer explainer(site, workload, reason, time_words);
  Explanation explanation = std::visit(explainer, reason.cause);
  if (reason.remedy) {
    explanation.remedy = explainer.RemedyWords(*reason.remedy);
    explanation.checked = true;
  }
  return explanation;
}

}  // namespace bulkhead

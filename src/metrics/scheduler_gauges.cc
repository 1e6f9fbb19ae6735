#include <array>
#include <tuple>

#include "metrics/gauges.h"
#include "metrics/labels.h"
#include "model/charge.h"
#include "scheduler/scheduler.h"

namespace bulkhead::metrics {
namespace {

constexpr Family kFleetGpus{"bulkhead_gpus", "GPUs, by condition and by how they are shared now."};
constexpr Family kGranted{"bulkhead_granted_gpus", "The GPUs, and parts of GPUs, that are held."};
constexpr Family kNodes{"bulkhead_nodes", "Nodes, by whether they take work."};
constexpr Family kHeld{"bulkhead_tenant_held_gpus", "Held by the tenant and all below it."};
constexpr Family kWanted{"bulkhead_tenant_wanted_gpus", "Held or waited for, likewise."};
constexpr Family kQuota{"bulkhead_tenant_quota_gpus", "What it may take back from borrowers."};
constexpr Family kCeiling{"bulkhead_tenant_limit_gpus", "The most that it may hold, if limited."};
constexpr Family kFairShare{"bulkhead_tenant_fair_share_gpus", "What it deserves for its demand."};
constexpr Family kRunning{"bulkhead_running_workloads", "The tenant's own that hold a grant."};
constexpr Family kWaiting{"bulkhead_waiting_workloads", "The tenant's own that wait."};
constexpr Family kLongestWait{"bulkhead_longest_wait_seconds",
                              "How long the oldest of them has waited, or 0."};
constexpr Family kReasons{"bulkhead_queue_workloads", "Workloads that wait, by reason."};

bool Holds(const Job& job) {
  return !job.grant.workers.empty() && job.grant.phase != Phase::kPlanned;
}

std::string StateOfGpu(const Node& node, int gpu) {
  if (node.availability == Availability::kDown) return "down";
  if (node.quarantined.Has(gpu)) return "quarantined";
  if (node.failed.Has(gpu)) return "failed";
  if (node.drained.Has(gpu) || node.availability == Availability::kCordoned) return "drained";
  return "ready";
}

struct NodeTaking {
  std::map<int, std::string_view> modes;  // Of the GPUs that are held.
  int unnamed = 0;
  Share granted;

  void Take(const WorkerGrant& worker) {
    for (const int gpu : worker.idle) modes.try_emplace(gpu, "reserved");
    for (const GpuGrant& gpu : worker.gpus)
      modes[gpu.index] = Name(IsMig(gpu.sharing) ? Sharing::kMig : gpu.sharing);
    unnamed += worker.unnamed_gpus;
    granted += GpusOf(worker);
  }
};

void AddFleet(Sheet& sheet, const Snapshot& snapshot) {
  const Site& site = snapshot.site;
  std::vector<NodeTaking> takings(site.nodes.size());
  const auto take = [&](const std::vector<WorkerGrant>& workers) {
    for (const WorkerGrant& worker : workers) takings[Index(worker.node)].Take(worker);
  };
  for (const Job& job : snapshot.jobs) {
    if (Holds(job)) take(job.grant.workers);
    for (const Action& departure : job.departures) take(departure.workers);
  }
  constexpr auto kAvailabilities = NameList("up", "cordoned", "down");
  std::array<int, kAvailabilities.size()> nodes{};
  // Counted here first, since a label costs more than a GPU does.
  std::map<std::tuple<ModelId, std::string, std::string_view>, int> gpus;
  std::map<ModelId, Share> granted;
  for (std::size_t i = 0; i < site.nodes.size(); ++i) {
    const Node& node = site.nodes[i];
    if (node.availability == Availability::kGone) continue;
    ++nodes[static_cast<std::size_t>(node.availability)];
    NodeTaking& taking = takings[i];
    if (node.machine.gpus > 0) granted[node.machine.model] += taking.granted;
    for (int gpu = 0; gpu < node.machine.gpus; ++gpu) {
      std::string_view mode = "free";
      if (const auto held = taking.modes.find(gpu); held != taking.modes.end()) {
        mode = held->second;
      } else if (!node.OutOfService().Has(gpu) && taking.unnamed-- > 0) {
        mode = Name(Sharing::kWhole);
      }
      ++gpus[{node.machine.model, StateOfGpu(node, gpu), mode}];
    }
  }
  for (std::size_t i = 0; i < nodes.size(); ++i)
    sheet.Add(kNodes, {{"state", std::string(kAvailabilities[i])}}, nodes[i]);
  Roll models(kMostModels);
  for (const auto& [model, share] : granted)
    sheet.Add(kGranted, {{"model", models.Label(site[model].name)}}, InGpus(share));
  for (const auto& [key, count] : gpus) {
    const auto& [model, state, mode] = key;
    sheet.Add(
        kFleetGpus,
        {{"model", models.Label(site[model].name)}, {"state", state}, {"mode", std::string(mode)}},
        count);
  }
}

// The tenants that a reader sees, of which those that want most are named.
class Tenancy {
 public:
  Tenancy(const Site& site, std::span<const Scheduler::Balance> balances, const Reader& reader)
      : site_(site), seen_(site.tenants.size()), named_(seen_), mixed_(seen_) {
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < site.tenants.size(); ++i) {
      seen_[i] = reader.whole || reader.Sees(site.domains[Index(site.tenants[i].domain)]);
      if (seen_[i]) order.push_back(i);
    }
    for (std::size_t i = 0; i < site.tenants.size(); ++i) {
      for (auto above = site.tenants[i].parent; !seen_[i] && above; above = site[*above].parent)
        mixed_[Index(*above)] = true;
    }
    const auto weight = [&](std::size_t i) {
      return std::pair(mixed_[i] ? Share() : balances[i].wanted, site.tenants[i].gpus().quota);
    };
    std::ranges::stable_sort(order, std::greater(), weight);
    order.resize(std::min(order.size(), kMostTenants));
    for (const std::size_t i : order) named_[i] = true;
  }

  [[nodiscard]] bool Seen(TenantId id) const { return seen_[Index(id)]; }
  [[nodiscard]] bool Named(TenantId id) const { return named_[Index(id)]; }
  // Whether its figures, which count all below it, are the reader's to know.
  [[nodiscard]] bool Open(TenantId id) const { return Seen(id) && !mixed_[Index(id)]; }
  [[nodiscard]] std::string Label(TenantId id) const { return Named(id) ? site_[id].name : kOther; }

 private:
  const Site& site_;
  std::vector<bool> seen_;
  std::vector<bool> named_;
  std::vector<bool> mixed_;  // Some tenant below it is not seen.
};

void AddShares(Sheet& sheet, const Site& site, const Tenancy& tenancy,
               std::span<const Scheduler::Balance> balances, std::span<const Share> fair) {
  for (std::size_t i = 0; i < site.tenants.size(); ++i) {
    const auto id = static_cast<TenantId>(i);
    if (!tenancy.Open(id)) continue;
    const Tenant& tenant = site[id];
    const bool nested = tenant.parent && tenancy.Open(*tenant.parent);
    const bool named = tenancy.Named(id);
    // The fold has it already, as a part of its parent.
    if (!named && nested && !tenancy.Named(*tenant.parent)) continue;
    const LabelSet labels = {{"tenant", tenancy.Label(id)},
                             {"parent", !nested ? ""
                                        : named ? tenancy.Label(*tenant.parent)
                                                : kOther}};
    sheet.Add(kHeld, labels, InGpus(balances[i].held));
    sheet.Add(kWanted, labels, InGpus(balances[i].wanted));
    sheet.Add(kQuota, labels, InGpus(Share(tenant.gpus().quota)));
    if (named && tenant.gpus().limit)
      sheet.Add(kCeiling, labels, InGpus(Share(*tenant.gpus().limit)));
    if (!fair.empty()) sheet.Add(kFairShare, labels, InGpus(fair[i]));
  }
}

void AddQueue(Sheet& sheet, const Snapshot& snapshot, const Tenancy& tenancy,
              std::span<const Waiter> waiters, Time now) {
  struct Line {
    int running = 0;
    int waiting = 0;
    Duration longest;
  };
  std::vector<Line> lines(snapshot.site.tenants.size());
  for (const Job& job : snapshot.jobs) {
    if (job.workload.tenant && Holds(job)) ++lines[Index(*job.workload.tenant)].running;
  }
  std::map<std::string_view, int> reasons = {{Name(Code::kBusy), 0}};
  for (const Waiter& waiter : waiters) {
    if (!tenancy.Seen(waiter.tenant)) continue;
    Line& line = lines[Index(waiter.tenant)];
    ++line.waiting;
    line.longest = std::max(line.longest, now - waiter.since);
    ++reasons[waiter.reason.empty() ? "unknown" : waiter.reason];
  }
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const auto id = static_cast<TenantId>(i);
    if (!tenancy.Seen(id)) continue;
    const LabelSet labels = {{"tenant", tenancy.Label(id)}};
    sheet.Add(kRunning, labels, lines[i].running);
    sheet.Add(kWaiting, labels, lines[i].waiting);
    sheet.Raise(kLongestWait, labels, AsSeconds(lines[i].longest));
  }
  for (const auto& [reason, count] : reasons)
    sheet.Add(kReasons, {{"reason", std::string(reason)}}, count);
}

}  // namespace

void AddScheduler(Sheet& sheet, Scheduler& scheduler, std::span<const Waiter> waiters, Time now,
                  const Reader& reader) {
  const Snapshot snapshot = scheduler.Save();
  std::vector<Scheduler::Balance> balances = scheduler.Balances(now);
  // The scheduler's is only what waits, which cannot be set against a quota.
  for (Scheduler::Balance& balance : balances) balance.wanted += balance.held;
  const Tenancy tenancy(snapshot.site, balances, reader);
  if (reader.whole) AddFleet(sheet, snapshot);
  // A fair share is what others' demand leaves.
  AddShares(sheet, snapshot.site, tenancy, balances,
            reader.whole ? scheduler.FairShares(now) : std::span<const Share>());
  AddQueue(sheet, snapshot, tenancy, waiters, now);
}

}  // namespace bulkhead::metrics

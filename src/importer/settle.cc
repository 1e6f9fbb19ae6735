#include "importer/settle.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "formats/field.h"
#include "formats/text.h"
#include "model/limits.h"

namespace bulkhead::importer {
namespace {

constexpr std::size_t kMostAllowances = 2'000'000;
constexpr double kLeastWeight = 0.001;
constexpr double kMostWeight = 1'000'000;

// For each tenant, and last for the top of the tree.
using Children = std::vector<std::vector<std::size_t>>;

[[noreturn]] void FailAt(const DraftTenant& tenant, std::string_view message) {
  throw BadInput{{fmt::format("{}: {} {}", tenant.origin, Quoted(tenant.name), message)}};
}

bool IsName(std::string_view text) {
  return !text.empty() && text.size() <= kMaxNameBytes && ValidUtf8Bytes(text) == text.size() &&
         Trimmed(text) == text &&
         std::ranges::none_of(text, [](unsigned char c) { return c < ' ' || c == 0x7f; });
}

void CheckNames(const DraftTenant& tenant) {
  const std::string rule = fmt::format(
      "a name is 1 to {} bytes of UTF-8, with no control character, and no space at either end",
      kMaxNameBytes);
  if (!IsName(tenant.name)) FailAt(tenant, "cannot name a tenant: " + rule);
  for (const std::string& name : tenant.users) {
    if (!IsName(name)) FailAt(tenant, fmt::format("cannot list {}: {}", Quoted(name), rule));
  }
  for (const std::string& name : tenant.namespaces) {
    if (IsNamespaceName(name)) continue;
    FailAt(tenant, fmt::format("cannot list {}: no namespace can have that name", Quoted(name)));
  }
}

Children ChildrenOf(std::vector<DraftTenant>& tenants) {
  std::map<std::string_view, std::size_t> positions;
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    const auto [other, added] = positions.try_emplace(tenants[i].name, i);
    if (!added) {
      FailAt(tenants[i], fmt::format("is also at {}; keep one", tenants[other->second].origin));
    }
  }
  Children children(tenants.size() + 1);
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    DraftTenant& tenant = tenants[i];
    const auto parent = positions.find(tenant.parent);
    if (parent == positions.end() && !tenant.parent.empty()) {
      tenant.gaps.push_back({"parent", std::exchange(tenant.parent, ""),
                             "no such queue is in the input, so this is a top-level tenant"});
    }
    children[parent == positions.end() ? tenants.size() : parent->second].push_back(i);
  }
  return children;
}

void PutInTreeOrder(std::vector<DraftTenant>& tenants) {
  const Children children = ChildrenOf(tenants);
  std::vector<std::size_t> order;
  std::vector<bool> reached(tenants.size());
  const auto visit = [&](const auto& self, std::size_t parent, int depth) -> void {
    for (const std::size_t child : children[parent]) {
      if (depth > kMaxTenantDepth) {
        FailAt(tenants[child], fmt::format("makes the tree more than {} deep, which is the limit",
                                           kMaxTenantDepth));
      }
      order.push_back(child);
      reached[child] = true;
      self(self, child, depth + 1);
    }
  };
  visit(visit, tenants.size(), 1);
  if (order.size() < tenants.size()) {
    // What was not reached is on a cycle or below one.
    std::vector<std::size_t> parents(tenants.size());
    for (std::size_t i = 0; i < tenants.size(); ++i) {
      for (const std::size_t child : children[i]) parents[child] = i;
    }
    std::size_t at = std::find(reached.begin(), reached.end(), false) - reached.begin();
    for (; !reached[at]; at = parents[at]) reached[at] = true;
    FailAt(tenants[at], fmt::format("is its own ancestor, by its parent {}; break the cycle",
                                    Quoted(tenants[at].parent)));
  }
  std::vector<DraftTenant> ordered;
  for (const std::size_t i : order) ordered.push_back(std::move(tenants[i]));
  tenants = std::move(ordered);
}

Bounds BoundsOf(const DraftTenant& tenant, const std::string& meter) {
  const auto found = tenant.meters.find(meter);
  return found == tenant.meters.end() ? Bounds() : found->second;
}

std::int64_t MostOf(std::string_view meter) {
  if (meter == kCpu) return kMaxQuotaCpu.count();
  if (meter == kMemory) return kMaxTotalMemory / HostMebibytes(1);
  return kMaxQuotaGpus / kWholeGpu * kGpuParts;
}

std::string Amount(const std::string& meter, std::int64_t amount) {
  return fmt::format("{} {}", AmountText(meter, amount), meter);
}

// A tenant lends all its quotas or none. GPUs decide, if it has a quota of them.
void DecideLending(DraftTenant& tenant, Source source) {
  const auto keeps = [](const Bounds& bounds) { return bounds.kept >= bounds.quota; };
  bool any_quota = false;
  bool keeps_all = true;
  for (const auto& [meter, bounds] : tenant.meters) {
    any_quota |= bounds.quota > 0;
    keeps_all &= keeps(bounds);
  }
  const Bounds gpus = BoundsOf(tenant, kAllGpus);
  tenant.lend = !(gpus.quota > 0 ? keeps(gpus) : any_quota && keeps_all);
  for (auto& [meter, bounds] : tenant.meters) {
    const std::int64_t kept = std::exchange(bounds.kept, 0);
    if (tenant.lend ? kept == 0 : kept >= bounds.quota) continue;
    const bool kueue = source == Source::kKueue;
    tenant.gaps.push_back({kueue ? "lendingLimit" : "guarantee",
                           Amount(meter, kueue ? bounds.quota - kept : kept),
                           tenant.lend ? "a tenant lends all of its idle quota or none; this one "
                                         "lends all, and takes it back by eviction"
                                       : "a tenant lends all of its idle quota or none; this one "
                                         "lends none"});
  }
}

// With `lend: false` a limit that is left out is the quota, whereas the source lets it borrow.
void KeepBorrowing(DraftTenant& tenant, const std::map<std::string, std::int64_t>& ceilings) {
  for (auto& [meter, bounds] : tenant.meters) {
    if (tenant.lend || bounds.quota == 0 || bounds.limit) continue;
    bounds.limit = ceilings.contains(meter) ? ceilings.at(meter) : MostOf(meter);
  }
}

// Lowers quotas of one meter until each fits its own limit, and siblings fit their parent.
class QuotaFitter {
 public:
  QuotaFitter(std::vector<DraftTenant>& tenants, const Children& children, std::string meter)
      : tenants_(tenants), children_(children), meter_(std::move(meter)), totals_(tenants.size()) {}

  void Run() {
    std::vector<std::int64_t> stated;
    for (const DraftTenant& tenant : tenants_) stated.push_back(BoundsOf(tenant, meter_).quota);
    for (std::size_t i = tenants_.size(); i-- > 0;) {
      const std::int64_t wanted = stated[i] > 0 ? stated[i] : Below(i);
      Promise(i, std::min(wanted, Ceiling(tenants_[i])));
    }
    for (std::size_t i = 0; i < tenants_.size(); ++i) {
      const std::int64_t quota = BoundsOf(tenants_[i], meter_).quota;
      if (quota == stated[i]) continue;
      tenants_[i].gaps.push_back(
          {"quota", Amount(meter_, stated[i]),
           fmt::format("lowered to {}, {}", AmountText(meter_, quota),
                       quota == Ceiling(tenants_[i])
                           ? "which is its limit"
                           : "since quotas here add up to more than a tenant above has")});
    }
  }

 private:
  [[nodiscard]] std::int64_t Ceiling(const DraftTenant& tenant) const {
    const std::int64_t own = BoundsOf(tenant, meter_).limit.value_or(MostOf(meter_));
    if (meter_ == kCpu || meter_ == kMemory) return own;
    return std::min(own, BoundsOf(tenant, kAllGpus).limit.value_or(own));
  }

  [[nodiscard]] std::int64_t Below(std::size_t i) const {
    std::int64_t sum = 0;
    for (const std::size_t child : children_[i]) sum += totals_[child];
    return sum;
  }

  void Promise(std::size_t i, std::int64_t total) {
    totals_[i] = total;
    if (BoundsOf(tenants_[i], meter_).quota > 0) tenants_[i].meters[meter_].quota = total;
    const std::int64_t below = Below(i);
    if (below <= total) return;
    for (const std::size_t child : children_[i]) {
      Promise(child, Share(totals_[child]).Scaled(total, below).count());
    }
  }

  std::vector<DraftTenant>& tenants_;
  const Children& children_;
  std::string meter_;
  std::vector<std::int64_t> totals_;  // What each is promised, with all below it.
};

// Only the ratios among siblings count, so those that are too large are all divided.
void FitWeights(std::vector<DraftTenant>& tenants, const std::vector<std::size_t>& siblings,
                const std::string& meter) {
  double largest = 0;
  for (const std::size_t i : siblings) {
    largest = std::max(largest, BoundsOf(tenants[i], meter).weight);
  }
  double divisor = 1;
  while (largest / divisor > kMostWeight) divisor *= 10;
  for (const std::size_t i : siblings) {
    const double stated = BoundsOf(tenants[i], meter).weight;
    const double exact = stated / divisor;
    const double weight = std::max(std::round(exact * 1000) / 1000, kLeastWeight);
    if (weight == stated) continue;
    tenants[i].meters[meter].weight = weight;
    if (std::abs(weight - exact) < 1e-9 && stated != largest) continue;
    tenants[i].gaps.push_back(
        {"weight", fmt::format("{}{}", stated, meter == kAllGpus ? "" : " for " + meter),
         divisor > 1 && stated > 0
             ? fmt::format("a weight is at most {}, so those of all its siblings are divided by {}",
                           kMostWeight, divisor)
             : fmt::format("a weight is a number of thousandths above 0, so it is {}", weight)});
  }
}

}  // namespace

void Settle(Draft& draft) {
  std::vector<DraftTenant>& tenants = draft.tenants;
  if (std::ssize(tenants) > kMaxTenants) {
    FailAt(tenants.back(),
           fmt::format("makes more than {} tenants, which is the limit", kMaxTenants));
  }
  for (const DraftTenant& tenant : tenants) CheckNames(tenant);
  PutInTreeOrder(tenants);
  const Children children = ChildrenOf(tenants);

  std::set<std::string> meters = {kAllGpus};
  for (DraftTenant& tenant : tenants) {
    DecideLending(tenant, draft.source);
    for (auto& [meter, bounds] : tenant.meters) {
      if (bounds.limit > MostOf(meter)) bounds.limit.reset();  // No fleet reaches it.
      if (bounds != Bounds()) meters.insert(meter);
    }
  }
  // A tenant may need an allowance of each meter, and a policy has room for only so many.
  if (tenants.size() * meters.size() > kMostAllowances) {
    FailAt(tenants.back(),
           fmt::format("makes {} tenants with {} models and resources, and the limit is {} pairs",
                       tenants.size(), meters.size(), kMostAllowances));
  }

  // Only KAI has a weight for each resource.
  const bool one_weight = draft.source != Source::kKai;
  for (const std::string& meter : meters) {
    QuotaFitter(tenants, children, meter).Run();
    if (one_weight && meter != kAllGpus) continue;
    for (const auto& siblings : children) FitWeights(tenants, siblings, meter);
  }
  std::vector<std::map<std::string, std::int64_t>> ceilings(tenants.size());
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    DraftTenant& tenant = tenants[i];
    const double weight = BoundsOf(tenant, kAllGpus).weight;
    if (one_weight && weight != 1) {
      for (const std::string& meter : meters) tenant.meters[meter].weight = weight;
    }
    KeepBorrowing(tenant, ceilings[i]);
    std::erase_if(tenant.meters, [](const auto& entry) { return entry.second == Bounds(); });
    for (const auto& [meter, bounds] : tenant.meters) {
      if (!bounds.limit) continue;
      std::int64_t& ceiling = ceilings[i].try_emplace(meter, *bounds.limit).first->second;
      ceiling = std::min(ceiling, *bounds.limit);
    }
    for (const std::size_t child : children[i]) ceilings[child] = ceilings[i];
  }
}

}  // namespace bulkhead::importer

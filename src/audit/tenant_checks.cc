#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "audit/checks.h"
#include "formats/text.h"
#include "reports/words.h"

namespace bulkhead::audit {
namespace {

using Members = std::vector<const Occupant*>;

void CheckFloors(const Estate& estate, Results& results) {
  std::map<std::pair<TenantId, NodeId>, Members> weak;
  for (const Occupant& occupant : estate.occupants) {
    const Tenant* tenant = estate.TenantOf(occupant);
    if (tenant != nullptr && occupant.tier_known && occupant.tier < tenant->isolation)
      weak[{*occupant.workload.tenant, occupant.node()}].push_back(&occupant);
  }
  for (const auto& [key, members] : weak) {
    const Tenant& tenant = estate.site[key.first];
    Finding finding = FindingAbout(estate, Topic::kWeakIsolation, Severity::kViolation, members);
    finding.message = fmt::format("Tenant {} is promised tier {}, and has less on {}", tenant.name,
                                  Name(tenant.isolation), finding.nodes.front());
    for (const Occupant* member : members) finding.evidence.push_back(Describe(*member));
    finding.remedy = fmt::format(
        "Run it with a {}Kata runtime class or as a KubeVirt machine, or lower the tenant's "
        "`isolation`.",
        tenant.isolation == Tier::kConfidentialVm ? "confidential " : "");
    results.findings.push_back(std::move(finding));
  }
}

void CheckFirmWork(const Estate& estate, Results& results) {
  std::map<TenantId, std::pair<Share, Members>> firm;
  for (const Occupant& occupant : estate.occupants) {
    const Tenant* tenant = estate.TenantOf(occupant);
    if (tenant == nullptr || occupant.holds.empty() ||
        occupant.workload.qos.value_or(tenant->qos) != Qos::kHard)
      continue;
    for (std::optional<TenantId> id = occupant.workload.tenant; id; id = estate.site[*id].parent) {
      firm[*id].first += occupant.gpus();
      firm[*id].second.push_back(&occupant);
    }
  }
  for (const auto& [id, work] : firm) {
    const Tenant& tenant = estate.site[id];
    const Share quota(tenant.gpus().quota);
    // Past its limit, it is `over-capacity`.
    const bool past_limit = tenant.gpus().limit && work.first.count() > *tenant.gpus().limit;
    if (Index(id) >= estate.listed_tenants || quota.zero() || work.first <= quota || past_limit)
      continue;
    Finding finding = FindingAbout(estate, Topic::kOverQuota, Severity::kViolation, work.second);
    finding.message = fmt::format("Tenant {} holds {} under hard QoS, above its quota of {}",
                                  tenant.name, Words(work.first), Words(quota));
    finding.evidence = {fmt::format(
        "hard-QoS work is never evicted, so nobody can take back the {} that it borrows",
        Words(work.first - quota))};
    finding.remedy = "Raise its quota, or give the rest of its work soft QoS.";
    results.findings.push_back(std::move(finding));
  }
}

// Those that a tenant lists, and in which the input has no pod.
std::vector<std::string_view> EmptyNamespaces(const Estate& estate) {
  std::set<std::string_view> empty;
  for (std::size_t i = 0; i < estate.listed_tenants; ++i) {
    const std::vector<std::string>& spaces = estate.site.tenants[i].namespaces;
    empty.insert(spaces.begin(), spaces.end());
  }
  for (const kube::Pod& pod : estate.census->cluster->pods) empty.erase(pod.space);
  return {empty.begin(), empty.end()};
}

void CheckUnlisted(const Estate& estate, Results& results) {
  if (estate.census == nullptr || estate.listed_tenants == 0) return;
  std::map<TenantId, Members> unlisted;
  for (const Occupant& occupant : estate.occupants) {
    const std::optional<TenantId> tenant = occupant.workload.tenant;
    if (tenant && Index(*tenant) >= estate.listed_tenants && !occupant.holds.empty())
      unlisted[*tenant].push_back(&occupant);
  }
  if (unlisted.empty()) return;
  constexpr std::size_t kMostComparisons = 200'000;
  std::vector<std::string_view> empty = EmptyNamespaces(estate);
  empty.resize(std::min(empty.size(), kMostComparisons / unlisted.size()));
  for (const auto& [id, members] : unlisted) {
    const Tenant& tenant = estate.site[id];
    Finding finding = FindingAbout(estate, Topic::kUnlistedNamespace, Severity::kInfo, members);
    finding.message = fmt::format("Namespace {} holds GPUs, and no tenant lists it", tenant.name);
    finding.evidence = {fmt::format("it was audited as a tenant of its own, in trust domain {}",
                                    estate.DomainName(tenant))};
    finding.remedy = "Add it to a tenant's `namespaces`, or to `system-namespaces`.";
    const std::string_view like = empty.empty() ? "" : Nearest(tenant.name, empty);
    if (!like.empty() && IsSlipFor(like, tenant.name)) {
      finding.severity = Severity::kWarning;
      finding.evidence.push_back(
          fmt::format("the policy lists {}, which has no pod; if that is a slip, this audit may "
                      "miss violations",
                      Quoted(like)));
    }
    results.findings.push_back(std::move(finding));
  }
}

}  // namespace

void CheckTenants(const Estate& estate, Results& results) {
  CheckFloors(estate, results);
  CheckFirmWork(estate, results);
  CheckUnlisted(estate, results);
}

}  // namespace bulkhead::audit

#include "reports/plan_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <tuple>

#include "isolation/guarantee.h"
#include "reports/gpu_map.h"
#include "reports/groups.h"
#include "reports/guarantee_table.h"
#include "reports/reason_words.h"
#include "reports/table.h"
#include "reports/words.h"

namespace bulkhead {
namespace {

// A few names are worth spelling out; of many, an example will do.
std::string NameWords(std::span<const std::string_view> names, const Page& page) {
  return Roll(names, page.Bound(names.size() > 16 ? 2 : 4));
}

void PrintSummary(const PlanSummary& summary, Page& page) {
  const Tally& total = summary.total;
  page.Paragraph({fmt::format("A plan for {} on {} with {}. Nothing was applied.",
                              Count(total.workloads(), "workload"), Count(summary.nodes, "node"),
                              Count(summary.gpus, "GPU")),
                  Tone::kStrong},
                 0);
  std::string text = fmt::format("{} placed, {} waiting, {} refused.", Number(total.placed),
                                 Number(total.waiting), Number(total.refused));
  if (summary.gpus > 0) {
    // Rounded down, so that 100% means all.
    const auto permille = total.granted.Scaled(1000, summary.gpus) / kWholeGpu;
    text += fmt::format(" {} of {} granted ({}%)", GpuNumber(total.granted),
                        Count(summary.gpus, "GPU"), Decimal(static_cast<double>(permille) / 10, 1));
    if (summary.idle_gpus > 0) text += fmt::format(", {} kept idle", Number(summary.idle_gpus));
    text += '.';
  }
  page.Paragraph({text}, 0);
}

void PrintTenants(const Site& site, const PlanSummary& summary, Page& page) {
  if (site.tenants.size() < 2) return;
  std::vector<std::size_t> order(site.tenants.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() > page.Bound(kUsualRows)) {
    std::ranges::stable_sort(order, std::greater(),
                             [&](std::size_t i) { return summary.tenants[i].granted; });
    order.resize(kUsualRows);
  }
  TextTable table({{"TENANT"},
                   {"UNDER"},
                   {"CLASS"},
                   {"TRUST DOMAIN"},
                   {"QUOTA", true},
                   {"LIMIT", true},
                   {"GPUS", true},
                   {"PLACED", true},
                   {"WAITING", true},
                   {"REFUSED", true}});
  for (const std::size_t i : order) {
    const Tenant& tenant = site.tenants[i];
    const Tally& tally = summary.tenants[i];
    const Allowance& gpus = tenant.gpus();
    const bool classed = tenant.tenant_class != TenantClass::kNone;
    table.Add({{tenant.name},
               {tenant.parent ? site[*tenant.parent].name : ""},
               {classed ? std::string(Name(tenant.tenant_class)) : ""},
               {site.domains[Index(tenant.domain)]},
               {gpus.quota > 0 ? GpuNumber(Share(gpus.quota)) : ""},
               {gpus.limit ? GpuNumber(Share(*gpus.limit)) : ""},
               {GpuNumber(tally.granted)},
               {Number(tally.placed)},
               {tally.waiting > 0 ? Number(tally.waiting) : "", Tone::kWarning},
               {tally.refused > 0 ? Number(tally.refused) : "", Tone::kBad}});
  }
  page.Heading("Tenants");
  table.Print(page);
  if (order.size() < site.tenants.size()) {
    page.Omitted(Count(site.tenants.size() - order.size(), "more tenant"));
  }
}

std::vector<Sharing> ModesOf(const Grant& grant) {
  std::vector<Sharing> modes;
  const auto add = [&](Sharing mode) {
    if (std::ranges::count(modes, mode) == 0) modes.push_back(mode);
  };
  for (const WorkerGrant& worker : grant.workers) {
    if (worker.unnamed_gpus > 0) add(Sharing::kWhole);
    for (const GpuGrant& gpu : worker.gpus) add(gpu.sharing);
  }
  std::ranges::sort(modes);
  return modes;
}

void PrintGuarantees(const Plan& plan, Page& page) {
  std::vector<Guarantee> distinct;
  Groups<std::pair<std::size_t, std::vector<Sharing>>> alike;
  for (std::size_t i = 0; i < plan.answers.size(); ++i) {
    if (!plan.answers[i]) continue;
    const Workload& workload = plan.workloads[i];
    std::optional<DomainId> domain;
    if (workload.tenant) domain = plan.site[*workload.tenant].domain;
    Guarantee guarantee = WithoutOwnDomain(
        GuaranteeOf(plan.site, workload, *plan.answers[i], plan.house_rules), domain);
    const std::size_t position = std::ranges::find(distinct, guarantee) - distinct.begin();
    if (position == distinct.size()) distinct.push_back(std::move(guarantee));
    alike.Add({position, ModesOf(*plan.answers[i])}, workload.name);
  }
  if (distinct.empty()) return;

  GuaranteeTable table(plan.site, "WORKLOADS");
  std::size_t rows = 0;
  std::int64_t omitted = 0;
  for (const auto& [key, names] : std::move(alike).Take(page.Bound(kUsualRows))) {
    if (++rows > page.Bound(kUsualRows)) {
      omitted += std::ssize(names);
    } else {
      table.Add(NameWords(names, page), key.second, distinct[key.first]);
    }
  }
  page.Heading("Guarantees");
  table.Print(page);
  if (omitted > 0) page.Omitted(Count(omitted, "more workload") + " with other guarantees");
}

// The total that is free moves with every placement, and would keep like waits apart.
Reason WithoutFreeTotal(Reason reason) {
  if (auto* cause = std::get_if<GpusTaken>(&reason.cause)) cause->free = Share();
  return reason;
}

void PrintUnplaced(const Plan& plan, Page& page) {
  Groups<std::tuple<std::string_view, Code, std::string, std::string>, std::size_t> alike;
  for (std::size_t i = 0; i < plan.answers.size(); ++i) {
    const Answer& answer = plan.answers[i];
    if (answer) continue;
    Explanation words = Explain(plan.site, plan.workloads[i], WithoutFreeTotal(answer.error()));
    alike.Add(
        {StateOf(answer), answer.error().code, std::move(words.cause), std::move(words.remedy)}, i);
  }
  std::size_t rows = 0;
  std::map<Code, std::int64_t> omitted;
  for (auto& [key, members] : std::move(alike).Take(page.Bound(kUsualRows))) {
    auto& [state, code, cause, remedy] = key;
    if (rows == 0) page.Heading("Not placed");
    if (++rows > page.Bound(kUsualRows)) {
      omitted[code] += std::ssize(members);
      continue;
    }
    const Reason& first = plan.answers[members.front()].error();
    std::vector<std::string_view> names;
    bool identical = true;
    for (const std::size_t i : members) {
      names.push_back(plan.workloads[i].name);
      identical &= plan.answers[i].error() == first;
    }
    if (identical) cause = Explain(plan.site, plan.workloads[members.front()], first).cause;
    page.Item({fmt::format("{}  ", state), state == "refused" ? Tone::kBad : Tone::kWarning},
              {fmt::format("{} ({}): {}", NameWords(names, page), Name(code), cause)});
    page.Item({"→ ", Tone::kGood}, {remedy}, 11);
  }
  if (omitted.empty()) return;
  std::vector<std::string> counts;
  counts.reserve(omitted.size());
  for (const auto& [code, count] : omitted) {
    counts.push_back(fmt::format("{} more {}", Number(count), Name(code)));
  }
  page.Omitted(fmt::to_string(fmt::join(counts, ", ")));
}

}  // namespace

void PrintPlan(const Plan& plan, Page& page) {
  const PlanSummary summary = Summarize(plan);
  PrintSummary(summary, page);
  PrintTenants(plan.site, summary, page);
  PrintGpuMap(plan, page);
  PrintGuarantees(plan, page);
  PrintUnplaced(plan, page);
}

}  // namespace bulkhead

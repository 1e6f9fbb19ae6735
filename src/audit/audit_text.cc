#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "audit/audit.h"
#include "reports/table.h"
#include "reports/words.h"

namespace bulkhead::audit {
namespace {

constexpr std::size_t kLikeFindings = 3;
constexpr std::size_t kEvidenceLines = 4;
constexpr int kHang = 13;  // Beside a severity.

void PrintTotals(const Totals& totals, Page& page) {
  std::string text = fmt::format("{} on {}", Count(totals.gpus / kWholeGpu, "GPU"),
                                 Count(totals.gpu_nodes, "node"));
  if (totals.use_known && !totals.gpus.zero()) {
    text += fmt::format(": {} held, {} unavailable, {} free", GpuNumber(totals.held),
                        GpuNumber(totals.unavailable), GpuNumber(totals.free));
    if (!totals.free.zero() && totals.gpu_nodes > 1)
      text += fmt::format(" ({} on wholly free nodes)", GpuNumber(totals.on_empty_nodes));
  }
  if (totals.pending_pods > 0)
    text += fmt::format(". {} for GPUs", totals.pending_pods == 1
                                             ? "1 pod waits"
                                             : Number(totals.pending_pods) + " pods wait");
  page.Paragraph({text + ".", Tone::kStrong}, 0);
}

std::string OfferOf(const kube::Stock& stock) {
  std::vector<std::string> offers;
  for (const auto& [name, pool] : stock.supply.pools)
    offers.push_back(
        Count(pool.capacity, pool.Noun()) +
        (pool.sharing == Sharing::kWhole && name == kube::kNvidiaGpu ? "" : " as " + name));
  if (!stock.supply.devices.empty())
    offers.push_back(Count(std::ssize(stock.supply.devices), "DRA device"));
  return offers.empty() ? "nothing" : Series(offers, "and");
}

// So that the reader can see that the input was understood.
void PrintNodes(const Estate& estate, Page& page) {
  std::map<std::tuple<std::string, int, std::string, std::string>, std::vector<std::string>> kinds;
  for (std::size_t i = 0; i < estate.plots.size(); ++i) {
    const Node& node = estate.site.nodes[i];
    if (node.machine.gpus == 0) continue;
    const auto driver = node.machine.software.find(kDriverComponent);
    kinds[{estate.site[node.machine.model].name, node.machine.gpus,
           estate.census != nullptr ? OfferOf(estate.census->stocks[i]) : "",
           driver == node.machine.software.end() ? "unknown" : driver->second.text()}]
        .push_back(node.name);
  }
  if (kinds.empty()) return;
  TextTable table({{"Nodes", true}, {"Such as"}, {"GPUs"}, {"Each offers"}, {"Driver"}});
  for (const auto& [kind, names] : kinds) {
    if (table.size() == page.Bound(kUsualRows)) break;
    const auto& [model, gpus, offer, driver] = kind;
    table.Add({{Number(std::ssize(names))},
               {names.front()},
               {fmt::format("{} × {}", gpus, model)},
               {offer},
               {driver}});
  }
  page.Line({});
  table.Print(page);
  if (table.size() < kinds.size())
    page.Omitted(Count(std::ssize(kinds) - static_cast<std::int64_t>(table.size()), "more kind"));
}

void PrintFinding(const Finding& finding, bool with_remedy, Page& page) {
  constexpr Tone kTones[] = {Tone::kBad, Tone::kWarning, Tone::kAccent};
  page.Item(
      {fmt::format("{:11}", Name(finding.severity)), kTones[static_cast<int>(finding.severity)]},
      {fmt::format("{} [{}]", finding.message, Name(finding.topic))});
  const std::size_t shown = std::min(finding.evidence.size(), page.Bound(kEvidenceLines));
  for (std::size_t i = 0; i < shown; ++i) page.Item({"- "}, {finding.evidence[i]}, kHang);
  if (shown < finding.evidence.size())
    page.Item({"- "}, {fmt::format("and {} more", finding.evidence.size() - shown), Tone::kFaint},
              kHang);
  const auto list = [&](const char* label, const std::vector<std::string>& names) {
    if (page.Bound(0) > 0 && names.size() > 1)
      page.Item({label, Tone::kFaint}, {Series(names, "and")}, kHang);
  };
  list("Nodes: ", finding.nodes);
  list("Objects: ", finding.objects);
  if (with_remedy) page.Item({"Remedy: ", Tone::kGood}, {finding.remedy}, kHang);
}

void PrintFindings(std::span<const Finding> findings, Page& page) {
  std::optional<Layer> layer;
  while (!findings.empty()) {
    const Finding& first = findings.front();
    if (std::exchange(layer, LayerOf(first.topic)) != LayerOf(first.topic)) {
      std::string title(Name(*layer));
      title.front() = static_cast<char>(std::toupper(title.front()));
      page.Heading(title);
    }
    const auto differs = [&](const Finding& each) {
      return each.topic != first.topic || each.severity != first.severity;
    };
    const std::span<const Finding> like(findings.begin(), std::ranges::find_if(findings, differs));
    const std::size_t shown = std::min(like.size(), page.Bound(kLikeFindings));
    for (std::size_t i = 0; i < shown; ++i)
      PrintFinding(like[i], i + 1 == shown || like[i].remedy != like[i + 1].remedy, page);
    if (shown < like.size())
      page.Omitted(
          fmt::format("{} more of {}", Number(std::ssize(like.subspan(shown))), Name(first.topic)));
    findings = findings.subspan(like.size());
  }
}

void PrintWaived(const std::vector<Waived>& waived, Page& page) {
  if (waived.empty()) return;
  page.Heading("Waived");
  const std::size_t shown = std::min(waived.size(), page.Bound(kUsualRows));
  for (const auto& [finding, waiver] : std::span(waived).first(shown))
    page.Item({"- "}, {fmt::format("{} [{}], until {}: {}", finding.message, waiver.code,
                                   waiver.expires, waiver.reason)});
  if (shown < waived.size())
    page.Omitted(Number(std::ssize(std::span(waived).subspan(shown))) + " more");
}

void PrintUnchecked(const std::vector<Unchecked>& unchecked, Page& page) {
  page.Heading("Not checked");
  const std::size_t shown = std::min(unchecked.size(), page.Bound(2 * kUsualRows));
  for (const Unchecked& each : std::span(unchecked).first(shown))
    page.Item({"- "}, {each.message + (each.nodes.empty() ? "" : " On " + Few(each.nodes) + ".")});
  if (shown < unchecked.size())
    page.Omitted(Number(std::ssize(std::span(unchecked).subspan(shown))) + " more");
}

void PrintStarter(const std::string& policy, Page& page) {
  if (policy.empty()) return;
  page.Heading("A starter policy");
  page.Paragraph(
      {"Save it with `--starter-policy > policy.yaml`, edit it, and audit again with that file."});
  page.Line({});
  const std::vector<std::string> lines = absl::StrSplit(policy, '\n', absl::SkipEmpty());
  const std::size_t shown = std::min(lines.size(), page.Bound(kUsualRows));
  for (const std::string& line : std::span(lines).first(shown))
    page.Line(std::array{Phrase{"    " + line}});
  if (shown < lines.size())
    page.Omitted(Count(std::ssize(std::span(lines).subspan(shown)), "more line"));
}

}  // namespace

void PrintReport(const Estate& estate, const Report& report, Page& page) {
  PrintTotals(report.totals, page);
  PrintNodes(estate, page);
  PrintFindings(report.findings, page);
  PrintWaived(report.waived, page);
  PrintUnchecked(report.unchecked, page);
  PrintStarter(report.starter_policy, page);
  const std::int64_t violations = report.Count(Severity::kViolation);
  page.Line({});
  page.Paragraph(
      {fmt::format("{}, {}, {} for information, {} waived; {} not checked.",
                   Count(violations, "violation"),
                   Count(report.Count(Severity::kWarning), "warning"),
                   Number(report.Count(Severity::kInfo)), Number(std::ssize(report.waived)),
                   Count(std::ssize(report.unchecked), "thing")),
       violations > 0 ? Tone::kBad : Tone::kStrong},
      0);
}

}  // namespace bulkhead::audit

#include <nlohmann/json.hpp>
#include <ostream>

#include "audit/audit.h"
#include "reports/json.h"
#include "reports/json_list.h"

namespace bulkhead::audit {
namespace {

Json FindingJson(const Finding& finding) {
  return {{"code", Name(finding.topic)},
          {"severity", Name(finding.severity)},
          {"layer", Name(LayerOf(finding.topic))},
          {"node", finding.nodes.size() == 1 ? Json(finding.nodes.front()) : Json()},
          {"nodes", finding.nodes},
          {"objects", finding.objects},
          {"message", finding.message},
          {"evidence", finding.evidence},
          {"remedy", finding.remedy},
          {"advisories", finding.advisories}};
}

Json WaivedJson(const Waived& waived) {
  Json json = FindingJson(waived.finding);
  json["waiver"] = {{"reason", waived.waiver.reason}, {"expires", waived.waiver.expires}};
  return json;
}

Json UncheckedJson(const Unchecked& unchecked) {
  return {{"code", unchecked.topic ? Json(Name(*unchecked.topic)) : Json()},
          {"message", unchecked.message},
          {"nodes", unchecked.nodes}};
}

Json GpuNodeJson(const Estate& estate, const Node& node) {
  Json json = {
      {"name", node.name},
      {"model", estate.site[node.machine.model].name},
      {"gpus", node.machine.gpus},
      {"memory_mib", node.machine.gpu_memory ? Json(node.machine.gpu_memory->count()) : Json()},
      {"software", Json::object()},
      {"offers", Json::array()}};
  for (const auto& [component, version] : node.machine.software)
    json["software"][component] = version.text();
  if (estate.census == nullptr) return json;
  const kube::Supply& supply = estate.census->stocks[&node - estate.site.nodes.data()].supply;
  for (const auto& [name, pool] : supply.pools)
    json["offers"].push_back({{"resource", name},
                              {"sharing", Name(pool.sharing)},
                              {"units", pool.capacity},
                              {"share", InGpus(pool.share)}});
  json["dra_devices"] = supply.devices.size();
  return json;
}

Json TotalsJson(const Report& report) {
  const Totals& totals = report.totals;
  const auto use = [&](Share share) { return totals.use_known ? Json(InGpus(share)) : Json(); };
  return {{"gpus", totals.gpus / kWholeGpu},
          {"held", use(totals.held)},
          {"unavailable", use(totals.unavailable)},
          {"free", use(totals.free)},
          {"free_on_empty_nodes", use(totals.on_empty_nodes)},
          {"pending_pods", totals.pending_pods},
          {"violations", report.Count(Severity::kViolation)},
          {"warnings", report.Count(Severity::kWarning)}};
}

}  // namespace

void WriteReportJson(const Estate& estate, const Report& report, std::ostream& out) {
  out << "{\"summary\": " << Dump(TotalsJson(report));
  WriteList("findings", report.findings, FindingJson, out);
  WriteList("waived", report.waived, WaivedJson, out);
  WriteList("unchecked", report.unchecked, UncheckedJson, out);
  std::vector<const Node*> nodes;
  for (const Node& node : estate.site.nodes) {
    if (node.machine.gpus > 0) nodes.push_back(&node);
  }
  WriteList("nodes", nodes, [&](const Node* node) { return GpuNodeJson(estate, *node); }, out);
  out << ",\n\"starter_policy\": "
      << Dump(report.starter_policy.empty() ? Json() : Json(report.starter_policy)) << "}\n";
}

}  // namespace bulkhead::audit

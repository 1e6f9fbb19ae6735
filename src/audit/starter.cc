#include "audit/starter.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "formats/outline.h"

namespace bulkhead::audit {
namespace {

// `host` is null unless it is a cluster's.
Outline FleetEntry(const Node& node, const GpuModel& model, const kube::Host* host) {
  using enum Outline::Shape;
  const Machine& machine = node.machine;
  Outline entry = Outline::Map(kRow);
  entry.Set("name", Outline::Text(node.name));
  entry.Set("model", Outline::Text(model.name));
  entry.Set("gpus", Outline::Number(machine.gpus));
  const auto set_amount = [&](const char* key, std::int64_t count, const char* unit) {
    if (count > 0) entry.Set(key, Outline::Text(fmt::format("{}{}", count, unit)));
  };
  if (machine.gpu_memory != model.memory)
    set_amount("gpu-memory", machine.gpu_memory.value_or(Mebibytes()).count(), "MiB");
  set_amount("cpu", machine.cpu.value_or(Millicores()).count(), "m");
  set_amount("memory", machine.memory.value_or(Bytes()) / HostMebibytes(1), "MiB");

  Outline labels = Outline::Map(kRow);
  for (const auto& [key, value] : node.labels) labels.Set(key, Outline::Text(value));
  for (const char* key : {"topology.kubernetes.io/region", "topology.kubernetes.io/zone"}) {
    if (host != nullptr && !host->Label(key).empty())
      labels.Set(key, Outline::Text(host->Label(key)));
  }
  if (!labels.empty()) entry.Set("labels", std::move(labels));
  Outline software = Outline::Map(kRow);
  for (const auto& [component, version] : machine.software)
    software.Set(component, Outline::Text(version.text()));
  if (!software.empty()) entry.Set("software", std::move(software));
  if (node.availability != Availability::kUp) entry.Set("cordoned", Outline::Flag(true));
  return entry;
}

}  // namespace

std::string StarterPolicy(const Estate& estate) {
  std::map<std::string, Share> held;
  for (const Occupant& occupant : estate.occupants) {
    if (!occupant.workload.tenant) continue;
    for (const std::string& object : occupant.objects) {
      Share& gpus = held[object.substr(0, object.find('/'))];
      if (&object == &occupant.objects.front()) gpus += occupant.gpus();
    }
  }
  for (const std::string& space : estate.waiting_namespaces) held.try_emplace(space);
  if (held.empty()) return "";
  std::vector<std::pair<std::string, Share>> owners(held.begin(), held.end());
  std::ranges::stable_sort(owners, std::greater(), &std::pair<std::string, Share>::second);

  using enum Outline::Shape;
  Outline tenants = Outline::List(kBlock);
  for (std::size_t i = 0; i < owners.size(); ++i) {
    const auto& [name, gpus] = owners[i];
    if (gpus.zero() && (i == 0 || !owners[i - 1].second.zero()) && estate.census != nullptr)
      tenants.Comment(
          "These hold no GPU now. Move the operator's own to settings.system-namespaces.");
    Outline members = Outline::List(kRow);
    members.Add(Outline::Text(name));
    Outline tenant = Outline::Map(kRow);
    tenant.Set("name", Outline::Text(name));
    tenant.Set(estate.census != nullptr ? "namespaces" : "users", std::move(members));
    tenant.Set("trust-domain", Outline::Text("internal"));
    tenants.Add(std::move(tenant));
  }
  Outline policy = Outline::Map(kBlock);
  policy.Comment("Give a tenant that others must not trust a trust-domain of its own.");
  policy.Comment("Add what it is promised: qos: hard, isolation: vm, quota, limit.");
  policy.Set("tenants", std::move(tenants));
  return policy.Yaml();
}

std::string StarterFleet(const Estate& estate) {
  Outline nodes = Outline::List(Outline::Shape::kBlock);
  for (std::size_t i = 0; i < estate.site.nodes.size(); ++i) {
    const Node& node = estate.site.nodes[i];
    if (node.machine.gpus == 0) continue;
    nodes.Add(FleetEntry(node, estate.site[node.machine.model],
                         estate.census != nullptr ? estate.census->stocks[i].host : nullptr));
  }
  if (nodes.empty()) return "";
  Outline fleet = Outline::Map(Outline::Shape::kBlock);
  fleet.Comment(
      "The nodes that have GPUs, as if they were empty. One that is not ready is cordoned.");
  fleet.Comment("Add the runtimes, pins and labels that your plans depend on.");
  fleet.Set("nodes", std::move(nodes));
  return fleet.Yaml();
}

}  // namespace bulkhead::audit

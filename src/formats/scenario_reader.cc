#include "formats/scenario_reader.h"

#include <fmt/core.h>

#include <deque>
#include <functional>
#include <map>
#include <variant>

#include "formats/advisory_section.h"
#include "formats/built_in.h"
#include "formats/encoding.h"
#include "formats/input_file.h"
#include "formats/model_section.h"
#include "formats/node_section.h"
#include "formats/pins.h"
#include "formats/sacct_history.h"
#include "formats/settings_section.h"
#include "formats/table.h"
#include "formats/tenant_section.h"
#include "formats/text.h"
#include "formats/waiver_section.h"
#include "formats/workload_section.h"
#include "formats/yaml.h"

namespace bulkhead {
namespace {

constexpr auto kSections =
    NameList("nodes", "tenants", "workloads", "workload-defaults", "failures", "settings", "server",
             "gpu-models", "advisories", "waivers");

bool IsTable(std::string_view name) {
  const std::string lower = Lowercase(name);
  return lower.ends_with(".csv") || lower.ends_with(".tsv");
}

// The inputs, sorted by section, so that each can be read after those that it refers to.
class Sections {
 public:
  // The arguments must outlive this.
  void Add(std::string_view name, std::string_view text) {
    if (NeedsDecoding(text)) {
      const Result<void> decoded = DecodeText(decoded_.emplace_back(text));
      if (!decoded) Place{.file = name}.Fail(decoded.error().message);
      text = decoded_.back();
    }
    if (std::optional<SacctTable> table = SacctTable::Recognize(name, text)) {
      if (sacct_.empty()) parts_["workloads"].emplace_back(SacctJobs{});
      sacct_.push_back(*std::move(table));
      return;
    }
    if (IsTable(name)) {
      Table table(name, text);
      parts_[table.subject() == Subject::kNodes ? "nodes" : "workloads"].emplace_back(
          std::move(table));
      return;
    }
    const std::vector<Field> documents = ParseYaml(text, {.file = name});
    if (documents.empty()) Place{.file = name}.Fail("the file is empty");
    for (const Field& document : documents) AddDocument(document);
  }

  // For the sections that are maps.
  [[nodiscard]] std::span<const Field> Maps(std::string_view section) { return maps_[section]; }

  // In input order. `is_tenant` is needed for workloads.
  void ForEachEntry(std::string_view section, const std::function<void(const Field&)>& visit,
                    const std::function<bool(std::string_view)>& is_tenant = {}) {
    for (const auto& part : parts_[section]) {
      if (const Table* table = std::get_if<Table>(&part)) {
        table->ForEachEntry(visit);
      } else if (std::holds_alternative<SacctJobs>(part)) {
        ForEachSacctJob(sacct_, is_tenant, visit);
      } else {
        for (const Field& entry : *std::get<Field>(part).children) visit(entry);
      }
    }
  }

 private:
  struct SacctJobs {};  // Stands for all of `sacct_`, which is read as one.

  void AddDocument(const Field& document) {
    if (document.kind != Field::Kind::kMap) {
      document.place.Fail(
          "expected sections, such as `nodes:` or `workloads:`; a table's name must end in .csv, "
          "and sacct's output needs its header");
    }
    if (std::ranges::count(*document.children, "apiVersion", &Field::key) > 0) {
      document.place.Fail(
          "these are Kubernetes objects; `bulkhead audit --starter-fleet` makes a fleet of their "
          "nodes, and `bulkhead import` a policy of their queues");
    }
    // Keys that start with `x-` are a place for anchors.
    std::vector<Field> fields = *document.children;
    std::erase_if(fields, [](const Field& field) { return field.key.starts_with("x-"); });
    const Field map = document.WithChildren("", Field::Kind::kMap, std::move(fields));
    const Record record(map, "a file", kSections);
    for (const std::string_view name : kSections) {
      const Field* section = record.Find(name);
      if (section == nullptr) continue;
      if (name == "settings" || name == "server" || name == "workload-defaults") {
        maps_[name].push_back(*section);
      } else if (section->kind == Field::Kind::kList) {
        parts_[name].emplace_back(*section);
      } else {
        section->Fail("must be a list: start each entry with `- `");
      }
    }
  }

  std::map<std::string_view, std::vector<std::variant<Field, Table, SacctJobs>>> parts_;
  std::vector<SacctTable> sacct_;
  std::deque<std::string> decoded_;  // Tables point into these.
  std::map<std::string_view, std::vector<Field>> maps_;
};

struct BuiltIn {
  BuiltIn() {
    Sections data;
    data.Add("data/gpu-models.yaml", BuiltInGpuModels());
    data.Add("data/advisories.yaml", BuiltInAdvisories());
    data.ForEachEntry("gpu-models", [&](const Field& entry) { models.AddBuiltIn(entry); });
    data.ForEachEntry("advisories", [&](const Field& entry) { advisories.AddBuiltIn(entry); });
  }

  ModelSection models;
  AdvisorySection advisories;
};

Scenario Assemble(Sections& input) {
  static const BuiltIn built_in;
  Scenario scenario;
  Site& site = scenario.site;
  site.settings = ReadSettings(input.Maps("settings"));
  scenario.house_rules = ReadHouseRules(input.Maps("server"));

  AdvisorySection advisories = built_in.advisories;
  input.ForEachEntry("advisories", [&](const Field& entry) { advisories.Add(entry); });
  site.advisories = std::move(advisories).Finish();

  input.ForEachEntry("waivers",
                     [&](const Field& entry) { scenario.waivers.push_back(ReadWaiver(entry)); });

  ModelSection models = built_in.models;
  input.ForEachEntry("gpu-models", [&](const Field& entry) { models.Add(entry); });

  NodeSection nodes(models);
  input.ForEachEntry("nodes", [&](const Field& entry) { nodes.Add(entry); });
  input.ForEachEntry("failures", [&](const Field& entry) {
    scenario.failures.push_back(nodes.ReadFailure(entry));
  });
  site.nodes = std::move(nodes).Finish();

  TenantSection tenants(models);
  input.ForEachEntry("tenants", [&](const Field& entry) { tenants.Add(entry); });
  WorkloadSection workloads(models, tenants, input.Maps("workload-defaults"));
  input.ForEachEntry(
      "workloads", [&](const Field& entry) { workloads.Add(entry); },
      [&](std::string_view name) { return tenants.Has(name); });
  std::move(workloads).Finish(scenario);

  scenario.tenant_specs = std::move(tenants).Finish();
  TenantTree tree = ResolveTenants(scenario.tenant_specs, site.settings);
  site.tenants = std::move(tree.tenants);
  site.domains = std::move(tree.domains);
  scenario.contradictions = std::move(tree.contradictions);
  site.catalog = std::move(models).Finish();
  return scenario;
}

}  // namespace

Result<Scenario> ParseScenario(std::span<const InputText> inputs) {
  try {
    Sections sections;
    for (const InputText& input : inputs) sections.Add(input.name, input.bytes);
    return Assemble(sections);
  } catch (const BadInput& bad) {
    return tl::unexpected(bad.error);
  }
}

Result<Scenario> ReadScenario(std::span<const std::string> paths) {
  // The largest limit on size; the parsers enforce theirs.
  const Result<std::vector<InputText>> inputs = ReadInputFiles(paths, kMaxTableBytes);
  if (!inputs) return tl::unexpected(inputs.error());
  Result<Scenario> scenario = ParseScenario(*inputs);
  if (!scenario) return scenario;
  return ApplyServerPins(*scenario).map([&] { return *std::move(scenario); });
}

}  // namespace bulkhead

#include "formats/tenant_section.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/rates.h"
#include "formats/text.h"

namespace bulkhead {
namespace {

constexpr auto kTenantKeys =
    NameList("name", "count", "parent", "class", "trust-domain", "isolation", "sharing", "qos",
             "accept-side-channels", "quota", "limit", "weight", "allowances", "lend",
             "max-priority", "namespaces", "users", "groups", "user-limit", "network-limit",
             "disk-read-limit", "disk-write-limit", "rdma-traffic-class");
constexpr auto kAllowanceKeys = NameList("quota", "limit", "weight");
constexpr std::string_view kDefaultTenant = "default";
constexpr std::int64_t kMaxWeight = 1'000'000;
constexpr Bytes kLeastBandwidth{10'000};
constexpr Bytes kMostBandwidth{1'000'000'000'000};

bool CountsGpus(Meter meter) {
  return meter.kind == Meter::Kind::kGpus || meter.kind == Meter::Kind::kGpusOfModel;
}

std::int64_t ReadAmount(const Field& field, Meter meter) {
  if (CountsGpus(meter)) return field.AsGpus(kMaxQuotaGpus).count();
  if (meter.kind == Meter::Kind::kCpu) return field.AsCpu(kMaxQuotaCpu).count();
  return MeteredMemory(field.AsSize(kMaxTotalMemory));
}

Allowance ReadAllowance(const Record& record, Meter meter) {
  Allowance allowance{.meter = meter};
  if (const Field* quota = record.Find("quota")) allowance.quota = ReadAmount(*quota, meter);
  if (const Field* limit = record.Find("limit")) allowance.limit = ReadAmount(*limit, meter);
  record.Read("weight", allowance.weight, &Field::AsThousandths, kMaxWeight);
  if (allowance.weight == 0) record.Need("weight").Fail("must be above 0");
  return allowance;
}

Meter MeterNamed(const Field& name, ModelSection& models) {
  const std::string word = Lowercase(name.text);
  if (word == "cpu") return {.kind = Meter::Kind::kCpu};
  if (word == "memory") return {.kind = Meter::Kind::kMemory};
  // These would pass for models, and so limit nothing.
  if (word == "gpu" || word == "gpus" || word == "gpu-memory" || word == "cpus" || word == "mem") {
    name.Fail("is not cpu, memory or a GPU model; the tenant's own `quota` covers all GPUs");
  }
  return {.kind = Meter::Kind::kGpusOfModel, .model = models.Resolve(name)};
}

std::vector<Allowance> ReadAllowances(const Record& tenant, ModelSection& models) {
  std::vector<Allowance> allowances = {ReadAllowance(tenant, Meter{})};
  const Field* others = tenant.Find("allowances");
  if (others == nullptr) return allowances;
  std::set<Meter> seen;
  for (const Field& entry : others->AsMap()) {
    const Meter meter = MeterNamed(entry.WithText(others->key, entry.key), models);
    if (!seen.insert(meter).second) entry.Fail("already has an allowance under another name");
    allowances.push_back(ReadAllowance(Record(entry, "an allowance", kAllowanceKeys), meter));
  }
  return allowances;
}

std::optional<Bytes> ReadBandwidth(const Record& tenant, std::string_view key) {
  const Field* field = tenant.Find(key);
  if (field == nullptr) return std::nullopt;
  const Result<Bytes> rate =
      field->decimal_mark
          ? PlainNumber(field->AsText(), *field->decimal_mark).and_then(ParseByteRate)
          : ParseByteRate(field->AsText());
  if (!rate) field->Fail(rate.error().message);
  if (*rate < kLeastBandwidth || *rate > kMostBandwidth) {
    field->Fail("must be from 10kB/s to 1TB/s; for no limit, leave the key out");
  }
  return *rate;
}

}  // namespace

void TenantSection::Add(const Field& entry) {
  const Record record(entry, "a tenant", kTenantKeys);
  TenantSpec spec{.allowances = ReadAllowances(record, models_)};
  record.Read("class", spec.tenant_class, &Field::As<TenantClass>);
  record.Read("trust-domain", spec.trust_domain, &Field::AsName);
  record.Read("isolation", spec.isolation, &Field::As<Tier>);
  record.Read("sharing", spec.sharing, &Field::As<Sharing>);
  record.Read("qos", spec.qos, &Field::AsQos);
  record.Read("accept-side-channels", spec.accept_side_channels, &Field::AsFlag);
  record.Read("lend", spec.lend, &Field::AsFlag);
  record.Read("max-priority", spec.max_priority, &Field::AsPriority);
  record.Read("namespaces", spec.namespaces, &Field::AsNamespaces);
  record.Read("users", spec.users, &Field::AsNames);
  record.Read("groups", spec.groups, &Field::AsNames);
  record.Read("user-limit", spec.user_limit, &Field::AsGpus, kMaxQuotaGpus);
  spec.bandwidth = {.network = ReadBandwidth(record, "network-limit"),
                    .disk_read = ReadBandwidth(record, "disk-read-limit"),
                    .disk_write = ReadBandwidth(record, "disk-write-limit")};
  record.Read("rdma-traffic-class", spec.rdma_traffic_class, &Field::AsInt, 0, 255);
  const Field* parent = record.Find("parent");

  for (std::uint32_t copies = roster_.Enter(record).count; copies > 0; --copies) {
    for (const Allowance& allowance : spec.allowances) {
      if (CountsGpus(allowance.meter)) quotas_ += Share(allowance.quota);
      if (quotas_ > kMaxTotalQuotaGpus) {
        entry.place.Fail(fmt::format("quotas add up to more than {} GPUs, which is the limit",
                                     kMaxTotalQuotaGpus / kWholeGpu));
      }
    }
    spec.name = roster_.name(specs_.size());
    specs_.push_back(spec);
    parents_.push_back(parent != nullptr ? std::optional(*parent) : std::nullopt);
  }
}

TenantId TenantSection::Resolve(const Record& workload) {
  const Field* field = workload.Find("tenant");
  const std::string name = field != nullptr ? field->AsName() : std::string(kDefaultTenant);
  if (const std::optional<std::uint32_t> known = roster_.Find(name)) return TenantId{*known};
  if (!parents_.empty() && name != kDefaultTenant) return TenantId{roster_.Resolve(*field)};
  if (const auto [other, added] = created_.emplace(Lowercase(name), name); !added) {
    workload.place().Fail(
        fmt::format("the tenants {} and {} differ only in letter case; spell them alike, or list "
                    "both in `tenants`",
                    Quoted(other->second), Quoted(name)));
  }
  specs_.push_back({.name = name});
  return TenantId{roster_.Enter(name, workload.place())};
}

std::vector<TenantSpec> TenantSection::Finish() && {
  for (std::size_t i = 0; i < parents_.size(); ++i) {
    if (parents_[i]) specs_[i].parent = TenantId{roster_.Resolve(*parents_[i])};
  }
  CheckAncestry();
  return std::move(specs_);
}

void TenantSection::CheckAncestry() const {
  std::vector<std::size_t> chain;
  for (std::size_t first = 0; first < parents_.size(); ++first) {
    chain.assign(1, first);
    while (const std::optional<TenantId> parent = specs_[chain.back()].parent) {
      if (std::ranges::find(chain, Index(*parent)) != chain.end()) {
        parents_[chain.back()]->Fail(
            fmt::format("makes {} its own ancestor", Quoted(specs_[chain.back()].name)));
      }
      if (std::ssize(chain) == kMaxTenantDepth) {
        parents_[first]->Fail(
            fmt::format("makes the tree more than {} deep, which is the limit", kMaxTenantDepth));
      }
      chain.push_back(Index(*parent));
    }
  }
}

}  // namespace bulkhead

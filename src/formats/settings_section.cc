#include "formats/settings_section.h"

#include <fmt/core.h>

#include "formats/pins.h"
#include "formats/vm_section.h"
#include "model/limits.h"

namespace bulkhead {
namespace {

constexpr auto kSettingKeys = NameList(
    "separate-tenants", "require-patched", "mps-multi-user", "time-slices", "topology",
    "system-namespaces", "eviction-grace", "min-runtime", "reconfigure-time", "start-timeout",
    "usage-half-life", "patience", "budget-timeout", "fair-share-eviction", "consolidate",
    "deadline-ordering", "metering-period", "contention");
constexpr auto kContentionKeys =
    NameList("hardware", "scheduler", "slowdown-percent", "on-correlation", "lasts");
constexpr auto kServerKeys = NameList(
    "admins", "admin-groups", "default-time-limit", "max-time-limit", "idle-after", "idle-warning",
    "pins", "time-slice-length", "memory-margin", "network-interfaces", "disks", "vms");
constexpr std::size_t kMaxTopologyLevels = 16;
constexpr int kMostServerGpus = 1 << 20;
constexpr Duration kShortestPeriod{200};  // GPM needs its samples over 100 ms apart.
constexpr Duration kLongestPeriod = Seconds(60);

ContentionRules ReadContentionRules(const Field& map) {
  ContentionRules rules;
  const Record record(map, "`contention`", kContentionKeys);
  record.Read("hardware", rules.hardware, &Field::As<ContentionRules::Hardware>);
  record.Read("scheduler", rules.scheduler, &Field::As<ContentionRules::Scheduler>);
  record.Read("slowdown-percent", rules.slowdown_percent, &Field::AsInt, 1, 99);
  record.Read("on-correlation", rules.on_correlation, &Field::AsFlag);
  record.Read("lasts", rules.lasts, &Field::AsPositiveDuration);
  return rules;
}

}  // namespace

Settings ReadSettings(std::span<const Field> sections) {
  Settings settings;
  const Field map = JoinMaps(sections, "the settings", kSettingKeys);
  const Record record(map, "the settings", kSettingKeys);
  record.Read("separate-tenants", settings.separate_tenants, &Field::AsFlag);
  record.Read("require-patched", settings.require_patched, &Field::AsFlag);
  record.Read("mps-multi-user", settings.mps_multi_user, &Field::AsFlag);
  record.Read("time-slices", settings.time_slices, &Field::AsInt, 1, kMaxTimeSlices);
  record.Read("topology", settings.topology, &Field::AsNames);
  if (settings.topology.size() > kMaxTopologyLevels) {
    record.Need("topology").Fail(fmt::format("may have at most {} levels", kMaxTopologyLevels));
  }
  record.Read("system-namespaces", settings.system_namespaces, &Field::AsNamespaces);
  record.Read("eviction-grace", settings.eviction_grace, &Field::AsDuration);
  record.Read("min-runtime", settings.min_runtime, &Field::AsDuration);
  record.Read("reconfigure-time", settings.reconfigure_time, &Field::AsDuration);
  record.Read("start-timeout", settings.start_timeout, &Field::AsPositiveDuration);
  record.Read("usage-half-life", settings.usage_half_life, &Field::AsPositiveDuration);
  record.Read("patience", settings.patience, &Field::AsDuration);
  record.Read("budget-timeout", settings.budget_timeout, &Field::AsDuration);
  record.Read("fair-share-eviction", settings.fair_share_eviction, &Field::AsFlag);
  record.Read("consolidate", settings.consolidate, &Field::AsFlag);
  record.Read("deadline-ordering", settings.deadline_ordering, &Field::AsFlag);
  record.Read("metering-period", settings.metering_period, &Field::AsDuration);
  if (settings.metering_period < kShortestPeriod || settings.metering_period > kLongestPeriod) {
    record.Need("metering-period").Fail("must be from 200ms to 1m");
  }
  if (const Field* rules = record.Find("contention")) {
    settings.contention = ReadContentionRules(*rules);
  }
  return settings;
}

HouseRules ReadHouseRules(std::span<const Field> sections) {
  HouseRules rules;
  const Field map = JoinMaps(sections, "the server", kServerKeys);
  const Record record(map, "the server", kServerKeys);
  record.Read("admins", rules.admins, &Field::AsNames);
  record.Read("admin-groups", rules.admin_groups, &Field::AsNames);
  record.Read("default-time-limit", rules.default_time_limit, &Field::AsPositiveDuration);
  record.Read("max-time-limit", rules.max_time_limit, &Field::AsPositiveDuration);
  if (rules.max_time_limit && rules.default_time_limit > rules.max_time_limit) {
    record.Need("default-time-limit").Fail("is longer than `max-time-limit`");
  }
  record.Read("idle-after", rules.idle_after, &Field::AsPositiveDuration);
  record.Read("idle-warning", rules.idle_warning, &Field::AsPositiveDuration);
  if (const Field* pins = record.Find("pins")) rules.pins = ReadPinRules(*pins, kMostServerGpus);
  record.Read("time-slice-length", rules.time_slice_length, &Field::As<SliceLength>);
  record.Read("memory-margin", rules.memory_margin, &Field::AsGpuMemory);
  record.Read("network-interfaces", rules.network_interfaces, &Field::AsNames);
  record.Read("disks", rules.disks, &Field::AsNames);
  if (const Field* vms = record.Find("vms")) rules.vms = ReadVmRules(*vms);
  return rules;
}

}  // namespace bulkhead

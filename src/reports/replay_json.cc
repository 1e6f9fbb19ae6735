#include "reports/replay_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <ostream>

#include "reports/event_log.h"
#include "reports/json.h"
#include "reports/json_list.h"

namespace bulkhead {
namespace {

Json OrNull(std::optional<Time> time) { return time ? SecondsJson(*time) : Json(); }
Json OrNull(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json WaitsJson(const Waits& waits) {
  const auto figure = [&](double seconds) { return waits.workloads > 0 ? Json(seconds) : Json(); };
  return {{"workloads", waits.workloads},       {"never_started", waits.never_started},
          {"mean", figure(waits.mean_seconds)}, {"median", figure(waits.median_seconds)},
          {"p95", figure(waits.p95_seconds)},   {"longest", figure(waits.longest_seconds)}};
}

Json FiguresJson(const Figures& figures) {
  Json by_size = Json::object();
  for (std::size_t size = 0; size < kJobSizes; ++size) {
    const Waits& waits = figures.waits_by_size[size];
    if (waits.workloads > 0) by_size[Name(static_cast<JobSize>(size))] = WaitsJson(waits);
  }
  return {{"submitted", figures.submitted},
          {"refused", figures.refused},
          {"finished", figures.finished},
          {"timed_out", figures.timed_out},
          {"running", figures.running},
          {"waiting", figures.waiting},
          {"gpu_hours", figures.gpu_hours},
          {"allocation", figures.allocation},
          {"deserved_gpu_hours", figures.deserved_gpu_hours},
          {"waits", WaitsJson(figures.waits)},
          {"waits_by_size", std::move(by_size)},
          {"evictions", figures.evictions},
          {"shrinks", figures.shrinks},
          {"failures", figures.failures},
          {"gpu_hours_lost_to_eviction", figures.gpu_hours_lost_to_eviction},
          {"gpu_hours_lost_to_failure", figures.gpu_hours_lost_to_failure},
          {"deadlines", figures.deadlines},
          {"deadlines_missed", figures.deadlines_missed},
          {"within_quota", figures.within_quota},
          {"within_quota_on_time", figures.within_quota_on_time}};
}

Json Named(const Replay& replay, WorkloadId id) {
  return {{"name", replay[id].name}, {"tenant", replay.scenario.site[*replay[id].tenant].name}};
}

void AddDelay(const Replay& replay, const Delay& delay, Json& json) {
  json["expected_start"] = OrNull(delay.until);
  json["starting"] = !delay.wait;
  if (!delay.wait) return;
  json["reason"] = ReasonJson(replay.scenario.site, replay[delay.workload], delay.wait->reason);
  if (const auto* reserved = std::get_if<Reserved>(&delay.wait->reason.cause)) {
    json["behind"] = replay[reserved->holder].name;
  }
  Json& moves = json["moves"] = Json::array();
  for (const WorkloadId id : delay.wait->moves) moves.push_back(replay[id].name);
  json["eviction_gave_up"] = delay.wait->eviction_gave_up;
}

Json IncidentJson(const Replay& replay, WorkloadId id, const Incident& incident) {
  Json json = EventJson(replay.scenario, {.time = incident.time,
                                          .kind = incident.kind,
                                          .workload = id,
                                          .reason = incident.refusal ? &*incident.refusal : nullptr,
                                          .grant = incident.grant ? &*incident.grant : nullptr,
                                          .eviction = incident.eviction,
                                          .lost_gpu_seconds = incident.lost_gpu_seconds,
                                          .timed_out = incident.timed_out});
  if (incident.eviction) {
    json["notice"] = SecondsJson(incident.eviction->at);
    json["beneficiary_started"] = OrNull(incident.beneficiary_started);
  }
  return json;
}

Json StoryJson(const Replay& replay, const Story& story) {
  Json events = Json::array();
  for (const auto& entry : story.entries) {
    if (const Delay* delay = std::get_if<Delay>(&entry)) {
      events.push_back({{"time", SecondsJson(delay->time)},
                        {"event", "wait"},
                        {"workload", replay[story.workload].name}});
      AddDelay(replay, *delay, events.back());
    } else {
      events.push_back(IncidentJson(replay, story.workload, std::get<Incident>(entry)));
    }
  }
  Json json = Named(replay, story.workload);
  json["events"] = std::move(events);
  return json;
}

// The members of a run's object, without its braces.
void WriteRun(const Replay& replay, std::ostream& out) {
  const Site& site = replay.scenario.site;
  const Statistics& statistics = replay.statistics;
  const Chronicle& chronicle = replay.chronicle;
  out << "\n\"summary\":"
      << Dump({{"nodes", site.nodes.size()},
               {"gpus", statistics.gpus},
               {"workloads", replay.scenario.workloads.size()},
               {"start", SecondsJson(statistics.start)},
               {"end", SecondsJson(statistics.end)},
               {"cut_short", replay.cut_short}})
      << ",\n\"fleet\":" << Dump(FiguresJson(statistics.fleet));

  const auto tenant_json = [&](const Tenant& tenant) {
    Json json = {{"name", tenant.name},
                 {"parent", tenant.parent ? Json(site[*tenant.parent].name) : Json()},
                 {"quota", InGpus(Share(tenant.gpus().quota))}};
    json.update(FiguresJson(statistics.tenants[&tenant - site.tenants.data()]));
    return json;
  };
  const auto refusal_json = [&](const RefusedWorkload& refusal) {
    Json json = Named(replay, refusal.workload);
    json["reason"] = ReasonJson(site, replay[refusal.workload], refusal.reason);
    return json;
  };
  const auto waiting_json = [&](WorkloadId id) {
    Json json = Named(replay, id);
    const auto delay = std::ranges::lower_bound(chronicle.delays, id, {}, &Delay::workload);
    if (delay != chronicle.delays.end() && delay->workload == id) AddDelay(replay, *delay, json);
    return json;
  };
  WriteList("tenants", site.tenants, tenant_json, out);
  WriteList("refused", chronicle.refusals, refusal_json, out);
  WriteList("waiting", chronicle.waiting, waiting_json, out);
  WriteList(
      "stories", chronicle.stories, [&](const Story& story) { return StoryJson(replay, story); },
      out);
}

Json ContrastJson(const Contrast& contrast) {
  Json changes = Json::object();
  for (const Change& change : contrast.changes) {
    changes[Name(change.measure)] = {
        {"a", OrNull(change.a)}, {"b", OrNull(change.b)}, {"verdict", Name(change.verdict)}};
  }
  return {{"name", contrast.name}, {"measures", std::move(changes)}};
}

}  // namespace

void WriteReplayJson(const Replay& replay, std::ostream& out) {
  out << "{\"simulated\":true,";
  WriteRun(replay, out);
  out << "}\n";
}

void WriteComparisonJson(const Comparison& comparison, std::ostream& out) {
  out << "{\"simulated\":true,\n\"a\":{\"policy\":" << Dump(comparison.a.policy) << ',';
  WriteRun(comparison.a.replay, out);
  out << "},\n\"b\":{\"policy\":" << Dump(comparison.b.policy) << ',';
  WriteRun(comparison.b.replay, out);
  out << "},\n\"same_work\":" << Dump(comparison.same_work())
      << ",\n\"only_in_a\":" << Dump(comparison.only_in_a)
      << ",\n\"only_in_b\":" << Dump(comparison.only_in_b)
      << ",\n\"fleet\":" << Dump(ContrastJson(comparison.fleet));
  WriteList("tenants", comparison.tenants, ContrastJson, out);
  WriteList("sizes", comparison.sizes, ContrastJson, out);
  out << "}\n";
}

}  // namespace bulkhead

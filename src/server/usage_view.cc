#include "server/usage_view.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "store/usage_tables.h"

namespace bulkhead::server {
namespace {

using usage::Figure;

// To under a millisecond, which hides the noise of the last bits.
double HoursIn(double seconds) { return std::round(seconds / 3600 * 1e7) / 1e7; }

template <typename Value>
Json ValueOrNull(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

Json AttributionJson(const usage::Figures& figures, telemetry::Resource resource) {
  const std::optional<telemetry::Attribution> attribution = figures.AttributionOf(resource);
  return attribution ? Json(Name(*attribution)) : Json();
}

void AddMeteredTotals(const usage::Figures& figures, Json& row) {
  const auto add = [&](const std::string& name, const char* unit, telemetry::Resource resource,
                       const Json& amount) {
    row[name + unit] = figures.Knows(resource) ? amount : Json();
    row[name + "_attribution"] = AttributionJson(figures, resource);
  };
  using enum telemetry::Resource;
  add("cpu", "_core_hours", kCpu, HoursIn(figures[Figure::kCpu]));
  add("energy", "_kwh", kPower, HoursIn(figures[Figure::kEnergy] / 1000));
  add("pcie", "_bytes", kPcie, std::llround(figures[Figure::kPcie]));
  add("nvlink", "_bytes", kNvlink, std::llround(figures[Figure::kNvlink]));
  add("network", "_bytes", kNetwork, std::llround(figures[Figure::kNetwork]));
  add("storage", "_bytes", kStorage, std::llround(figures[Figure::kStorage]));
}

void AddFigures(const usage::Figures& figures, Json& row) {
  const auto hours = [&](Figure figure) { return HoursIn(figures[figure]); };
  const bool reports = figures[Figure::kReporting] > 0;
  row["held_gpu_hours"] = hours(Figure::kHeld);
  row["busy_gpu_hours"] = figures[Figure::kBusyKnown] > 0 ? Json(hours(Figure::kBusy)) : Json();
  row["busy_known_gpu_hours"] = hours(Figure::kBusyKnown);
  row["busy_attribution"] = AttributionJson(figures, telemetry::Resource::kCompute);
  row["lost_gpu_hours"] = HoursIn(figures.Lost());
  row["lost_to_eviction_gpu_hours"] = hours(Figure::kLostToEviction);
  row["lost_to_failure_gpu_hours"] = hours(Figure::kLostToFailure);
  row["lost_to_fault_gpu_hours"] = hours(Figure::kLostToFault);
  row["lost_to_outage_gpu_hours"] = hours(Figure::kLostToOutage);
  row["waited_hours"] = hours(Figure::kWaited);
  row["goodput_gpu_hours"] = reports ? Json(hours(Figure::kGood)) : Json();
  row["goodput_known_gpu_hours"] = hours(Figure::kGoodKnown);
  row["run_hours"] = hours(Figure::kRan);
  row["sampled_hours"] = hours(Figure::kSampled);
  AddMeteredTotals(figures, row);
}

// Each job has its own unit of work, so only one job's can be summed.
void AddWork(const usage::Figures& figures, bool one_job, Json& row) {
  const bool known = one_job && figures[Figure::kWork] > 0 && figures[Figure::kReporting] > 0;
  row["work"] = known ? Json(figures[Figure::kWork]) : Json();
  row["work_rate"] = known ? Json(figures[Figure::kWork] / figures[Figure::kReporting]) : Json();
}

Json HeadingJson(const Docket& docket, const usage::Question& question,
                 const usage::Heading& heading) {
  Json row = Json::object();
  // Growing an ordered object copies all that it holds.
  row.get_ref<Json::object_t&>().reserve(40);
  if (question.by_period) {
    row["period"] = question.calendar.Label(*question.by_period, heading.period.start);
    row["start"] = SecondsJson(heading.period.start);
    row["end"] = SecondsJson(heading.period.end);
  }
  if (question.by_tenant) {
    const std::vector<std::string>& path = heading.tenant;
    row["tenant"] = path.back();
    row["parent"] = path.size() > 1 ? Json(path[path.size() - 2]) : Json();
    row["depth"] = path.size() - 1;
    row["subtotal"] = !heading.own;
  }
  if (question.by_user) row["user"] = heading.own ? Json(heading.user) : Json();
  if (!question.by_job) return row;
  row["job"] = row["name"] = Json();
  if (heading.job == kNoWorkload) return row;
  const JobRecord* record = docket.Find(heading.job);
  row["job"] = Index(heading.job);
  row["name"] = record ? record->workload.name : UsageTables(docket.store()).NameOf(heading.job);
  return row;
}

Json StatementNotes(const usage::Question& question, const usage::Statement& statement) {
  Json notes = Json::array();
  if (statement.whole_since && question.span.start < *statement.whole_since) {
    notes.push_back("The account is whole from " + question.calendar.Words(*statement.whole_since) +
                    ". Before that it has only each job's last run, and nothing lost or measured.");
  }
  // Whether there is such a tenant may be another trust domain's secret.
  if (statement.rows.empty() && (question.tenant || question.user))
    notes.push_back("A name that is misspelt gives the same answer.");
  if (!statement.exact) {
    notes.push_back(
        "Some figures are apportioned: old usage is kept as sums, and the time asked for, or a "
        "period, ends within one.");
  }
  return notes;
}

Json UseJson(const telemetry::Use& use, const Sight& sight) {
  const bool told = sight.whole() || use.attribution != telemetry::Attribution::kUnattributed;
  return {{"resource", Name(use.pool.resource)},
          {"device", use.pool.device},
          {"amount", told ? Json(use.amount) : Json()},
          {"outward", told ? ValueOrNull(use.outward) : Json()},
          {"attribution", Name(use.attribution)},
          {"pressure", ValueOrNull(use.pressure)},
          {"limit", ValueOrNull(use.limit)},
          {"held", use.held}};
}

Json HoldingJson(const telemetry::Frame& frame, const telemetry::GpuHolding& holding,
                 const Sight& sight) {
  // What holds a shared GPU's clocks down tells of its other users.
  const bool told = sight.whole() || holding.sharing == Sharing::kWhole;
  Json throttles = Json::array();
  const telemetry::Pool power{telemetry::Resource::kPower, "gpu" + std::to_string(holding.gpu)};
  for (const telemetry::Load& load : frame.loads) {
    if (load.pool != power) continue;
    for (const telemetry::Throttle throttle : load.throttles) throttles.push_back(Name(throttle));
  }
  return {{"gpu", holding.gpu},
          {"device", holding.device},
          {"sharing", Name(holding.sharing)},
          {"share", InGpus(holding.share)},
          {"used_memory_mib", holding.used_memory ? Json(holding.used_memory->count()) : Json()},
          {"throttles", told ? throttles : Json()}};
}

Json LastReportJson(const telemetry::Report& report) {
  const bool timed = report.latencies > 0;
  return {{"work", report.work},
          {"rate", ValueOrNull(report.rate)},
          {"silent_for", SecondsJson(report.silent_for)},
          {"latencies", report.latencies},
          {"median_latency", timed ? Json(report.median_latency_seconds) : Json()},
          {"p95_latency", timed ? Json(report.p95_latency_seconds) : Json()},
          {"meets_slo", ValueOrNull(report.meets_slo)}};
}

}  // namespace

Json StatementJson(const Docket& docket, const usage::Question& question,
                   const usage::Statement& statement, Time now) {
  const usage::Span span = question.span;
  const Time until = std::max(span.start, std::min(span.end, now));
  Json by = Json::array();
  if (question.by_period) by.push_back(Name(*question.by_period));
  if (question.by_tenant) by.push_back("tenant");
  if (question.by_user) by.push_back("user");
  if (question.by_job) by.push_back("job");

  Json rows = Json::array();
  for (const auto& [heading, figures] : statement.rows) {
    Json row = HeadingJson(docket, question, heading);
    AddFigures(figures, row);
    if (question.by_job) AddWork(figures, heading.job != kNoWorkload, row);
    rows.push_back(std::move(row));
  }
  Json total = Json::object();
  AddFigures(statement.total, total);

  Json json = Json::object();
  json.get_ref<Json::object_t&>().reserve(16);
  json["zone"] = question.calendar.zone();
  json["since"] = SecondsJson(span.start);
  json["until"] = SecondsJson(until);
  json["local_since"] = question.calendar.Words(span.start);
  json["local_until"] = question.calendar.Words(until);
  json["by"] = std::move(by);
  json["rows"] = std::move(rows);
  json["total"] = std::move(total);
  json["exact"] = statement.exact;
  json["whole_since"] = statement.whole_since ? SecondsJson(*statement.whole_since) : Json();
  json["notes"] = StatementNotes(question, statement);
  return json;
}

Json LastSampleJson(const telemetry::Frame& frame, const telemetry::Sample& sample,
                    const Sight& sight) {
  Json gpus = Json::array();
  for (const telemetry::GpuHolding& each : sample.gpus)
    gpus.push_back(HoldingJson(frame, each, sight));
  Json uses = Json::array();
  for (const telemetry::Use& use : sample.uses) uses.push_back(UseJson(use, sight));
  return {{"job", std::stoll(sample.subject.id)},
          {"time", SecondsJson(frame.end)},
          {"span", SecondsJson(frame.span)},
          {"gpus", gpus},
          {"uses", uses},
          {"memory_bytes", sample.memory ? Json(sample.memory->count()) : Json()},
          {"memory_pressure", ValueOrNull(sample.memory_pressure)},
          {"report", sample.report ? LastReportJson(*sample.report) : Json()}};
}

}  // namespace bulkhead::server

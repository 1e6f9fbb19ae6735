#include "server/job_view.h"

#include <absl/strings/str_replace.h>

#include <nlohmann/json.hpp>

#include "api/bytes_json.h"
#include "isolation/ask.h"
#include "reports/measure_report.h"
#include "reports/veiled_words.h"
#include "server/bounding.h"
#include "server/clock.h"
#include "server/lease_view.h"
#include "server/promise.h"
#include "server/sight.h"

namespace bulkhead::server {
namespace {

// A view that is stored where there are several trust domains has this key. Its value has the
// fields that only an admin is shown as they are, as anybody else is shown them.
constexpr char kVeilKey[] = "veil";

Json RequestJson(const Role& role) {
  const Request& request = role.request;
  Json json = {{"workers", role.workers}};
  json["gpus"] = request.fraction ? Json(InGpus(*request.fraction)) : Json(request.gpus);
  if (!request.profile.empty()) json["mig"] = request.profile;
  if (request.gpu_memory) json["gpu_memory_mib"] = request.gpu_memory->count();
  return json;
}

void AddGrant(const Docket& docket, const JobRecord& record, Json& json) {
  const Grant grant = GrantOf(record);
  if (grant.workers.empty()) return;
  json["devices"] = docket.premises().NumbersOf(grant.workers);
  json["isolation"] = Name(grant.tier);
  json["workers"] = WorkersJson(docket.site(), record.workload, grant);
  const Promise promise = PromiseOf(docket, record, grant);
  Json& guarantee = json["guarantee"] = GuaranteeJson(docket.site(), promise.guarantee);
  guarantee["enforced"] = promise.enforced;
  guarantee["notes"] = promise.notes;
}

Json CommonJson(const Docket& docket, const JobRecord& record, JobState state) {
  const Workload& workload = record.workload;
  Json json = Json::object();
  // Growing an ordered object copies all that it holds.
  json.get_ref<Json::object_t&>().reserve(32);
  json["id"] = Index(record.id());
  json["name"] = workload.name;
  json["tenant"] = docket.site()[*workload.tenant].name;
  if (const std::string& domain = DomainOf(docket.site(), record);
      domain != docket.site().domains.front()) {
    json[kDomainKey] = domain;
  }
  json["user"] = workload.user;
  json["kind"] = Name(record.kind);
  json["state"] = Name(state);
  if (record.index) json["array"] = {{"id", Index(record.submission)}, {"index", *record.index}};
  if (!record.after.empty()) json["after"] = record.after;
  json["request"] = RequestJson(workload.roles.front());
  json["priority"] = workload.priority;
  json["preemptible"] = !IsFirm(docket.site(), workload);
  if (workload.time_limit) json["time_limit"] = SecondsJson(*workload.time_limit);
  if (workload.slo.rate) json["slo"]["rate"] = *workload.slo.rate;
  if (workload.slo.latency) json["slo"]["latency"] = SecondsJson(*workload.slo.latency);
  json["submitted"] = SecondsJson(record.submitted);
  if (record.started) json["started"] = SecondsJson(*record.started);
  json["runs"] = record.runs;
  if (record.running) AddGrant(docket, record, json);
  if (record.lease) json["lease"] = LeaseJson(docket, record);
  return json;
}

// A daemon's users give flags, where a file has keys.
std::string AsFlags(const std::string& words) {
  return absl::StrReplaceAll(words, {{"`preemptible: true`", "`--preemptible`"},
                                     {"`sharing: ", "`--sharing "},
                                     {"`isolation: ", "`--isolation "},
                                     {"`time-limit: ", "`--time-limit "},
                                     {"`qos: ", "`--qos "}});
}

Json WordedReason(Code code, const Explanation& words) {
  return {{"code", Name(code)},
          {"message", AsFlags(words.Message())},
          {"remedy", AsFlags(words.remedy)},
          {"remedy_checked", words.checked}};
}

Json FullReasonJson(const Site& site, const Workload& workload, const Reason& reason) {
  return WordedReason(reason.code, Explain(site, workload, reason, MomentWords));
}

Json VeiledReasonJson(const Site& site, const Workload& workload, Reason reason) {
  // A start can fail for what its GPUs' last holder did.
  if (auto* held = std::get_if<HeldBack>(&reason.cause)) held->message.clear();
  return WordedReason(reason.code, ExplainVeiled(site, workload, reason, MomentWords));
}

// Removes what a grant tells of those who came before it. Whether any did is not told either, so
// the list of whom it must trust is no longer known to be whole.
void VeilGrant(const std::string& domain, Json& job) {
  if (!job.contains("guarantee")) return;
  for (Json& worker : job["workers"]) {
    for (Json& gpu : worker["gpus"]) gpu.erase("scrub");
  }
  Json& guarantee = job["guarantee"];
  guarantee["trusted_domains"] = Json::array({domain});
  guarantee["basis"]["trusted_domains"] = Name(Basis::kUnknown);
  guarantee["notes"].push_back(
      "only an admin is told whether other trust domains have run on its node's kernel");
}

}  // namespace

Json JobJson(const Docket& docket, const JobRecord& record, const Sight& sight) {
  Json json = CommonJson(docket, record, record.running ? JobState::kRunning : JobState::kWaiting);
  if (!sight.whole()) VeilGrant(DomainOf(docket.site(), record), json);
  if (IsStopping(record)) json["stopping"] = true;
  for (const contention::Measure& measure : MeasuresOn(docket, record, sight))
    json["measures"].push_back(MeasureJson(measure));
  if (!sight.admin()) DropAdminsPart(json);
  if (!record.notices.empty() && sight.MayManage(record.owner.uid)) {
    json["message"] = record.notices.back().message;
  }
  return json;
}

Json JobJson(const Docket& docket, const JobRecord& record, const Caller& caller) {
  return JobJson(docket, record, Sight(docket, caller));
}

Json JobJson(const PastJob& job, const Caller& caller) {
  Json json = Json::parse(job.view);
  if (!caller.MayManage(job.uid)) json.erase("message");
  if (!caller.admin) DropAdminsPart(json);
  if (!json.contains(kVeilKey)) return json;
  const Json veil = std::move(json[kVeilKey]);
  json.erase(kVeilKey);
  if (caller.admin) return json;
  json.merge_patch(veil);
  VeilGrant(json.value(kDomainKey, "internal"), json);
  return json;
}

void AddProgram(const Program& program, Json& job) {
  if (program.directory.empty()) return;
  job["command"] = BytesListJson(program.command);
  job["directory"] = BytesJson(program.directory);
  if (!program.environment.empty()) job["environment"] = BytesListJson(program.environment);
  if (!program.container.image.empty()) job["image"] = program.container.image;
}

Json ReasonJson(const Docket& docket, const JobRecord& record, const Reason& reason,
                const Sight& sight) {
  return sight.whole() ? FullReasonJson(docket.site(), record.workload, reason)
                       : VeiledReasonJson(docket.site(), record.workload, reason);
}

Json ReasonJson(const Docket& docket, const JobRecord& record, const Reason& reason) {
  return ReasonJson(docket, record, reason, Sight(docket.site(), record));
}

Json NoticesJson(const std::vector<Notice>& notices, int after) {
  Json list = Json::array();
  for (const Notice& notice : notices) {
    if (notice.number <= after) continue;
    list.push_back(
        {{"number", notice.number}, {"time", SecondsJson(notice.at)}, {"message", notice.message}});
    if (notice.kill_at) list.back()["kill_at"] = SecondsJson(*notice.kill_at);
  }
  return list;
}

PastJob PastJobOf(const Docket& docket, const JobRecord& record, Time now, const Reason* refusal) {
  const Verdict& verdict = *record.verdict;
  const Time ended = record.running ? record.exited.value_or(now) : now;
  Json json = CommonJson(docket, record, verdict.state);
  json["ended"] = SecondsJson(ended);
  if (record.exit) json["exit_code"] = record.exit->AsShellDoes();
  if (record.exit && record.exit->signal != 0) json["signal"] = record.exit->signal;
  if (verdict.timed_out) json["timed_out"] = true;
  if (!verdict.message.empty()) json["message"] = verdict.message;
  const Site& site = docket.site();
  if (refusal != nullptr) json["reason"] = FullReasonJson(site, record.workload, *refusal);
  if (HasRivals(site)) {
    Json& veil = json[kVeilKey] = Json::object();
    if (refusal != nullptr) veil["reason"] = VeiledReasonJson(site, record.workload, *refusal);
  }
  return {.id = record.id(),
          .uid = record.owner.uid,
          .user = record.workload.user,
          .state = verdict.state,
          .ended = ended,
          .view = Dump(json),
          .notices = record.notices};
}

}  // namespace bulkhead::server

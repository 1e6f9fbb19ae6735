#include "reports/measure_report.h"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "reports/contention_report.h"
#include "reports/key_reader.h"

namespace bulkhead {
namespace {

bool HidesVictim(const contention::Measure& measure) { return measure.cause.victim.id.empty(); }

std::string WorkWords(const telemetry::Subject& subject) {
  if (subject.id.empty()) return "other work";
  if (subject.name.empty()) return subject.id;
  return subject.id.size() > 12 ? subject.name : fmt::format("{} ({})", subject.name, subject.id);
}

std::string HardwareSentence(const contention::Measure& measure) {
  const telemetry::Resource resource = measure.cause.pool.resource;
  const std::string slowed = fmt::format("{} was slowed on the {}", WorkWords(measure.cause.victim),
                                         PoolWords(measure.cause.pool));
  if (measure.hardware == contention::Hardware::kNone)
    return slowed + ", which neither a hardware partition nor a whole GPU would end";
  std::string hardware = "a whole GPU";
  if (measure.hardware == contention::Hardware::kPartition) {
    hardware = fmt::format("a {} hardware partition", measure.profile);
  } else if (resource > telemetry::Resource::kMemoryBandwidth) {
    hardware += fmt::format(" (a partition does not fence {})", PoolWords({resource}));
  }
  if (measure.kind == contention::Measure::Kind::kAdvise)
    return fmt::format("{}; {} would end that", slowed, hardware);
  return fmt::format(
      "{}; its next start gets {}, and is charged for it, if its tenant's limits allow", slowed,
      hardware);
}

std::string_view ObstacleWords(contention::Obstacle obstacle) {
  constexpr auto kWords = NameList(
      "it may not be evicted", "evictions are paused", "it has not yet run for `min-runtime`",
      "it has been evicted for contention once", "its tenant is within its quota",
      "it keeps to its grant, and only the slowed work vouches for the loss",
      "a throttle would take it below what it was granted", "no throttle can hold that use");
  static_assert(kWords.size() == NamesOf(contention::Obstacle{}).size());
  return kWords[static_cast<std::size_t>(obstacle)];
}

std::string DeedWords(const contention::Measure& measure) {
  const std::string apart = fmt::format("not start on {} with that work again for now",
                                        measure.gpu ? "one GPU" : "one node");
  if (measure.kind == contention::Measure::Kind::kEvict) return "is evicted, and will " + apart;
  if (measure.kind == contention::Measure::Kind::kKeepApart) return "will " + apart;
  if (measure.kind == contention::Measure::Kind::kSpare) return "is left alone";
  if (!measure.gpu) {
    return fmt::format("is held to its fair part, {}",
                       AmountWords(telemetry::Resource::kCpu, measure.limit));
  }
  return fmt::format("is held to its share, {} of the time of gpu{}",
                     AmountWords(telemetry::Resource::kCompute, measure.limit), *measure.gpu);
}

}  // namespace

std::optional<contention::Measure> VeiledMeasure(
    contention::Measure measure, const std::function<bool(const telemetry::Subject&)>& sees) {
  if (!sees(measure.subject())) return std::nullopt;
  contention::Episode& cause = measure.cause;
  // Nothing is done to the offender, so all that it would learn is how another's work fares.
  if (measure.kind == contention::Measure::Kind::kSpare && !sees(cause.victim)) return std::nullopt;
  if (cause.offender && !sees(*cause.offender)) cause = Veiled(cause);
  if (!sees(cause.victim)) {
    cause = {.pool = cause.pool,
             .start = measure.since,
             .end = measure.since,
             .offender = cause.offender,
             .taken_before = cause.taken_before,
             .taken = cause.taken};
  }
  return measure;
}

Json MeasureJson(const contention::Measure& measure) {
  Json json = {{"kind", Name(measure.kind)},
               {"since", SecondsJson(measure.since)},
               {"until", SecondsJson(measure.until)}};
  if (measure.for_victim()) {
    json["hardware"] = Name(measure.hardware);
    if (!measure.profile.empty()) json["profile"] = measure.profile;
  } else {
    json["asked"] = Name(measure.asked);
    json["obstacles"] = Json::array();
    for (const contention::Obstacle obstacle : measure.obstacles)
      json["obstacles"].push_back(Name(obstacle));
    json["run"] = measure.run;
    if (measure.gpu) json["gpu"] = *measure.gpu;
    if (measure.kind == contention::Measure::Kind::kThrottle) json["limit"] = measure.limit;
  }
  Json episode = EpisodeJson(measure.cause);
  episode.erase("message");
  if (HidesVictim(measure)) {
    for (const char* key : {"victim", "symptom", "slowdown", "certainty"}) episode[key] = nullptr;
  }
  json["episode"] = std::move(episode);
  json["message"] = MeasureSentence(measure);
  return json;
}

Result<contention::Measure> ReadMeasure(const Json& json) {
  std::string fault;
  KeyReader keys(json, fault);
  contention::Measure measure{.kind = keys.Choice<contention::Measure::Kind>("kind"),
                              .since = keys.Moment("since"),
                              .until = keys.Moment("until")};
  Json episode = keys.At("episode");
  if (episode.is_object() && episode["victim"].is_null() && !measure.for_victim()) {
    const Json blank = EpisodeJson({});
    for (const char* key : {"victim", "symptom", "slowdown", "certainty"})
      episode[key] = blank[key];
  }
  Result<contention::Episode> cause = ReadEpisode(episode);
  if (!cause) return tl::unexpected(cause.error());
  measure.cause = *std::move(cause);
  if (measure.for_victim()) {
    measure.hardware = keys.Choice<contention::Hardware>("hardware");
    const Json& profile = keys.At("profile");
    if (profile.is_string()) measure.profile = profile.get<std::string>();
  } else {
    keys.Require(measure.cause.offender.has_value(), "episode.offender");
    measure.asked = keys.Choice<ContentionRules::Scheduler>("asked");
    for (const Json& obstacle : keys.At("obstacles"))
      measure.obstacles.push_back(keys.Choice<contention::Obstacle>("obstacles", obstacle));
    measure.run = static_cast<int>(keys.Figure("run", 2e9));
    if (json.contains("gpu")) measure.gpu = static_cast<int>(keys.Figure("gpu", 2e9));
    if (measure.kind == contention::Measure::Kind::kThrottle)
      measure.limit = keys.Figure("limit", 1e9);
  }
  if (fault.empty()) return measure;
  return tl::unexpected(Error{fmt::format("a measure has no usable `{}`", fault)});
}

std::string MeasureSentence(const contention::Measure& measure) {
  if (measure.for_victim()) return HardwareSentence(measure);
  std::string sentence = fmt::format("{} slowed {} on the {}, and {}", WorkWords(measure.subject()),
                                     WorkWords(measure.cause.victim), PoolWords(measure.cause.pool),
                                     DeedWords(measure));
  if (measure.obstacles.empty()) return sentence;
  std::vector<std::string_view> reasons;
  for (const contention::Obstacle obstacle : measure.obstacles)
    reasons.push_back(ObstacleWords(obstacle));
  return fmt::format("{}; the policy asks for `{}`, but {}", sentence, Name(measure.asked),
                     fmt::join(reasons, ", and "));
}

}  // namespace bulkhead

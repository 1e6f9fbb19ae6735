#include "reports/contention_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "reports/key_reader.h"
#include "reports/table.h"
#include "reports/words.h"

namespace bulkhead {
namespace {

Json PartyJson(const telemetry::Subject& subject) {
  return {{"id", subject.id},
          {"name", subject.name},
          {"tenant", subject.tenant},
          {"user", subject.user},
          {"trust_domain", subject.domain}};
}

telemetry::Subject ReadParty(KeyReader party) {
  return {.id = party.Text("id"),
          .name = party.Text("name"),
          .tenant = party.Text("tenant"),
          .user = party.Text("user"),
          .domain = party.Text("trust_domain")};
}

// A job's number tells like names apart. A pod's uid is too long to be worth reading.
std::string PartyWords(const telemetry::Subject& subject) {
  if (subject.name.empty()) return subject.id;
  if (subject.id.size() > 12) return subject.name;
  return fmt::format("{} ({})", subject.name, subject.id);
}

std::string WholePercent(double part) { return fmt::format("{:.0f}%", part * 100); }

std::string SlowdownWords(const contention::Episode& episode) {
  const std::string part = WholePercent(episode.slowdown);
  switch (episode.symptom) {
    case contention::Symptom::kProgress:
      return fmt::format("lost {} of its progress", part);
    case contention::Symptom::kLatency:
      return fmt::format("took {} times as long to answer",
                         Decimal(1 / std::max(1 - episode.slowdown, 1e-3), 1));
    case contention::Symptom::kPressure:
      return fmt::format("lost {} of its time to waiting", part);
    case contention::Symptom::kThroughput:
      break;
  }
  return fmt::format("lost {} of its throughput", part);
}

std::string TakingWords(const contention::Episode& episode) {
  if (episode.taken == 0) return "ran beside it";
  const std::string taken = AmountWords(episode.pool.resource, episode.taken);
  if (episode.taken <= episode.taken_before) return "took " + taken;
  if (episode.taken_before == 0) return fmt::format("took {}, up from nothing", taken);
  return fmt::format("took {}, up from {}", taken,
                     AmountWords(episode.pool.resource, episode.taken_before));
}

}  // namespace

contention::Episode Veiled(contention::Episode episode) {
  episode.offender.reset();
  episode.certainty = contention::Certainty::kCorrelation;
  episode.taken_before = episode.taken = 0;
  return episode;
}

std::optional<contention::Episode> SeenFrom(std::string_view domain,
                                            const contention::Episode& episode) {
  if (episode.victim.domain != domain) return std::nullopt;
  if (episode.offender && episode.offender->domain == domain) return episode;
  return Veiled(episode);
}

Json EpisodeJson(const contention::Episode& episode) {
  const bool named = episode.offender.has_value();
  return {{"victim", PartyJson(episode.victim)},
          {"resource", Name(episode.pool.resource)},
          {"device", episode.pool.device},
          {"start", SecondsJson(episode.start)},
          {"end", SecondsJson(episode.end)},
          {"open", episode.open},
          {"symptom", Name(episode.symptom)},
          {"slowdown", episode.slowdown},
          {"offender", named ? PartyJson(*episode.offender) : Json()},
          {"certainty", Name(episode.certainty)},
          {"taken_before", named ? Json(episode.taken_before) : Json()},
          {"taken", named ? Json(episode.taken) : Json()},
          {"message", EpisodeSentence(episode)}};
}

Result<contention::Episode> ReadEpisode(const Json& json) {
  std::string fault;
  KeyReader keys(json, fault);
  contention::Episode episode{
      .victim = ReadParty(keys.Object("victim")),
      .pool = {keys.Choice<telemetry::Resource>("resource"), keys.Text("device")},
      .start = keys.Moment("start"),
      .end = keys.Moment("end"),
      .open = keys.Flag("open"),
      .symptom = keys.Choice<contention::Symptom>("symptom"),
      .slowdown = keys.Figure("slowdown", 1),
      .certainty = keys.Choice<contention::Certainty>("certainty")};
  if (!keys.At("offender").is_null()) {
    episode.offender = ReadParty(keys.Object("offender"));
    episode.taken_before = keys.Figure("taken_before", HUGE_VAL);
    episode.taken = keys.Figure("taken", HUGE_VAL);
  }
  if (fault.empty() && episode.end < episode.start) fault = "end";
  if (fault.empty()) return episode;
  return tl::unexpected(Error{fmt::format("an episode of contention has no usable `{}`", fault)});
}

std::string PoolWords(const telemetry::Pool& pool) {
  constexpr auto kWords = NameList("compute", "memory bandwidth", "PCIe", "NVLink", "power", "CPU",
                                   "network", "storage");
  static_assert(kWords.size() == NamesOf(telemetry::Resource{}).size());
  const std::string_view resource = kWords[static_cast<std::size_t>(pool.resource)];
  if (pool.device.empty()) return std::string(resource);
  return fmt::format("{} of {}", resource, pool.device);
}

std::string AmountWords(telemetry::Resource resource, double amount) {
  using enum telemetry::Resource;
  if (resource == kCompute || resource == kMemoryBandwidth) return WholePercent(amount);
  if (resource == kPower) return Decimal(amount, 0) + " W";
  if (resource == kCpu) {
    const std::string cores = Decimal(amount, 2);
    return cores + (cores == "1" ? " core" : " cores");
  }
  constexpr std::array kUnits = {"B/s", "kB/s", "MB/s", "GB/s", "TB/s"};
  std::size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < kUnits.size(); ++unit) amount /= 1000;
  return fmt::format("{} {}", Decimal(amount, amount < 10 ? 1 : 0), kUnits[unit]);
}

std::string EpisodeSentence(const contention::Episode& episode) {
  const std::string loss = fmt::format("{} {}", PartyWords(episode.victim), SlowdownWords(episode));
  const std::string pool = PoolWords(episode.pool);
  if (!episode.offender) {
    return fmt::format("{} while the {} was contended. No workload is named.", loss, pool);
  }
  const std::string offender =
      fmt::format("{} of {}", PartyWords(*episode.offender), episode.offender->tenant);
  if (episode.certainty == contention::Certainty::kCorrelation) {
    return fmt::format("{} on the {} while {} {}. This is only a correlation.", loss, pool,
                       offender, TakingWords(episode));
  }
  return fmt::format("{} on the {}. The {} cause is {}, which {}.", loss, pool,
                     Name(episode.certainty), offender, TakingWords(episode));
}

void PrintEpisodes(std::span<const contention::Episode> episodes, TimeWords time_words,
                   Page& page) {
  constexpr std::array kMeanings = {
      "they happened together, and nothing more is known",
      "the neighbour's use accounts for the loss, and no other's does",
      "the loss also ended when the neighbour let go"};
  constexpr std::array kTones = {Tone::kPlain, Tone::kWarning, Tone::kBad};
  std::array<bool, kMeanings.size()> shown{};
  TextTable table(
      {{"SLOWED"}, {"FROM"}, {"FOR"}, {"LOST", true}, {"RESOURCE"}, {"BY"}, {"CERTAINTY"}});
  for (const contention::Episode& episode : episodes) {
    const auto certainty = static_cast<std::size_t>(episode.certainty);
    shown[certainty] = true;
    const std::string length =
        Roughly(static_cast<double>((episode.end - episode.start).count()) / 1000);
    table.Add({{PartyWords(episode.victim), Tone::kStrong},
               {time_words(episode.start)},
               {episode.open ? length + " so far" : length},
               {WholePercent(episode.slowdown)},
               {PoolWords(episode.pool)},
               episode.offender ? Phrase{PartyWords(*episode.offender), Tone::kStrong}
                                : Phrase{"not named", Tone::kFaint},
               {std::string(Name(episode.certainty)), kTones[certainty]}},
              EpisodeSentence(episode));
  }
  table.Print(page);
  if (!episodes.empty()) page.Line({});
  for (std::size_t i = 0; i < shown.size(); ++i) {
    if (!shown[i]) continue;
    page.Item({fmt::format("{}: ", Name(static_cast<contention::Certainty>(i))), Tone::kFaint},
              {kMeanings[i], Tone::kFaint});
  }
}

}  // namespace bulkhead

#include "kube/scheduler/edicts.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "api/url.h"
#include "kube/clock.h"
#include "reports/measure_report.h"

namespace bulkhead::kube::scheduling {
namespace {

constexpr std::size_t kMostEdictBytes = 900 << 10;  // A ConfigMap holds 1 MiB.
constexpr std::size_t kEdictBytesEachSecond = 64 << 10;
constexpr Duration kAfterRefusedEdicts = Seconds(10);

}  // namespace

std::string LineageOf(const Resident& pod) {
  // A pod names its own controller, so the namespace keeps it from claiming another's.
  return pod.facts.owner.empty() ? pod.path()
                                 : fmt::format("{} {}", pod.who.space, pod.facts.owner);
}

std::string EdictsText(const Edicts& edicts) {
  using enum contention::Measure::Kind;
  std::multimap<Time, std::string, std::greater<>> lines;
  for (const auto& [node, standing] : edicts) {
    for (const auto& [measure, lineage] : standing) {
      if (measure.kind == kAdvise || measure.kind == kSpare) continue;
      Json json = MeasureJson(measure);
      json["node"] = node;
      json["lineage"] = lineage;
      lines.emplace(measure.until, bulkhead::Dump(json));
    }
  }
  std::string text;
  for (const auto& [until, line] : lines) {
    if (text.size() + line.size() >= kMostEdictBytes) break;
    text += line + "\n";
  }
  return text;
}

Edicts ParseEdicts(const std::string& text) {
  Edicts edicts;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    Json json = Json::parse(line, nullptr, /*allow_exceptions=*/false);
    if (!json.is_object() || !json["node"].is_string() || !json["lineage"].is_string()) continue;
    if (Result<contention::Measure> measure = ReadMeasure(json)) {
      edicts[json["node"].get<std::string>()].push_back(
          {*std::move(measure), json["lineage"].get<std::string>()});
    }
  }
  return edicts;
}

Feed EdictFile::Source() {
  const auto put = [this](Value map) {
    stored_ = map["data"][key_].Text();
    if (!std::exchange(read_, true)) recalled_ = ParseEdicts(*stored_);
    changed_ = true;  // If it was somebody else's change, it is undone.
  };
  return {fmt::format("/api/v1/namespaces/{}/configmaps", UrlEncoded(space_)), put,
          [this](auto, auto, auto) {
            stored_.reset();
            changed_ = true;
          },
          Feed::Need::kIfAllowed, fmt::format("metadata.name={}", kEdictsName)};
}

void EdictFile::Keep(const Edicts& edicts, Time now) {
  if (now >= next_write_ && !writing_) Flush(edicts);
}

void EdictFile::Flush(const Edicts& edicts) {
  // What has not been taken over would be lost.
  if (!recalled_.empty() || !std::exchange(changed_, false)) return;
  const std::string text = EdictsText(edicts);
  next_write_ = WallTime() + Seconds(1 + static_cast<int>(text.size() / kEdictBytesEachSecond));
  if (text == stored_.value_or("")) return trouble_.clear();
  if (!stored_) return Complain("it does not exist, or may not be read; the chart makes it");
  writing_ = true;
  link_.Send({.verb = Verb::kMergePatch,
              .target = fmt::format("/api/v1/namespaces/{}/configmaps/{}", UrlEncoded(space_),
                                    kEdictsName),
              .body = bulkhead::Dump({{"data", {{key_, text}}}}),
              .attempts = 1},
             [this](const Outcome& outcome) {
               writing_ = false;
               if (outcome.ok()) return trouble_.clear();
               changed_ = true;
               next_write_ = WallTime() + kAfterRefusedEdicts;
               Complain(outcome.message);
             });
}

void EdictFile::Complain(const std::string& cause) {
  const std::string words = fmt::format(
      "measures against contention would not outlast this leader, as the ConfigMap {}/{} cannot be "
      "written: {}",
      space_, kEdictsName, cause);
  if (std::exchange(trouble_, words) != words) link_.Log(words);
}

}  // namespace bulkhead::kube::scheduling

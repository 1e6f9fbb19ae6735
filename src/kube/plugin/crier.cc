#include "kube/plugin/crier.h"

#include <fmt/core.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "api/url.h"
#include "hardware/file.h"
#include "kube/clock.h"
#include "reports/text.h"

namespace bulkhead::kube::plugin {
namespace {

constexpr std::size_t kLongestMessage = 1024;
constexpr std::size_t kMostQueuedEvents = 100;

}  // namespace

void Log(std::string_view line) {
  static_cast<void>(WriteAll(STDERR_FILENO, "bulkhead-kubelet-plugin: " + Printable(line) + "\n"));
}

void Crier::Review(std::set<Notice> notices) {
  for (const Notice& notice : notices) {
    if (standing_.contains(notice)) continue;
    Log(notice.detail.empty() ? notice.words : notice.words + ": " + notice.detail);
    // `kubectl describe node` looks for events that have the node's name as their subject's UID.
    Post("Node", {.uid = node_, .name = node_}, notice);
  }
  standing_ = std::move(notices);
}

void Crier::Warn(const Bearer& pod, const Notice& notice) {
  Log(fmt::format("the pod {}/{}: {}", pod.space, pod.name, notice.words));
  Post("Pod", pod, notice);
}

void Crier::Post(const char* kind, const Bearer& subject, const Notice& notice) {
  if (link_.unfinished(Lane::kIdle) >= kMostQueuedEvents) return;
  const std::string now = TimeText(WallTime());
  const std::string message = notice.detail.empty() ? notice.words : notice.words + "; " + kSeeLog;
  const nlohmann::json event = {
      {"metadata", {{"generateName", "bulkhead-"}}},
      {"involvedObject",
       {{"apiVersion", "v1"},
        {"kind", kind},
        {"namespace", subject.space},
        {"name", subject.name},
        {"uid", subject.uid}}},
      {"type", "Warning"},
      {"reason", notice.reason},
      {"message", message.substr(0, kLongestMessage)},
      {"source", {{"component", "bulkhead-kubelet-plugin"}, {"host", node_}}},
      {"firstTimestamp", now},
      {"lastTimestamp", now},
      {"count", 1}};
  link_.Send({.verb = Verb::kPost,
              .target = fmt::format("/api/v1/namespaces/{}/events",
                                    subject.space.empty() ? "default" : UrlEncoded(subject.space)),
              .body = event.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
              .lane = Lane::kIdle,
              .repeatable = false},
             [](const Outcome& outcome) {
               if (!outcome.ok()) Log("cannot write an event: " + outcome.message);
             });
}

}  // namespace bulkhead::kube::plugin

#include "kube/scheduler/writes.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "api/url.h"
#include "kube/clock.h"
#include "kube/driver/names.h"

namespace bulkhead::kube::scheduling {
namespace {

using Body = nlohmann::json;

std::string Dump(const Body& body) {
  return body.dump(-1, ' ', false, Body::error_handler_t::replace);
}

std::string PodPath(const Bearer& pod) {
  return fmt::format("/api/v1/namespaces/{}/pods/{}", UrlEncoded(pod.space), UrlEncoded(pod.name));
}

std::string ClaimPath(const ClaimAddress& claim) {
  return fmt::format("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims/{}",
                     UrlEncoded(claim.space), UrlEncoded(claim.name));
}

std::string EventsPath(const Announcement& event) {
  return fmt::format("/api/v1/namespaces/{}/events", UrlEncoded(event.pod.space));
}

std::string EventName(const Announcement& event) {
  return fmt::format("bulkhead.{}.{}", event.pod.uid, event.topic);
}

Body DeleteOptions(const Bearer& pod, Duration grace) {
  return {{"preconditions", {{"uid", pod.uid}}}, {"gracePeriodSeconds", grace / Seconds(1)}};
}

Call SetCondition(const Bearer& pod, Body condition, bool holds = true) {
  condition["status"] = holds ? "True" : "False";
  condition["lastTransitionTime"] = TimeText(WallTime());
  return {.verb = Verb::kStrategicPatch,
          .target = PodPath(pod) + "/status",
          .body = Dump({{"metadata", {{"uid", pod.uid}}},
                        {"status", {{"conditions", Body::array({condition})}}}})};
}

}  // namespace

Call FetchPod(const Bearer& pod) { return {.target = PodPath(pod), .attempts = 2}; }

Call BindPod(const Bearer& pod, const std::string& node, Trial trial) {
  return {.verb = Verb::kPost,
          .target = PodPath(pod) + (trial == Trial::kDryRun ? "/binding?dryRun=All" : "/binding"),
          .body = Dump({{"metadata", {{"name", pod.name}, {"uid", pod.uid}}},
                        {"target", {{"kind", "Node"}, {"name", node}}}}),
          .repeatable = false};
}

Call RecordTenure(const Bearer& pod, const Tenure& tenure) {
  return SetCondition(pod, {{"type", kTenureCondition}, {"message", TenureText(tenure)}});
}

Call OrderThrottle(const Bearer& pod, const std::optional<ThrottleOrder>& order) {
  return SetCondition(pod,
                      {{"type", kThrottleCondition},
                       {"reason", order ? "NoisyNeighbour" : "Lifted"},
                       {"message", order ? ThrottleText(*order) : ""}},
                      order.has_value());
}

Call MarkDisrupted(const Bearer& pod, const std::string& message) {
  return SetCondition(
      pod,
      {{"type", "DisruptionTarget"}, {"reason", "PreemptionByScheduler"}, {"message", message}});
}

Call EvictPod(const Bearer& pod, Duration grace) {
  return {.verb = Verb::kPost,
          .target = PodPath(pod) + "/eviction",
          .body = Dump({{"apiVersion", "policy/v1"},
                        {"kind", "Eviction"},
                        {"metadata", {{"name", pod.name}, {"namespace", pod.space}}},
                        {"deleteOptions", DeleteOptions(pod, grace)}}),
          .repeatable = false,
          .waits_out_429 = false};
}

std::optional<Duration> PauseBeforeEvictingAgain(const Outcome& failure) {
  // After a 409 the mirror will show if the pod has gone.
  const bool passing = failure.status == 429
                           ? failure.message.find("disruption budget") == std::string::npos
                           : failure.status == 0 || failure.status == 409 || failure.status > 500;
  if (!passing) return std::nullopt;
  return std::clamp(failure.retry_after.value_or(Duration()), Seconds(2), Seconds(60));
}

Call DeletePod(const Bearer& pod, Duration grace) {
  return {.verb = Verb::kDelete, .target = PodPath(pod), .body = Dump(DeleteOptions(pod, grace))};
}

Call MarkUnschedulable(const Resident& pod, const std::string& message,
                       const std::string& nominated_node) {
  Body condition = {{"type", "PodScheduled"},
                    {"status", "False"},
                    {"reason", "Unschedulable"},
                    {"message", message}};
  if (!pod.pulse.unschedulable) condition["lastTransitionTime"] = TimeText(WallTime());
  const Body status = {
      {"conditions", Body::array({condition})},
      {"nominatedNodeName", nominated_node.empty() ? Body() : Body(nominated_node)}};
  return {
      .verb = Verb::kStrategicPatch,
      .target = PodPath(pod.who) + "/status",
      .body = Dump({{"metadata", {{"resourceVersion", pod.pulse.version}}}, {"status", status}}),
      .lane = Lane::kIdle};
}

Call ClearAllocation(const ClaimAddress& claim) {
  return {
      .verb = Verb::kMergePatch,
      .target = ClaimPath(claim) + "/status",
      .body = Dump(
          {{"metadata", {{"resourceVersion", claim.version}}},
           {"status", {{"allocation", nullptr}, {"reservedFor", nullptr}, {"devices", nullptr}}}})};
}

Call ProtectClaim(const ClaimAddress& claim) {
  return {.verb = Verb::kStrategicPatch,
          .target = ClaimPath(claim),
          .body = Dump({{"metadata",
                         {{"uid", claim.uid}, {"finalizers", Body::array({kClaimFinalizer})}}}})};
}

Call AllocateClaim(const ClaimAddress& claim, std::span<const std::string> requests,
                   const Warrant& warrant) {
  const Body user = {{"resource", "pods"}, {"name", warrant.pod.name}, {"uid", warrant.pod.uid}};
  return {
      .verb = Verb::kMergePatch,
      .target = ClaimPath(claim) + "/status",
      .body = fmt::format(
          R"({{"metadata":{{"resourceVersion":{}}},"status":{{"allocation":{},"reservedFor":[{}]}}}})",
          Dump(claim.version), AllocationJson(warrant, requests), Dump(user))};
}

Call CreateEvent(const Announcement& event, const std::string& source) {
  const std::string now = TimeText(WallTime());
  const Body about = {{"apiVersion", "v1"},
                      {"kind", "Pod"},
                      {"namespace", event.pod.space},
                      {"name", event.pod.name},
                      {"uid", event.pod.uid}};
  return {.verb = Verb::kPost,
          .target = EventsPath(event),
          .body = Dump({{"metadata", {{"name", EventName(event)}}},
                        {"involvedObject", about},
                        {"type", event.warning ? "Warning" : "Normal"},
                        {"reason", event.reason},
                        {"message", event.message},
                        {"source", {{"component", source}}},
                        {"reportingComponent", source},
                        {"firstTimestamp", now},
                        {"lastTimestamp", now},
                        {"count", 1}}),
          .lane = Lane::kIdle};
}

Call RenewEvent(const Announcement& event) {
  return {.verb = Verb::kMergePatch,
          .target = EventsPath(event) + "/" + UrlEncoded(EventName(event)),
          .body = Dump({{"message", event.message}, {"lastTimestamp", TimeText(WallTime())}}),
          .lane = Lane::kIdle};
}

}  // namespace bulkhead::kube::scheduling

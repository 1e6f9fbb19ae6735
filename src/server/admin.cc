#include "server/admin.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "reports/words.h"
#include "server/lessor.h"
#include "server/log.h"
#include "server/shaping.h"
#include "server/succession.h"

namespace bulkhead::server {
namespace {

constexpr std::string_view kAll = "all";

Outcome<int> NumberOf(const Premises& premises, std::string_view text) {
  int number = 0;
  if (absl::SimpleAtoi(std::string(text), &number) && number >= 0 &&
      number < std::ssize(premises.gpus)) {
    return number;
  }
  return Object(Rebuff::kNotFound,
                fmt::format("there is no GPU `{:.40}`; give a number below {}, or `all`", text,
                            premises.gpus.size()));
}

std::string StillRunning(Docket& docket, std::optional<int> gpu) {
  const auto count = std::ranges::count_if(docket.Active(), [&](WorkloadId id) {
    const JobRecord& record = *docket.Find(id);
    return record.running &&
           (!gpu ||
            std::ranges::count(docket.premises().NumbersOf(GrantOf(record).workers), *gpu) > 0);
  });
  if (count == 0) return "no job is running there";
  return fmt::format("{} there will run on", Count(count, "job"));
}

void NoteDeed(Scene& scene, const std::string& who, std::string deed,
              std::optional<int> gpu = std::nullopt, std::string detail = {}) {
  evidence::Override event{.who = who, .deed = std::move(deed), .detail = std::move(detail)};
  if (gpu) event.gpus.push_back(scene.docket.premises().gpus[*gpu].key);
  scene.docket.Note(std::move(event), scene.now);
}

// Only a scrub lets a GPU of a host of VMs out. Elsewhere the admin's word does.
Outcome<void> LiftQuarantine(Scene& scene, int gpu) {
  const auto refuse = [&](const std::string& cause) {
    return Object(Rebuff::kConflict, fmt::format("GPU {} stays in quarantine: {}", gpu, cause));
  };
  if (scene.docket.premises().custodian) {
    if (const std::optional<std::string> doubt = scene.usher.Doubt()) return refuse(*doubt);
    const Result<void> begun = BeginCleansing(scene.docket, gpu, scene.now);
    return begun ? Outcome<void>() : refuse(begun.error().message);
  }
  if (const std::optional<std::string> obstacle = scene.health.Obstacle(gpu)) {
    return refuse(fmt::format("{}; run `nvidia-smi --gpu-reset -i {}` or reboot, and try again",
                              *obstacle, gpu));
  }
  scene.docket.controls().quarantined.erase(scene.docket.premises().gpus[gpu].key);
  return {};
}

std::string ServiceWords(const Scene& scene, int gpu) {
  const Condition condition = scene.health.ConditionOf(gpu);
  if (condition.status == GpuStatus::kReady) return fmt::format("GPU {} is in service", gpu);
  return fmt::format("GPU {} is not drained, but takes no work: {}", gpu, condition.problem);
}

}  // namespace

Outcome<std::string> Drain(Scene& scene, const std::string& who, std::string_view gpu) {
  Docket& docket = scene.docket;
  if (gpu == kAll) {
    docket.controls().all_drained = true;
    NoteDeed(scene, who, "drain", std::nullopt, "all GPUs");
    return "the server starts no new work; " + StillRunning(docket, std::nullopt);
  }
  return NumberOf(docket.premises(), gpu).map([&](int number) {
    docket.controls().drained.insert(docket.premises().gpus[number].key);
    NoteDeed(scene, who, "drain", number);
    return fmt::format("GPU {} takes no new work; {}", number, StillRunning(docket, number));
  });
}

Outcome<std::string> Undrain(Scene& scene, const std::string& who, std::string_view gpu) {
  const Premises& premises = scene.docket.premises();
  Controls& controls = scene.docket.controls();
  if (gpu == kAll) {
    controls.all_drained = false;
    controls.drained.clear();
    NoteDeed(scene, who, "undrain", std::nullopt, "all GPUs");
    const auto kept = std::ranges::count_if(
        premises.gpus, [&](const Gpu& each) { return controls.quarantined.contains(each.key); });
    if (kept == 0) return "no GPU is drained";
    return fmt::format("no GPU is drained, and {} in quarantine; name {} to lift that",
                       kept == 1 ? "one is" : fmt::format("{} are", kept),
                       kept == 1 ? "it" : "each");
  }
  const Outcome<int> number = NumberOf(premises, gpu);
  if (!number) return tl::unexpected(number.error());
  const std::string& key = premises.gpus[*number].key;
  const bool quarantined = controls.quarantined.contains(key);
  if (quarantined) {
    if (Outcome<void> lifted = LiftQuarantine(scene, *number); !lifted)
      return tl::unexpected(lifted.error());
  }
  NoteDeed(scene, who, quarantined ? "lift-quarantine" : "undrain", *number);
  if (std::exchange(controls.all_drained, false)) {
    for (const Gpu& each : premises.gpus) controls.drained.insert(each.key);
  }
  controls.drained.erase(key);
  return ServiceWords(scene, *number);
}

std::optional<Outcome<std::string>> Undrained(const Scene& scene, std::string_view gpu,
                                              bool patient) {
  const int number = *NumberOf(scene.docket.premises(), gpu);
  const Controls& controls = scene.docket.controls();
  const std::string& key = scene.docket.premises().gpus[number].key;
  if (controls.cleansing.contains(key)) {
    if (patient) return std::nullopt;
  } else if (controls.quarantined.contains(key)) {
    return Object(Rebuff::kConflict, fmt::format("GPU {} stays in quarantine: {}", number,
                                                 controls.quarantined.at(key)));
  } else if (patient && !scene.docket.premises().custodian->IsCompared(number)) {
    return std::nullopt;
  }
  return ServiceWords(scene, number);
}

std::string SetPaused(Scene& scene, const std::string& who, bool paused) {
  scene.docket.SetPaused(paused);
  NoteDeed(scene, who, paused ? "pause" : "unpause");
  if (paused) return "nothing more will be evicted or reclaimed; time limits still hold";
  return scene.docket.charter().has_policy()
             ? "evictions are allowed"
             : "evictions are not paused, but no policy asks for any";
}

Outcome<std::string> Reload(Scene& scene, const std::string& who) {
  const Premises& premises = scene.docket.premises();
  if (premises.options.policy.empty() && !premises.emulated()) {
    return Object(Rebuff::kConflict,
                  "the daemon was started with no policy; restart it with the policy's file, which "
                  "stops no job");
  }
  Result<Charter> charter = Charter::Read(premises);
  if (charter && !charter->doubts().errors.empty()) {
    charter = tl::unexpected(Error{charter->doubts().errors.front()});
  }
  if (charter) {
    const Result<void> sound = CheckSuccession(scene.docket, SiteUnder(*charter, scene.docket));
    if (!sound) charter = tl::unexpected(sound.error());
  }
  if (charter) {
    const Result<void> held = scene.shaping.Check(*charter);
    if (!held) charter = tl::unexpected(held.error());
  }
  scene.policy_trouble = charter ? "" : charter.error().message;
  if (!charter) {
    Log("the old policy stays in force: " + scene.policy_trouble);
    return Bad(scene.policy_trouble + "; the old policy stays in force");
  }
  scene.docket.Recharter(*std::move(charter));
  NoteDeed(scene, who, "reload");

  Log("the policy was read again");
  std::string message = "the policy is in force";
  const char* joint = ", but ";
  for (const std::string& doubt : scene.docket.charter().doubts().strangers)
    message += std::exchange(joint, ". Also, ") + doubt;
  return message;
}

}  // namespace bulkhead::server

#include "kube/client/lease.h"

#include <absl/time/clock.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "api/uptime.h"
#include "api/url.h"
#include "kube/client/backoff.h"

namespace bulkhead::kube {
namespace {

std::string NewCandidate() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  std::random_device random;
  return fmt::format("{}_{:08x}{:08x}", host.data(), random(), random());
}

// Only people read it: no elector trusts another's clock.
std::string MicroTimeNow() {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::Now(), absl::UTCTimeZone());
}

}  // namespace

struct Lease::Parts {
  Parts(Link& to, LeaseOptions with, std::function<void(bool)> telling)
      : link(to), options(std::move(with)), changed(std::move(telling)) {
    if (options.identity.empty()) options.identity = NewCandidate();
    Read();
  }
  ~Parts() {
    link.Cancel(step);
    link.Cancel(expiry);
  }

  [[nodiscard]] bool held() const { return until && link.Now() < *until; }
  [[nodiscard]] Duration period() const {
    return std::max(options.duration.Scaled(2, 15), Duration(1));
  }

  void Tell() {
    if (told == held()) return;
    told = !told;
    link.Log(fmt::format("{} the lease {}/{} as {}", told ? "won" : "lost", options.space,
                         options.name, options.identity));
    if (changed) changed(told);
  }

  void Ask(Verb verb, std::string body, Link::Callback done) {
    // One may time out, and leave time for another before the lease is lost.
    step =
        link.Send({.verb = verb,
                   .target = verb == Verb::kPost ? leases : leases + "/" + UrlEncoded(options.name),
                   .body = std::move(body),
                   .lane = Lane::kLease,
                   .attempts = 1,
                   .timeout = std::max(options.duration.Scaled(1, 3), Seconds(1))},
                  std::move(done));
  }

  void ReadAfter(Duration pause) {
    step = link.After(pause, [this] { Read(); });
  }

  void Fail(std::string_view problem, std::optional<Duration> asked = std::nullopt) {
    if (std::exchange(trouble, problem) != problem)
      link.Log(fmt::format("the lease {}/{}: {}", options.space, options.name, problem));
    const Duration usual = held() ? period().Scaled(1, 4) : period();
    // A server may ask for longer than the lease lasts, and the holder would lose it untried.
    const Duration longest = held() ? period() : options.duration;
    ReadAfter(Jittered(std::max(usual, std::min(asked.value_or(usual), longest)), 4));
  }

  // False if it is no Lease.
  bool Observe(const Outcome& outcome) {
    const Value lease = outcome.value();
    if (lease["metadata"]["resourceVersion"].View().empty()) return false;
    const Value spec = lease["spec"];
    if (std::exchange(seen, spec.Hash()) != spec.Hash() || record.empty()) seen_at = link.Now();
    record = lease.Json();
    holder = spec["holderIdentity"].View();
    const auto field = [&](std::string_view name, std::int64_t otherwise) {
      return std::clamp<std::int64_t>(spec[name].Integer().value_or(otherwise), 0, INT32_MAX - 1);
    };
    term = Seconds(field("leaseDurationSeconds", options.duration / Seconds(1)));
    transitions = field("leaseTransitions", 0);
    return true;
  }

  void Read() {
    Ask(Verb::kGet, "", [this](const Outcome& outcome) {
      if (outcome.status == 404) {
        // Whoever held it may have renewed it just before it was deleted, and not know yet.
        if (!std::exchange(record, {}).empty()) seen_at = link.Now();
      } else if (!outcome.ok()) {
        return Fail(outcome.message, outcome.retry_after);
      } else if (!Observe(outcome)) {
        return Fail("this is not an API server's answer; check the address, and any proxy");
      }
      Consider();
    });
  }

  void Consider() {
    const bool ours = holder == options.identity;
    if (!ours) {
      claimed = false;
      until.reset();
    }
    if (leaving) {
      claimed = ours && !record.empty();
      if (claimed) Write();
      return;
    }
    const Duration left = seen_at + term - link.Now();
    if (ours || holder.empty() || left <= Duration()) {
      Write();
    } else {
      trouble.clear();
      ReadAfter(std::min(Jittered(period(), 4), left));
    }
    Tell();
  }

  // The record as it was read, version and all, so the write fails if another came between.
  [[nodiscard]] std::string Draft() const {
    nlohmann::json lease = {{"metadata", {{"name", options.name}}}};
    if (!record.empty()) lease = nlohmann::json::parse(record);
    lease["apiVersion"] = "coordination.k8s.io/v1";
    lease["kind"] = "Lease";
    lease["metadata"].erase("managedFields");
    nlohmann::json& spec = lease["spec"];
    if (!spec.is_object()) spec = nlohmann::json::object();
    spec["renewTime"] = MicroTimeNow();
    if (record.empty() || holder != options.identity) {
      spec["acquireTime"] = spec["renewTime"];
      spec["leaseTransitions"] = record.empty() ? 0 : transitions + 1;
    }
    spec["holderIdentity"] = leaving ? "" : options.identity;
    spec["leaseDurationSeconds"] = leaving ? 1 : (options.duration + Duration(999)) / Seconds(1);
    return lease.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }

  void Write() {
    claimed = true;
    // Nobody can have seen this write before it was sent, so their wait starts no sooner.
    Ask(record.empty() ? Verb::kPost : Verb::kPut, Draft(),
        [this, sent = link.Now()](const Outcome& outcome) {
          if (outcome.status == 409)
            return ReadAfter(leaving ? Duration() : period().Scaled(1, 20));
          if (!outcome.ok()) return Fail(outcome.message, outcome.retry_after);
          if (!Observe(outcome)) return Fail("this is not an API server's answer; check any proxy");
          if (leaving || holder != options.identity) return Consider();
          Hold(sent);
        });
  }

  void Hold(Time sent) {
    trouble.clear();
    Tell();  // Of a lapse whose timer has yet to ring.
    until = sent + options.duration.Scaled(2, 3);
    link.Cancel(expiry);
    expiry = link.After(*until - link.Now(), [this] { Tell(); });
    step = link.After(sent + period() - link.Now(), [this] { Write(); });
    Tell();
  }

  Link& link;
  LeaseOptions options;
  const std::function<void(bool)> changed;
  const std::string leases =
      fmt::format("/apis/coordination.k8s.io/v1/namespaces/{}/leases", UrlEncoded(options.space));
  Errand step{};  // A call, or the timer that leads to the next.
  Errand expiry{};
  std::string trouble;

  // As last seen.
  std::string record;  // Empty if there is none.
  std::string holder;
  Duration term;
  std::int64_t transitions = 0;
  std::uint64_t seen = 0;  // The hash of its spec.
  Time seen_at;            // When that last changed.

  std::optional<Time> until;
  bool told = false;
  bool claimed = false;  // The record may name this candidate.
  bool leaving = false;
};

Lease::Lease(Link& link, LeaseOptions options, std::function<void(bool)> changed)
    : parts_(std::make_unique<Parts>(link, std::move(options), std::move(changed))) {}
Lease::Lease(Lease&&) noexcept = default;
Lease& Lease::operator=(Lease&&) noexcept = default;
Lease::~Lease() = default;

bool Lease::held() const { return parts_->held(); }
Duration Lease::safe_for() const {
  if (!parts_->until) return {};
  return *parts_->until + parts_->options.duration.Scaled(1, 3) - parts_->link.Now();
}
const std::string& Lease::identity() const { return parts_->options.identity; }
const std::string& Lease::holder() const { return parts_->holder; }

void Lease::Release(Duration patience) {
  Parts& parts = *parts_;
  parts.leaving = true;
  parts.until.reset();
  parts.link.Cancel(parts.step);
  parts.link.Cancel(parts.expiry);
  if (parts.claimed) parts.Read();
  for (const Time end = Uptime() + patience; parts.claimed && Uptime() < end;)
    parts.link.Turn(end - Uptime());
  parts.link.Cancel(parts.step);
}

}  // namespace bulkhead::kube

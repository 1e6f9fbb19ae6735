#include "kube/scheduler/tenant_board.h"

#include <fmt/core.h>

#include <algorithm>

#include "api/url.h"
#include "queueing/fair_shares.h"

namespace bulkhead::kube::scheduling {
namespace {

constexpr Duration kBetweenPosts = Seconds(2);
constexpr Duration kUsageAge = Seconds(60);
constexpr double kLeastUsage = 0.001;  // GPU-seconds. Less is rounding.
constexpr Duration kForEachPost{50};   // So that many busy tenants do not flood the API server.

}  // namespace

void TenantBoard::Post(Time now) {
  if (now >= next_) Write(now, kUsageAge);
}

void TenantBoard::Flush(Time now) {
  for (auto& [name, posted] : posted_) posted.writing = false;
  Write(now, Duration());
}

void TenantBoard::Write(Time now, Duration usage_age) {
  next_ = now + kBetweenPosts;
  std::vector<TenantStanding> standings = mirror_.tenantry.Standings();
  std::map<std::string, Posted> before = std::exchange(posted_, {});
  if (standings.empty()) return;
  const std::vector<Scheduler::Balance> balances = files_.core().Balances(now);
  const std::span<const Share> shares = files_.core().FairShares(now);
  for (TenantStanding& standing : standings) {
    const std::size_t i = Index(standing.id);
    if (i >= balances.size()) continue;
    const TenantFigures figures{balances[i].held, balances[i].wanted, shares[i], balances[i].usage};
    const std::string body = StatusPatch(standing, figures, now);
    // A status that somebody has wiped, or that of a new namesake, has no usage.
    const bool wiped = !standing.stored;
    standing.since.clear();
    standing.stored.reset();

    Posted& posted = posted_[standing.name] = std::move(before[standing.name]);
    TenantFigures rest = figures;
    rest.usage = posted.figures.usage;
    const Usage decayed =
        Decayed(posted.figures.usage, Share(), now, mirror_.settings.usage_half_life);
    const bool aged = figures.usage.gpu_seconds > decayed.gpu_seconds + kLeastUsage &&
                      now >= posted.figures.usage.at + usage_age;
    if (posted.writing ||
        (!wiped && !aged && posted.standing == standing && posted.figures == rest))
      continue;
    posted = {standing, figures, /*writing=*/true};
    next_ += kForEachPost;
    link_.Send(
        {.verb = Verb::kMergePatch,
         .target = fmt::format("{}/{}/status", kTenantsPath, UrlEncoded(standing.name)),
         .body = body,
         .lane = Lane::kIdle},
        [this, name = standing.name](const Outcome& outcome) {
          const auto found = posted_.find(name);
          if (found != posted_.end()) found->second.writing = false;
          if (outcome.ok() || outcome.status == 404) return;
          posted_.erase(name);
          next_ += kBetweenPosts;
          link_.Log(fmt::format("cannot write the status of tenant {}: {}", name, outcome.message));
        });
  }
}

}  // namespace bulkhead::kube::scheduling

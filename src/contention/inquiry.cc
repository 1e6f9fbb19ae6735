#include "contention/inquiry.h"

#include <algorithm>
#include <cmath>

namespace bulkhead::contention {
namespace {

using telemetry::Attribution;
using telemetry::Resource;

// How well it is known that a pool was short. Weakest first.
enum class Strain : std::uint8_t { kNone, kPossible, kFull, kWaitedFor };

// One pool, before and during.
struct Contrast {
  const PoolView& before;
  const PoolView& during;

  [[nodiscard]] Resource resource() const { return during.pool.resource; }
  // Whether the victim's figures are its own, and can be compared.
  [[nodiscard]] bool attributed() const {
    return before.own.amount && during.own.amount &&
           std::max(before.own.attribution, during.own.attribution) != Attribution::kUnattributed;
  }
  [[nodiscard]] double had() const { return before.own.amount.value_or(0); }
  [[nodiscard]] double has() const { return during.own.amount.value_or(0); }
  [[nodiscard]] double lost() const { return attributed() ? std::max(had() - has(), 0.0) : 0; }
  [[nodiscard]] bool Fell(double part) const { return lost() > 0 && lost() >= part * had(); }
};

struct Suspect {
  std::optional<Serial> who;  // Absent for all that is outside the workloads.
  Attribution attribution{};
  double before = 0;
  double during = 0;

  [[nodiscard]] double rise() const { return during - before; }
};

const PoolView* ViewOf(const Picture& picture, const telemetry::Pool& pool) {
  const auto found = std::ranges::find(picture, pool, &PoolView::pool);
  return found == picture.end() ? nullptr : &*found;
}

// One that is not in the view had not yet started.
Taking TakingOf(const PoolView& view, Serial who) {
  const auto found = std::ranges::lower_bound(view.others, who, {}, &Taking::who);
  return found != view.others.end() && found->who == who ? *found : Taking{who, 0.0};
}

// What the workloads took together, if each one's part is known.
std::optional<double> SumOfTakings(const PoolView& view) {
  double sum = 0;
  const auto add = [&](const Taking& taking) {
    sum += taking.amount.value_or(0);
    return taking.amount && taking.attribution != Attribution::kUnattributed;
  };
  return add(view.own) && std::ranges::all_of(view.others, add) ? std::optional(sum) : std::nullopt;
}

double TotalOf(const PoolView& view) {
  return view.load ? *view.load : SumOfTakings(view).value_or(view.own.amount.value_or(0));
}

Strain StrainOf(const PoolView& view) {
  const double fullness = view.fullness.value_or(0);
  const auto from = [&](double possible, double full) {
    if (fullness >= full) return Strain::kFull;
    return !view.fullness || fullness >= possible ? Strain::kPossible : Strain::kNone;
  };
  switch (view.pool.resource) {
    case Resource::kPower:
      return view.capped >= 0.5 ? Strain::kFull : Strain::kNone;
    case Resource::kCompute:
    case Resource::kCpu:
      return from(0.9, 0.9);
    case Resource::kMemoryBandwidth:  // No program reaches the peak.
      return from(0.6, 0.75);
    case Resource::kPcie:
    case Resource::kNvlink:  // One direction is full at half of the capacity.
      return from(0.4, 0.75);
    case Resource::kNetwork:  // The narrowest place may lie beyond the node.
      if (!view.busy) return from(0.4, 0.75);
      if (*view.busy >= 0.75) return Strain::kFull;
      return *view.busy >= 0.5 ? Strain::kPossible : Strain::kNone;
    case Resource::kStorage:
      break;
  }
  if (view.busy && !view.fullness) return view.busy >= 0.85 ? Strain::kFull : Strain::kNone;
  return from(0.6, 0.8);
}

// The kernel's account of the victim's waiting outranks any other sign, either way.
Strain StrainOn(const Complaint& complaint, const Contrast& pool) {
  if (!pool.before.pressure || !pool.during.pressure) return StrainOf(pool.during);
  const double before = *pool.before.pressure;
  const double during = *pool.during.pressure;
  // A server that is mostly idle waits for little of the time, however late its answers are.
  const double least = complaint.symptom == Symptom::kLatency
                           ? 0.02
                           : std::max(0.04, 0.25 * complaint.slowdown * (1 - before));
  if (during - before >= least) return Strain::kWaitedFor;
  // Whoever does nothing but wait for a disk cannot wait more, and only gets less for it.
  // The kernel averages its waiting over the cores that it woke on, so the figure dips now and
  // then. One that asks for less would wait less by as much as it takes less.
  if (during < 0.6 || !pool.Fell(0.1)) return Strain::kNone;
  const double dip = std::max(0.05, before * pool.lost() / pool.had() / 3);
  return during >= before - dip ? Strain::kFull : Strain::kNone;
}

bool HasItsShare(const Taking& taking) {
  return taking.granted > 0 && taking.amount >= 0.9 * taking.granted;
}

bool IsHeld(const PoolView& view) {
  return view.held >= 0.5 || (HasItsShare(view.own) && StrainOf(view) == Strain::kFull);
}

// A neighbour makes a workload take less of everything. One that takes much more of something has
// turned to other work, such as a checkpoint. Time on a GPU and power say nothing, since slow
// kernels run for longer.
bool TurnedTo(const Contrast& pool) {
  const Resource resource = pool.resource();
  if (resource == Resource::kCompute || resource == Resource::kPower) return false;
  const double least = resource == Resource::kCpu               ? 0.5
                       : resource == Resource::kMemoryBandwidth ? 0.05
                                                                : 5e6;
  return pool.attributed() && pool.has() > 2 * pool.had() + least + 3 * pool.before.own.deviation;
}

// Whether the victim's own use of the pool moved as contention there would move it.
bool BearsOut(const Complaint& complaint, const Contrast& pool, Strain strain) {
  if (!pool.attributed()) {
    return strain >= Strain::kFull && StrainOf(pool.before) < Strain::kFull;
  }
  if (pool.had() <= 0 || pool.has() > 1.2 * pool.had()) return false;
  if (strain == Strain::kWaitedFor) return true;
  // Sharing leaves everybody something, so one that takes nothing has stopped asking.
  if (pool.has() < 0.04 * pool.had()) return false;
  if (TotalOf(pool.during) < 0.85 * TotalOf(pool.before)) return false;
  // A server is asked for as much as before.
  if (complaint.symptom == Symptom::kLatency && strain == Strain::kFull) return true;
  if (pool.had() < (strain == Strain::kFull ? 0.02 : 0.1) * TotalOf(pool.during)) return false;
  // A lower clock, or kernels that run side by side, stretch the work without taking time from it.
  if (pool.resource() == Resource::kPower || pool.resource() == Resource::kCompute) return true;
  return pool.Fell(complaint.slowdown / 2);
}

// Where the figures are the whole device's, only a lone neighbour or a lone newcomer stands out.
Suspect SuspectAmongUnattributed(const Contrast& pool) {
  std::vector<Serial> running;
  std::vector<Serial> new_here;
  for (const Taking& other : pool.during.others) {
    if (!other.ran) continue;
    running.push_back(other.who);
    if (!TakingOf(pool.before, other.who).ran) new_here.push_back(other.who);
  }
  Suspect suspect{.attribution = Attribution::kUnattributed,
                  .before = TotalOf(pool.before),
                  .during = TotalOf(pool.during)};
  if (running.size() == 1) suspect.who = running.front();
  if (new_here.size() == 1) suspect.who = new_here.front();
  return suspect;
}

// Those whose use rose when the victim's pace fell, by the size of the rise.
std::vector<Suspect> SuspectsIn(const Contrast& pool) {
  std::vector<Suspect> suspects;
  for (const Taking& now : pool.during.others) {
    if (now.attribution == Attribution::kUnattributed) return {SuspectAmongUnattributed(pool)};
    const Taking then = TakingOf(pool.before, now.who);
    if (!now.amount || !then.amount || then.attribution == Attribution::kUnattributed) continue;
    const Suspect suspect{now.who, std::max(now.attribution, then.attribution), *then.amount,
                          *now.amount};
    const bool stands_out = suspect.rise() > 2 * then.deviation;
    const bool in_time = now.early - suspect.before >= 0.35 * suspect.rise();
    const bool entitled = suspect.during <= std::max(1.1 * now.granted, 1.25 * now.owed);
    if (stands_out && in_time && !entitled) suspects.push_back(suspect);
  }
  const std::optional<double> sum_before = SumOfTakings(pool.before);
  const std::optional<double> sum_during = SumOfTakings(pool.during);
  if (sum_before && sum_during && pool.before.load && pool.during.load) {
    suspects.push_back({.before = std::max(*pool.before.load - *sum_before, 0.0),
                        .during = std::max(*pool.during.load - *sum_during, 0.0)});
  }
  std::ranges::sort(suspects, [](const Suspect& a, const Suspect& b) {
    return a.rise() != b.rise() ? a.rise() > b.rise() : a.who < b.who;
  });
  return suspects;
}

bool AccountsFor(const Suspect& suspect, const Contrast& pool, Strain strain) {
  const double total = TotalOf(pool.during);
  if (suspect.rise() <= 0 || suspect.rise() < 0.5 * pool.lost()) return false;
  // A workload that had most of the pool to itself is not wronged by one that takes a modest part.
  if (suspect.who && pool.attributed() && suspect.during < 0.6 * pool.has()) return false;
  // Two that are pinned to one core of many contend over a small part of the whole.
  if (strain == Strain::kWaitedFor) {
    return suspect.rise() >= std::min(0.1 * total, 0.25 * pool.had());
  }
  if (suspect.rise() < (strain == Strain::kFull ? 0.1 : 0.25) * total) return false;
  // In a pool that was full already, a busy neighbour takes up whatever the victim lets go of.
  const bool had_room = StrainOf(pool.before) == Strain::kNone ||
                        total - TotalOf(pool.before) >= 0.5 * suspect.rise();
  return had_room || suspect.during >= 3 * suspect.before;
}

// Ranks the pools, for an offender that has moved several.
double WeightOf(const Complaint& complaint, const Contrast& pool, Strain strain) {
  double weight = 2 * static_cast<double>(strain);
  weight += std::min(pool.during.fullness.value_or(pool.during.busy.value_or(0.9)), 1.0);
  if (StrainOf(pool.before) < StrainOf(pool.during)) weight += 0.25;
  // A GPU is busy all the time under any hog. That is the cause only if the victim lost time.
  if (pool.resource() == Resource::kCompute) {
    weight += pool.attributed() && pool.Fell(0.6 * complaint.slowdown) ? 0.5 : -1;
  }
  return weight;
}

std::optional<Cause> CauseIn(const Complaint& complaint, const Contrast& pool, bool turned) {
  if (complaint.symptom == Symptom::kPressure && complaint.pool != pool.during.pool) return {};
  const Strain strain = StrainOn(complaint, pool);
  if (strain == Strain::kNone || IsHeld(pool.during)) return {};
  if ((turned && strain != Strain::kWaitedFor) || !BearsOut(complaint, pool, strain)) return {};
  const std::vector<Suspect> suspects = SuspectsIn(pool);
  if (suspects.empty() || !AccountsFor(suspects[0], pool, strain)) return {};
  const Suspect& first = suspects[0];
  if (!first.who && strain == Strain::kPossible) return {};

  Cause cause{.pool = pool.during.pool,
              .offender = first.who,
              .attribution = first.attribution,
              .clear = strain >= Strain::kFull &&
                       (suspects.size() == 1 || suspects[1].rise() < first.rise() / 2),
              .taken_before = first.before,
              .taken = first.during,
              .owed = pool.attributed() ? pool.had() : 0,
              .weight = WeightOf(complaint, pool, strain)};
  if (const double granted = pool.during.own.granted; granted > 0 && pool.had() > granted) {
    cause.most_slowdown = std::max(1 - pool.has() / granted, 0.1);
  }
  return cause;
}

}  // namespace

std::vector<Cause> Inquire(const Complaint& complaint, const Picture& before,
                           const Picture& during) {
  std::vector<Contrast> pools;
  for (const PoolView& view : during) {
    if (const PoolView* earlier = ViewOf(before, view.pool)) pools.push_back({*earlier, view});
  }
  const auto limited = [&](const Contrast& pool) {
    return IsHeld(pool.during) && pool.Fell(complaint.slowdown / 2);
  };
  if (std::ranges::any_of(pools, limited)) return {};

  const bool turned = std::ranges::any_of(pools, TurnedTo);
  std::vector<Cause> causes;
  for (const Contrast& pool : pools) {
    if (std::optional<Cause> cause = CauseIn(complaint, pool, turned)) {
      causes.push_back(std::move(*cause));
    }
  }
  std::ranges::sort(causes, [](const Cause& a, const Cause& b) {
    return a.weight != b.weight ? a.weight > b.weight : a.pool < b.pool;
  });
  return causes;
}

std::optional<Cause> InquireFromStart(const PoolView& view) {
  // A workload waits for its own reads too, so waiting for a disk proves nothing by itself.
  if (view.pool.resource != Resource::kCpu || !view.pressure || *view.pressure < 0.25) return {};
  const std::optional<double> sum = SumOfTakings(view);
  if (!sum || StrainOf(view) != Strain::kFull || IsHeld(view)) return {};
  Suspect first{.during = TotalOf(view) - *sum};
  for (const Taking& other : view.others) {
    if (*other.amount > first.during) first = {other.who, other.attribution, 0, *other.amount};
  }
  if (first.during < 0.5 * TotalOf(view) || first.during < 1.25 * *view.own.amount) return {};
  return Cause{.pool = view.pool,
               .offender = first.who,
               .attribution = first.attribution,
               .taken_before = first.during,
               .taken = first.during};
}

}  // namespace bulkhead::contention

#include "scheduler/scheduler.h"

#include <algorithm>

#include "model/validate.h"
#include "queueing/rights.h"
#include "scheduler/lifecycle.h"
#include "scheduler/pass.h"
#include "scheduler/preparation.h"
#include "scheduler/state_digest.h"
#include "scheduler/why.h"

namespace bulkhead {
namespace {

// Whether the worker cannot go on, or if it has not started yet, cannot start.
bool IsHit(const Node& node, const WorkerGrant& worker, bool started) {
  const GpuSet lost = started ? node.failed : node.OutOfService();
  const bool closed =
      started ? node.availability >= Availability::kDown : node.availability != Availability::kUp;
  const bool may_need_lost = worker.idle.Meets(lost) || (worker.unnamed_gpus > 0 && !lost.empty());
  return closed || (!started && may_need_lost) ||
         std::ranges::any_of(worker.gpus, [&](const GpuGrant& gpu) {
           return gpu.index >= node.machine.gpus || lost.Has(gpu.index);
         });
}

}  // namespace

struct Scheduler::Parts {
  Parts(Snapshot snapshot, PackingPolicy policy) : state(std::move(snapshot), policy) {}

  // Returns the entry of `workload`, if it has one.
  Entry* At(Time now, WorkloadId workload = kNoWorkload) {
    // Time alone can reorder the queue, as usage decays.
    state.unsettled |= now > state.now();
    state.counters.clock = std::max(state.counters.clock, now);
    return state.Find(workload);
  }

  // Its books of the empty fleet are not built until they are needed.
  Explainer& explainer() {
    return lazy_explainer ? *lazy_explainer : lazy_explainer.emplace(state.present_search);
  }

  State state;
  std::optional<Explainer> lazy_explainer;
  bool recovered = false;
  std::vector<Share> fair_shares;
};

Scheduler::Scheduler(Snapshot snapshot, PackingPolicy policy)
    : parts_(std::make_unique<Parts>(std::move(snapshot), policy)) {
  State& state = parts_->state;
  std::vector<Action>& pending = state.decision.actions;
  for (const auto& [id, entry] : state.entries) {
    if (entry.job.arrival) pending.push_back(*entry.job.arrival);
    pending.insert(pending.end(), entry.job.departures.begin(), entry.job.departures.end());
  }
  std::ranges::sort(pending, {}, &Action::ticket);
  state.departed = true;
}

Scheduler::Scheduler(Scheduler&&) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&&) noexcept = default;
Scheduler::~Scheduler() = default;

void Scheduler::Recovered() { parts_->recovered = true; }

std::optional<Reason> Scheduler::Submit(Workload workload, Time now) {
  CHECK(workload.tenant && parts_->At(now, workload.id) == nullptr);
  if (std::optional<Invalid> invalid = InvalidField(workload)) {
    return Reason{.code = Code::kNeverFits, .refused = true, .cause = std::move(*invalid)};
  }
  if (workload.deadline && *workload.time_limit > *workload.deadline) {
    return Reason{.code = Code::kDeadlineUnreachable, .refused = true, .cause = TooLate{}};
  }
  if (!parts_->explainer().CouldEverFit(workload))
    return parts_->explainer().Explain(workload, Miss::kNoRoom);
  Enqueue(std::move(workload), now);
  return std::nullopt;
}

void Scheduler::Enqueue(Workload workload, Time now) {
  CHECK(workload.tenant && parts_->At(now, workload.id) == nullptr);
  State& state = parts_->state;
  state.present_search.Observe(workload);
  state.NextTurn();
  state.NoteChanged(state.Insert({.workload = std::move(workload), .submitted = state.now()}));
}

void Scheduler::Adopt(Workload workload, Grant grant, Time now) {
  CHECK(parts_->At(now, workload.id) == nullptr && !grant.workers.empty());
  if (grant.phase != Phase::kReleasing) grant.phase = Phase::kRunning;
  now = parts_->state.now();
  Book({.workload = std::move(workload), .submitted = now, .grant = std::move(grant), .since = now},
       now);
}

void Scheduler::Book(Job job, Time now) {
  CHECK(parts_->At(now, job.workload.id) == nullptr && !job.arrival);
  State& state = parts_->state;
  const bool waits = job.grant.workers.empty() && !job.ended;
  CHECK(!waits || job.workload.tenant);
  if (waits) state.present_search.Observe(job.workload);
  state.SettleUsage(job.workload);
  Entry& entry = state.Insert(std::move(job));
  state.NoteChanged(entry);
  state.unsettled = true;
  if (waits) return;
  RecordPresence(state, entry.workload(), entry.job.grant);
  state.UpsetReservations();
  ++state.rights;
}

void Scheduler::Forget(WorkloadId workload, Time now) {
  if (Entry* entry = parts_->At(now, workload)) Drop(parts_->state, *entry);
}

void Scheduler::NextTurn(Time now) {
  parts_->At(now);
  parts_->state.NextTurn();
}

Ticket Scheduler::NewTicket() {
  Ticket& last = parts_->state.counters.last_ticket;
  return last = static_cast<Ticket>(Index(last) + 1);
}

void Scheduler::Ended(WorkloadId workload, Time now) {
  Entry* entry = parts_->At(now, workload);
  if (entry == nullptr) return;
  Drop(parts_->state, *entry);
  parts_->state.NextTurn();
}

void Scheduler::Cancel(WorkloadId workload, Time now) {
  Entry* entry = parts_->At(now, workload);
  if (entry != nullptr && (entry->ours() || !entry->holds()))
    Stop(parts_->state, *entry, Action::Kind::kCancel);
}

void Scheduler::Requeue(WorkloadId workload, Suspicion suspicion, Time now) {
  Entry* entry = parts_->At(now, workload);
  if (entry == nullptr || !entry->ours() || !entry->runs()) return;
  State& state = parts_->state;
  Share held;
  for (const WorkerGrant& worker : entry->job.grant.workers) {
    for (const GpuGrant& gpu : worker.gpus) held += gpu.share;
  }
  const Usage lost =
      Decayed({.at = entry->job.since}, held, state.now(), state.settings().usage_half_life);
  Stop(state, *entry, Action::Kind::kFail);
  if (const std::optional<TenantId> tenant = entry->workload().tenant) {
    double& used = state.counters.usage[Index(*tenant)].gpu_seconds;
    used = std::max(0.0, used - lost.gpu_seconds);
  }
  state.Change(*entry, [&](Job& job) {
    job.workload.own_mps_server |= suspicion == Suspicion::kOwnMpsServer;
    state.queue.Forget(
        *std::exchange(entry->shape, &state.queue.Intern(job.workload, state.present)));
  });
  state.NextTurn();
}

void Scheduler::Amend(WorkloadId workload, std::optional<Duration> time_limit, int priority,
                      Time now) {
  Entry* entry = parts_->At(now, workload);
  if (entry == nullptr) return;
  State& state = parts_->state;
  state.Change(*entry, [&](Job& job) {
    job.warned &= job.workload.time_limit == time_limit;
    job.workload.time_limit = time_limit;
    job.workload.priority = priority;
    state.queue.Forget(
        *std::exchange(entry->shape, &state.queue.Intern(job.workload, state.present)));
  });
  state.UpsetReservations();
  ++state.rights;
  state.unsettled = true;
}

void Scheduler::Revise(Workload workload, Time now) {
  Entry* entry = parts_->At(now, workload.id);
  if (entry == nullptr) return;
  State& state = parts_->state;
  state.Change(*entry, [&](Job& job) {
    state.Book(job, -1);
    job.workload = std::move(workload);
    state.Book(job, 1);
    state.queue.Forget(
        *std::exchange(entry->shape, &state.queue.Intern(job.workload, state.present)));
  });
  state.UpsetReservations();
  ++state.room;
  ++state.rights;
  state.unsettled = true;
}

void Scheduler::Evict(WorkloadId workload, Time now) {
  Entry* entry = parts_->At(now, workload);
  if (entry != nullptr && entry->ours() && entry->runs())
    Stop(parts_->state, *entry, Action::Kind::kEvict);
}

bool Scheduler::Affords(const Workload& workload, Time now) {
  parts_->At(now);
  if (InvalidField(workload) || !parts_->explainer().CouldEverFit(workload)) return false;
  const tl::expected<Grant, Miss> grant =
      parts_->state.present_search.Find(workload, {.goal = Goal::kAny});
  if (grant) return true;
  const Code code = parts_->explainer().Explain(workload, grant.error()).code;
  return code != Code::kOverLimit && code != Code::kOverQuota;
}

bool Scheduler::WithinQuota(WorkloadId workload, TenantId rival) const {
  const State& state = parts_->state;
  const Entry* entry = parts_->state.Find(workload);
  if (entry == nullptr || !entry->ours()) return false;
  const TenantId tenant = *entry->workload().tenant;
  if (state.site[tenant].tenant_class == TenantClass::kBatch) return false;
  const std::optional<TenantId> shared = SharedTenant(state.site, tenant, rival);
  for (std::optional at = tenant; at != shared; at = state.site[*at].parent) {
    const auto covers = [&](const Charge& each) {
      return state.accounts.WithinQuota(*at, each, {});
    };
    if (std::ranges::any_of(entry->charges, covers)) return true;
  }
  return false;
}

void Scheduler::Done(WorkloadId workload, Ticket ticket, Time now) {
  if (Entry* entry = parts_->At(now, workload)) Complete(parts_->state, *entry, ticket);
}

void Scheduler::Failed(WorkloadId workload, Ticket ticket, std::string message, Time now) {
  if (Entry* entry = parts_->At(now, workload))
    Fail(parts_->state, *entry, ticket, std::move(message));
}

void Scheduler::UpdateNode(NodeId id, Node node, Time now) {
  parts_->At(now);
  State& state = parts_->state;
  std::vector<Node>& nodes = state.site.nodes;
  CHECK(Index(id) <= nodes.size());
  const auto gone = [](const Node& each) { return each.availability == Availability::kGone; };
  const bool machines_changed = Index(id) == nodes.size() ||
                                nodes[Index(id)].machine != node.machine ||
                                gone(nodes[Index(id)]) != gone(node);
  if (Index(id) == nodes.size()) nodes.emplace_back();
  nodes[Index(id)] = std::move(node);
  state.decision.changed_nodes.push_back(id);
  state.NodeChanged(id, machines_changed);
  if (parts_->lazy_explainer) parts_->lazy_explainer->NodeChanged(id);

  std::set<WorkloadId> hit;
  for (const Seat& seat : state.future.SeatsOn(id)) {
    const Entry& entry = state.entries.at(seat.workload->id);
    const bool started = entry.job.grant.phase != Phase::kPlanned;
    if (entry.ours() && IsHit(state.site[id], seat.worker, started)) hit.insert(entry.id());
  }
  for (const WorkloadId workload : hit)
    Stop(state, state.entries.at(workload), Action::Kind::kFail);
  if (!hit.empty()) state.NextTurn();
}

Decision Scheduler::Decide(Time now) {
  parts_->At(now);
  State& state = parts_->state;
  if (!parts_->recovered) return {};
  FireTimers(state);
  StartReadyPromises(state);
  // What a later job does in a pass can open a way for an earlier one.
  while (std::exchange(state.unsettled, false)) {
    RunPass(state);
    StartReadyPromises(state);
    FireTimers(state);
  }

  Decision decision = std::exchange(state.decision, {});
  for (const WorkloadId id : decision.changed_jobs) {
    if (Entry* entry = state.Find(id)) entry->changed = false;
  }
  std::vector<NodeId>& nodes = decision.changed_nodes;
  std::ranges::sort(nodes);
  nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
  return decision;
}

std::optional<Time> Scheduler::NextWake() const {
  const State& state = parts_->state;
  if (!parts_->recovered) return std::nullopt;
  if (state.timers.empty()) return state.victims_at;
  return std::min(state.timers.begin()->first,
                  state.victims_at.value_or(state.timers.begin()->first));
}

Wait Scheduler::Why(WorkloadId workload, Time now) {
  const Entry* entry = parts_->At(now, workload);
  CHECK(entry != nullptr);
  return WhyWaiting(parts_->state, parts_->explainer(), *entry, /*with_remedy=*/true);
}

Wait Scheduler::WhyWithoutRemedy(WorkloadId workload, Time now) {
  const Entry* entry = parts_->At(now, workload);
  CHECK(entry != nullptr);
  return WhyWaiting(parts_->state, parts_->explainer(), *entry, /*with_remedy=*/false);
}

std::map<WorkloadId, Time> Scheduler::Forecast(Time now) const {
  return ForecastStarts(parts_->state, now);
}

const Site& Scheduler::site() const { return parts_->state.site; }

const Counters& Scheduler::counters() const { return parts_->state.counters; }

const Job* Scheduler::Find(WorkloadId workload) const {
  const Entry* entry = parts_->state.Find(workload);
  return entry != nullptr ? &entry->job : nullptr;
}

Snapshot Scheduler::Save() const { return parts_->state.Save(); }

std::span<const Share> Scheduler::FairShares(Time now) {
  State& state = parts_->state;
  state.shares.Update(state.counters.usage, std::max(now, state.now()));
  parts_->fair_shares.clear();
  for (std::size_t i = 0; i < state.site.tenants.size(); ++i) {
    parts_->fair_shares.emplace_back(state.shares.Of(static_cast<TenantId>(i), 0));
  }
  return parts_->fair_shares;
}

std::vector<Scheduler::Balance> Scheduler::Balances(Time now) const {
  const State& state = parts_->state;
  std::vector<Balance> balances(state.site.tenants.size());
  for (std::size_t i = 0; i < balances.size(); ++i) {
    const auto tenant = static_cast<TenantId>(i);
    const Accounts::Account& account = state.accounts[tenant].front();
    balances[i].held = Share(account.held);
    balances[i].usage = Decayed(state.counters.usage[i], Share(account.own_held),
                                std::max(now, state.now()), state.settings().usage_half_life);
    for (std::optional at = tenant; at; at = state.site[*at].parent)
      balances[Index(*at)].wanted += Share(account.own_wanted);
  }
  return balances;
}

std::uint64_t Scheduler::Digest(Time /*now*/) { return DigestOfState(parts_->state); }

}  // namespace bulkhead

// Decides who runs, where and when. Events and the time go in; actions come out.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/job.h"
#include "placement/packing_policy.h"

namespace bulkhead {

// As a booked job's `barred_in_turn`: it only ever takes free room.
inline constexpr std::uint64_t kBarredForGood = UINT64_MAX;

// A host applies all the events of one instant, calls `Decide`, stores what changed, has `verify`
// check the starts, and acts. It calls `Decide` again after any later event, acknowledgements
// included, and at `NextWake`. Times never go back. The same calls give the same decisions.
// Events about a workload or ticket that it does not know are ignored, since they can come late or
// twice. Not thread-safe.
class Scheduler {
 public:
  // It decides nothing until `Recovered` is called, so that a host can first tell it all that
  // exists. To change the policy, build a new scheduler from `Save` with the new tenants.
  explicit Scheduler(Snapshot snapshot, PackingPolicy policy = PackingPolicy::kPriced);
  Scheduler(Scheduler&&) noexcept;
  Scheduler& operator=(Scheduler&&) noexcept;
  ~Scheduler();

  void Recovered();

  // Returns why, if it is refused. Takes any values in the workload's amounts.
  // Requires: it has a tenant, and its id is new.
  [[nodiscard]] std::optional<Reason> Submit(Workload workload, Time now);
  // Queues it even if it fits no machine as they now are. Requires: `Submit` would take it on
  // others.
  void Enqueue(Workload workload, Time now);
  // Books work that is running already. If the grant is foreign, it is never evicted or stopped;
  // if it is `kReleasing`, it is only charged, until `Ended`. Requires: its id is new.
  void Adopt(Workload workload, Grant grant, Time now);
  // For a host that keeps the truth elsewhere, and files a workload anew whenever that changes.
  // `job` waits, runs, or has ended and has only departures. Neither call counts as a submission or
  // an end, which `NextTurn` then reports. Requires: its id is new, and it has no arrival.
  void Book(Job job, Time now);
  void Forget(WorkloadId workload, Time now);
  void NextTurn(Time now);
  // For a departure that the scheduler did not order. No promise so far waits for it.
  [[nodiscard]] Ticket NewTicket();

  // All its workers are gone of their own accord, whatever was pending.
  void Ended(WorkloadId workload, Time now);
  void Cancel(WorkloadId workload, Time now);
  // Stops a running workload for a fault that may be another's, and sends it back to the queue. Its
  // tenant's usage forgets the run that was lost.
  enum class Suspicion : std::uint8_t { kNone, kOwnMpsServer };
  void Requeue(WorkloadId workload, Suspicion suspicion, Time now);
  // A time limit counts from the start. Requires: a workload with a deadline keeps one.
  void Amend(WorkloadId workload, std::optional<Duration> time_limit, int priority, Time now);
  // Replaces a known workload, which keeps its place in the queue. Requires: it differs only in
  // whom it avoids or, if it has no workers, in its sharing and profile too.
  void Revise(Workload workload, Time now);
  // Evicts a running workload on its host's own ground, with the usual grace. It is requeued.
  void Evict(WorkloadId workload, Time now);

  // Whether it could start now, or once others have left: no limit, quota or machine bars it.
  [[nodiscard]] bool Affords(const Workload& workload, Time now);
  // Whether a quota that it does not share with `rival` covers what a workload holds.
  [[nodiscard]] bool WithinQuota(WorkloadId workload, TenantId rival) const;

  void Done(WorkloadId workload, Ticket ticket, Time now);
  // A start or growth that failed has left nothing behind, and is tried again after a back-off.
  // Any other action is issued again.
  void Failed(WorkloadId workload, Ticket ticket, std::string message, Time now);

  // Replaces a node, or adds the next. Gangs with a worker on what failed are stopped whole. The
  // scheduler itself keeps a node's residue, kernel history and setups, so start from `site()`.
  void UpdateNode(NodeId id, Node node, Time now);

  [[nodiscard]] Decision Decide(Time now);
  // When time alone could next change a decision.
  [[nodiscard]] std::optional<Time> NextWake() const;

  // These change no decision, and cost about as much as building a scheduler.
  // Requires: `Decide(now)` was the last event, and the workload has not started.
  [[nodiscard]] Wait Why(WorkloadId workload, Time now);
  [[nodiscard]] Wait WhyWithoutRemedy(WorkloadId workload, Time now);  // It copies nothing.
  // When each waiting workload would start if nothing more were submitted and all work ran to its
  // time limit. One that waits on work with no limit, or beyond the search's bound, is left out.
  [[nodiscard]] std::map<WorkloadId, Time> Forecast(Time now) const;

  [[nodiscard]] const Site& site() const;
  [[nodiscard]] const Counters& counters() const;
  // Null if it is unknown or gone. Valid until the next event or decision.
  [[nodiscard]] const Job* Find(WorkloadId workload) const;
  [[nodiscard]] Snapshot Save() const;

  // The GPUs that each tenant, with all below it, deserves for its present demand.
  [[nodiscard]] std::span<const Share> FairShares(Time now);

  struct Balance {
    Share held;  // With all below it, like `wanted`.
    Share wanted;
    Usage usage;  // Its own, as of now.
  };
  // By tenant.
  [[nodiscard]] std::vector<Balance> Balances(Time now) const;

  // A hash of what it derives from its snapshot: books, charges, demand and queues. It is equal for
  // a scheduler that is rebuilt after a decision.
  [[nodiscard]] std::uint64_t Digest(Time now);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace bulkhead

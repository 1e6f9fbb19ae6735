#include "kube/plugin/steward.h"

#include <fmt/core.h>

#include "api/url.h"
#include "kube/driver/names.h"
#include "kube/plugin/cdi_writer.h"
#include "kube/plugin/host_files.h"
#include "kube/plugin/scrutiny.h"

namespace bulkhead::kube::plugin {
namespace {

// The kubelet gives up on a call after 45 s, and would then show no cause.
constexpr Duration kLongestHearing = Seconds(40);

Result<Petition> PetitionOf(const Outcome& outcome, const ClaimName& name, Time received) {
  if (!outcome.ok()) return Denial("it cannot be read: " + outcome.message);
  const Value claim = outcome.value();
  return WarrantToServe(claim, name.uid).map([&](Warrant warrant) {
    const Value annotations = claim["metadata"]["annotations"];
    Petition petition{.claim = name,
                      .warrant = std::move(warrant),
                      .name_in_pod = annotations["resource.kubernetes.io/pod-claim-name"].Text(),
                      .received = received};
    for (const Value result : claim["status"]["allocation"]["devices"]["results"].Items()) {
      if (result["driver"].View() == kDriverName)
        petition.requests.emplace(result["device"].View(), result["request"].View());
    }
    return petition;
  });
}

}  // namespace

Steward::Steward(const Premises& premises, Link& link)
    : premises_(premises), link_(link), title_(premises.title), state_(premises.ledger.state()) {
  for (const std::string& claim : ClaimsWithCdiSpecs(premises_.options)) {
    if (!state_.tenures.contains(claim)) static_cast<void>(RemoveCdiSpec(premises_.options, claim));
  }
  AppointKeeper();
}

Steward::~Steward() { Dismiss(); }

void Steward::Dismiss() {
  for (const Hearing& hearing : hearings_) link_.Cancel(hearing.fetch);
  hearings_.clear();
}

void Steward::Accept(Summons summons, Time now) {
  const ClaimName claim = summons.claim;
  // The kubelet has one call at a time for a claim, so it has given up on an earlier one.
  std::erase_if(hearings_, [&](const Hearing& earlier) {
    if (earlier.summons.claim.uid != claim.uid) return false;
    link_.Cancel(earlier.fetch);
    earlier.summons.answer(Denial("a later call has taken the place of this one"));
    return true;
  });
  if (summons.kind == Summons::Kind::kUnprepare)
    return summons.answer(Release(claim.uid, now).map([] { return Handover(); }));

  Hearing& hearing = hearings_.emplace_back(Hearing{std::move(summons), now});
  hearing.fetch =
      link_.Send({.target = fmt::format("/apis/resource.k8s.io/v1/namespaces/{}/resourceclaims/{}",
                                        UrlEncoded(claim.space), UrlEncoded(claim.name))},
                 [&hearing](const Outcome& outcome) {
                   hearing.petition = PetitionOf(outcome, hearing.summons.claim, hearing.received);
                 });
}

void Steward::Advance(Time now) {
  AppointKeeper();
  keeper_->Tend(now);
  MakeRound(now);
  std::erase_if(hearings_, [&](const Hearing& hearing) {
    const ClaimName& claim = hearing.summons.claim;
    std::optional<Result<Handover>> answer = Hear(hearing, now);
    if (!answer && now >= hearing.received + kLongestHearing) {
      answer = Denial(hearing.petition && title_.known() ? "its GPUs are not ready yet"
                                                         : "the API server does not answer");
    }
    if (!answer) return false;
    link_.Cancel(hearing.fetch);
    if (!*answer) {
      answer = Denial(fmt::format("the claim {}/{} is not prepared: {}", claim.space, claim.name,
                                  answer->error().message));
      Log(answer->error().message);
      // One that is stored goes on, for the kubelet's next call.
      const auto tenure = state_.tenures.find(claim.uid);
      if (tenure != state_.tenures.end() && !tenure->second.stored())
        static_cast<void>(Release(claim.uid, now));
    }
    hearing.summons.answer(*std::move(answer));
    return true;
  });
  offer_ = keeper_->MakeOffer();
  if (offer_) premises_.ledger.Describe(*offer_);
  if (!title_.Gives(keeper_->hosts())) offer_.reset();
}

std::optional<Result<Handover>> Steward::Hear(const Hearing& hearing, Time now) {
  if (!hearing.petition) return std::nullopt;
  if (!*hearing.petition) return tl::unexpected(hearing.petition->error());
  if (undecided()) return std::nullopt;
  const Petition& petition = **hearing.petition;
  const std::string& claim = petition.claim.uid;

  // An earlier release has stored its warrant without them.
  if (const auto held = state_.tenures.find(claim);
      held != state_.tenures.end() && held->second.warrant.pod == petition.warrant.pod)
    held->second.warrant.riders = petition.warrant.riders;

  // A claim that outlives its pod can be allocated again, and its next pod must not get the last's.
  if (const auto earlier = state_.tenures.find(claim);
      earlier != state_.tenures.end() && earlier->second.warrant != petition.warrant) {
    const Bearer pod = earlier->second.warrant.pod;
    if (!title_.IsOver(pod.uid) || PodHasProcesses(pod.uid))
      return Denial(
          fmt::format("the pod {}/{} still holds it on other terms", pod.space, pod.name));
    if (const Result<void> released = Release(claim, now); !released)
      return tl::unexpected(released.error());
    if (state_.tenures.contains(claim)) return std::nullopt;
  }
  return keeper_->Serve(petition, now);
}

Result<void> Steward::Release(const std::string& claim, Time now) {
  if (!state_.tenures.contains(claim)) return {};
  return keeper_->Release(claim, now).map([&] { over_since_.erase(claim); });
}

}  // namespace bulkhead::kube::plugin

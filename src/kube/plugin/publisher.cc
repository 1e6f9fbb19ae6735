#include "kube/plugin/publisher.h"

#include <fmt/core.h>

#include "api/url.h"
#include "kube/driver/names.h"

namespace bulkhead::kube::plugin {
namespace {

constexpr char kSlicesPath[] = "/apis/resource.k8s.io/v1/resourceslices";
constexpr Duration kEchoPatience = Seconds(10);
constexpr Duration kAfterConflict = Seconds(1);
constexpr Duration kAfterRefusal = Seconds(5);
constexpr Duration kAfterMangling = Seconds(60);

std::optional<Offer> OfferIn(Value slice) {
  return OfferOfSlice(slice).value_or(std::optional<Offer>());
}

std::string BulletinIn(Value slice) {
  return slice["metadata"]["annotations"][kBulletinAnnotation].Text();
}

}  // namespace

Publisher::Publisher(Link& link, const std::string& node)
    : link_(link),
      name_(SliceNameOf(node)),
      watch_(link, {.path = kSlicesPath, .fields = "metadata.name=" + name_},
             {.changed =
                  [this](Value slice) {
                    seen_ = {slice["metadata"]["resourceVersion"].Text(),
                             slice["spec"]["pool"]["generation"].Integer().value_or(0),
                             OfferIn(slice), BulletinIn(slice)};
                    echo_due_ = {};
                  },
              .gone =
                  [this](auto, auto, auto) {
                    seen_.reset();
                    echo_due_ = {};
                  }}) {}

void Publisher::Keep(const Offer* offer, const std::string& bulletin, const std::string& node_uid) {
  if (!watch_.synced() || write_ != Errand{}) return;
  const bool offered = offer != nullptr && seen_ && seen_->offer == *offer;
  if (offer == nullptr ? !seen_ : offered && seen_->bulletin == bulletin) return trouble_.clear();
  // The offer matters more: without it the scheduler would not hear of a failed GPU.
  if (offer != nullptr && !bulletin.empty() && !HasRoomFor(*offer, bulletin))
    return Keep(offer, "", node_uid);
  if (link_.Now() < std::max(echo_due_, retry_at_)) return;
  const std::string own = fmt::format("{}/{}", kSlicesPath, UrlEncoded(name_));
  if (offer == nullptr) return Write({.verb = Verb::kDelete, .target = own}, std::nullopt);
  SliceHeading heading{.node_uid = node_uid, .bulletin = bulletin};
  if (seen_) {
    heading.resource_version = seen_->version;
    heading.generation = std::min(seen_->generation, INT64_MAX - 1) + (offered ? 0 : 1);
  }
  Write({.verb = seen_ ? Verb::kPut : Verb::kPost,
         .target = seen_ ? own : kSlicesPath,
         .body = SliceJson(*offer, heading)},
        *offer, bulletin);
}

void Publisher::Write(Call call, std::optional<Offer> sent, std::string bulletin) {
  call.attempts = 1;  // The next says what is true by then.
  echo_due_ = link_.Now() + kEchoPatience;
  write_ = link_.Send(std::move(call), [this, sent = std::move(sent),
                                        bulletin = std::move(bulletin)](const Outcome& outcome) {
    write_ = {};
    // An API server drops the fields that it does not know or has turned off, and says nothing.
    const auto is_whole = [&](Value slice) {
      return OfferIn(slice) == sent && BulletinIn(slice) == bulletin;
    };
    if (outcome.ok() && (!sent || is_whole(outcome.value()))) return trouble_.clear();
    echo_due_ = {};
    const bool overtaken = outcome.status == 404 || outcome.status == 409;
    retry_at_ = link_.Now() + (outcome.ok() ? kAfterMangling
                               : overtaken  ? kAfterConflict
                                            : kAfterRefusal);
    if (outcome.ok()) {
      trouble_ =
          fmt::format("the API server has not stored the ResourceSlice {} as it was sent", name_);
    } else if (!overtaken) {
      trouble_ = fmt::format("cannot write the ResourceSlice {}: {}", name_, outcome.message);
    }
  });
}

}  // namespace bulkhead::kube::plugin

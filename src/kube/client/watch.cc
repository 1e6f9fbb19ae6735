#include "kube/client/watch.h"

#include <fmt/core.h>

#include <charconv>
#include <set>
#include <utility>

#include "api/url.h"
#include "kube/client/backoff.h"
#include "kube/client/roster.h"

namespace bulkhead::kube {
namespace {

constexpr Duration kStoreWentBackAfter = Seconds(60);
// A server that is starting may deny having a custom resource.
constexpr int kDenialsToForget = 4;
constexpr int kMostPageGrowth = 16;
constexpr int kRepairsNamed = 20;  // For each list.

// Versions are numbers wherever etcd is the store. Others have no order.
bool Precedes(std::string_view earlier, std::string_view later) {
  const auto number = [](std::string_view text) -> std::optional<std::uint64_t> {
    std::uint64_t value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
  };
  const std::optional<std::uint64_t> first = number(earlier);
  const std::optional<std::uint64_t> second = number(later);
  return first && second && *first < *second;
}

bool Reaches(std::string_view position, std::string_view version) {
  return !position.empty() && (position == version || Precedes(version, position));
}

// As a role names it: `pods`, or `tenants.bulkhead.dev`.
std::string ResourceAt(std::string_view path) {
  const std::string_view plural = path.substr(path.rfind('/') + 1);
  if (!path.starts_with("/apis/")) return std::string(plural);
  path.remove_prefix(6);
  return fmt::format("{}.{}", plural, path.substr(0, path.find('/')));
}

}  // namespace

// A relist stops the stream and is believed. A check runs beside the stream and delivers nothing:
// it reads only metadata, and what it finds amiss becomes a suspect, which any event of that name
// clears. If suspects remain once the stream has had time to catch up, a relist repairs them.
struct Watch::Parts {
  enum class Listing : std::uint8_t { kNone, kRelist, kCheck };

  Parts(Link& to, WatchOptions with, WatchObserver telling)
      : link(to), options(std::move(with)), observer(std::move(telling)) {
    if (!options.fields.empty()) selector = "&fieldSelector=" + UrlEncoded(options.fields);
    Relist();
  }
  ~Parts() {
    link.Cancel(list);
    link.Cancel(stream);
  }

  void Note(std::string_view problem) {
    std::string line = fmt::format("{}: {}", resource, problem);
    if (line != trouble) link.Log(line);
    trouble = std::move(line);
  }

  void CutOff(std::string_view problem) {
    if (!cut_off_since) cut_off_since = link.Now();
    Note(problem);
  }

  void Recover() {
    if (!std::exchange(trouble, {}).empty()) link.Log(resource + ": up to date again");
    cut_off_since.reset();
    refusal = 0;
  }

  static std::string Problem(const Outcome& outcome) {
    if (outcome.status == 404) return "the server does not have this resource";
    if (outcome.status != 403) return outcome.message;
    return fmt::format("forbidden; grant this account `list` and `watch` on it ({})",
                       outcome.message);
  }

  void Forget(std::string_view key) {
    const std::string uid = roster.Remove(key);
    const std::size_t slash = key.find('/');
    if (observer.gone)
      observer.gone(uid, key.substr(0, slash == key.npos ? 0 : slash), key.substr(slash + 1));
  }

  void Deliver(Value object, const Stamp& stamp, Roster::Match match) {
    if (match == Roster::Match::kSame) return;
    if (match == Roster::Match::kOtherObject) Forget(stamp.key);
    roster.Enter(stamp);
    if (observer.changed) observer.changed(object);
  }

  // Listing.

  void Relist(Duration pause = {}) {
    link.Cancel(stream);
    listing = Listing::kRelist;
    departed.clear();
    BeginAfter(pause);
  }

  void BeginAfter(Duration pause) {
    link.Cancel(list);
    list = link.After(pause, [this] {
      roster.BeginRollCall();
      departed.clear();
      if (listing == Listing::kCheck) suspects.clear();
      floor = position;
      AskForPage("");
    });
  }

  // With no `resourceVersion`, any replica of the server answers as of now.
  void AskForPage(const std::string& token) {
    list = link.Send({.target = fmt::format("{}?limit={}{}{}{}", options.path, page_size, selector,
                                            token.empty() ? "" : "&continue=", UrlEncoded(token)),
                      .lane = Lane::kWatch,
                      .attempts = 1,
                      .timeout = Seconds(60),
                      .metadata_only = listing == Listing::kCheck},
                     [this, token](const Outcome& outcome) {
                       outcome.ok() ? ReadPage(outcome.value(), token) : MissPage(outcome, token);
                     });
  }

  void ListTrouble(std::string_view problem) {
    if (listing == Listing::kRelist) return CutOff(problem);
    if (std::exchange(check_trouble, problem) != problem)
      link.Log(fmt::format("{}: cannot check the watch: {}", resource, problem));
  }

  void StartOver(std::string_view problem) {
    ListTrouble(problem);
    BeginAfter(list_backoff.Next(options.longest_pause));
  }

  void MissPage(const Outcome& outcome, const std::string& token) {
    if (listing == Listing::kRelist) {
      if (outcome.status == 403 || outcome.status == 404) return BeRefused(outcome);
      refusal = 0;
    }
    ListTrouble(Problem(outcome));
    const Duration pause = list_backoff.Next(options.longest_pause, outcome.retry_after);
    // The token that a 410 offers would join two snapshots, and no watch can start from both.
    // Fewer pages may come before the snapshot expires, where the same number again would not.
    if (outcome.status == 410)
      page_size = std::min(page_size * 4, options.page_size * kMostPageGrowth);
    const bool passing = outcome.status == 0 || outcome.status == 429 || outcome.status >= 500;
    if (token.empty() || !passing) return BeginAfter(pause);
    list = link.After(pause, [this, token] { AskForPage(token); });
  }

  void BeRefused(const Outcome& outcome) {
    denials = std::exchange(refusal, outcome.status) == outcome.status ? denials + 1 : 1;
    if (options.optional && refusal == 404 && denials >= kDenialsToForget) {
      roster.BeginRollCall();
      for (const std::string& key : roster.Absentees()) Forget(key);
    }
    const bool settled = options.optional && roster.size() == 0;
    settled ? Note(Problem(outcome)) : CutOff(Problem(outcome));
    BeginAfter(list_backoff.Next(settled ? options.absent_pause : options.longest_pause));
    if (!settled) return;
    cut_off_since.reset();
    synced = true;
  }

  // Whether to take a list of this version.
  bool Believe(std::string_view version) {
    if (!Precedes(version, floor)) {
      behind_since.reset();
      return true;
    }
    if (!behind_since) behind_since = link.Now();
    if (link.Now() - *behind_since < kStoreWentBackAfter) {
      StartOver("the server's list is older than what it has already sent");
      return false;
    }
    link.Log(resource + ": the server's store has gone back, as after a restore; starting afresh");
    position.clear();
    streamed.clear();
    suspects.clear();
    Relist();
    return false;
  }

  void ReadPage(Value page, const std::string& token) {
    const std::string_view version = page["metadata"]["resourceVersion"].View();
    const std::string next(page["metadata"]["continue"].View());
    // A watch from version 0 would start wherever the server pleases.
    if (version.empty() || version == "0" || (!next.empty() && next == token))
      return StartOver("this is not an API server's list; check the address, and any proxy");
    if (token.empty()) {
      if (!Believe(version)) return;
      snapshot = version;
      if (listing == Listing::kRelist) position = version;
    }
    for (const Value object : page["items"].Items()) {
      const Stamp stamp = Stamp::Of(object);
      if (stamp.key.empty()) return StartOver("the server lists an object with no name");
      listing == Listing::kCheck ? Compare(stamp) : Take(object, stamp);
    }
    if (!next.empty()) return AskForPage(next);
    list_backoff.Reset();
    page_size = options.page_size;
    if (listing == Listing::kRelist) return EndRelist();
    check_trouble.clear();
    for (std::string& key : roster.Absentees()) suspects.insert(std::move(key));
    Judge(/*patient=*/true);
  }

  void Take(Value object, const Stamp& stamp) {
    const Roster::Match match = roster.Look(stamp);
    if (match != Roster::Match::kSame) {
      Repair(stamp.key, stamp.version, match == Roster::Match::kUnknown ? "creation" : "change");
    }
    Deliver(object, stamp, match);
  }

  // Logs a difference, if the stream is to blame for it.
  void Repair(const std::string& key, std::string_view version, std::string_view what) {
    if ((suspects.contains(key) || Reaches(streamed, version)) && ++repairs <= kRepairsNamed)
      link.Log(fmt::format("repaired {} {}: the watch missed its {}", resource, key, what));
  }

  void EndRelist() {
    for (const std::string& key : roster.Absentees()) {
      Repair(key, snapshot, "deletion");
      Forget(key);
    }
    if (repairs > kRepairsNamed)
      link.Log(fmt::format("repaired {} more {}", repairs - kRepairsNamed, resource));
    repairs = 0;
    suspects.clear();
    streamed = position;
    synced = true;
    Recover();
    Rest();
    Follow();
  }

  // Checking.

  void Rest() {
    listing = Listing::kNone;
    departed.clear();
    if (options.resync <= Duration()) return;
    list = link.After(Jittered(options.resync.Scaled(9, 10), 9), [this] {
      if (cut_off_since) return Relist();
      listing = Listing::kCheck;
      BeginAfter({});
    });
  }

  void Compare(const Stamp& stamp) {
    if (roster.present(stamp.key) || departed.contains(stamp.key)) return;
    if (roster.Look(stamp) != Roster::Match::kSame) suspects.insert(stamp.key);
  }

  void Judge(bool patient) {
    if (suspects.empty()) {
      Rest();
    } else if (patient && !Reaches(position, snapshot)) {
      list = link.After(options.grace, [this, before = position] { Judge(position != before); });
    } else {
      if (cut_off_since) suspects.clear();
      Relist();
    }
  }

  // Streaming.

  void Follow() {
    const std::int64_t seconds = std::max<std::int64_t>(Jittered(options.span, 1) / Seconds(1), 1);
    stream = link.Follow(
        {.target = fmt::format("{}?watch=true&allowWatchBookmarks=true&resourceVersion={}{}"
                               "&timeoutSeconds={}",
                               options.path, UrlEncoded(position), selector, seconds),
         .lane = Lane::kWatch,
         .timeout = Seconds(seconds) + options.span.Scaled(1, 4)},
        [this] { Recover(); }, [this](Value event) { ReadEvent(event); },
        [this, since = link.Now(), from = position](const Outcome& outcome) {
          const bool fruitful = position != from || link.Now() - since >= Seconds(1);
          if (fruitful && outcome.ok()) {
            stream_backoff.Reset();
            return Follow();
          }
          Break(outcome.ok() ? Outcome{.message = "the server ends each watch at once"} : outcome);
        });
  }

  void Break(const Outcome& outcome) {
    link.Cancel(stream);
    const Duration pause = stream_backoff.Next(options.longest_pause, outcome.retry_after);
    if (outcome.status == 410 || outcome.status == 404 ||
        outcome.message.find("Too large resource version") != std::string::npos) {
      CutOff("the watch cannot go on from where it was; listing again");
      suspects.clear();
      return Relist(pause);
    }
    refusal = outcome.status == 403 ? 403 : 0;
    CutOff(Problem(outcome));
    stream = link.After(pause, [this] { Follow(); });
  }

  void ReadEvent(Value event) {
    const std::string_view type = event["type"].View();
    const Value object = event["object"];
    if (type == "ERROR") {
      return Break({.status = static_cast<int>(object["code"].Integer().value_or(0)),
                    .message = "the watch failed: " + object["message"].Text()});
    }
    const Stamp stamp = Stamp::Of(object);
    const bool change = type == "ADDED" || type == "MODIFIED" || type == "DELETED";
    if (stamp.version.empty() || (change ? stamp.key.empty() : type != "BOOKMARK"))
      return Break({.message = "this is not an API server's event; check any proxy"});
    if (Precedes(stamp.version, position)) return;
    if (position != stamp.version) stream_backoff.Reset();
    streamed = position = stamp.version;
    if (!change) return;
    suspects.erase(stamp.key);
    if (type != "DELETED") return Deliver(object, stamp, roster.Look(stamp));
    if (listing == Listing::kCheck) departed.insert(stamp.key);
    if (roster.contains(stamp.key)) Forget(stamp.key);
  }

  Link& link;
  const WatchOptions options;
  const WatchObserver observer;
  const std::string resource = ResourceAt(options.path);
  std::string selector;
  Roster roster;

  bool synced = false;
  std::optional<Time> cut_off_since = link.Now();
  std::string trouble;
  int refusal = 0;  // 403 or 404, if that was the last answer.
  int denials = 0;  // How many times running.

  // Each is a call, or the timer that leads to the next.
  Errand list{};
  Errand stream{};
  Backoff list_backoff{options.first_pause};
  Backoff stream_backoff{options.first_pause};
  std::string position;  // The newest version that anything was delivered from.
  std::string streamed;  // Everything up to this version should have been delivered.

  Listing listing = Listing::kNone;
  int page_size = options.page_size;
  std::string floor;  // The position when it began.
  std::string snapshot;
  std::optional<Time> behind_since;
  std::string check_trouble;
  std::set<std::string> suspects;
  std::set<std::string> departed;  // By the stream, during this check.
  int repairs = 0;
};

Watch::Watch(Link& link, WatchOptions options, WatchObserver observer)
    : parts_(std::make_unique<Parts>(link, std::move(options), std::move(observer))) {}
Watch::Watch(Watch&&) noexcept = default;
Watch& Watch::operator=(Watch&&) noexcept = default;
Watch::~Watch() = default;

bool Watch::synced() const { return parts_->synced; }
std::optional<Time> Watch::cut_off_since() const { return parts_->cut_off_since; }
bool Watch::forbidden() const { return parts_->refusal == 403; }
const std::string& Watch::trouble() const { return parts_->trouble; }
std::size_t Watch::size() const { return parts_->roster.size(); }

}  // namespace bulkhead::kube

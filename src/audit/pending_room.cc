#include "audit/pending_room.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "audit/lack_words.h"
#include "model/code.h"
#include "reports/words.h"

namespace bulkhead::audit {
namespace {

// Pods of one size that must find room together.
struct Want {
  const kube::Pod* pod;
  std::int64_t pods;
  std::int64_t bound;  // Members of at least that size that have room already.
};

class RoomSearch {
 public:
  RoomSearch(const kube::Census& census, const Want& want, const kube::Gang& gang)
      : want_(want), pod_(*want.pod), same_(gang.same) {
    if (!gang.bound.empty())
      begun_ = census.cluster->hosts.at(gang.bound.front()->node).Label(same_);
    for (const kube::Stock& stock : census.stocks) {
      if (stock.host->listed && (same_.empty() || !stock.host->Label(same_).empty())) Try(stock);
    }
  }

  [[nodiscard]] bool fits() const { return Best(now_).second >= want_.pods; }
  [[nodiscard]] const std::vector<std::string>& fitting() const { return fitting_; }

  void Explain(PodWait& wait) const {
    wait.message =
        fmt::format("{} needs {}; {}", pod_.id() == wait.pod ? "It" : "In its gang, " + pod_.id(),
                    Need(), Has());
    const std::int64_t whole = want_.pods + want_.bound;
    if (Best(emptied_).second < whole) {
      wait.code = Name(Code::kNeverFits);
      wait.message += ". It would not fit even if every node were empty and in service";
      wait.remedy = "Change what it asks for, or add nodes that suit it.";
    } else if (!begun_.empty() && emptied_.at(begun_) < whole) {
      wait.code = Name(Code::kFragmented);
      wait.message += fmt::format(". It has begun in {}, which is too small for it", begun_);
      wait.remedy = "Restart the whole gang.";
    } else if (all_room_ >= want_.pods ||
               (short_of_gpus_ && spare_gpus_ >= gpus_each_ * static_cast<double>(want_.pods))) {
      wait.code = Name(Code::kFragmented);
      wait.message += ". Enough GPUs are free, in the wrong places";
      wait.remedy = "Move smaller pods together, so that room comes free in one place.";
    } else {
      wait.code = Name(Code::kBusy);
      wait.remedy = "Wait for pods to end or nodes to return, or ask for less.";
    }
    for (const auto& [cause, miss] : misses_) {
      const auto& [nearest, nearest_node, nodes] = miss;
      std::string line = fmt::format("{} ({}): {}", Count(std::ssize(nodes), "node"), Few(nodes),
                                     CauseOf(nearest));
      if (nearest.kind >= kube::Lack::Kind::kGpus && !nearest.subject.empty())
        line +=
            fmt::format("; it needs {}, and {} has the most, {}", AmountOf(nearest, nearest.needs),
                        nearest_node, AmountOf(nearest, nearest.has));
      wait.evidence.push_back(std::move(line));
    }
  }

 private:
  using Areas = std::map<std::string_view, std::int64_t>;  // Room, by value of `same_`.
  struct Miss {
    kube::Lack nearest;
    std::string nearest_node;
    std::vector<std::string> nodes;
  };

  static std::pair<std::string_view, std::int64_t> Best(const Areas& areas) {
    if (areas.empty()) return {};
    return *std::ranges::max_element(areas, {}, &Areas::value_type::second);
  }

  [[nodiscard]] std::string Need() const {
    std::string ask = AskOf(pod_);
    const bool lacks_other = !short_of_gpus_ && !misses_.empty() &&
                             misses_.begin()->first.first != kube::Lack::Kind::kNoSuchGpu;
    if (!ask.empty() && want_.pods == 1 && lacks_other) ask += " that suits it in all else too";
    const std::string within = same_.empty() ? "" : " within one " + same_;
    if (want_.pods == 1) return (ask.empty() ? "a node" : "a node with room for " + ask) + within;
    return fmt::format("room for {} pods{}{}", want_.pods,
                       ask.empty() ? "" : " of " + ask + " each", within);
  }

  [[nodiscard]] std::string Has() const {
    const auto [area, room] = Best(now_);
    if (room == 0) return "there is none";
    return same_.empty() ? fmt::format("there is room for {}", room)
                         : fmt::format("the best, {}, has room for {}", area, room);
  }

  void CountSpareGpus(const kube::Stock& stock, const kube::Room& room) {
    if (room.lack && room.lack->kind < kube::Lack::Kind::kGpus) return;
    short_of_gpus_ |= room.lack && room.lack->kind == kube::Lack::Kind::kGpus;
    const kube::PodDetail& detail = pod_.detail();
    const auto asked = std::ranges::find_if(
        pod_.resources, [](const auto& each) { return kube::IsGpuResource(each.first); });
    if (!detail.parts.empty()) {
      const kube::PartAsk& part = detail.parts.front();
      gpus_each_ = InGpus(kube::ShareOf(part, stock.supply.memory) * part.gpus);
      spare_gpus_ += InGpus(stock.FreeGpus());
    } else if (asked != pod_.resources.end()) {
      const auto pool = stock.supply.pools.find(asked->first);
      const bool in_units = pool != stock.supply.pools.end() &&
                            pool->second.sharing != Sharing::kFractional && stock.card_used.empty();
      gpus_each_ = static_cast<double>(asked->second);
      spare_gpus_ += in_units ? static_cast<double>(stock.Left(asked->first).value_or(0))
                              : InGpus(stock.FreeGpus());
    } else {
      const bool partitions = detail.claimed.gpus == 0;
      gpus_each_ = partitions ? detail.claimed.partitions : detail.claimed.gpus;
      spare_gpus_ += stock.FreeDevices(partitions);
    }
  }

  void Try(const kube::Stock& stock) {
    const std::string_view area = stock.host->Label(same_);
    emptied_[area] += kube::RoomFor(pod_, stock, kube::Occupancy::kEmpty).pods;
    if (!begun_.empty() && area != begun_) return;
    const kube::Room room = kube::RoomFor(pod_, stock);
    now_[area] += room.pods;
    all_room_ += room.pods;
    CountSpareGpus(stock, room);
    if (!room.lack) return fitting_.push_back(stock.host->name);
    Miss& miss = misses_[{room.lack->kind, room.lack->subject}];
    if (miss.nodes.empty() || room.lack->has > miss.nearest.has) {
      miss.nearest = *room.lack;
      miss.nearest_node = stock.host->name;
    }
    miss.nodes.push_back(stock.host->name);
  }

  const Want& want_;
  const kube::Pod& pod_;
  const std::string& same_;
  std::string_view begun_;  // The value of `same_` where its bound members are.
  Areas now_;
  Areas emptied_;
  std::int64_t all_room_ = 0;
  std::vector<std::string> fitting_;
  std::map<std::pair<kube::Lack::Kind, std::string>, Miss, std::greater<>>
      misses_;  // Nearest first.
  double gpus_each_ = 0;
  double spare_gpus_ = 0;  // On the nodes that it may go to.
  bool short_of_gpus_ = false;
};

bool IsAtLeast(const kube::Pod& pod, const kube::Pod& size) {
  return pod.cpu >= size.cpu && pod.memory >= size.memory &&
         pod.detail().parts == size.detail().parts &&
         pod.detail().claims.size() == size.detail().claims.size() &&
         std::ranges::all_of(size.resources, [&](const auto& asked) {
           const auto has = pod.resources.find(asked.first);
           return has != pod.resources.end() && has->second >= asked.second;
         });
}

// A larger member takes at least the room of a smaller one that may go to the same nodes.
Want WantOf(const kube::Pod& size, const kube::Gang& gang) {
  const auto others = std::ranges::count_if(gang.pending, [&](const kube::Pod* member) {
    const kube::PodDetail& detail = member->detail();
    return !IsAtLeast(*member, size) || detail.selection != size.detail().selection ||
           detail.claimed != size.detail().claimed;
  });
  const auto bound = std::ranges::count_if(gang.bound, [&](const kube::Pod* member) {
    const kube::Selection& selection = member->detail().selection;
    return IsAtLeast(*member, size) && selection.all == size.detail().selection.all &&
           selection.terms == size.detail().selection.terms;
  });
  // Its minimum may be made up of the others.
  return {&size, gang.Short() - others, bound};
}

}  // namespace

bool ExplainLackOfRoom(const kube::Census& census, const kube::Pod& pod, const kube::Gang& gang,
                       PodWait& wait) {
  constexpr std::size_t kMostSizes = 32;
  std::set<const kube::Pod*, kube::AskOrder> seen = {&pod};
  std::vector<Want> wants = {WantOf(pod, gang)};
  wants.front().pods = std::max<std::int64_t>(wants.front().pods, 1);
  for (const kube::Pod* member : gang.pending) {
    if (wants.size() < kMostSizes && seen.insert(member).second)
      wants.push_back(WantOf(*member, gang));
  }
  std::string where;
  for (const Want& want : wants) {
    const RoomSearch search(census, want, gang);
    if (want.pod == &pod) where = Few(search.fitting());
    if (search.fits()) continue;
    search.Explain(wait);
    return true;
  }
  wait.evidence.push_back("it has room on " + where);
  if (wants.size() > 1)
    wait.unchecked.emplace_back("whether its gang's pods of different sizes all fit together");
  return false;
}

}  // namespace bulkhead::audit

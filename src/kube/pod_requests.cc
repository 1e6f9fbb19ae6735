#include "kube/pod_requests.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "model/limits.h"

namespace bulkhead::kube {
namespace {

struct Amounts {
  Millicores cpu;
  Bytes memory;
  NamedResources others;

  template <typename Join>
  void Combine(const Amounts& with, Join join) {
    cpu = std::min(join(cpu, with.cpu), kMaxCpu);
    memory = std::min(join(memory, with.memory), kMaxMemory);
    for (const auto& [name, count] : with.others)
      others[name] = std::min(join(others[name], count), kMaxNamedResource);
  }
  // Without the named resources that `other` lacks.
  [[nodiscard]] Amounts Like(const Amounts& other) const {
    Amounts like{cpu, memory};
    for (const auto& [name, count] : other.others) {
      if (const auto own = others.find(name); own != others.end()) like.others.insert(*own);
    }
    return like;
  }
  void Add(const Amounts& more) { Combine(more, std::plus()); }
  void RaiseTo(const Amounts& least) {
    Combine(least, [](auto a, auto b) { return std::max(a, b); });
  }
};

void SetAmounts(Value list, Amounts& amounts, bool& unreadable) {
  for (const auto& [name, value] : list.Members()) {
    const std::optional<std::int64_t> read = ParseQuantity(value.Text(), name == "cpu" ? 1000 : 1);
    unreadable |= !read;
    const std::int64_t count = read.value_or(0);
    if (name == "cpu") {
      amounts.cpu = std::min(Millicores(count), kMaxCpu);
    } else if (name == "memory") {
      amounts.memory = std::min(Bytes(count), kMaxMemory);
    } else if (count > 0) {
      amounts.others[std::string(name)] =
          std::min(IsInMebibytes(name) ? ((count - 1) >> 20) + 1 : count, kMaxNamedResource);
    }
  }
}

Amounts AmountsOf(Value resources, bool& unreadable) {
  Amounts amounts;
  SetAmounts(resources["limits"], amounts, unreadable);
  SetAmounts(resources["requests"], amounts, unreadable);
  return amounts;
}

// A list of objects, by their `name`. A pod may have tens of thousands in one.
class NamedItems {
 public:
  explicit NamedItems(Value list) {
    for (const Value item : list.Items()) items_.emplace_back(item["name"].View(), item);
    std::ranges::sort(items_, {}, &Item::first);
  }

  [[nodiscard]] Value Like(Value other) const {
    const std::string_view name = other["name"].View();
    const auto found = std::ranges::lower_bound(items_, name, {}, &Item::first);
    return found != items_.end() && found->first == name ? found->second : Value();
  }

 private:
  using Item = std::pair<std::string_view, Value>;
  std::vector<Item> items_;
};

// What a node says that it has given a container or a pod, beside what the spec asks for.
class Resize {
 public:
  explicit Resize(Value pod_status) {
    for (const Value condition : pod_status["conditions"].Items()) {
      if (condition["type"].View() == "PodResizePending")
        infeasible_ = condition["reason"].View() == "Infeasible";
    }
  }

  [[nodiscard]] Amounts Of(Value container, Value given, bool& unreadable) const {
    Amounts amounts = AmountsOf(container["resources"], unreadable);
    Count(given, "cpu", amounts);
    Count(given, "memory", amounts);
    return amounts;
  }

  // `given` is a container's status, or the pod's. Only `cpu` and `memory` can be resized.
  void Count(Value given, std::string_view name, Amounts& amounts) const {
    if (!given["resources"]) return;
    const auto most = [&](std::int64_t asked, std::int64_t scale) {
      const auto in = [&](Value list) {
        return ParseQuantity(list[name].Text(), scale).value_or(0);
      };
      return std::max({infeasible_ ? 0 : asked, in(given["resources"]["requests"]),
                       in(given["allocatedResources"])});
    };
    if (name == "cpu") amounts.cpu = std::min(Millicores(most(amounts.cpu.count(), 1000)), kMaxCpu);
    if (name == "memory")
      amounts.memory = std::min(Bytes(most(amounts.memory.count(), 1)), kMaxMemory);
  }

 private:
  bool infeasible_ = false;
};

int GpuCount(std::int64_t count) {
  return static_cast<int>(std::clamp<std::int64_t>(count, 1, kMaxGpusPerNode + 1));
}

std::optional<Mebibytes> GpuMemory(std::int64_t mebibytes) {
  if (mebibytes <= 0) return std::nullopt;
  return std::min(Mebibytes(mebibytes), kMaxGpuMemory);
}

struct PartKeys {
  const char* gpus;
  const char* memory;
  const char* percent;
  const char* cores;
};
constexpr PartKeys kPartKeys[] = {
    {"nvidia.com/gpu", "nvidia.com/gpumem", "nvidia.com/gpumem-percentage", "nvidia.com/gpucores"},
    {"volcano.sh/vgpu-number", "volcano.sh/vgpu-memory", "volcano.sh/vgpu-memory-percentage",
     "volcano.sh/vgpu-cores"},
    {"", "volcano.sh/gpu-memory", "", ""}};

// Amounts are of each GPU of one container, so they cannot be added up as other resources are.
void ReadContainerParts(Value spec, Pod& pod, PodDetail& detail) {
  for (const PartKeys& keys : kPartKeys) {
    std::size_t named = 0;
    for (const char* key : {keys.memory, keys.percent, keys.cores})
      named += pod.resources.erase(key);
    if (named == 0) continue;
    detail.parts_by = &keys == kPartKeys ? Sharer::kHami : Sharer::kVolcano;
    for (const Value container : spec["containers"].Items()) {
      NamedResources asked = AmountsOf(container["resources"], detail.unreadable).others;
      if (asked[keys.gpus] + asked[keys.memory] + asked[keys.percent] + asked[keys.cores] == 0)
        continue;
      PartAsk& part = detail.parts.emplace_back(
          PartAsk{.gpus = GpuCount(asked[keys.gpus]),
                  .memory = GpuMemory(asked[keys.memory]),
                  .cores = static_cast<int>(std::min<std::int64_t>(asked[keys.cores], 100))});
      if (const std::int64_t percent = asked[keys.percent]; percent > 0 && !part.memory)
        part.fraction = PartOfGpu(std::min<std::int64_t>(percent, 100), 100);
    }
  }
}

// `UUID,TYPE,MIB,CORES:` for each GPU, and `;` after each container.
void ReadGivenParts(std::string_view text, PodDetail& detail) {
  const std::vector<std::string> entries =
      absl::StrSplit(std::string(text), absl::ByAnyChar(":;"), absl::SkipEmpty());
  for (const std::string& entry : entries) {
    const std::vector<std::string> fields = absl::StrSplit(entry, ',');
    std::int64_t mebibytes = 0;
    if (fields.size() < 4 || fields[0].empty() || !absl::SimpleAtoi(fields[2], &mebibytes))
      continue;
    int cores = 0;
    if (!absl::SimpleAtoi(fields[3], &cores)) cores = 0;
    const std::size_t instance = fields[0].find('[');
    detail.given.push_back({fields[0].substr(0, instance), GpuMemory(mebibytes),
                            instance != std::string::npos, std::clamp(cores, 0, 100)});
  }
}

// HAMi 2.9 lists them first, and they use no GPU beside the others.
std::string_view WithoutInitContainers(std::string_view given, Value spec) {
  if (given.empty()) return given;
  auto extra = std::ranges::count(given, ';') - std::ssize(spec["containers"].Items());
  if (extra != std::ssize(spec["initContainers"].Items())) return given;
  for (; extra > 0; --extra) given.remove_prefix(given.find(';') + 1);
  return given;
}

void ReadKaiPart(Value metadata, PodDetail& detail) {
  const Value annotations = metadata["annotations"];
  for (const auto& [key, value] : metadata["labels"].Members()) {
    if (key == "runai-gpu-group" || key.starts_with("runai-gpu-group/"))
      detail.given.push_back({.card = value.Text()});
  }
  const Value fraction = annotations["gpu-fraction"];
  const Value memory = annotations["gpu-memory"];
  if (!fraction && !memory) return;
  PartAsk part{.gpus = GpuCount(annotations["gpu-fraction-num-devices"].Integer().value_or(1)),
               .memory = GpuMemory(memory.Integer().value_or(0))};
  const Share share(ParseQuantity(fraction.Text(), kWholeGpu.count()).value_or(0));
  if (!share.zero() && share <= kWholeGpu) part.fraction = share;
  if (!part.fraction && !part.memory) {
    detail.unreadable = true;
    return;
  }
  detail.parts = {part};
  detail.parts_by = Sharer::kKai;
  detail.mps = annotations["mps"].Flag();
}

}  // namespace

void ReadRequests(Value spec, Pod& pod, PodDetail& detail, Value status) {
  const Resize resize(status);
  const NamedItems sidecars(status["initContainerStatuses"]);
  const NamedItems containers(status["containerStatuses"]);
  Amounts running;
  Amounts starting;
  for (const Value container : spec["initContainers"].Items()) {
    const bool sidecar = container["restartPolicy"].View() == "Always";
    Amounts own = sidecar ? resize.Of(container, sidecars.Like(container), detail.unreadable)
                          : AmountsOf(container["resources"], detail.unreadable);
    // What only the sidecars ask for is in `running`, which counts in any case.
    Amounts peak = running.Like(own);
    peak.Add(own);
    starting.RaiseTo(peak);
    if (sidecar) running.Add(own);
  }
  for (const Value container : spec["containers"].Items())
    running.Add(resize.Of(container, containers.Like(container), detail.unreadable));
  running.RaiseTo(starting);
  SetAmounts(spec["resources"]["requests"], running, detail.unreadable);
  for (const auto& [name, amount] : spec["resources"]["requests"].Members())
    resize.Count(status, name, running);
  Amounts overhead;
  SetAmounts(spec["overhead"], overhead, detail.unreadable);
  running.Add(overhead);
  pod.cpu = running.cpu;
  pod.memory = running.memory;
  pod.resources = std::move(running.others);
  // Most pods would need a map for it alone.
  if (pod.stage != Pod::Stage::kPending) pod.resources.erase(kEphemeralStorage);
}

std::vector<std::string> ClaimNames(Value spec, Value status) {
  std::vector<std::string> names;
  const NamedItems statuses(status["resourceClaimStatuses"]);
  for (const Value claim : spec["resourceClaims"].Items()) {
    const Value made = statuses.Like(claim);
    names.emplace_back((made ? made : claim)["resourceClaimName"].View());
  }
  return names;
}

void ReadSharing(Value metadata, Value spec, Pod& pod, PodDetail& detail) {
  if (!pod.resources.empty()) ReadContainerParts(spec, pod, detail);
  const Value annotations = metadata["annotations"];
  const std::string_view scheduler = spec["schedulerName"].View();
  // Other schedulers ignore these annotations, and such a pod has no GPU.
  if (scheduler != "default-scheduler" && scheduler != "volcano") ReadKaiPart(metadata, detail);
  ReadGivenParts(WithoutInitContainers(annotations["hami.io/vgpu-devices-allocated"].View(), spec),
                 detail);
  if (annotations["hami.io/vgpu-mig-allocations"]) {
    for (GivenPart& part : detail.given) part.partition = true;
  }
  ReadGivenParts(annotations["volcano.sh/vgpu-ids-new"].View(), detail);
  const Value index = annotations["volcano.sh/gpu-index"];
  if (index.Integer() && detail.parts.size() == 1)
    detail.given.push_back({index.Text(), detail.parts.front().memory});
}

}  // namespace bulkhead::kube

#include "reports/words.h"

#include <fmt/format.h>

#include <array>
#include <charconv>
#include <utility>

#include "reports/page.h"

namespace bulkhead {
namespace {

// Enough for any fraction that a file can state exactly.
constexpr int kShareDigits = 4;

std::string WithCommas(std::string number) {
  const std::size_t first = number.starts_with('-') ? 1 : 0;
  for (std::size_t end = std::min(number.find('.'), number.size()); end > first + 3; end -= 3) {
    number.insert(end - 3, ",");
  }
  return number;
}

// Whether `next` is `name` with its final number raised by one.
bool Follows(std::string_view name, std::string_view next) {
  const std::size_t stem = name.find_last_not_of("0123456789") + 1;
  if (!next.starts_with(name.substr(0, stem))) return false;
  std::uint64_t number = 0;
  if (std::from_chars(name.data() + stem, name.data() + name.size(), number).ec != std::errc{}) {
    return false;
  }
  return next.substr(stem) == fmt::format("{:0{}}", number + 1, name.size() - stem);
}

}  // namespace

std::string Number(std::int64_t number) { return WithCommas(std::to_string(number)); }

std::string Decimal(double number, int digits) {
  std::string text = fmt::format("{:.{}f}", number, digits);
  if (digits > 0) text.erase(text.find_last_not_of('0') + 1);
  if (text.ends_with('.')) text.pop_back();
  if (text == "0" && number != 0) return fmt::format("{:.1g}", number);
  return WithCommas(std::move(text));
}

std::string GpuNumber(Share share) { return Decimal(InGpus(share), 2); }

std::string Count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", Number(count), noun, count == 1 ? "" : "s");
}

std::string Words(Share share) {
  const std::string number = Decimal(InGpus(share), kShareDigits);
  if (share == kWholeGpu) return "1 GPU";
  return number + (share > Share() && share < kWholeGpu ? " of a GPU" : " GPUs");
}

std::string Words(Mebibytes memory) { return Words(HostMebibytes(memory.count())); }

std::string Words(Bytes memory) {
  constexpr std::array kUnits = {"bytes", "KiB", "MiB", "GiB", "TiB"};
  if (memory.zero()) return "0 MiB";
  std::int64_t count = memory.count();
  std::size_t unit = 0;
  for (; count % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) count /= 1024;
  // A size that was stated in decimal units is no whole number of MiB.
  if (unit < 2 && memory >= HostMebibytes(1)) {
    return Decimal(static_cast<double>(memory.count()) / (1 << 20), 1) + " MiB";
  }
  return fmt::format("{} {}", Number(count), kUnits[unit]);
}

std::string Words(Millicores cpu) {
  return Decimal(static_cast<double>(cpu.count()) / 1000, 3) +
         (cpu == Cores(1) ? " core" : " cores");
}

std::string Words(Duration duration) {
  constexpr std::array<std::pair<Duration, std::string_view>, 5> kUnits = {{{Seconds(86'400), "d"},
                                                                            {Seconds(3600), "h"},
                                                                            {Seconds(60), "m"},
                                                                            {Seconds(1), "s"},
                                                                            {Duration(1), "ms"}}};
  std::string text;
  for (const auto& [unit, name] : kUnits) {
    const std::int64_t count = duration / unit;
    if (count > 0) text += fmt::format("{}{}", count, name);
    duration -= unit * count;
  }
  return text.empty() ? "0s" : text;
}

std::string Words(GpuSet gpus) {
  std::string text;
  while (!gpus.empty()) {
    const int first = gpus.front();
    int last = first;
    for (; !gpus.empty() && gpus.front() == last; ++last) gpus.Remove(last);
    text += fmt::format("{}{}", text.empty() ? "" : ",", first);
    if (last - first > 1) text += fmt::format("-{}", last - 1);
  }
  return text;
}

std::string Words(const Catalog& catalog, Meter meter, std::int64_t amount) {
  switch (meter.kind) {
    case Meter::Kind::kGpus:
      return Words(Share(amount));
    case Meter::Kind::kCpu:
      return Words(Millicores(amount));
    case Meter::Kind::kMemory:
      // Sums of quotas can be too large to count in bytes.
      return (amount % 1024 == 0 ? Number(amount / 1024) + " GiB" : Number(amount) + " MiB") +
             " of memory";
    case Meter::Kind::kGpusOfModel:
      break;
  }
  return fmt::format("{} {} GPU{}", Decimal(InGpus(Share(amount)), kShareDigits),
                     catalog[meter.model].name, Share(amount) == kWholeGpu ? "" : "s");
}

std::string Roughly(double seconds) {
  if (seconds < 120) return Decimal(seconds, seconds < 10 ? 1 : 0) + " s";
  if (seconds < 7200) return Decimal(seconds / 60, 1) + " min";
  return Decimal(seconds / 3600, 1) + " h";
}

std::string Percent(double part) {
  if (part > 0 && part < 0.001) return "<0.1%";
  // The margin forgives the rounding of a long sum.
  if (part > 0.999 && part < 1 - 1e-9) return "99.9%";
  return Decimal(100 * part, 1) + "%";
}

std::string Series(std::span<const std::string> items, std::string_view last) {
  if (items.size() < 2) return items.empty() ? "" : items.front();
  return fmt::format("{} {} {}", fmt::join(items.first(items.size() - 1), ", "), last,
                     items.back());
}

std::string Roll(std::span<const std::string_view> names, std::size_t entries) {
  std::string text;
  std::size_t next = 0;
  for (; next < names.size() && entries > 0; --entries) {
    std::size_t end = next + 1;
    while (end < names.size() && Follows(names[end - 1], names[end])) ++end;
    text.append(next > 0 ? ", " : "").append(names[next]);
    if (end - next > 2) {
      text.append(" … ").append(names[end - 1]);
      next = end;
    } else {
      ++next;
    }
  }
  if (next < names.size()) text += fmt::format(" and {} more", Number(names.size() - next));
  return text;
}

std::string Few(std::span<const std::string> names) {
  return Roll(std::vector<std::string_view>(names.begin(), names.end()), kUsualNames);
}

}  // namespace bulkhead

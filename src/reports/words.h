// Amounts and lists in words.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "model/catalog.h"
#include "model/gpu_set.h"
#include "model/tenant.h"
#include "model/units.h"

namespace bulkhead {

// `12,345`.
[[nodiscard]] std::string Number(std::int64_t number);
// `1,234.5`, with at most `digits` decimals.
[[nodiscard]] std::string Decimal(double number, int digits);
// `1 node`, `2 nodes`.
[[nodiscard]] std::string Count(std::int64_t count, std::string_view noun);

// `0.25`, `2.5`.
[[nodiscard]] std::string GpuNumber(Share share);
// `0.25 of a GPU`, `1 GPU`, `2.5 GPUs`.
[[nodiscard]] std::string Words(Share share);
// Sizes are in the largest unit that keeps them exact: `80 GiB`, `81,559 MiB`.
[[nodiscard]] std::string Words(Mebibytes memory);
[[nodiscard]] std::string Words(Bytes memory);
// `0.5 cores`.
[[nodiscard]] std::string Words(Millicores cpu);
// Exact, and as a file would spell it: `1d2h30m`, `1s500ms`, `0s`. Requires: it is not negative.
[[nodiscard]] std::string Words(Duration duration);
// `0-3,6`.
[[nodiscard]] std::string Words(GpuSet gpus);
// `8 L40S GPUs`, `64 GiB of memory`.
[[nodiscard]] std::string Words(const Catalog& catalog, Meter meter, std::int64_t amount);

// To a glance: `45 s`, `12.5 min`, `53.1 h`.
[[nodiscard]] std::string Roughly(double seconds);
// `37.5%`. Only all is `100%`, and only nothing is `0%`.
[[nodiscard]] std::string Percent(double part);

// `a, b or c`, where `last` is "or".
[[nodiscard]] std::string Series(std::span<const std::string> items, std::string_view last);

// `w-0 … w-7, chat and 12 more`. Names that count upwards make one entry, and at most `entries` are
// spelt out.
[[nodiscard]] std::string Roll(std::span<const std::string_view> names, std::size_t entries);

// The same, with as many as are worth a first look.
[[nodiscard]] std::string Few(std::span<const std::string> names);

}  // namespace bulkhead

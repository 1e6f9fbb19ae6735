// Spelling: how words of the input are compared, and shown in messages.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace bulkhead {

// Changes ASCII letters only.
[[nodiscard]] std::string Lowercase(std::string_view text);

// As keys are spelt: `GPU Memory` and `gpu_memory` become `gpu-memory`.
[[nodiscard]] std::string Dashed(std::string_view text);

// Without the white space at either end, no-break spaces included.
[[nodiscard]] std::string_view Trimmed(std::string_view text);

// How many bytes at the start of `text` are valid UTF-8.
[[nodiscard]] std::size_t ValidUtf8Bytes(std::string_view text);

// Whether Kubernetes would let a namespace have that name.
[[nodiscard]] bool IsNamespaceName(std::string_view text);

// In backquotes, cut short if long, and safe to print on a terminal.
[[nodiscard]] std::string Quoted(std::string_view text);

// The one of `names` that the fewest edits turn `text` into; the first on a tie.
// Requires: `names` is not empty.
[[nodiscard]] std::string_view Nearest(std::string_view text,
                                       std::span<const std::string_view> names);
// Whether `text` is near enough to `name` to be a slip of the hand, or short for it.
[[nodiscard]] bool IsSlipFor(std::string_view text, std::string_view name);

}  // namespace bulkhead

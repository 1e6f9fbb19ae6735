#include "formats/text.h"

#include <absl/strings/ascii.h>
#include <algorithm>
#include <array>
#include <locale>

namespace bulkhead {
namespace {

constexpr std::size_t kShownBytes = 64;

// Adding a letter to `a` or swapping two neighbours costs half of any other edit, so that an
// abbreviation is nearer to its word than to an unrelated short one.
int EditDistance(std::string_view a, std::string_view b) {
  a = a.substr(0, kShownBytes);
  b = b.substr(0, kShownBytes);
  std::array<std::array<int, kShownBytes + 1>, 3> rows{};
  for (std::size_t i = 0; i <= a.size(); ++i) {
    auto& row = rows[i % 3];
    const auto& above = rows[(i + 2) % 3];
    const auto& two_above = rows[(i + 1) % 3];
    for (std::size_t j = 0; j <= b.size(); ++j) {
      if (i == 0 || j == 0) {
        row[j] = static_cast<int>(2 * i + j);
        continue;
      }
      row[j] =
          std::min({above[j] + 2, row[j - 1] + 1, above[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 2)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], two_above[j - 2] + 1);
      }
    }
  }
  return rows[a.size() % 3][b.size()];
}

}  // namespace

std::string Lowercase(std::string_view text) {
  return absl::AsciiStrToLower({text.data(), text.size()});
}

std::string Dashed(std::string_view text) {
  std::string dashed = Lowercase(text);
  std::ranges::replace_if(dashed, [](char c) { return c == ' ' || c == '_'; }, '-');
  return dashed;
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 5> kSpaces = {" ", "\t", "\r", "\n", "\u00a0"};
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view space : kSpaces) {
      if (text.starts_with(space)) text.remove_prefix(space.size());
      if (text.ends_with(space)) text.remove_suffix(space.size());
    }
  }
  return text;
}

std::size_t ValidUtf8Bytes(std::string_view text) {
  using Utf8 = std::codecvt<char32_t, char8_t, std::mbstate_t>;
  const auto* start = reinterpret_cast<const char8_t*>(text.data());
  std::mbstate_t state{};
  return std::use_facet<Utf8>(std::locale::classic())
      .length(state, start, start + text.size(), text.size());
}

std::string Quoted(std::string_view text) {
  std::string shown(text.substr(0, ValidUtf8Bytes(text.substr(0, kShownBytes))));
  std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return '`' + shown + (shown.size() < text.size() ? "...`" : "`");
}

bool IsNamespaceName(std::string_view text) {
  return !text.empty() && text.size() <= 63 && text.front() != '-' && text.back() != '-' &&
         text.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == text.npos;
}

std::string_view Nearest(std::string_view text, std::span<const std::string_view> names) {
  const std::string lower = Lowercase(text);
  std::string_view nearest;
  int least = 0;
  for (const std::string_view name : names) {
    const int distance = EditDistance(lower, Lowercase(name));
    if (nearest.empty() || distance < least) {
      nearest = name;
      least = distance;
    }
  }
  return nearest;
}

bool IsSlipFor(std::string_view text, std::string_view name) {
  return 2 * EditDistance(Lowercase(text), Lowercase(name)) <= std::ssize(name) + 1;
}

}  // namespace bulkhead

// The page's files, which are built from web/ and compiled in.
#pragma once

#include <span>
#include <string_view>

namespace bulkhead::overview {

struct PageFile {
  std::string_view path;  // `/` for the page itself.
  std::string_view content_type;
  std::string_view bytes;
};

// They hold no data, so they need no token. The page asks for `v1/overview`, beside itself.
[[nodiscard]] std::span<const PageFile> PageFiles();

[[nodiscard]] std::string_view PageMarkup();
[[nodiscard]] std::string_view PageScript();
[[nodiscard]] std::string_view PageStyle();
[[nodiscard]] std::string_view PageIcon();

}  // namespace bulkhead::overview

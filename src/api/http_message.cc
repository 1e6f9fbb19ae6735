// Beast 1.74 asserts things that a valid message, read a few bytes at a time, does not fulfil.
#define BOOST_DISABLE_ASSERTS

#include "api/http_message.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <utility>
#include <variant>

namespace bulkhead {
namespace {

namespace http = boost::beast::http;

using RequestParser = http::request_parser<http::string_body>;
using ResponseParser = http::response_parser<http::string_body>;

}  // namespace

struct HttpReader::Parts {
  void Restart() {
    if (kind == Kind::kRequests) {
      parsers.emplace<RequestParser>();
    } else {
      parsers.emplace<ResponseParser>();
    }
    std::visit(
        [&](auto& parser) {
          parser.header_limit(kHttpHeadBytes);
          parser.body_limit(body_limit);
        },
        parsers);
    head_size = 0;
    body_size = 0;
    expects = false;
  }

  // Leaves in `rest` what the parser has not used.
  template <typename Parser>
  Progress Parse(Parser& parser, std::string_view& rest) {
    while (!parser.is_done() && !rest.empty()) {
      const bool in_head = !parser.is_header_done();
      boost::beast::error_code error;
      const std::size_t used = parser.put(boost::asio::buffer(rest.data(), rest.size()), error);
      rest.remove_prefix(used);
      // The parser bounds only what it is given at once, and not the lines between chunks at all.
      if (in_head) head_size += used;
      const bool partial = error == http::error::need_more;
      if (error == http::error::header_limit || head_size > kHttpHeadBytes ||
          (partial && rest.size() > kHttpHeadBytes)) {
        return Progress::kHeadTooLarge;
      }
      if (partial) break;
      if (error == http::error::body_limit) return Progress::kBodyTooLarge;
      if (error) return Progress::kMalformed;
      if (in_head && parser.is_header_done()) {
        // The body of an unknown encoding would be taken for the next message.
        const bool encoded = parser.get().count(http::field::transfer_encoding) > 0;
        if (encoded && !parser.chunked()) return Progress::kMalformed;
        expects = boost::beast::iequals(parser.get()[http::field::expect], "100-continue");
        body_size = parser.content_length().value_or(0);
      }
      body_size = std::max(body_size, parser.get().body().size());
    }
    return parser.is_done() ? Progress::kWhole : Progress::kPartial;
  }

  Kind kind;
  std::size_t body_limit;
  std::variant<RequestParser, ResponseParser> parsers;
  std::string unread;
  std::size_t head_size = 0;
  std::size_t body_size = 0;
  bool expects = false;
};

HttpReader::HttpReader(Kind kind, std::size_t body_limit) : parts_(new Parts{kind, body_limit}) {
  parts_->Restart();
}

HttpReader::HttpReader(HttpReader&&) noexcept = default;
HttpReader& HttpReader::operator=(HttpReader&&) noexcept = default;
HttpReader::~HttpReader() = default;

HttpReader::Progress HttpReader::Feed(std::string_view bytes) {
  std::string_view rest = parts_->unread.empty() ? bytes : parts_->unread.append(bytes);
  const Progress progress =
      std::visit([&](auto& parser) { return parts_->Parse(parser, rest); }, parts_->parsers);
  std::string(rest).swap(parts_->unread);
  return progress;
}

HttpMessage HttpReader::Take() {
  HttpMessage message;
  if (auto* request = std::get_if<RequestParser>(&parts_->parsers)) {
    message = {.method = std::string(request->get().method_string()),
               .target = std::string(request->get().target()),
               .keep_alive = request->get().version() >= 11 && request->keep_alive(),
               .body = std::move(request->get().body())};
  } else {
    auto& response = std::get<ResponseParser>(parts_->parsers);
    message = {.status = static_cast<int>(response.get().result_int()),
               .keep_alive = response.keep_alive(),
               .body = std::move(response.get().body())};
  }
  parts_->Restart();
  return message;
}

bool HttpReader::started() const { return size() > 0; }

std::size_t HttpReader::size() const {
  return parts_->head_size + parts_->body_size + parts_->unread.size();
}

bool HttpReader::TakeExpectation() { return std::exchange(parts_->expects, false); }

std::string RequestHead(std::string_view method, std::string_view target, std::size_t body_size) {
  return fmt::format(
      "{} {} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
      "Content-Length: {}\r\n\r\n",
      method, target, body_size);
}

std::string ResponseHead(int status, std::size_t body_size, bool keep_alive,
                         std::string_view content_type) {
  return fmt::format("HTTP/1.1 {} {}\r\n{}Content-Type: {}\r\nContent-Length: {}\r\n\r\n", status,
                     std::string(http::obsolete_reason(http::int_to_status(status))),
                     keep_alive ? "" : "Connection: close\r\n", content_type, body_size);
}

}  // namespace bulkhead

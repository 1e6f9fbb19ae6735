// A request to an API server, and what came of it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "kube/parser.h"
#include "model/units.h"

namespace bulkhead::kube {

enum class Verb : std::uint8_t { kGet, kPost, kPut, kDelete, kMergePatch, kStrategicPatch };

// Calls of one lane start in the order they were sent, and may end in any.
enum class Lane : std::uint8_t {
  kLease,   // Never queued.
  kWatch,   // A `Watch`'s own. Never queued.
  kUrgent,  // Binds and evictions.
  kIdle,    // Events and conditions. They give way to urgent calls, but not for ever.
};

struct Call {
  Verb verb = Verb::kGet;
  std::string target;  // A path and a query, already escaped.
  std::string body;    // JSON.
  Lane lane = Lane::kUrgent;

  // How often it may be tried. Any call is tried again if it never reached the server.
  int attempts = 5;
  // Whether it is tried again after a 5xx or a broken connection, when it may have taken effect.
  bool repeatable = true;
  // Whether a 429 means "slow down". An Eviction's means that a budget forbids it.
  bool waits_out_429 = true;
  Duration timeout = Seconds(30);  // Of each attempt. The server is told too.
  bool metadata_only = false;      // Of a list: its items need nothing but their `metadata`.
};

struct Outcome {
  int status = 0;  // HTTP's. 0 is no answer.
  // An attempt went out and got no answer, or a 5xx, so a write may have happened whatever `status`
  // says: a 409 may be its own doing. Unless this or `ok()` is true, it has not happened.
  bool doubtful = false;
  // Of a failure. They are the server's Status, as in `Conflict`, if it sent one. Otherwise the
  // reason is empty, or `Dropped` or `ReadOnly` from the link itself. There is always a message.
  std::string reason;
  std::string message;
  std::string body;
  std::optional<Duration> retry_after;
  Parser* parser = nullptr;  // The link's.

  [[nodiscard]] bool ok() const { return status / 100 == 2; }
  // Parses the body, each time. Valid until the callback returns.
  [[nodiscard]] Value value() const { return parser != nullptr ? parser->Parse(body) : Value(); }
};

}  // namespace bulkhead::kube

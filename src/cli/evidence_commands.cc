#include "cli/evidence_commands.h"

#include <fmt/core.h>

#include <chrono>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/daemon_client.h"
#include "cli/evidence_report.h"
#include "evidence/chain.h"
#include "evidence/examination.h"
#include "evidence/history.h"
#include "formats/text.h"
#include "usage/calendar.h"

namespace bulkhead {
namespace {

Time WallClockTime() {
  using namespace std::chrono;
  return Time(duration_cast<milliseconds>(system_clock::now().time_since_epoch()).count());
}

// The chain of a running daemon, or the one in a state folder.
class ChainKeeper {
 public:
  explicit ChainKeeper(const std::string& state) {
    if (!state.empty()) chain_ = evidence::Chain::Inspect(state);
  }

  // The status to exit with after an error.
  [[nodiscard]] Exit failure() const {
    return chain_ && !*chain_ ? Exit::kBadInput : Exit::kFailed;
  }

  Result<void> Export(std::int64_t from, const evidence::LineVisitor& visit) {
    for (std::int64_t number = 0; from != 0;) {
      const Result<evidence::Excerpt> page = Read(from);
      if (!page) return tl::unexpected(page.error());
      for (const std::string& line : page->lines) {
        if (!visit(line, ++number)) return {};
      }
      from = page->next;
    }
    return {};
  }

  Result<std::string> SignHead() {
    if (!chain_) return Ask("/v1/evidence-checkpoint", "line");
    return chain_->and_then([](auto& chain) { return chain->SignHead(WallClockTime()); });
  }

  Result<std::string> PublicKey() {
    if (!chain_) return Ask("/v1/evidence-key", "pem");
    return chain_->and_then([](auto& chain) { return chain->PublicKey(); });
  }

 private:
  Result<Json> Ask(const std::string& target) {
    return daemon_.Get(target).map_error(
        [](const DaemonError& error) { return Error{error.message}; });
  }

  Result<std::string> Ask(const std::string& target, const char* field) {
    return Ask(target).map([&](const Json& answer) { return answer.value(field, ""); });
  }

  Result<evidence::Excerpt> Read(std::int64_t from) {
    if (chain_)
      return chain_->and_then([&](auto& chain) { return chain->Read(from, WallClockTime()); });
    return Ask(fmt::format("/v1/evidence?from={}", from)).map([](const Json& page) {
      const Json& next = page.at("next");
      return evidence::Excerpt{page.at("lines").get<std::vector<std::string>>(),
                               next.is_null() ? 0 : next.get<std::int64_t>()};
    });
  }

  std::optional<Result<std::unique_ptr<evidence::Chain>>> chain_;
  DaemonClient daemon_;
};

Exit KeeperFailed(const ChainKeeper& keeper, const Error& error) {
  Complain(error.message);
  return keeper.failure();
}

Result<Time> ParseUtc(std::string_view flag, const std::string& text, Time unless_given) {
  if (text.empty()) return unless_given;
  return usage::Calendar::In("UTC")
      ->ParseTime(text, WallClockTime())
      .map_error([&](const Error& error) {
        return Error{fmt::format("{} {} {}", flag, Quoted(text), error.message)};
      });
}

}  // namespace

Exit RunEvidenceExport(const EvidenceOptions& options) {
  ChainKeeper keeper(options.state);
  const Result<void> exported = keeper.Export(
      options.from,
      [](std::string_view line, std::int64_t) { return (std::cout << line << '\n').good(); });
  return exported ? Exit::kDone : KeeperFailed(keeper, exported.error());
}

Exit RunEvidenceCheckpoint(const EvidenceOptions& options) {
  ChainKeeper keeper(options.state);
  const Result<std::string> line = keeper.SignHead();
  if (!line) return KeeperFailed(keeper, line.error());
  std::cout << *line << '\n';
  return Exit::kDone;
}

Exit RunEvidenceKey(const EvidenceOptions& options) {
  ChainKeeper keeper(options.state);
  const Result<std::string> pem = keeper.PublicKey();
  if (!pem) return KeeperFailed(keeper, pem.error());
  std::cout << (options.json ? Dump({{"pem", *pem}}) + "\n" : *pem);
  return Exit::kDone;
}

Exit RunEvidenceVerify(const VerifyEvidenceOptions& options) {
  const auto read = [&](const evidence::LineVisitor& visit) {
    return evidence::ReadLines(options.file, visit);
  };
  const Result<evidence::Examination> found =
      evidence::ReadAnchors(options.keys, options.checkpoints)
          .and_then([&](const evidence::Anchors& anchors) {
            for (const std::string& blank : anchors.blanks)
              Complain("warning: " + blank + " is empty, and vouches for nothing");
            return evidence::Examine(options.file, read, anchors);
          });
  if (!found) return BadUsage(found.error().message);
  PrintExamination(*found, options.output);
  return found->failed() ? Exit::kFailed : Exit::kDone;
}

Exit RunHistory(const HistoryOptions& options) {
  const Result<Time> since = ParseUtc("--since", options.since, Time());
  if (!since) return BadUsage(since.error().message);
  const Result<Time> until = ParseUtc("--until", options.until, usage::kAllTime.end);
  if (!until) return BadUsage(until.error().message);
  if (*until <= *since) return BadUsage("--until must be later than --since");
  ChainKeeper keeper(options.state);
  const auto read = [&](const evidence::LineVisitor& visit) {
    return options.file.empty() ? keeper.Export(1, visit)
                                : evidence::ReadLines(options.file, visit);
  };
  HistoryReport report(options.output);
  evidence::History history(options.gpu, *since, [&](const evidence::Happening& happening) {
    if (happening.at < *until) report.Add(happening);
  });
  const Result<evidence::Examination> found =
      evidence::Peruse(options.file.empty() ? "the host's chain" : options.file, read,
                       [&](const evidence::Entry& entry) { history.Take(entry); });
  if (!found) {
    return options.file.empty() ? KeeperFailed(keeper, found.error())
                                : BadUsage(found.error().message);
  }
  if (!history.known() && !options.gpu.empty() && !found->failed()) {
    return BadUsage(fmt::format("the evidence has no GPU {}; give its number, UUID or bus id",
                                Quoted(options.gpu)));
  }
  history.Finish();
  report.Close(*found);
  if (!found->failed()) return Exit::kDone;
  Complain(
      "the evidence is not sound, so this history may be wrong; `bulkhead evidence verify` "
      "says where");
  return Exit::kFailed;
}

}  // namespace bulkhead

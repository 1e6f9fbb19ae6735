#include "cli/job_options.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "api/bytes_json.h"
#include "cli/console.h"
#include "formats/quantities.h"
#include "reports/words.h"

namespace bulkhead {
namespace {

Json EnvironmentJson() {
  Json list = Json::array();
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view variable = *entry;
    if (variable.find('=', 1) != std::string_view::npos) list.push_back(BytesJson(variable));
  }
  return list;
}

// A duration counts whole milliseconds, which only a latency is likely to miss.
void NoteRoundedLatency(const std::string& text) {
  const Result<Duration> kept = ParseDuration(text);
  const std::size_t unit = text.find_first_not_of(".0123456789");
  if (!kept || unit == std::string::npos) return;
  if (text.find_first_of(".0123456789", unit) != std::string::npos) return;  // Several parts.
  // A thousand times as much is read to the microsecond of this.
  const Result<Duration> thousand = ParseDuration(text.substr(0, unit) + "e3" + text.substr(unit));
  if (!thousand || thousand->count() == kept->count() * 1000) return;
  Complain(fmt::format("--slo-latency {} counts as {}, since an SLO is kept in whole milliseconds",
                       text, Words(*kept)));
}

}  // namespace

Result<Json> SubmissionJson(const JobOptions& options, std::string_view kind) {
  Json json = Json::object();
  json["kind"] = kind;
  json["workload"] = Json::object();
  for (const auto& [field, value] : options.workload) json["workload"][field] = value;
  if (options.workload.contains("slo-latency"))
    NoteRoundedLatency(options.workload.at("slo-latency"));
  if (kind != "hold") {
    std::error_code error;
    const std::filesystem::path directory = std::filesystem::current_path(error);
    if (error) {
      return tl::unexpected(Error{fmt::format(
          "cannot find the current directory: {}; change to one that exists", error.message())});
    }
    const mode_t mask = umask(0);
    umask(mask);
    json["command"] = BytesListJson(options.command);
    json["directory"] = BytesJson(directory.native());
    json["umask"] = mask;
  }
  if (!options.image.empty()) json["image"] = options.image;
  if (!options.mounts.empty()) json["mounts"] = BytesListJson(options.mounts);
  if (!options.shm_size.empty()) json["shm-size"] = options.shm_size;
  if (kind == "batch") json["environment"] = EnvironmentJson();
  return Result<Json>(tl::in_place, std::move(json));
}

Result<std::vector<std::string>> TakeJobCommand(
    std::vector<std::string>& arguments,
    const std::function<bool(const std::string& flag)>& takes_value) {
  auto word = arguments.begin();
  for (; word != arguments.end() && word->starts_with('-') && *word != "--"; ++word) {
    const auto next = word + 1;
    const bool valued = takes_value(*word);
    if (next == arguments.end() || *next == "--") continue;
    if (*word == "--preemptible" && ParseFlag(*next)) {
      *word += "=" + *next;
      arguments.erase(next);
    } else if (valued) {
      ++word;
    }
  }
  const auto mark = std::find(word, arguments.end(), "--");
  const auto start = word;
  if (mark != arguments.end()) {
    // In `--after 1 2 -- make` and in `git log -- file` alike, either part may be the command.
    if (mark != word) {
      return tl::unexpected(Error{fmt::format(
          "`{}` belongs to no flag that takes a value; put the whole command after the first `--`",
          *word)});
    }
    ++word;
  }
  std::vector<std::string> command(word, arguments.end());
  arguments.erase(start, arguments.end());
  return command;
}

}  // namespace bulkhead

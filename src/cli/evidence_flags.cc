// The flags of the commands that print and check evidence.
#include "cli/commands.h"
#include "cli/evidence_commands.h"

namespace bulkhead {
namespace {

CLI::Option* AddEvidenceFolder(CLI::App& command, std::string& state) {
  return command
      .add_option("--state", state,
                  "Read this state folder of a daemon or kubelet plugin, and ask no daemon")
      ->type_name("DIR");
}

void AddEvidenceReaders(Commands& commands, CLI::App& family) {
  const auto add = [&](const char* name, const char* summary, Exit (*run)(const EvidenceOptions&)) {
    const auto added = commands.AddUnder(family, name, summary, run);
    AddEvidenceFolder(*added.first, added.second->state);
    added.first->add_flag("--json", added.second->json, "Print JSON");
    return added;
  };
  auto [command, options] =
      add("export", "Print the records as JSON lines (admins)", RunEvidenceExport);
  command->add_option("--from", options->from, "Start at this record, to add to an earlier export")
      ->type_name("SEQ")
      ->check(CLI::Range(std::int64_t{1}, INT64_MAX).description(""));
  add("checkpoint", "Print the signed head, for somebody else to keep (admins)",
      RunEvidenceCheckpoint);
  add("key", "Print the public key that checkpoints are signed with (admins)", RunEvidenceKey);
}

void AddEvidenceVerify(Commands& commands, CLI::App& family) {
  auto [command, options] = commands.AddUnder(
      family, "verify", "Check an export offline, and say whether any rule was ever broken",
      RunEvidenceVerify);
  command->add_option("FILE", options->file, "An export; - reads stdin")->required()->type_name("");
  command->add_option("--key", options->keys, "The operator's public key; repeat it for several")
      ->type_name("FILE")
      ->allow_extra_args(false);
  command
      ->add_option("--checkpoints", options->checkpoints,
                   "Checkpoints that you have kept: a file of them, or a folder of such files")
      ->type_name("PATH")
      ->allow_extra_args(false);
  AddOutput(*command, options->output);
  command->footer(
      "Exit status: 1 if a claim fails; 2 if FILE is no evidence.\n\n"
      "Example:\n"
      "  bulkhead evidence verify evidence.jsonl --key operator.pub --checkpoints held/");
}

void AddHistory(Commands& commands) {
  auto [command, options] =
      commands.Add(kVmCommands, "history",
                   "List every holder, co-tenant, scrub and override of a GPU", RunHistory);
  command->add_option("FILE", options->file, "An export; without one, the daemon is asked (admins)")
      ->type_name("")
      ->excludes(AddEvidenceFolder(*command, options->state));
  command->add_option("--gpu", options->gpu, "Its number, UUID or bus id; default all")
      ->type_name("GPU");
  command
      ->add_option("--since", options->since,
                   "A time in UTC, such as 2026-10-01, or how long ago, such as 90d")
      ->type_name("WHEN");
  command->add_option("--until", options->until, "Up to this time, likewise")->type_name("WHEN");
  AddOutput(*command, options->output);
}

}  // namespace

void AddEvidenceCommands(Commands& commands) {
  CLI::App& family =
      commands.AddFamily(kVmCommands, "evidence", "Export and verify the record of who held what");
  AddEvidenceReaders(commands, family);
  AddEvidenceVerify(commands, family);
  AddHistory(commands);
}

}  // namespace bulkhead

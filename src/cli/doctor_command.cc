#include "cli/doctor_command.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/daemon_client.h"
#include "cli/daemon_summary.h"
#include "doctor/bandwidth_checks.h"
#include "doctor/container_checks.h"
#include "doctor/driver_check.h"
#include "doctor/kernel_checks.h"
#include "doctor/mechanisms.h"
#include "doctor/sharing_checks.h"
#include "doctor/vm_checks.h"
#include "doctor/ways_round.h"
#include "formats/scenario_reader.h"
#include "node/state_folder.h"
#include "reports/json.h"
#include "reports/table.h"
#include "vm/dossier.h"

namespace bulkhead {
namespace {

constexpr std::size_t kNamesShown = 12;

struct Checkup {
  Enforcement enforcement = Enforcement::kOff;
  std::vector<Diagnosis> checks;
  std::vector<WayRound> ways_round;
  std::vector<Proof> proofs;
  bool of_vms = false;  // Then it has only checks.
};

Diagnosis CheckDaemon(Enforcement enforcement) {
  const std::filesystem::path socket = SocketPath();
  const Result<DaemonSummary> daemon = AskForSummary(socket);
  const bool fenced = enforcement != Enforcement::kOff;
  constexpr char kLockedOut[] =
      " The fence stands, so users can get no GPU; `sudo bulkhead enforce off` lets them.";
  Diagnosis check{"daemon", fenced ? Soundness::kProblem : Soundness::kWarning};
  if (!daemon) {
    check.message = daemon.error().message + "." + (fenced ? kLockedOut : "");
    return check;
  }
  check.message = fmt::format("It answers at {}{}, and {} its jobs.", socket.string(),
                              daemon->emulated ? " for an emulated fleet" : "",
                              daemon->enforced ? "confines" : "does not confine");
  if (daemon->enforced) {
    check.state = daemon->warnings.empty() ? Soundness::kOk : Soundness::kWarning;
  } else {
    check.message += fenced ? kLockedOut : "";
    check.remedy = "Start it as root, and without --no-cgroups.";
  }
  for (const std::string& warning : daemon->warnings)
    check.message += " It warns: " + warning + ".";
  return check;
}

Checkup Examine() {
  Checkup checkup{ConfirmedFence().value_or(StandingFence{}).enforcement};
  const DriverCheck driver = CheckDriver();
  checkup.checks = {driver.diagnosis};
  std::ranges::move(CheckKernel(), std::back_inserter(checkup.checks));
  std::ranges::move(CheckBandwidth(), std::back_inserter(checkup.checks));
  checkup.checks.push_back(CheckDaemon(checkup.enforcement));
  std::ranges::move(CheckContainers(driver.gpus), std::back_inserter(checkup.checks));
  const std::filesystem::path state = SocketPath().parent_path();
  checkup.proofs = ProofsHere(driver.inventory, state);
  std::ranges::move(CheckSharing(checkup.proofs, state), std::back_inserter(checkup.checks));
  checkup.ways_round = FindWaysRound(checkup.enforcement);
  return checkup;
}

bool SaysItHostsVms(const DaemonReply& status) {
  return status && status->contains("summary") && status->at("summary").contains("hosts_vms") &&
         status->at("summary").at("hosts_vms") == true;
}

Diagnosis CheckDaemonOfVms(const DaemonReply& status) {
  if (!status) return {"daemon", Soundness::kWarning, status.error().message + "."};
  Diagnosis check{"daemon", Soundness::kOk,
                  fmt::format("It answers at {}.", SocketPath().string())};
  if (!SaysItHostsVms(status)) {
    check.Add(Soundness::kWarning, "It is no host of VMs.", "Restart it with this policy.");
    return check;
  }
  for (const Json& warning : status->at("summary").value("warnings", Json::array())) {
    if (warning.is_string())
      check.Add(Soundness::kWarning, fmt::format("It warns: {}.", warning.get<std::string>()));
  }
  return check;
}

// With no rules, it takes those that the daemon started with.
Checkup ExamineHostOfVms(const std::optional<VmRules>& rules, const DaemonReply& status) {
  VmPatient patient{.state = SocketPath().parent_path() / "vms"};
  patient.rules = rules ? rules : vm::ReadSurveyedRules(patient.state);
  if (SaysItHostsVms(status)) {
    for (const Json& gpu : status->value("gpus", Json::array())) {
      if (gpu.contains("problem"))
        patient.grievances[gpu.value("number", -1)] = gpu.value("problem", "");
    }
  }
  Checkup checkup{.checks = CheckHostOfVms(patient), .of_vms = true};
  checkup.checks.push_back(CheckDaemonOfVms(status));
  return checkup;
}

void WriteJson(const Checkup& checkup) {
  Json document;
  document["enforcement"] = Name(checkup.enforcement);
  if (checkup.of_vms) document["hosts_vms"] = true;
  const auto add = [&](const char* list, const auto& finding) -> Json& {
    Json& entry = document[list].emplace_back();
    entry["name"] = finding.name;
    entry["message"] = finding.message;
    if (!finding.remedy.empty()) entry["remedy"] = finding.remedy;
    return entry;
  };
  for (const Diagnosis& check : checkup.checks) add("checks", check)["state"] = Name(check.state);
  for (const WayRound& way : checkup.ways_round) add("ways_round", way)["who"] = way.who;
  if (checkup.of_vms) {
    document["ways_round"] = Json::array();
    document["mechanisms"] = Json::array();
  }
  for (const TestedMechanism& mechanism :
       checkup.of_vms ? std::span<const TestedMechanism>() : TestedMechanisms()) {
    Json& entry = document["mechanisms"].emplace_back();
    entry["name"] = mechanism.name;
    entry["tested_on"] = Name(mechanism.testbed);
    if (const std::string_view here = OutcomeHere(mechanism, checkup.proofs); !here.empty())
      entry["selftest"] = here;
  }
  std::cout << Dump(document) << '\n';
}

std::string Sentences(std::string first, const std::string& second) {
  return second.empty() ? std::move(first) : first + " " + second;
}

void Print(const Checkup& checkup, Page& page) {
  constexpr Tone kTones[] = {Tone::kGood, Tone::kWarning, Tone::kWarning, Tone::kBad};
  TextTable checks({{"CHECK"}, {"STATE"}, {"FINDING"}});
  for (const Diagnosis& check : checkup.checks) {
    checks.Add({{check.name},
                {std::string(Name(check.state)), kTones[static_cast<int>(check.state)]},
                {Sentences(check.message, check.remedy)}});
  }
  page.Paragraph(
      {checkup.of_vms ? "This machine as a host of VMs" : "What this machine can enforce",
       Tone::kStrong},
      0);
  checks.Print(page);
  if (checkup.of_vms) return;

  TextTable mechanisms({{"MECHANISM"}, {"TESTED ON"}, {"SELFTEST HERE"}});
  for (const TestedMechanism& mechanism : TestedMechanisms()) {
    mechanisms.Add({{std::string(mechanism.name)},
                    {std::string(Name(mechanism.testbed))},
                    {std::string(OutcomeHere(mechanism, checkup.proofs))}});
  }
  page.Heading("How this release was tested");
  mechanisms.Print(page);

  TextTable ways({{"WAY"}, {"FINDING"}});
  for (const WayRound& way : checkup.ways_round) {
    std::string names;
    const std::size_t shown = std::min(way.who.size(), page.Bound(kNamesShown));
    for (std::size_t i = 0; i < shown; ++i) names += (i == 0 ? " Found: " : ", ") + way.who[i];
    if (shown < way.who.size()) {
      names += fmt::format(" and {} more, which --all shows", way.who.size() - shown);
    }
    ways.Add({{way.name}, {Sentences(way.message + names + (shown > 0 ? "." : ""), way.remedy)}});
  }
  page.Heading(checkup.enforcement == Enforcement::kOff
                   ? "Ways round that would remain after `enforce on`"
                   : "Ways round that remain");
  ways.Print(page);
}

}  // namespace

Exit RunDoctor(const DoctorOptions& options) {
  std::optional<VmRules> rules;
  if (!options.vms.empty()) {
    const Result<Scenario> policy = ReadScenario(options.vms);
    if (!policy || !policy->house_rules.vms) {
      Complain(policy ? "--vms needs a policy with `server.vms`; `server: {vms: {}}` will do"
                      : policy.error().message);
      return Exit::kBadInput;
    }
    rules = policy->house_rules.vms;
  }
  const DaemonReply status =
      DaemonClient().Get("/v1/status?limit=0", {.timeout = Seconds(5), .patience = Duration()});
  const Checkup checkup =
      rules || SaysItHostsVms(status) ? ExamineHostOfVms(rules, status) : Examine();
  if (options.output.json) {
    WriteJson(checkup);
  } else {
    Page page = StandardPage(options.output);
    Print(checkup, page);
  }
  const bool sound =
      std::ranges::count(checkup.checks, Soundness::kProblem, &Diagnosis::state) == 0;
  return sound ? Exit::kDone : Exit::kFailed;
}

}  // namespace bulkhead

// The flags of the daemon's clients.
#include <unistd.h>

#include "cli/admin_commands.h"
#include "cli/change_commands.h"
#include "cli/commands.h"
#include "cli/hold_command.h"
#include "cli/job_options.h"
#include "cli/logs_command.h"
#include "cli/run_command.h"
#include "cli/status_command.h"
#include "cli/submit_command.h"
#include "cli/wait_command.h"
#include "hardware/unix_user.h"

namespace bulkhead {
namespace {

constexpr char kJobs[] = "Jobs";
constexpr char kAdmin[] = "Steer the daemon (admins)";

struct WorkloadFlag {
  const char* field;
  const char* type;
  const char* help;
};

constexpr WorkloadFlag kWorkloadFlags[] = {
    {"name", "NAME", "What `status` calls it"},
    {"gpus", "N", "For each worker: 0, a fraction or a whole number; default 1"},
    {"gpu-memory", "SIZE", "Take only this much of each GPU, such as 10GiB"},
    {"mig", "PROFILE", "Take a MIG instance, such as 3g.40gb"},
    {"cpu", "CORES", "For each worker"},
    {"memory", "SIZE", "Host memory for each worker, such as 64GiB"},
    {"time-limit", "DURATION", "Stop it after this long, such as 4h"},
    {"priority", "N", "Higher goes first; default 0"},
    {"workers", "N", "Start this many together; default 1"},
    {"min-workers", "N", "Start with as few as this"},
    {"models", "NAME,...", "Use only these GPU models"},
    {"driver", "RANGE", "The driver that it needs, such as '>=560'"},
    {"sharing", "MODE", "How it may share a GPU; default auto"},
    {"qos", "LEVEL", "How firmly its share must hold"},
    {"isolation", "TIER", "What must separate it from others: process or container"},
    {"deadline", "DURATION", "Finish within this long from now"},
    {"checkpoint", "DURATION", "How often it saves its progress"},
    {"slo-rate", "N", "The least progress that it should report each second"},
    {"slo-latency", "DURATION", "The most that 95% of the latencies that it reports should be"},
    {"tenant", "NAME", "Charge this tenant; for admins"},
};

// Names the flags that hold its word, as `--gpu-memory` holds `--mem`.
std::string UnknownFlag(const CLI::App& command, const std::string& flag) {
  static const std::map<std::string, std::string> slurm = {
      {"gres", "gpus"},     {"G", "gpus"}, {"dependency", "after"},
      {"job-name", "name"}, {"J", "name"}, {"t", "time-limit"},
      {"o", "output"},      {"c", "cpu"},  {"cpus-per-task", "cpu"},
      {"ntasks", "workers"}};
  std::string word = flag.substr(std::min(flag.find_first_not_of('-'), flag.size()));
  if (slurm.contains(word)) word = slurm.at(word);
  std::string near;
  for (const CLI::Option* option : command.get_options()) {
    if (word.size() > 2 && option->get_name().find(word) != std::string::npos) {
      near += (near.empty() ? ", but there is " : " and ") + option->get_name();
    }
  }
  return "there is no flag " + flag + near;
}

// Binds the flags of the workload, and takes the job's command from the arguments.
void AddJobFlags(Commands& commands, CLI::App& command, JobOptions& options) {
  for (const WorkloadFlag& flag : kWorkloadFlags) {
    const std::string field = flag.field;
    command
        .add_option_function<std::string>(
            "--" + field + (field == "time-limit" ? ",--time" : ""),
            [&options, field](const std::string& value) { options.workload[field] = value; },
            flag.help)
        ->type_name(flag.type);
  }
  command.add_flag("--preemptible,!--no-preemptible")
      ->description("Whether it may be evicted; by default only if made by `submit`")
      ->each([&options](const std::string& value) { options.workload["preemptible"] = value; });

  commands.Intercept(command, [&command, &options](std::vector<std::string>& arguments) {
    const auto takes_value = [&command](const std::string& flag) {
      const std::string name = flag.substr(0, flag.find('='));
      const CLI::Option* option = command.get_option_no_throw(name);
      if (option == nullptr) throw CLI::ValidationError(UnknownFlag(command, name));
      return name == flag && option->get_items_expected_max() > 0;
    };
    Result<std::vector<std::string>> taken = TakeJobCommand(arguments, takes_value);
    if (!taken) throw CLI::ValidationError(taken.error().message);
    options.command = *std::move(taken);
  });
}

// For the commands that run a program.
void AddContainerFlags(CLI::App& command, JobOptions& options) {
  command.add_option("--image", options.image, "Run it in a container of this image")
      ->type_name("IMAGE");
  command.add_option("--mount", options.mounts, "Show a path in the container; may be repeated")
      ->type_name("SOURCE[:TARGET][:ro]")
      ->allow_extra_args(false);
  command.add_option("--shm-size", options.shm_size, "The size of the container's /dev/shm")
      ->type_name("SIZE");
}

void AddRunCommands(Commands& commands, const std::string& group) {
  const auto [run, job] =
      commands.Add(group, "run", "Wait for GPUs, then run a command here", RunInForeground);
  AddJobFlags(commands, *run, *job);
  AddContainerFlags(*run, *job);
  run->footer(
      "The command follows `--`, as in `bulkhead run --gpus 2 -- python train.py`. It keeps this\n"
      "directory, environment and terminal, and its exit status is that of `run`.");

  const auto [shell, session] =
      commands.Add(group, "shell", "Wait for GPUs, then start a shell that has them", RunShell);
  AddJobFlags(commands, *shell, *session);
  AddContainerFlags(*shell, *session);
  shell->footer("The shell is $SHELL, or the command after `--`. Leaving it ends the job.");
}

bool IsNumber(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::string CheckId(const std::string& id) {
  const std::size_t dot = id.find('.');
  if (IsNumber(id.substr(0, dot)) && (dot == std::string::npos || IsNumber(id.substr(dot + 1)))) {
    return "";
  }
  return "`" + id + "` is not a job's id, such as 12, or 12.3 in an array";
}

template <typename Ids>
CLI::Option* AddIds(CLI::App& command, Ids& ids, const std::string& help) {
  return command.add_option("ID", ids, help)->type_name("")->check(CheckId);
}

// The value must not be empty, as that of an unset shell variable is.
CLI::Option* AddText(CLI::App& command, const std::string& flag, const std::string& type,
                     std::optional<std::string>& value, const std::string& help) {
  return command
      .add_option_function<std::string>(
          flag, [&value](const std::string& text) { value = text; }, help)
      ->type_name(type)
      ->check([](const std::string& text) { return text.empty() ? "needs a value" : ""; });
}

// --user and --mine, which stand in place of `ids`.
void AddOwner(CLI::App& command, CLI::Option* ids, std::optional<std::string>& user,
              const std::string& what) {
  CLI::Option* named = AddText(command, "-u,--user", "NAME", user, "This user's " + what);
  const auto mine = [&user] { user = LookUpUser(geteuid()).name; };
  command.add_flag_callback("--mine", mine, "Your own " + what)->excludes(ids, named);
  named->excludes(ids);
}

CLI::Option* AddJson(CLI::App& command, OutputOptions& output) {
  return command.add_flag("--json", output.json, "Print one JSON document");
}

void AddSubmit(Commands& commands) {
  auto [command, options] =
      commands.Add(kJobs, "submit", "Queue a command to run in the background", RunSubmit);
  AddJobFlags(commands, *command, options->job);
  AddContainerFlags(*command, options->job);
  AddText(*command, "--array", "INDEXES", options->array,
          "A job for each of 1-200 or 0-90:10,99; its index replaces {}");
  command->add_option("--after", options->after, "Start once these jobs have succeeded")
      ->type_name("ID,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(CheckId);
  AddText(*command, "--request-id", "TEXT", options->request_id,
          "Submitting again with the same text makes no second job");
  AddText(*command, "--output", "FILE", options->output_file,
          "Write its output here; %j is its id, %A its array's and %a its index");
  CLI::Option* json = AddJson(*command, options->output);
  command->add_flag("-q,--quiet", options->quiet, "Print only the id")->excludes(json);
  command->footer(
      "The command follows `--`, and runs as you, in this directory and environment.\n\n"
      "Examples:\n"
      "  bulkhead submit --gpus 4 --time 12h -- torchrun train.py\n"
      "  bulkhead submit --array 1-200 --gpu-memory 6GiB -- python sweep.py {}\n"
      "  bulkhead submit --after \"$(bulkhead submit -q -- ./train)\" -- ./evaluate");
}

void AddHolds(Commands& commands) {
  auto [hold, held] = commands.Add(
      kJobs, "hold", "Wait for GPUs, and give them to all your login sessions", RunHold);
  AddJobFlags(commands, *hold, held->job);
  hold->add_flag("--no-wait", held->no_wait, "Leave the request in the queue, and return");
  AddJson(*hold, held->output);
  hold->footer(
      "For editors and notebook kernels, which no command of yours starts. The hold lasts until\n"
      "`bulkhead release` or its time limit.\n\n"
      "Example:\n  bulkhead hold --gpus 1 --time 4h");

  auto [release, released] = commands.Add(kJobs, "release", "Give held GPUs back", RunRelease);
  CLI::Option* ids = AddIds(*release, released->ids, "Holds; by default all of yours");
  AddText(*release, "--user", "NAME", released->user, "This user's holds")->excludes(ids);
  AddJson(*release, released->output);
}

void AddQueries(Commands& commands) {
  auto [status, shown] = commands.Add(kJobs, "status", "Show the GPUs and the queue", RunStatus);
  AddOwner(*status, AddIds(*status, shown->ids, "Show these jobs in full instead"), shown->user,
           "jobs only");
  AddJson(*status, shown->output);
  status->add_flag("--all", shown->output.all, "Every job, with all those that have ended");

  auto [why, asked] =
      commands.Add(kJobs, "why", "Say why a job waits and until when, or how it ended", RunWhy);
  why->add_option("--from", asked->dumps, "Explain a pending pod, from this output of kubectl get")
      ->type_name("DUMP")
      ->allow_extra_args(false);
  why->add_option("-n,--namespace", asked->space, "With --from, the pod's namespace")
      ->type_name("NAME")
      ->needs("--from");
  why->add_option("ID", asked->id, "A job or an array; with --from, NAMESPACE/POD")
      ->type_name("")
      ->required()
      ->check([asked = asked](const std::string& id) {
        if (!asked->dumps.empty()) return std::string();
        return id.find('/') == std::string::npos ? CheckId(id) : "a pod needs --from DUMP";
      });
  AddJson(*why, asked->output);

  auto [logs, read] = commands.Add(kJobs, "logs", "Print a submitted job's output", RunLogs);
  AddIds(*logs, read->id, "A job; 12.3 is index 3 of array 12")->required();
  CLI::Option* json = AddJson(*logs, read->output);
  logs->add_flag("-f,--follow", read->follow, "Go on until the job ends")->excludes(json);
  logs->add_flag("--raw", read->raw, "Let colours and other escapes reach the terminal");

  auto [wait, awaited] =
      commands.Add(kJobs, "wait", "Wait for jobs to end, and exit as they did", RunWait);
  AddIds(*wait, awaited->ids, "Jobs or arrays")->required();
  wait->add_flag("--start", awaited->start, "Wait only until they have started");
  AddText(*wait, "--timeout", "DURATION", awaited->timeout, "Give up after this long, such as 10m");
  AddJson(*wait, awaited->output);
  wait->footer(
      "Exit status: 0 if all succeeded, or else that of the first that did not, or 1 if it has\n"
      "none; 124 if --timeout passed.");
}

void AddChanges(Commands& commands) {
  auto [update, changed] =
      commands.Add(kJobs, "update", "Change a job's time limit or priority", RunUpdate);
  AddIds(*update, changed->ids, "Jobs or arrays")->required();
  AddText(*update, "--time-limit,--time", "DURATION", changed->time_limit,
          "From its start, such as 8h; +1h; or none");
  AddText(*update, "--priority", "N", changed->priority, "Higher goes first");
  AddJson(*update, changed->output);

  auto [cancel, cancelled] =
      commands.Add(kJobs, "cancel", "Stop jobs, or take them out of the queue", RunCancel);
  AddOwner(*cancel, AddIds(*cancel, cancelled->ids, "Jobs or arrays"), cancelled->user,
           "jobs, all of them");
  AddJson(*cancel, cancelled->output);
}

void AddAdminCommands(Commands& commands) {
  auto [drain, drained] =
      commands.Add(kAdmin, "drain", "Start no new work on a GPU; what runs goes on", RunDrain);
  drain->add_option("GPU", drained->gpus, "Numbers in `bulkhead status`, such as 2 or 0-3; or all")
      ->type_name("")
      ->delimiter(',')
      ->required()
      ->check([](const std::string& gpu) {
        const std::size_t dash = gpu.find('-');
        const bool numbers =
            gpu.size() < 10 && IsNumber(gpu.substr(0, dash)) && IsNumber(gpu.substr(dash + 1));
        return numbers || gpu == "all" ? "" : "`" + gpu + "` is neither a number nor `all`";
      });
  drain->add_flag("--undo", drained->undo, "Put it back in service, also after a quarantine");
  AddJson(*drain, drained->output);

  auto [pause, paused] =
      commands.Add(kAdmin, "pause", "Evict nobody and reclaim no idle GPU for now", RunPause);
  pause->add_flag("--undo", paused->undo, "Allow evictions again");
  AddJson(*pause, paused->output);

  auto [reload, reloaded] = commands.Add(
      kAdmin, "reload", "Read the policy again; a bad one leaves the old in force", RunReload);
  AddJson(*reload, reloaded->output);
}

}  // namespace

void AddClientCommands(Commands& commands) {
  AddRunCommands(commands, kJobs);
  AddSubmit(commands);
  AddHolds(commands);
  AddQueries(commands);
  AddChanges(commands);
  AddAdminCommands(commands);
}

}  // namespace bulkhead

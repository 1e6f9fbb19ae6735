#include "tests/server/daemon.h"

#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "api/http_client.h"
#include "tests/built/built.h"

namespace bulkhead {

namespace fs = std::filesystem;

bool Jailed() { return std::getenv("BULKHEAD_JAIL") != nullptr; }

bool Eventually(const std::function<bool()>& condition) {
  using namespace std::chrono_literals;
  const auto limit = std::chrono::steady_clock::now() + 60s;
  for (auto pause = 1ms; !condition(); pause = std::min(2 * pause, 20ms)) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(pause);
  }
  return true;
}

std::string Until(const std::string& file) {
  return "while [ ! -e " + file + " ] && [ -e fleet.yaml ]; do sleep 0.05; done; ";
}

TestDaemon::TestDaemon(DaemonOptions options)
    : options_(std::move(options)), machine_(options_.driver ? options_.fleet : "") {
  std::string name = fs::temp_directory_path() / "bulkhead-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) Fail("cannot make " + name);
  folder_ = name;
  for (const fs::path& folder : {folder_, state(), work()}) {
    fs::create_directory(folder);
    chmod(folder.c_str(), folder == work() ? 0777 : 0755);
  }
  const std::string disk = "mode=755,size=" + options_.disk;
  if (!options_.disk.empty() &&
      (!Jailed() || mount("none", state().c_str(), "tmpfs", 0, disk.c_str()) != 0)) {
    Fail("cannot mount a small disk");
  }
  if (options_.uid && chown(state().c_str(), *options_.uid, -1) != 0) Fail("cannot give the state");
  Write("fleet.yaml", options_.fleet);
  if (!options_.policy.empty()) Write("policy.yaml", options_.policy);
  if (options_.furnish) options_.furnish(machine_);
  Start();
}

TestDaemon::~TestDaemon() {
  try {
    CancelAll();
    // A sanitizer reports leaks as the daemon exits.
    if (Stop() != 0) Fail("the daemon did not stop cleanly");
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    std::abort();
  }
  if (Jailed()) Run({"enforce", "off", "--state", state()});
  if (!options_.disk.empty()) umount2(state().c_str(), MNT_DETACH);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

void TestDaemon::CancelAll() {
  if (!process_) Start();
  Call("PUT", "/v1/drain/all");
  for (bool any = true; any;) {
    any = false;
    const Json status = Get("/v1/status");
    int last = 0;
    for (const Json& job : status["workloads"]) {
      if (job.contains("ended") || job["kind"] == "lease") continue;
      const int id = job.contains("array") ? job["array"]["id"] : job["id"];
      if (std::exchange(last, id) == id) continue;
      const std::string path = "/v1/jobs/" + std::to_string(id);
      if (Call("POST", path + "/cancel").status != 200) Fail("cannot cancel " + path);
      Call("GET", path + "/wait");
      any = true;
    }
  }
}

void TestDaemon::StartWithoutWaiting() {
  Words arguments = {"serve", "--state", state()};
  if (!options_.driver) arguments.insert(arguments.end(), {"--emulate", "fleet.yaml"});
  if (!options_.policy.empty()) arguments.emplace_back("policy.yaml");
  if (!Jailed()) arguments.emplace_back("--no-cgroups");
  process_ = std::make_unique<Child>(Client(arguments, options_.uid));
}

void TestDaemon::Start() {
  StartWithoutWaiting();
  const bool up = Eventually([&] {
    if (!process_->Running()) Fail("the daemon has exited");
    return HttpClient(socket()).Send({.target = "/v1/status?limit=0"}).has_value();
  });
  if (!up) Fail("the daemon does not answer");
}

int TestDaemon::Stop(int signal) {
  process_->Signal(signal);
  const Outcome outcome = process_->Wait();
  if (outcome.status != 0 && outcome.status != 128 + signal) Fail("the daemon has crashed");
  process_.reset();
  return outcome.status;
}

Child::Command TestDaemon::Client(Words arguments, std::optional<uid_t> uid) const {
  arguments.insert(arguments.begin(), built::Program());
  Words environment = machine_.Environment();
  if (!options_.libraries.empty()) {
    const std::string name = "LD_LIBRARY_PATH=";
    for (std::string& variable : environment) {
      if (variable.starts_with(name)) variable.insert(name.size(), options_.libraries + ":");
    }
  }
  environment.insert(environment.end(), {"PATH=" + (work() / "bin").string() + ":" +
                                             built::Fakes() + ":/usr/bin:/bin:/usr/sbin:/sbin",
                                         "BULKHEAD_SOCKET=" + socket().string()});
  return {std::move(arguments), std::move(environment), work(), uid};
}

Outcome TestDaemon::Run(Words arguments, std::optional<uid_t> uid) const {
  return Child(Client(std::move(arguments), uid)).Wait();
}

int TestDaemon::Submit(Words flags, const std::string& script, std::optional<uid_t> uid) const {
  flags.insert(flags.begin(), {"submit", "--json"});
  flags.insert(flags.end(), {"--", "sh", "-c", script});
  const Outcome outcome = Run(flags, uid);
  if (outcome.status != 0) Fail("cannot submit: " + outcome.err);
  return Json::parse(outcome.out)["id"];
}

HttpResponse TestDaemon::Call(const std::string& method, const std::string& target,
                              const std::string& body) const {
  auto response = HttpClient(socket()).Send({method, target, body, Seconds(120)});
  if (!response) Fail("no answer to " + method + " " + target);
  return *std::move(response);
}

TestDaemon::Json TestDaemon::Get(const std::string& target) const {
  const HttpResponse response = Call("GET", target);
  if (response.status != 200) Fail(target + ": " + response.body);
  return Json::parse(response.body);
}

TestDaemon::Json TestDaemon::Job(int id) const {
  return Get("/v1/jobs/" + std::to_string(id))["workloads"][0];
}

TestDaemon::Json TestDaemon::Why(int id) const {
  return Get("/v1/jobs/" + std::to_string(id) + "/why");
}

TestDaemon::Json TestDaemon::Gpu(int number) const {
  return Get("/v1/status?limit=0")["gpus"][number];
}

std::string TestDaemon::Log(int id) const {
  return Get("/v1/jobs/" + std::to_string(id) + "/logs")["data"];
}

TestDaemon::Json TestDaemon::Await(int id, const std::string& state) const {
  Json job;
  const bool over = Eventually([&] {
    job = Job(id);
    return job["state"] == state || job.contains("ended");
  });
  if (!over || job["state"] != state) Fail("it is not " + state + ": " + job.dump());
  return job;
}

void TestDaemon::Write(const std::string& name, const std::string& bytes) const {
  if (!ReplaceWhole(work() / name, bytes, 0666)) Fail("cannot write " + name);
}

void TestDaemon::Replace(const std::string& program, const std::string& script) const {
  fs::create_directory(work() / "bin");
  if (!ReplaceWhole(work() / "bin" / program, "#!/bin/sh\n" + script, 0755))
    Fail("cannot write " + program);
}

std::string TestDaemon::Read(const std::string& name) const {
  return ReadWhole(work() / name).value_or("");
}

void TestDaemon::Fail(const std::string& message) const {
  throw std::runtime_error(message + (process_ ? "\nThe daemon's log:\n" + process_->err() : ""));
}

}  // namespace bulkhead

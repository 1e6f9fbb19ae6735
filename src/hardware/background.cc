#include "hardware/background.h"

#include <absl/cleanup/cleanup.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <system_error>
#include <thread>

namespace bulkhead {
namespace {

std::atomic<int> living_threads = 0;

void LeaveThreadsBehind(int status, void* /*unused*/) {
  if (living_threads == 0) return;
  std::cout.flush();
  std::clog.flush();
  std::fflush(nullptr);
  _exit(status);
}

}  // namespace

void GuardExit() { on_exit(LeaveThreadsBehind, nullptr); }

std::thread DeafThread(std::function<void()> work) {
  // A thread inherits its mask, so there is no moment at which a signal could reach it.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&] { pthread_sigmask(SIG_SETMASK, &before, nullptr); };
  return std::thread(std::move(work));
}

bool RunInBackground(std::function<void()> work) {
  static std::once_flag guarded;
  std::call_once(guarded, GuardExit);

  bool started = true;
  ++living_threads;
  try {
    DeafThread([work = std::move(work)]() mutable {
      work();
      work = nullptr;  // What it owns may call the driver as it goes.
      --living_threads;
    }).detach();
  } catch (const std::system_error&) {
    --living_threads;
    started = false;
  }
  return started;
}

}  // namespace bulkhead

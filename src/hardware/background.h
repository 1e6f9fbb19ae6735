// Threads beside the main one, and calls that may never return.
#pragma once

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "model/units.h"

namespace bulkhead {

// A thread that blocks every signal. Throws as `std::thread` does.
[[nodiscard]] std::thread DeafThread(std::function<void()> work);

// Runs `work` on such a thread that nobody joins, so `work` must own all
// that it touches. False if the system has no thread to give.
//
// If the process exits while such a thread lives, it flushes the standard streams and skips the
// destructors of older statics and libraries: they could wait for the call, or free what it uses.
[[nodiscard]] bool RunInBackground(std::function<void()> work);

// Makes all that exists now count as older. Call it after loading or initialising a library.
void GuardExit();

// Runs `work(0)` to `work(count - 1)` in the background, all at once. Gives up on those that are
// left when none has returned for `patience`, so calls that queue behind one lock all get a turn.
template <typename Work, typename Value = std::invoke_result_t<Work, std::size_t>>
[[nodiscard]] std::vector<std::optional<Value>> Gather(std::size_t count, Duration patience,
                                                       Work work) {
  struct Tray {
    Work work;
    std::vector<std::optional<Value>> values;
    std::size_t returned = 0;
    std::mutex mutex;
    std::condition_variable progress;
  };
  const std::shared_ptr<Tray> tray(
      new Tray{.work = std::move(work), .values = std::vector<std::optional<Value>>(count)});
  std::size_t started = 0;
  for (std::size_t i = 0; i < count; ++i) {
    started += RunInBackground([tray, i] {
      Value value = std::as_const(tray->work)(i);
      const std::lock_guard lock(tray->mutex);
      tray->values[i] = std::move(value);
      ++tray->returned;
      tray->progress.notify_one();
    });
  }
  std::unique_lock lock(tray->mutex);
  for (std::size_t seen = 0; seen < started; seen = tray->returned) {
    if (!tray->progress.wait_for(lock, std::chrono::milliseconds(patience.count()),
                                 [&] { return tray->returned > seen; })) {
      break;
    }
  }
  return tray->values;
}

// The same for one call.
template <typename Work>
[[nodiscard]] auto WithinPatience(Duration patience, Work work) {
  return Gather(1, patience, [work = std::move(work)](std::size_t) { return work(); }).front();
}

}  // namespace bulkhead

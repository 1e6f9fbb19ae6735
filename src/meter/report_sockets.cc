#include "meter/report_sockets.h"

#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <system_error>
#include <utility>

#include "hardware/background.h"

namespace bulkhead::meter {

ReportSockets::~ReportSockets() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_.get(), 1);
  thread_.join();
}

bool ReportSockets::Watch(int operation, int fd, bool wanted) const {
  epoll_event event{.events = wanted ? EPOLLIN : 0U, .data = {.fd = fd}};
  return epoll_ctl(epoll_.get(), operation, fd, &event) == 0;
}

Result<int> ReportSockets::Add(Descriptor socket) {
  constexpr std::string_view kCannot = "cannot listen for reports";
  if (!thread_.joinable()) {
    epoll_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    stop_ = Descriptor(eventfd(0, EFD_CLOEXEC));
    if (!Watch(EPOLL_CTL_ADD, stop_.get(), true)) return SystemError(kCannot);
    try {
      thread_ = DeafThread([this] { Listen(); });
    } catch (const std::system_error& error) {
      return SystemError(kCannot, error.code().value());
    }
  }
  const int key = socket.get();
  const std::lock_guard lock(mutex_);
  if (!Watch(EPOLL_CTL_ADD, key, true)) return SystemError(kCannot);
  trays_[key].socket = std::move(socket);
  return key;
}

void ReportSockets::Remove(int key) {
  const std::lock_guard lock(mutex_);
  // Closing would not do while a child that has yet to exec holds a copy.
  static_cast<void>(Watch(EPOLL_CTL_DEL, key, false));
  trays_.erase(key);
}

Delivery ReportSockets::Read(int key) {
  const std::lock_guard lock(mutex_);
  Tray& tray = trays_.at(key);
  Delivery delivery = std::exchange(tray.delivery, {});
  if (delivery.lines.empty()) return delivery;
  delivery.age =
      Duration((std::chrono::steady_clock::now() - tray.last) / std::chrono::milliseconds(1));
  if (delivery.too_much) static_cast<void>(Watch(EPOLL_CTL_MOD, key, true));
  return delivery;
}

void ReportSockets::Listen() {
  for (;;) {
    epoll_event event{};
    if (epoll_wait(epoll_.get(), &event, 1, -1) != 1) continue;
    if (event.data.fd == stop_.get()) return;
    const std::lock_guard lock(mutex_);
    if (const auto found = trays_.find(event.data.fd); found != trays_.end()) Drain(found->second);
  }
}

void ReportSockets::Drain(Tray& tray) const {
  constexpr int kAtOnce = 16;  // The owner may be waiting for the lock.
  std::array<char, 64 << 10> bytes;
  Delivery& delivery = tray.delivery;
  for (int i = 0; i < kAtOnce && !delivery.too_much; ++i) {
    const ssize_t size = recv(tray.socket.get(), bytes.data(), bytes.size(), 0);
    if (size < 0) return;
    tray.last = std::chrono::steady_clock::now();
    delivery.lines.append(bytes.data(), size).push_back('\n');
    delivery.too_much = delivery.lines.size() > kMostReportBytes;
  }
  if (delivery.too_much) static_cast<void>(Watch(EPOLL_CTL_MOD, tray.socket.get(), false));
}

}  // namespace bulkhead::meter

#include "kube/client/health.h"

#include <fmt/core.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include <array>
#include <atomic>
#include <deque>
#include <thread>
#include <vector>

#include "api/http_message.h"
#include "api/tcp.h"
#include "api/uptime.h"
#include "hardware/background.h"
#include "hardware/file.h"

namespace bulkhead::kube {
namespace {

// The oldest makes way, so clients that say nothing cannot keep a probe out.
constexpr std::size_t kMostProbers = 32;

struct Prober {
  Descriptor socket;
  HttpReader reader{HttpReader::Kind::kRequests, 0};
};

Result<Descriptor> ListenOnTcp(std::string_view address) {
  const std::string what = fmt::format("cannot listen for probes at {}", address);
  const std::optional<TcpAddress> parsed = TcpAddress::Parse(address);
  // A port alone would mean loopback, which no kubelet's probe reaches.
  if (parsed && address.find(':') != address.npos) return parsed->Listen(what);
  return tl::unexpected(Error{what + ": give an IP address and a port, as in 0.0.0.0:8080"});
}

}  // namespace

struct HealthPort::Parts {
  [[nodiscard]] std::pair<int, std::string_view> Verdict(const HttpMessage& request) const {
    const std::string path = request.target.substr(0, request.target.find('?'));
    if (request.method != "GET" || (path != "/healthz" && path != "/readyz"))
      return {404, "only GET /healthz and GET /readyz are served"};
    if (Uptime() - last_beat.load() >= stuck_after) return {503, "the main loop is stuck"};
    if (path == "/readyz" && !ready) return {503, "not ready"};
    return {200, "ok"};
  }

  // Returns whether the connection stays.
  bool Attend(Prober& prober) const {
    std::array<char, 4096> block;
    const ssize_t size = recv(prober.socket.get(), block.data(), block.size(), 0);
    if (size <= 0) return size < 0 && errno == EAGAIN;
    const HttpReader::Progress progress =
        prober.reader.Feed({block.data(), static_cast<std::size_t>(size)});
    if (progress != HttpReader::Progress::kWhole) return progress == HttpReader::Progress::kPartial;
    const auto [status, words] = Verdict(prober.reader.Take());
    const std::string body = fmt::format("\"{}\"\n", words);
    const std::string answer = ResponseHead(status, body.size(), /*keep_alive=*/false) + body;
    send(prober.socket.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
    return false;
  }

  void Serve() const {
    std::deque<Prober> probers;
    for (;;) {
      std::vector<pollfd> watched = {{stop.get(), POLLIN}, {listener.get(), POLLIN}};
      for (const Prober& prober : probers) watched.push_back({prober.socket.get(), POLLIN});
      poll(watched.data(), watched.size(), -1);
      if (watched[0].revents != 0) return;
      for (std::size_t i = probers.size(); i-- > 0;) {
        if (watched[i + 2].revents != 0 && !Attend(probers[i]))
          probers.erase(probers.begin() + static_cast<std::ptrdiff_t>(i));
      }
      if (watched[1].revents == 0) continue;
      if (Descriptor peer{
              accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)}) {
        if (probers.size() == kMostProbers) probers.pop_front();
        probers.push_back({std::move(peer)});
      } else {
        poll(watched.data(), 1, 100);  // Out of descriptors, the listener stays readable.
      }
    }
  }

  Duration stuck_after;
  Descriptor listener;
  Descriptor stop{eventfd(0, EFD_CLOEXEC)};
  std::atomic<Time> last_beat = Uptime();
  std::atomic<bool> ready = false;
  std::thread thread;
};

Result<std::unique_ptr<HealthPort>> HealthPort::Listen(std::string_view address,
                                                       Duration stuck_after) {
  Result<Descriptor> listener = ListenOnTcp(address);
  if (!listener) return tl::unexpected(listener.error());
  std::unique_ptr<Parts> parts(new Parts{stuck_after, *std::move(listener)});
  if (!parts->stop) return SystemError("cannot listen for probes");
  parts->thread = DeafThread([own = parts.get()] { own->Serve(); });
  return std::unique_ptr<HealthPort>(new HealthPort(std::move(parts)));
}

HealthPort::HealthPort(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

HealthPort::~HealthPort() {
  eventfd_write(parts_->stop.get(), 1);
  parts_->thread.join();
}

void HealthPort::Beat() { parts_->last_beat = Uptime(); }
void HealthPort::SetReady(bool ready) { parts_->ready = ready; }

int HealthPort::port() const {
  return TcpAddress::OfSocket(parts_->listener.get()).value_or(TcpAddress()).port();
}

}  // namespace bulkhead::kube

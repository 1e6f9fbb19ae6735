#include "listen/port.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <thread>

#include "api/tcp.h"
#include "api/uptime.h"
#include "api/url.h"
#include "hardware/background.h"
#include "listen/desk.h"
#include "listen/engine.h"
#include "listen/gate.h"
#include "listen/keys.h"

namespace bulkhead {
namespace {

constexpr Duration kSweepEvery(200);
constexpr Duration kRenewEvery = Seconds(1);
constexpr int kAcceptedAtOnce = 16;

struct Visit {
  // A dropped one has been shut down, and its engine has yet to notice.
  enum class Stage : std::uint8_t { kArriving, kWaiting, kReading, kDropped };

  std::string client;
  std::optional<uid_t> owner;
  const PortEngine* engine = nullptr;
  Stage stage = Stage::kArriving;
  Time deadline;  // Of the stage.
  Time active;    // When the stage began.

  std::string target;
  PortExchange exchange;  // While it waits, like the question.
  PortQuestion question;
  std::shared_ptr<PortAnswer> answer;
};
using enum Visit::Stage;

std::shared_ptr<PortAnswer> Shared(HttpResponse response) {
  return std::make_shared<PortAnswer>(PortAnswer{std::move(response)});
}

void WarnIfOpenToAll(const PortContent& content, const std::string& path) {
  struct stat file{};
  if (!path.empty() && stat(path.c_str(), &file) == 0 && (file.st_mode & S_IROTH) != 0)
    content.log(fmt::format("warning: {} is secret, but its mode lets every user read it", path));
}

}  // namespace

struct Port::Parts final : PortEngine::Host {
  Parts(PortOptions given, PortContent served, const PortLimits& bounds)
      : options(std::move(given)), content(std::move(served)), limits(bounds) {
    if (!content.log) content.log = [](std::string_view) {};
    for (const PortFile& file : content.files) {
      files[file.path] = Shared({200, std::string(file.bytes), file.content_type});
    }
  }

  Result<TcpAddress> Prepare() {
    const auto refuse = [&](std::string_view why) {
      return tl::unexpected(Error{fmt::format("--listen {}: {}", options.address, why)});
    };
    const std::optional<TcpAddress> address = TcpAddress::Parse(options.address);
    if (!address)
      return refuse("give a port, or an IP address and a port, as in 9400, :9400 or [::1]:9400");
    if (!address->loopback() && options.token_file.empty())
      return refuse("beyond loopback it needs --token-file; a port alone is on loopback");
    if (options.tls_cert.empty() != options.tls_key.empty())
      return refuse("--tls-cert and --tls-key go together");
    return RenewToken().and_then([&] { return RenewEngine(); }).map([&] { return *address; });
  }

  Result<void> RenewToken() {
    if (options.token_file.empty()) return {};
    return ReadPortToken(options.token_file).map([&](const std::string& token) {
      if (!gate.token.empty() && gate.token != token) content.log("the port has a new token");
      gate.token = token;
    });
  }

  // Connections stay with the engine, and so the certificate, that they began with.
  Result<void> RenewEngine() {
    Result<PortCertificate> read;
    if (!options.tls_cert.empty()) read = ReadPortCertificate(options.tls_cert, options.tls_key);
    if (!read) return tl::unexpected(read.error());
    if (!engines.empty() && *read == certificate) return {};
    Result<std::unique_ptr<PortEngine>> engine =
        PortEngine::Start(*read, limits.connections + 2 * kAcceptedAtOnce, *this);
    if (!engine) return tl::unexpected(engine.error());
    if (!engines.empty()) content.log("the port has a new certificate");
    engines.push_back(*std::move(engine));
    certificate = *std::move(read);
    return {};
  }

  void Renew() {
    if (now < next_renewal) return;
    next_renewal = now + kRenewEvery;
    const auto tell = [&](const Result<void>& renewed, std::string& last, std::string_view what) {
      const std::string trouble = renewed ? "" : renewed.error().message;
      if (std::exchange(last, trouble) != trouble && !renewed)
        content.log(fmt::format("warning: the port keeps its old {}: {}", what, trouble));
    };
    tell(RenewToken(), token_trouble, "token");
    tell(RenewEngine(), certificate_trouble, "certificate");
  }

  void Enter(Visit& visit, Visit::Stage stage, Duration allowed) const {
    if (visit.stage == kDropped) return;
    visit.stage = stage;
    visit.active = now;
    visit.deadline = now + allowed;
  }

  static void Drop(int socket, Visit& visit) {
    shutdown(socket, SHUT_RDWR);
    visit.stage = kDropped;
  }

  // Whoever has most gives up their stalest, so those who say nothing cannot keep others out.
  bool MakeRoomFor(const std::string& client) {
    std::map<std::string_view, int> counts;
    int all = 0;
    for (const auto& [socket, visit] : visits) {
      if (visit.stage == kDropped) continue;
      ++counts[visit.client];
      ++all;
    }
    const bool greedy = counts[client] >= limits.connections_per_client;
    if (!greedy && all < limits.connections) return true;
    const auto rank = [&](const Visit& visit) {
      return std::tuple(-counts[visit.client], visit.stage, visit.active);
    };
    std::pair<const int, Visit>* victim = nullptr;
    for (auto& entry : visits) {
      const Visit& visit = entry.second;
      if (visit.stage == kWaiting || visit.stage == kDropped) continue;
      if (greedy && visit.client != client) continue;
      if (victim == nullptr || rank(visit) < rank(victim->second)) victim = &entry;
    }
    if (victim != nullptr) Drop(victim->first, victim->second);
    return victim != nullptr;
  }

  void Accept() {
    for (int i = 0; i < kAcceptedAtOnce; ++i) {
      const int socket = accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK);
      if (socket < 0) {
        // Out of descriptors, the listener stays readable.
        if (errno != EAGAIN && errno != ECONNABORTED) deaf_until = now + kSweepEvery;
        return;
      }
      const std::optional<TcpAddress> peer = TcpAddress::OfPeer(socket);
      const std::optional<TcpAddress> own = TcpAddress::OfSocket(socket);
      Visit visit{.engine = engines.back().get()};
      if (peer && own && peer->loopback()) visit.owner = peer->OwnerTowards(*own);
      // Loopback has millions of addresses, and any user may take them all.
      if (peer && !peer->loopback()) visit.client = peer->Host();
      if (visit.owner) visit.client = std::to_string(*visit.owner);
      if (!peer || !MakeRoomFor(visit.client)) {
        close(socket);
        continue;
      }
      Enter(visit, kArriving, limits.arrival);
      visits[socket] = std::move(visit);
      if (!engines.back()->Take(socket)) visits.erase(socket);
    }
  }

  void Begun(int socket, std::string_view target) override { visits[socket].target = target; }
  void Closed(int socket) override { visits.erase(socket); }
  void Finished(int socket) override {
    const auto visit = visits.find(socket);
    if (visit != visits.end()) Enter(visit->second, kArriving, limits.arrival);
  }

  void Attend(PortExchange exchange) override {
    Visit& visit = visits[exchange.socket()];
    std::shared_ptr<PortAnswer> answer = std::exchange(visit.answer, nullptr);
    if (!answer) answer = AnswerAtOnce(exchange, visit);
    if (answer) {
      Enter(visit, kReading, limits.reading);
      return exchange.Send(answer, /*last=*/stopping || visit.engine != engines.back().get());
    }
    Enter(visit, kWaiting, limits.patience);
    visit.exchange = exchange;
    exchange.Hold();
  }

  // Null if the owner has been asked.
  std::shared_ptr<PortAnswer> AnswerAtOnce(PortExchange exchange, Visit& visit) {
    if (stopping || visit.stage == kDropped) return Unavailable("the port is closing");
    std::optional<Url> url = DecodeUrl(visit.target);
    if (!url) return Shared(ErrorResponse(400, "bad-request", "the URL is malformed"));
    const auto has = [&](const char* header) { return !exchange.Header(header).empty(); };
    const PortVisitor visitor{
        .owner = visit.owner,
        .host = exchange.Header("Host"),
        .authorization = exchange.Header("Authorization"),
        .forwarded = has("Forwarded") || has("Via") || has("X-Forwarded-For") || has("X-Real-IP")};
    if (std::ranges::count(content.paths, url->path) == 0) {
      if (const auto admitted = gate.AdmitToFiles(visitor); !admitted)
        return Shared(admitted.error());
      if (const auto file = files.find(url->path); file != files.end()) return file->second;
      return Shared(ErrorResponse(
          404, "not-found",
          fmt::format("this port serves only {}{}", files.empty() ? "" : "the page at /, ",
                      fmt::join(content.paths, ", "))));
    }
    const auto reader = gate.Admit(visitor);
    if (!reader) return Shared(reader.error());
    visit.question = {*reader, std::move(url->path), std::move(url->query)};
    if (const auto kept = recent.find(visit.question);
        kept != recent.end() && now < kept->second.second) {
      return kept->second.first;
    }
    if (desk.Ask(visit.question)) return nullptr;
    return Shared(ErrorResponse(429, "too-many", "too many of your requests wait; try again"));
  }

  static std::shared_ptr<PortAnswer> Unavailable(std::string_view why) {
    return Shared(ErrorResponse(503, "unavailable", why));
  }

  void Release(Visit& visit, std::shared_ptr<PortAnswer> answer) const {
    visit.answer = std::move(answer);
    Enter(visit, kReading, limits.reading);
    visit.exchange.Release();
  }

  void Deliver() {
    for (auto& [question, response] : desk.Collect()) {
      const std::shared_ptr<PortAnswer> answer = Shared(std::move(response));
      for (auto& [socket, visit] : visits) {
        if (visit.stage == kWaiting && visit.question == question) Release(visit, answer);
      }
      if (std::ssize(recent) < limits.connections) recent[question] = {answer, now + limits.reuse};
    }
  }

  void Sweep() {
    for (auto& [socket, visit] : visits) {
      if (visit.stage == kDropped || now < visit.deadline) continue;
      if (visit.stage == kWaiting) {
        Release(visit, Unavailable("the main loop has not got round to it; try again"));
      } else {
        Drop(socket, visit);
      }
    }
    std::erase_if(recent, [&](const auto& entry) { return now >= entry.second.second; });
    const PortEngine* const newest = engines.back().get();
    std::erase_if(engines, [&](const std::unique_ptr<PortEngine>& engine) {
      return engine.get() != newest && std::ranges::none_of(visits, [&](const auto& entry) {
               return entry.second.engine == engine.get();
             });
    });
  }

  void Run() {
    while (!stopping) {
      const bool deaf = now < deaf_until;
      std::vector<pollfd> watched = {
          {stop.get(), POLLIN}, {deaf ? -1 : listener.get(), POLLIN}, {desk.answered_fd(), POLLIN}};
      const bool idle = visits.empty() && recent.empty() && !deaf;
      Duration timeout = kSweepEvery;
      for (const std::unique_ptr<PortEngine>& engine : engines) {
        watched.push_back({engine->fd(), POLLIN});
        timeout = std::min(timeout, engine->Timeout().value_or(timeout));
      }
      poll(watched.data(), watched.size(), idle ? -1 : static_cast<int>(timeout.count()));
      now = Uptime();
      stopping = watched[0].revents != 0;
      if (!stopping) Renew();
      if (!stopping && watched[1].revents != 0) Accept();
      Deliver();
      Sweep();
      for (auto& [socket, visit] : visits) {
        if (stopping && visit.stage == kWaiting) Release(visit, Unavailable("the port is closing"));
      }
      for (const std::unique_ptr<PortEngine>& engine : engines) engine->Run();
    }
  }

  const PortOptions options;
  PortContent content;
  const PortLimits limits;
  PortDesk desk{limits.questions_per_reader};
  Descriptor listener;
  Descriptor stop{eventfd(0, EFD_CLOEXEC)};
  std::thread thread;

  // The rest is the thread's own.
  Time now = Uptime();
  Time next_renewal;
  Time deaf_until;
  bool stopping = false;
  PortGate gate{.by_user = content.by_user};
  PortCertificate certificate;
  std::string token_trouble;
  std::string certificate_trouble;
  std::map<std::string, std::shared_ptr<PortAnswer>> files;
  std::map<PortQuestion, std::pair<std::shared_ptr<PortAnswer>, Time>> recent;  // With its end.
  std::map<int, Visit> visits;
  std::vector<std::unique_ptr<PortEngine>> engines;  // The newest last.
};

Result<void> Port::Check(const PortOptions& options) {
  return Parts(options, {}, {}).Prepare().map([](const TcpAddress&) {});
}

Result<std::unique_ptr<Port>> Port::Open(const PortOptions& options, PortContent content,
                                         const PortLimits& limits) {
  const std::string what = "cannot listen at " + options.address;
  auto parts = std::make_unique<Parts>(options, std::move(content), limits);
  if (!parts->desk || !parts->stop) return SystemError(what);
  const Result<TcpAddress> address = parts->Prepare();
  if (!address) return tl::unexpected(address.error());
  Result<Descriptor> listener = address->Listen(what);
  if (!listener) return tl::unexpected(listener.error());
  parts->listener = *std::move(listener);

  const std::optional<TcpAddress> taken = TcpAddress::OfSocket(parts->listener.get());
  if (!taken) return SystemError(what);
  const bool tls = !options.tls_cert.empty();
  if (!tls && !address->loopback()) {
    parts->content.log(
        "warning: the token and the answers cross the network in the clear; give --tls-cert and "
        "--tls-key");
  }
  WarnIfOpenToAll(parts->content, options.token_file);
  WarnIfOpenToAll(parts->content, options.tls_key);
  parts->content.log(
      fmt::format("listening on http{}://{}:{}", tls ? "s" : "", taken->Host(), taken->port()));

  parts->thread = DeafThread([own = parts.get()] { own->Run(); });
  return std::unique_ptr<Port>(new Port(std::move(parts)));
}

Port::Port(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}

Port::~Port() {
  eventfd_write(parts_->stop.get(), 1);
  parts_->thread.join();
  parts_->engines.clear();
}

int Port::number() const { return TcpAddress::OfSocket(parts_->listener.get())->port(); }

int Port::fd() const { return parts_->desk.asked_fd(); }

void Port::Serve(const std::function<HttpResponse(const PortQuestion&)>& answer) {
  parts_->desk.Serve(answer);
}

}  // namespace bulkhead

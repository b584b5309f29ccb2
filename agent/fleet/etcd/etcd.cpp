#include "agent/fleet/etcd/etcd.h"

#include "agent/fleet/etcd/http.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

/// Short, so that a request can still reach another member when one is frozen.
constexpr Millis call_timeout = 1500ms;
constexpr std::size_t most_calls = 16;
constexpr Micros login_pause = 250ms;
constexpr Micros log_pause = 10s;

std::vector<std::string> headers_for(const gateway::Query& query, const std::string& token) {
  std::vector<std::string> headers;
  // Without a leader, fail at once; a watch would otherwise just go silent.
  if (query.path != std::string_view(gateway::list_members().path))
    headers.emplace_back("Grpc-Metadata-hasleader: true");
  if (!token.empty()) headers.push_back("Authorization: " + token);
  return headers;
}

}  // namespace

Call::Call(Etcd& etcd, const std::string& url, const gateway::Query& query, bool stream)
    : etcd_(etcd),
      url_(url),
      token_(etcd.token_),
      stream_(stream),
      transfer_(std::make_unique<Transfer>(*etcd.http_, format("{}/v3/{}", url, query.path),
                                           query.body, headers_for(query, token_),
                                           stream ? 0ms : call_timeout)) {
  if (!stream_) ++etcd_.calls_;
}

Call::~Call() {
  if (!stream_) --etcd_.calls_;
}

BootTime Call::started() const { return transfer_->started(); }
BootTime Call::ended() const { return transfer_->ended(); }
std::optional<WallTime> Call::date() const { return transfer_->date(); }

gateway::Answer Call::judge(gateway::Answer answer) {
  if (!answer.error) return answer;
  const bool stale_token = answer.error->find("auth token") != std::string::npos ||
                           answer.error->find("auth store") != std::string::npos;
  if (stale_token) {
    if (token_ == etcd_.token_) etcd_.token_.clear();
  } else {
    etcd_.failed(url_, *answer.error);
  }
  return answer;
}

std::optional<gateway::Answer> Call::take() {
  if (!transfer_->done()) return std::nullopt;
  const auto failure = transfer_->failure();
  return judge(failure ? gateway::Answer{.error = failure} : gateway::parse(transfer_->body));
}

std::optional<gateway::Answer> Call::take_line() {
  // A member that has failed another call may be frozen, and then its stream is silent.
  if (url_ != etcd_.url()) return gateway::Answer{.error = "the endpoint has changed"};
  if (const std::size_t end = transfer_->body.find('\n'); end != std::string::npos) {
    auto answer = gateway::parse(std::string_view(transfer_->body).substr(0, end));
    transfer_->body.erase(0, end + 1);
    return judge(std::move(answer));
  }
  if (!transfer_->done()) return std::nullopt;
  return judge({.error = transfer_->failure().value_or(
                    gateway::parse(transfer_->body).error.value_or("a watch ended"))});
}

Etcd::Etcd(agent::Loop& loop, EtcdSettings settings, Logger log)
    : settings_(std::move(settings)),
      log_(std::move(log)),
      http_(std::make_unique<Http>(loop, settings_.tls)) {}

Etcd::~Etcd() = default;

void Etcd::failed(const std::string& endpoint, const std::string& why) {
  if (endpoint != url()) return;
  ++failures_;
  trouble_ = printable(format("{}: {}", endpoint, why));
  current_ = (current_ + 1) % settings_.urls.size();
  if (boot_now() < quiet_until_) return;
  quiet_until_ = boot_now() + log_pause;
  log_(Priority::warning, format("etcd at {}", trouble_));
}

void Etcd::poll() {
  if (const auto answer = login_ ? login_->take() : std::nullopt) {
    token_ = answer->token;
    login_.reset();
    login_at_ = boot_now() + login_pause;
  }
  if (!logged_in() && !login_ && boot_now() >= login_at_)
    login_ = call(gateway::authenticate(settings_.user, settings_.password));
}

std::optional<BootTime> Etcd::wake_at() const {
  return logged_in() || login_ ? std::nullopt : std::optional(login_at_);
}

bool Etcd::ready() const { return logged_in() && calls_ < most_calls; }

std::unique_ptr<Call> Etcd::call_at(const std::string& endpoint, const gateway::Query& query) {
  return std::make_unique<Call>(*this, endpoint, query, false);
}

std::unique_ptr<Call> Etcd::stream(const gateway::Query& query) {
  return std::make_unique<Call>(*this, url(), query, true);
}

}  // namespace nodelock::fleet

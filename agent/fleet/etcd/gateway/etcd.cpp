#include "agent/fleet/etcd/gateway/etcd.h"

#include "agent/fleet/etcd/gateway/gateway.h"
#include "agent/fleet/http/http.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {
namespace {

std::unique_ptr<Transfer> post(Http& http, const std::string& url, gateway::Message message,
                               const std::vector<std::string>& headers, Millis timeout) {
  return std::make_unique<Transfer>(http, url, format("/v3/{}", message.path),
                                    std::move(message.body), headers, timeout);
}

// Without a leader, fail at once. A watch would otherwise just go silent.
constexpr const char* needs_leader = "Grpc-Metadata-hasleader: true";

}  // namespace

Etcd::Etcd(agent::Loop& loop, const Access& access)
    : access_(access), http_(std::make_unique<Http>(loop, access)) {}

Etcd::~Etcd() = default;

void Etcd::send(Outgoing call) {
  const CallId id = call.id;
  start(open_[id] = {std::move(call)});
}

void Etcd::break_off(CallId id) { open_.erase(id); }

void Etcd::start(Open& open) {
  const kv::Query& query = open.call.query;
  std::vector<std::string> headers;
  if (!std::holds_alternative<kv::ListMembers>(query)) headers.emplace_back(needs_leader);
  if (!token_.empty()) headers.push_back("Authorization: " + token_);
  open.token = token_;
  open.transfer = post(*http_, open.call.url, gateway::encode(query), headers,
                       std::holds_alternative<kv::Watch>(query) ? 0ms : call_timeout);
  if (std::holds_alternative<kv::GetStatus>(query)) {
    open.metrics = std::make_unique<Transfer>(*http_, open.call.url, "/metrics", "",
                                              std::vector<std::string>(), 1s, "GET");
    open.metrics->ask_for_certificate();
  }
}

std::vector<std::pair<CallId, kv::Reply>> Etcd::take_replies() {
  if (login_ && login_->done()) finish_login();
  for (auto next = open_.begin(); next != open_.end();)
    next = collect(next->second) ? open_.erase(next) : std::next(next);
  return std::exchange(replies_, {});
}

bool Etcd::collect(Open& open) {
  if (std::holds_alternative<kv::Watch>(open.call.query)) {
    for (std::size_t end = 0;
         open.transfer && (end = open.transfer->body.find('\n')) != std::string::npos;) {
      const std::string line = open.transfer->body.substr(0, end);
      open.transfer->body.erase(0, end + 1);
      if (take_answer(open, line)) return true;
    }
  }
  if (!open.transfer || !open.transfer->done() || (open.metrics && !open.metrics->done()))
    return false;
  const auto failure = open.transfer->failure();
  if (!failure && !open.transfer->body.empty())
    return take_answer(open, std::string(open.transfer->body));
  replies_.push_back({open.call.id,
                      {kv::Fault{.message = failure.value_or("it has closed the connection"),
                                 .about_certificates = open.transfer->failed_on_certificates()}}});
  return true;
}

/// Returns whether the call is over.
bool Etcd::take_answer(Open& open, std::string_view body) {
  const bool is_watch = std::holds_alternative<kv::Watch>(open.call.query);
  gateway::Answer answer = gateway::parse(body);
  kv::Reply& reply = answer.reply;
  // Some versions of etcd deny a watch, where they would ask any other call to log in.
  const bool denied = reply.fault && reply.fault->code == Code::denied &&
                      !access_.credentials.empty() && (is_watch || open.token.empty());
  if (answer.login == gateway::Login::needed && access_.credentials.empty()) {
    reply.fault = {kv::Fault::Kind::refused, "etcd has its authentication on; set etcd-credentials",
                   Code::denied};
  } else if ((answer.login != gateway::Login::fine || denied) &&
             !std::exchange(open.retried, true)) {
    if (open.token != token_) {
      start(open);
      return false;
    }
    token_.clear();
    reply.fault = log_in(open.call.url);
    open.transfer.reset();
    if (!reply.fault) return false;
  }
  if (!is_watch && !reply.fault) reply.date = open.transfer->date();
  if (open.metrics) add_figures(reply, open);
  const bool over = !is_watch || reply.fault;
  replies_.emplace_back(open.call.id, std::move(reply));
  return over;
}

/// Some versions of etcd give their status only to root, and their metrics to anyone.
void Etcd::add_figures(kv::Reply& reply, const Open& open) const {
  const std::string& metrics = open.metrics->body;
  reply.quota_bytes = gateway::bytes_in(metrics, "etcd_server_quota_backend_bytes");
  if (!reply.database_bytes)
    reply.database_bytes = gateway::bytes_in(metrics, "etcd_mvcc_db_total_size_in_bytes");
  if (!reply.quota_bytes || !reply.database_bytes)
    reply.warnings.emplace_back(
        "etcd does not say how much of its quota it has used, so watch that in another way");
  if (is_plain_to_another_host(open.call.url)) {
    reply.warnings.push_back(
        format("{} is reached by plain HTTP, so any host on the way can give orders; set etcd up "
               "with 'nodelock-fleet init', or with TLS",
               open.call.url));
  }
  const std::map<std::string, std::optional<WallTime>> ends{
      {"etcd's certificate", open.metrics->certificate_ends()},
      {"the certificate in " + access_.ca, end_of_certificates(access_.ca)},
      {"the certificate in " + access_.certificate, end_of_certificates(access_.certificate)}};
  for (const auto& [what, end] : ends) {
    if (end && *end < wall_now() + 61 * 24h)
      reply.warnings.push_back(
          format("{} ends at {}; renew it before then", what, format_utc(*end)));
  }
}

std::optional<kv::Fault> Etcd::log_in(const std::string& url) {
  if (login_) return std::nullopt;
  try {
    const Credentials credentials = read_credentials(access_.credentials);
    if (std::exchange(tried_, credentials) != credentials) login_back_off_.succeeded();
  } catch (const Failure& failure) {
    return kv::Fault{kv::Fault::Kind::not_now, failure.what()};
  }
  if (boot_now() < login_back_off_.next_try()) return login_fault_;
  login_ = post(*http_, url, gateway::authenticate(tried_.user, tried_.password), {needs_leader},
                call_timeout);
  return std::nullopt;
}

void Etcd::finish_login() {
  const auto failure = login_->failure();
  const gateway::Answer answer =
      failure ? gateway::Answer{{kv::Fault{.message = *failure,
                                           .about_certificates = login_->failed_on_certificates()}}}
              : gateway::parse(login_->body);
  login_.reset();
  token_ = answer.token;
  const auto& fault =
      answer.login == gateway::Login::not_enabled ? std::nullopt : answer.reply.fault;
  if (!fault) login_back_off_.succeeded();
  if (fault && fault->kind != kv::Fault::Kind::unknown) {
    login_fault_ = *fault;
    // Twice, so that a wrong password soon costs nothing.
    login_back_off_.failed(boot_now());
    login_back_off_.failed(boot_now());
  }
  std::erase_if(open_, [&](const auto& entry) {
    if (entry.second.transfer || !fault) return false;
    replies_.push_back({entry.first, {fault}});
    return true;
  });
  for (auto& [id, open] : open_) {
    if (!open.transfer) start(open);
  }
}

}  // namespace nodelock::fleet

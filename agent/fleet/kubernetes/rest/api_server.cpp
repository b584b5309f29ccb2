#include "agent/fleet/kubernetes/rest/api_server.h"

#include "agent/fleet/http/http.h"
#include "agent/fleet/kubernetes/rest/rest_json.h"
#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::fleet::kube {

void add_in_cluster(ServerSettings& settings) {
  const std::string account = "/var/run/secrets/kubernetes.io/serviceaccount/";
  const auto host = environment("KUBERNETES_SERVICE_HOST");
  const auto name_space = read_file(account + "namespace");
  if (!host || !name_space) {
    throw Failure(Code::invalid,
                  "in-cluster works only in a pod that has its service account mounted; elsewhere, "
                  "give the API server's URL");
  }
  const bool is_ipv6 = host->find(':') != std::string::npos;
  settings.url = format("https://{}:{}", is_ipv6 ? format("[{}]", *host) : *host,
                        environment("KUBERNETES_SERVICE_PORT").value_or("443"));
  if (settings.ca.empty()) settings.ca = account + "ca.crt";
  if (settings.token_file.empty()) settings.token_file = account + "token";
  if (settings.name_space.empty()) settings.name_space = trim(*name_space);
}

ApiServer::ApiServer(agent::Loop& loop, ServerSettings settings)
    : settings_(std::move(settings)),
      http_(std::make_unique<Http>(loop, Access{.ca = settings_.ca})) {}

ApiServer::~ApiServer() = default;

void ApiServer::send(const Outgoing& call) {
  Message message = message_for(call.query, settings_.name_space);
  const bool is_watch = std::holds_alternative<Follow>(call.query);
  std::vector<std::string> headers{"User-Agent: nodelock"};
  // Without a token, the server's refusal says what is wrong.
  if (const std::string token =
          token_in(read_file(settings_.token_file, limits::config_bytes).value_or(""));
      !token.empty())
    headers.push_back("Authorization: Bearer " + token);
  open_[call.id] = {is_watch, std::make_unique<Transfer>(
                                  *http_, settings_.url, message.path, std::move(message.body),
                                  headers, is_watch ? 0ms : call_timeout, message.method)};
}

void ApiServer::break_off(CallId id) { open_.erase(id); }

std::vector<std::pair<CallId, Reply>> ApiServer::take_replies() {
  std::vector<std::pair<CallId, Reply>> replies;
  std::erase_if(open_, [&](const auto& entry) {
    const auto& [id, open] = entry;
    Transfer& transfer = *open.transfer;
    const bool is_stream = open.is_watch && transfer.status() == 200;
    for (std::size_t end = 0; is_stream && (end = transfer.body.find('\n')) != std::string::npos;) {
      replies.emplace_back(id, event_in(std::string_view(transfer.body).substr(0, end)));
      transfer.body.erase(0, end + 1);
    }
    if (!transfer.done()) return false;
    Reply reply{0, transfer.failure().value_or("the watch has ended")};
    if (!transfer.failure() && !is_stream) {
      reply = reply_in(transfer.status(), transfer.body);
      reply.date = reply.status != 0 ? transfer.date() : std::nullopt;
      reply.retry_after = transfer.retry_after();
    }
    replies.emplace_back(id, std::move(reply));
    return true;
  });
  return replies;
}

}  // namespace nodelock::fleet::kube

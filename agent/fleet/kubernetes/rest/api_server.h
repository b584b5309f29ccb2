// Carries calls to the API server, and brings the replies back.
#pragma once

#include <memory>

#include "agent/fleet/http/access.h"
#include "agent/fleet/kubernetes/api.h"
#include "agent/server/loop.h"

namespace nodelock::fleet {
class Http;
class Transfer;
}  // namespace nodelock::fleet

namespace nodelock::fleet::kube {

struct ServerSettings {
  std::string url;
  std::string ca;
  std::string token_file;  ///< it is read for each call, since the kubelet replaces it
  std::string name_space;
};

/// Fills in what a pod is told about its cluster. Throws Failure(invalid) outside a pod.
void add_in_cluster(ServerSettings& settings);

class ApiServer {
 public:
  ApiServer(agent::Loop& loop, ServerSettings settings);
  ~ApiServer();

  void send(const Outgoing& call);
  void break_off(CallId id);
  /// The replies that have come, in their order.
  std::vector<std::pair<CallId, Reply>> take_replies();

 private:
  struct Open {
    bool is_watch = false;
    std::unique_ptr<Transfer> transfer;
  };

  ServerSettings settings_;
  std::unique_ptr<Http> http_;
  std::map<CallId, Open> open_;
};

}  // namespace nodelock::fleet::kube

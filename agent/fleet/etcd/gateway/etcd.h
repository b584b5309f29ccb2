// Carries calls to etcd and brings the replies back, and logs in when etcd asks for that.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "agent/fleet/etcd/link.h"
#include "agent/fleet/http/access.h"
#include "agent/server/loop.h"
#include "protocol/base/back_off.h"

namespace nodelock::fleet {

class Http;
class Transfer;

class Etcd {
 public:
  Etcd(agent::Loop& loop, const Access& access);
  ~Etcd();

  void send(Outgoing call);
  void break_off(CallId id);
  /// The replies that have come, in their order.
  std::vector<std::pair<CallId, kv::Reply>> take_replies();

 private:
  struct Open {
    Outgoing call;
    std::string token;
    bool retried = false;
    std::unique_ptr<Transfer> transfer;  ///< null while the call waits for a login
    std::unique_ptr<Transfer> metrics;   ///< beside a call for the status, which lacks the quota
  };

  void start(Open& open);
  /// Returns whether the call is over.
  bool collect(Open& open);
  bool take_answer(Open& open, std::string_view body);
  void add_figures(kv::Reply& reply, const Open& open) const;
  /// Returns why there can be no login now, or nothing.
  std::optional<kv::Fault> log_in(const std::string& url);
  void finish_login();

  Access access_;
  std::unique_ptr<Http> http_;
  std::map<CallId, Open> open_;
  std::vector<std::pair<CallId, kv::Reply>> replies_;

  std::string token_;
  std::unique_ptr<Transfer> login_;
  Credentials tried_;
  kv::Fault login_fault_;
  BackOff login_back_off_{30s};  ///< checking a password costs etcd a tenth of a second
};

}  // namespace nodelock::fleet

// The way to etcd: which endpoint is in use, and who we are there.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "agent/fleet/etcd/gateway.h"
#include "agent/fleet/etcd/tls.h"
#include "agent/server/loop.h"
#include "protocol/program/log.h"

namespace nodelock::fleet {

struct EtcdSettings {
  std::vector<std::string> urls;
  Tls tls;
  std::string user;  ///< empty for no authentication
  std::string password;
};

/// How long to leave etcd alone after a failed call.
constexpr Micros retry_pause = 100ms;

class Etcd;
class Http;
class Transfer;

/// One attempt at one endpoint. A failed write may have been applied all the same.
class Call {
 public:
  Call(Etcd& etcd, const std::string& url, const gateway::Query& query, bool stream);
  ~Call();

  /// For a plain call: the answer, once.
  std::optional<gateway::Answer> take();
  /// For a stream: the next line. After an error there are no more.
  std::optional<gateway::Answer> take_line();

  BootTime started() const;
  BootTime ended() const;
  /// The member's clock, to the second.
  std::optional<WallTime> date() const;

 private:
  gateway::Answer judge(gateway::Answer answer);

  Etcd& etcd_;
  std::string url_;
  std::string token_;
  bool stream_;
  std::unique_ptr<Transfer> transfer_;
};

class Etcd {
 public:
  Etcd(agent::Loop& loop, EtcdSettings settings, Logger log);
  ~Etcd();

  /// Logs in when that is needed. Call it first in each turn.
  void poll();
  std::optional<BootTime> wake_at() const;

  /// Whether a call may start now. If not, a later turn will come when it may.
  bool ready() const;
  std::unique_ptr<Call> call(const gateway::Query& query) { return call_at(url(), query); }
  std::unique_ptr<Call> call_at(const std::string& endpoint, const gateway::Query& query);
  std::unique_ptr<Call> stream(const gateway::Query& query);

  const std::vector<std::string>& urls() const { return settings_.urls; }
  /// What last went wrong.
  const std::string& trouble() const { return trouble_; }
  std::int64_t failures() const { return failures_; }

 private:
  friend class Call;

  const std::string& url() const { return settings_.urls.at(current_); }
  bool logged_in() const { return settings_.user.empty() || !token_.empty(); }
  void failed(const std::string& endpoint, const std::string& why);

  EtcdSettings settings_;
  Logger log_;
  std::unique_ptr<Http> http_;
  std::size_t current_ = 0;
  std::size_t calls_ = 0;
  std::string token_;
  std::string trouble_ = "it has not answered yet";
  std::int64_t failures_ = 0;
  BootTime login_at_;
  BootTime quiet_until_;
  std::unique_ptr<Call> login_;
};

}  // namespace nodelock::fleet

// A store, together with what carries its calls over the network.
#pragma once

#include "agent/fleet/etcd/etcd_store.h"
#include "agent/fleet/etcd/gateway/etcd.h"
#include "agent/fleet/kubernetes/lease_store.h"
#include "agent/fleet/kubernetes/rest/api_server.h"
#include "protocol/os/system.h"

namespace nodelock::fleet {

class Carrier {
 public:
  virtual ~Carrier() = default;

  virtual store::Store& store() = 0;
  virtual void bring_replies() = 0;
  virtual void send_calls(BootTime now) = 0;
};

class EtcdCarrier final : public Carrier {
 public:
  EtcdCarrier(agent::Loop& loop, const EtcdSettings& settings, const Access& access)
      : etcd_(loop, access), store_(settings) {}

  store::Store& store() override { return store_; }
  void bring_replies() override {
    for (auto& [id, reply] : etcd_.take_replies()) store_.receive(id, std::move(reply), boot_now());
  }
  void send_calls(BootTime now) override {
    for (const CallId id : store_.take_broken_off()) etcd_.break_off(id);
    for (Outgoing& call : store_.take_outgoing(now)) etcd_.send(std::move(call));
  }

 private:
  Etcd etcd_;
  EtcdStore store_;
};

class KubernetesCarrier final : public Carrier {
 public:
  KubernetesCarrier(agent::Loop& loop, const kube::ServerSettings& settings, const core::Node& node,
                    Token first_token)
      : server_(loop, settings), store_(node, first_token) {}

  store::Store& store() override { return store_; }
  void bring_replies() override {
    store_.set_wall_clock(wall_now(), boot_now());
    for (auto& [id, reply] : server_.take_replies())
      store_.receive(id, std::move(reply), boot_now());
  }
  void send_calls(BootTime now) override {
    for (const kube::CallId id : store_.take_broken_off()) server_.break_off(id);
    for (const kube::Outgoing& call : store_.take_outgoing(now)) server_.send(call);
  }

 private:
  kube::ApiServer server_;
  kube::LeaseStore store_;
};

}  // namespace nodelock::fleet

// nodelock-load: one load generator for nodelockd and Redis, so that the client is not what
// differs. Each client has its own connection and one request in flight.
#include <sys/epoll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/options.h"
#include "protocol/wire/codec.h"
#include "protocol/wire/frame.h"

namespace nodelock::bench {
namespace {

struct Job {
  std::string socket;
  std::string work = "cycle";
  bool redis = false;
  std::int64_t clients = 1;
  std::int64_t requests = 0;
  Millis duration = 1s;
};

class Link {
 public:
  explicit Link(const Job& job) : redis_(job.redis), socket_(socket(AF_UNIX, SOCK_STREAM, 0)) {
    const sockaddr_un address = socket_address(job.socket);
    if (connect(fd(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
      throw Failure(Code::unavailable, "cannot connect to " + job.socket);
    }
  }

  int fd() const { return socket_.get(); }

  void acquire(const std::string& name, const std::string& owner, Millis wait = 0ms) {
    redis_ ? command({"SET", name, owner, "NX", "PX", "3600000"})
           : request(Acquire{.name = name, .owner = owner, .ttl = 1h, .wait = wait});
  }
  /// For Redis a bare DEL, which is cheaper than the script that would check the owner.
  void release(const std::string& name, const std::string& owner) {
    redis_ ? command({"DEL", name}) : request(Release{name, {.owner = owner}});
  }
  void status(const std::string& name) { redis_ ? command({"PTTL", name}) : request(Status{name}); }
  void request(const Request& request) {
    output_.clear();
    encode_request(output_, 1, request);
    write_all(fd(), output_);
  }

  /// Reads one answer, which must be a success. They are small enough to come whole.
  void receive() const {
    std::array<char, 4096> bytes;
    const std::string_view answer(bytes.data(),
                                  std::max<ssize_t>(read(fd(), bytes.data(), bytes.size()), 0));
    const bool good =
        redis_ ? answer == "+OK\r\n" || (answer.size() > 3 && answer[0] == ':' && answer[1] >= '1')
               : answer.starts_with("\x94\x01\x01\xc0") &&
                     frame_length(answer, reply_frame) == answer.size();
    if (!good) throw Failure(Code::protocol, "a request failed: " + printable(answer));
  }

 private:
  void command(std::initializer_list<std::string_view> words) {
    output_ = format("*{}\r\n", words.size());
    for (const auto word : words)
      output_.append(1, '$')
          .append(std::to_string(word.size()))
          .append("\r\n")
          .append(word)
          .append("\r\n");
    write_all(fd(), output_);
  }

  bool redis_;
  Fd socket_;
  std::string output_;
};

/// Requests a second. Names are unique and spread evenly, and a cycle is two requests.
double throughput(const Job& job) {
  struct Client {
    Link link;
    std::string name;
    bool holds = false;
  };
  const Fd poller(epoll_create1(0));
  std::uint64_t serial = random_number();
  const std::string owner = format("bench-{:016x}", serial);
  const auto next = [&](Client& client) {
    if (client.holds && job.work == "status") {
      client.link.status(client.name);
    } else if (client.holds && job.work == "cycle") {
      client.link.release(client.name, owner);
      client.holds = false;
    } else {
      client.name = format("lock/{:016x}", ++serial * 0x9e3779b97f4a7c15);
      client.link.acquire(client.name, owner);
      client.holds = true;
    }
  };

  std::vector<Client> clients;
  clients.reserve(job.clients);
  while (std::ssize(clients) < job.clients) {
    epoll_event event{.events = EPOLLIN, .data = {.ptr = &clients.emplace_back(Client{Link(job)})}};
    epoll_ctl(poller.get(), EPOLL_CTL_ADD, clients.back().link.fd(), &event);
  }
  const BootTime start = boot_now();
  std::for_each(clients.begin(), clients.end(), next);
  std::int64_t sent = job.clients;
  for (std::int64_t done = 0; done < sent;) {
    std::array<epoll_event, 64> ready;
    const int count = epoll_wait(poller.get(), ready.data(), ready.size(), -1);
    const bool in_time = job.requests > 0 || boot_now() < start + job.duration;
    for (int i = 0; i < count; ++i, ++done) {
      Client& client = *static_cast<Client*>(ready.at(i).data.ptr);
      client.link.receive();
      const bool wanted = in_time && (job.requests == 0 || sent < job.requests);
      if (!wanted && !(job.work == "cycle" && client.holds)) continue;
      next(client);
      ++sent;
    }
  }
  return static_cast<double>(sent) / std::chrono::duration<double>(boot_now() - start).count();
}

/// The median, in microseconds, of an uncontended acquire, or of a release until the waiter's
/// grant.
double latency(const Job& job) {
  std::array<Link, 2> links{Link(job), Link(job)};
  const std::array<std::string, 2> owners{"one", "other"};
  const std::string name = format("lock/{:016x}", random_number());
  std::vector<Micros> samples;
  const bool handover = job.work == "handover";
  std::size_t holder = 0;
  links[0].acquire(name, owners[0]);
  links[0].receive();
  for (const BootTime end = boot_now() + job.duration; boot_now() < end; holder = 1 - holder) {
    Link& next = links.at(1 - holder);
    if (handover) {
      next.acquire(name, owners.at(1 - holder), wait_forever);
      next.request(Ping{});  // answered once the acquire is in the queue
      next.receive();
    }
    BootTime start = boot_now();
    links.at(holder).release(name, owners.at(holder));
    if (!handover) {
      links.at(holder).receive();
      start = boot_now();
      next.acquire(name, owners.at(1 - holder));
    }
    next.receive();
    samples.push_back(boot_now() - start);
    if (handover) links.at(holder).receive();
  }
  links.at(holder).release(name, owners.at(holder));
  links.at(holder).receive();
  std::sort(samples.begin(), samples.end());
  return static_cast<double>(samples.at(samples.size() / 2).count());
}

double measure(std::vector<std::string> arguments) {
  Job job;
  Options options("nodelock-load", "Prints requests a second, or a median in microseconds.", "");
  options.text("SOCKET", "", job.socket, "The server's Unix socket");
  options.text("WORK", "", job.work, "cycle, status or fill; acquire or handover");
  options.flag("--redis", job.redis, "The server is Redis");
  options.number("--clients", job.clients, "Connections (1)", 1);
  options.number("--requests", job.requests, "Stop after this many, not after a time", 1);
  options.duration("--duration", job.duration, "How long to run (1s)", 1ms);
  options.parse(std::move(arguments));
  return job.work == "acquire" || job.work == "handover" ? latency(job) : throughput(job);
}

}  // namespace
}  // namespace nodelock::bench

int main(int argc, char** argv) {
  return nodelock::exit_code_of([&] {
    std::printf("%.1f\n", nodelock::bench::measure({argv + 1, argv + argc}));
    return 0;
  });
}

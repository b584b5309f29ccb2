// The store's calls for notes. Each cell is one Lease, and its renewTime is the sign of life.
#include "agent/fleet/kubernetes/operation.h"

namespace nodelock::fleet::kube {
namespace {

core::Instant instant_of(WallTime time) { return core::Instant{time.time_since_epoch()}; }

store::NoteCell cell_of(const Lease& lease) {
  return {.suffix = lease.annotation("id") + '\0' + lease.annotation("part"),
          .bytes = lease.annotation("note"),
          .touched_at = instant_of(lease.renewed.value_or(WallTime{})),
          .of_a_node = lease.owner.has_value(),
          .version = lease};
}

/// A cell is created empty, so a write that has timed out never creates a note.
class Getting final : public Operation {
 public:
  Getting(Shared& shared, const store::GetNote& get)
      : Operation(shared), is_own_row_(get.is_own_row) {
    const std::size_t end = get.suffix.find('\0');
    empty_ = empty_note(get.topic, get.suffix.substr(0, end), get.suffix.substr(end + 1),
                        shared.rough_time());
  }

 private:
  enum class Step : std::uint8_t { fetching, finding_node, creating };

  void go_on() override {
    const auto known = shared_.own_rows.extract(empty_.name);
    if (!known) return ask(Get{empty_.name});
    result = {.cells = {cell_of(known.mapped())}};
    // A wrong time would make the node look silent, or alive.
    if (std::chrono::abs(shared_.rough_time() - shared_.link.clocks.own(shared_.now)) <=
        2 * allowed_difference)
      result->rough_time = {instant_of(shared_.rough_time())};
  }

  void create() {
    step_ = Step::creating;
    ask(Create{empty_});
  }

  /// A row belongs to its Node, and so goes with it. If the Node has been deleted, the new row
  /// names it all the same, and is soon removed again.
  void on_node(const Reply& reply) {
    if (reply.is_good()) shared_.own_node = {lower(shared_.node.name), reply.leases.at(0).uid};
    if (reply.status == 403)
      shared_.warnings.push_back(
          printable("this node's row will outlast its Node: " + reply.message));
    empty_.owner = shared_.own_node;
    if (reply.is_good() || reply.is_missing() || reply.status == 403) return create();
    result = failure_of(reply);
  }

  void on_reply(const Reply& reply) override {
    if (step_ == Step::finding_node) return on_node(reply);
    if (reply.is_good()) {
      result = {.cells = {cell_of(reply.leases.at(0))}};
    } else if (!reply.is_missing()) {
      result = failure_of(reply);
    } else if (step_ == Step::creating) {
      result = {store::Outcome::refused, {Code::unavailable, printable(reply.message)}};
    } else if (is_own_row_) {
      step_ = Step::finding_node;
      ask(GetNode{lower(shared_.node.name)});
    } else {
      create();
    }
  }

  bool is_own_row_;
  Lease empty_;
  Step step_ = Step::fetching;
};

/// Lists the notes, and then follows their changes. If the caller knows what the last wait has
/// seen, this one goes on from there.
class AwaitingNotes final : public Operation {
 public:
  AwaitingNotes(Shared& shared, const store::AwaitNotes& await)
      : Operation(shared),
        labels_(labels_of_notes(await.topic, await.id)),
        is_of_a_topic_(!await.id),
        known_(await.version) {}

 private:
  void go_on() override {
    const auto last = shared_.topics.find(labels_);
    if (last == shared_.topics.end() || version_of(last->second) != known_)
      return ask(Select{labels_});
    seen_ = last->second;
    follow();
  }

  void on_reply(const Reply& reply) override {
    if (!reply.is_good()) {
      shared_.topics.erase(labels_);
      result = failure_of(reply);
      return;
    }
    for (const Lease& lease : reply.leases) {
      seen_.fingerprints[lease.name] = fingerprint(lease.annotation("note"));
      if (reply.is_deletion || lease.annotation("note").empty())
        seen_.fingerprints.erase(lease.name);
    }
    if (!reply.next.empty()) return ask(Select{labels_, reply.next});

    seen_.as_of = reply.version.empty() ? reply.leases.at(0).version : reply.version;
    if (version_of(seen_) != known_) {
      // More changes may have followed this one, and a watch would show them one at a time.
      shared_.topics.erase(labels_);
      result = {.version = version_of(seen_)};
      return;
    }
    if (is_of_a_topic_) shared_.topics[labels_] = seen_;
    if (!is_following_) follow();
  }

  void follow() {
    is_following_ = true;
    ask(Follow{.labels = labels_, .version = seen_.as_of});
  }

  static std::string version_of(const SeenNotes& seen) {
    std::string all;
    for (const auto& [name, note] : seen.fingerprints) all += note;
    return fingerprint(all);
  }

  Texts labels_;
  bool is_of_a_topic_;
  std::string known_;
  SeenNotes seen_;
  bool is_following_ = false;
};

/// The server does not say why a Lease is missing. Only a write shows that its namespace is.
class Probing final : public Operation {
 public:
  using Operation::Operation;

 private:
  void go_on() override { ask(Get{counter_name}); }

  void on_reply(const Reply& reply) override {
    if (reply.is_missing() && !std::exchange(is_creating_, true)) {
      Lease counter = empty_counter();
      counter.annotations["next"] = "0";
      ask(Create{counter});
    } else if (reply.is_missing()) {
      result = {store::Outcome::refused, {Code::unavailable, printable(reply.message)}};
    } else if (reply.is_good() || reply.is_conflict()) {
      result = {.figures = {.storage_errors = shared_.link.failures()}};
    } else {
      result = failure_of(reply);
    }
  }

  bool is_creating_ = false;
};

/// Makes its calls one after the other, and stops at the first that fails.
class Series final : public Operation {
 public:
  using Ending = std::function<store::Reply(const Reply& last)>;

  Series(Shared& shared, std::vector<Query> queries, Ending ending)
      : Operation(shared), queries_(std::move(queries)), ending_(std::move(ending)) {}

 private:
  void go_on() override {
    if (done_ < queries_.size()) return ask(queries_[done_]);
    result = ending_(last_);
  }

  void on_reply(const Reply& reply) override {
    const bool may_be_missing = std::holds_alternative<GetNode>(queries_[done_]) ||
                                std::holds_alternative<Delete>(queries_[done_]);
    last_ = reply;
    ++done_;
    if (reply.is_good() || (reply.is_missing() && may_be_missing)) return;
    result = reply.is_conflict() ? store::Reply{store::Outcome::lost} : failure_of(reply);
  }

  std::vector<Query> queries_;
  Ending ending_;
  std::size_t done_ = 0;
  Reply last_;
};

}  // namespace

std::unique_ptr<Operation> operation_for(Shared& shared, const store::GetNote& get) {
  return std::make_unique<Getting>(shared, get);
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::PutNote& put) {
  auto lease = std::any_cast<Lease>(put.cell.version);
  lease.annotations["note"] = put.cell.bytes;
  lease.annotations["written"] = shared.new_mark();
  lease.holder = shared.node.name;
  lease.renewed = shared.rough_time();
  return std::make_unique<Series>(shared, std::vector<Query>{Replace{lease}},
                                  [&shared, keeps = put.is_own_row](const Reply& reply) {
                                    if (keeps)
                                      shared.own_rows[reply.leases.at(0).name] = reply.leases.at(0);
                                    return store::Reply{};
                                  });
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::ListNotes& list) {
  const Select select{labels_of_notes(list.topic, list.id), list.from};
  return std::make_unique<Series>(
      shared, std::vector<Query>{select}, [&shared, id = list.id](const Reply& reply) {
        store::Reply page{.next_name = reply.next};
        if (const auto since = shared.link.was_away_since(shared.now))
          page.was_away_since = instant_of(shared.link.clocks.rough(*since));
        for (const Lease& lease : reply.leases) {
          if (!id || lease.annotation("id") == id) page.cells.push_back(cell_of(lease));
        }
        std::ranges::sort(page.cells, {}, &store::NoteCell::suffix);
        return page;
      });
}

/// A silent note needs no rewriting here, since its deadline follows from its renewTime.
std::unique_ptr<Operation> operation_for(Shared& shared, const store::SweepNotes& sweep) {
  std::vector<Query> deletions;
  for (const store::NoteCell& cell : sweep.cells) {
    if (cell.bytes.empty()) deletions.emplace_back(deletion_of(std::any_cast<Lease>(cell.version)));
  }
  return std::make_unique<Series>(shared, deletions, [](const Reply&) { return store::Reply{}; });
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::AwaitNotes& await) {
  return std::make_unique<AwaitingNotes>(shared, await);
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::FindNode& find) {
  return std::make_unique<Series>(
      shared, std::vector<Query>{GetNode{lower(find.name)}},
      [](const Reply& reply) { return store::Reply{.is_missing = reply.is_missing()}; });
}

std::unique_ptr<Operation> operation_for(Shared& shared, const store::Probe&) {
  return std::make_unique<Probing>(shared);
}

}  // namespace nodelock::fleet::kube

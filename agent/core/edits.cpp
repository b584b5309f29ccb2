// Changes to a record's holds, waiters and observers, and what they cost.
#include "agent/core/decision.h"

namespace nodelock::core {
namespace {

std::size_t bytes_of(const std::string& name, const Terms& terms) {
  const std::size_t binding = terms.process.pid != 0 ? 128 + name.size() : 0;
  return 704 + name.size() + terms.owner.size() + terms.reason.size() + binding;
}

Queue& queue_of(Lock& lock) {
  if (!lock.queue) lock.queue = std::make_unique<Queue>();
  return *lock.queue;
}

template <class Item>
auto& set_of(Lock& lock) {
  if constexpr (std::is_same_v<Item, Hold>) return lock.holds;
  if constexpr (std::is_same_v<Item, Waiter>) return queue_of(lock).waiters;
  if constexpr (std::is_same_v<Item, Observer>) return queue_of(lock).observers;
}

template <class Item>
std::size_t& count_of(Usage& usage) {
  if (std::is_same_v<Item, Hold>) return usage.holds;
  return std::is_same_v<Item, Waiter> ? usage.waiters : usage.observers;
}

std::size_t work_for_each(const auto& shown) {
  std::size_t work = 0;
  for (const auto& each : shown) work += work_for(128 + each.owner.size() + each.reason.size());
  return work;
}

}  // namespace

std::size_t bytes_of(const std::string& name, const Hold& hold) {
  return bytes_of(name, hold.terms);
}

/// A waiter is charged more memory than its hold will take, so a grant never lacks memory.
std::size_t bytes_of(const std::string& name, const Waiter& waiter) {
  return 768 + name.size() + bytes_of(name, waiter.terms);
}

std::size_t bytes_of(const std::string& name, const Observer&) { return 768 + name.size(); }

std::size_t work_for(const Result& result) {
  return 1 + std::visit(Overloaded{[](const HoldInfo& hold) {
                                     return work_for(hold.owner.size() + hold.reason.size()) - 1;
                                   },
                                   [](const LockStatus& status) {
                                     return work_for_each(status.holds) +
                                            work_for_each(status.waiters);
                                   },
                                   [](const HoldPage& page) {
                                     return work_for_each(page.holds) + page.halted.size();
                                   },
                                   [](const Error& error) {
                                     return work_for(error.message.size()) +
                                            (error.holds ? work_for_each(*error.holds) : 0);
                                   },
                                   [](const auto&) { return std::size_t{0}; }},
                        result);
}

template <class Item>
const Item& Decision::add(Item item) {
  ++count_of<Item>(context_.usage);
  context_.usage.bytes += bytes_of(name_, item);
  outcome_.undo.emplace_back([&lock = lock_, id = item.id()] { set_of<Item>(lock).take(id); });
  return set_of<Item>(lock_).add(std::move(item));
}

template <class Item>
Item Decision::take(std::int64_t id) {
  Item item = set_of<Item>(lock_).take(id).value();
  --count_of<Item>(context_.usage);
  context_.usage.bytes -= bytes_of(name_, item);
  if constexpr (requires { item.terms; }) {
    if (item.terms.process.pid != 0) outcome_.unbound.emplace_back(name_, item.terms.process);
  }
  outcome_.undo.emplace_back([&lock = lock_, item] {
    set_of<Item>(lock).add(item);
    if constexpr (std::is_same_v<Item, Observer>) lock.queue->news.push_back(item.token);
    lock.unsettled = true;
  });
  return item;
}

template const Hold& Decision::add(Hold);
template const Waiter& Decision::add(Waiter);
template const Observer& Decision::add(Observer);
template Hold Decision::take<Hold>(std::int64_t);
template Waiter Decision::take<Waiter>(std::int64_t);
template Observer Decision::take<Observer>(std::int64_t);

const Hold& Decision::replace(Hold hold) {
  take<Hold>(hold.token);
  if (hold.ending || hold.shortened) record_news(hold.token);
  return add(std::move(hold));
}

void Decision::record_news(Token token) {
  if (lock_.observers().empty()) return;
  lock_.queue->news.push_back(token);
}

}  // namespace nodelock::core

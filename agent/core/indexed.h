// A set of items by id, in which an item can also be found by other keys, in logarithmic time.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

namespace nodelock::core {

/// An Item has `id()`. Each of `Keys` has `of(item)`; items with equal keys go by their ids.
///
/// Most locks have one hold, so a few items are searched one by one, and cost no index.
template <class Item, class... Keys>
class Indexed {
 public:
  using Id = std::int64_t;

  std::size_t size() const { return items_.size(); }
  bool empty() const { return items_.empty(); }
  auto begin() const { return items_.begin(); }
  auto end() const { return items_.end(); }
  const Item& front() const { return *items_.begin(); }
  const Item& back() const { return *items_.rbegin(); }
  /// The first item whose id is not below `id`.
  auto from(Id id) const { return items_.lower_bound(id); }

  const Item* find(Id id) const {
    const auto found = items_.find(id);
    return found == items_.end() ? nullptr : &*found;
  }

  /// The first item, by `Key`, whose key is not below `least`.
  template <class Key, class Value>
  const Item* first_from(const Value& least) const {
    if (indexes_) {
      const auto& index = std::get<Index<Key>>(*indexes_);
      const auto found = index.lower_bound(least);
      return found == index.end() ? nullptr : *found;
    }
    const Item* first = nullptr;
    for (const Item& item : items_) {
      if (Key::of(item) < least) continue;
      if (first == nullptr || Key::of(item) < Key::of(*first)) first = &item;
    }
    return first;
  }

  template <class Key, class Value>
  const Item* find_by(const Value& value) const {
    const Item* item = first_from<Key>(value);
    return item != nullptr && Key::of(*item) == value ? item : nullptr;
  }

  /// There must be no item with its id.
  const Item& add(Item item) {
    const Item& added = *items_.insert(items_.end(), std::move(item));
    if (indexes_) {
      index(added);
    } else if (items_.size() > most_unindexed) {
      indexes_ = std::make_unique<Indexes>();
      for (const Item& each : items_) index(each);
    }
    return added;
  }

  std::optional<Item> take(Id id) {
    const auto found = items_.find(id);
    if (found == items_.end()) return std::nullopt;
    if (items_.size() <= most_unindexed / 2) indexes_.reset();
    if (indexes_) (std::get<Index<Keys>>(*indexes_).erase(&*found), ...);
    return std::move(items_.extract(found).value());
  }

 private:
  static constexpr std::size_t most_unindexed = 8;

  struct ById {
    using is_transparent = void;
    bool operator()(const Item& a, const Item& b) const { return a.id() < b.id(); }
    bool operator()(const Item& a, Id b) const { return a.id() < b; }
    bool operator()(Id a, const Item& b) const { return a < b.id(); }
  };

  template <class Key>
  struct ByKey {
    using is_transparent = void;
    using Value = decltype(Key::of(std::declval<Item>()));
    bool operator()(const Item* a, const Item* b) const {
      const auto order = Key::of(*a) <=> Key::of(*b);
      return order != 0 ? order < 0 : a->id() < b->id();
    }
    bool operator()(const Item* a, const Value& b) const { return Key::of(*a) < b; }
  };

  template <class Key>
  using Index = std::set<const Item*, ByKey<Key>>;
  using Indexes = std::tuple<Index<Keys>...>;

  void index(const Item& item) { (std::get<Index<Keys>>(*indexes_).insert(&item), ...); }

  std::set<Item, ById> items_;
  std::unique_ptr<Indexes> indexes_;
};

}  // namespace nodelock::core

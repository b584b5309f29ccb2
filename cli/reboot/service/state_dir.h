// The state folder: small files that are each replaced whole and durably. Only the coordinator
// writes state.json, and status.json, which is a copy without secrets for other users. The other
// JSON files are orders to it, and their log.
#pragma once

#include <optional>
#include <string>

#include "cli/reboot/planner/state.h"
#include "protocol/os/fd.h"

namespace nodelock::reboot {

/// A missing file is no error. Otherwise each call throws Failure with `storage` or `denied`.
class StateDir {
 public:
  static bool is_order(std::string_view file);

  explicit StateDir(std::string path) : path_(std::move(path)) {}
  const std::string& path() const { return path_; }
  /// Returns whether this user may write the folder, or create it.
  bool writable() const;

  /// Returns why the state could not be stored now, or "". It changes nothing.
  std::string write_fault() const;

  /// The result is empty if another coordinator has the folder.
  Fd lock_for_coordinator() const;
  /// Waits until no other order is being given.
  Fd lock_for_order() const;
  /// The result is empty while an order is being given.
  Fd keep_orders_out() const;
  /// A hook's guardian keeps this lock. Returns nullopt while an earlier guardian lives. Never
  /// throws: in a folder that cannot be written, hooks run without the lock.
  std::optional<Fd> lock_for_hook() const;

  State state() const;
  /// Never throws: a state that cannot be read counts as a new one.
  State state_if_readable() const;
  /// Never throws: an order that cannot be read is a fault in the result.
  Orders orders() const;
  std::vector<rollout::LoggedOrder> logged_orders() const;
  std::optional<std::string> last_good_config() const;
  /// Returns the stamp that mark_command_run() was last given. Never throws.
  std::optional<Stamp> command_run_for() const;

  void save(const State& state) const;
  void save(const Order& order) const;
  /// Call this under the lock for orders.
  void add_to_log(const rollout::LoggedOrder& order) const;
  /// Records that the reboot command of the attempt with the stamp `at` is run now. This is not
  /// synced: it matters only within this boot.
  void mark_command_run(const Stamp& at) const;
  void save_last_good_config(const std::string& text) const;
  /// Returns whether the order was there.
  bool remove(const Order& order) const;

 private:
  enum class Sync : std::uint8_t { no, yes };

  void create() const;
  std::string nearest_folder() const;
  template <class T>
  std::optional<T> read(std::string_view file) const;
  void write(std::string_view file, const std::string& text, mode_t mode = 0644,
             Sync sync = Sync::yes) const;
  void sync_folder() const;

  std::string path_;
};

}  // namespace nodelock::reboot

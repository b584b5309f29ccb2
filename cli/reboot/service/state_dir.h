// The state folder: small files that are each replaced whole and durably. state.json has one
// writer, the coordinator. The other JSON files are orders to it.
#pragma once

#include <optional>
#include <string>

#include "cli/reboot/planner/observations.h"
#include "protocol/os/fd.h"

namespace nodelock::reboot {

Stamp stamp_now();

/// A missing file is no error. Otherwise each call throws Failure with `storage` or `denied`.
class StateDir {
 public:
  static constexpr const char* request_file = "request.json";
  static constexpr const char* pause_file = "pause.json";
  static constexpr const char* cancel_file = "cancel.json";
  static constexpr const char* resume_file = "resume.json";
  static bool is_order(std::string_view file);

  explicit StateDir(std::string path) : path_(std::move(path)) {}
  const std::string& path() const { return path_; }
  /// Returns whether this user may write the folder, or create it.
  bool writable() const;

  /// Empty if another coordinator has the folder.
  Fd lock_for_coordinator() const;
  /// Waits until no other order is being given.
  Fd lock_for_order() const;

  State state() const;
  /// Never throws: an order that cannot be read is a fault in the result.
  Orders orders() const;
  std::optional<std::string> last_good_config() const;

  void save(const State& state) const;
  void save(const RebootRequest& request) const;
  void save(const Pause& pause) const;
  /// For the orders that are only a moment.
  void save(const char* file, const Stamp& at) const;
  void save_last_good_config(const std::string& text) const;
  /// Returns whether the file was there.
  bool remove(const char* file) const;

 private:
  void create() const;
  template <class T>
  std::optional<T> read(const char* file) const;
  void write(const char* file, const std::string& text, mode_t mode = 0644) const;
  void sync_folder() const;

  std::string path_;
};

}  // namespace nodelock::reboot

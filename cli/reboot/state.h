// What nodelock-reboot remembers: three small JSON files that anyone may read. Each is replaced
// whole and durably, and state.json has one writer, the coordinator.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "protocol/base/messages.h"

namespace nodelock::reboot {

/// A moment, kept so that a step of the wall clock does not change how long ago it was.
struct Stamp {
  WallTime wall;
  BootTime boot;
  std::string boot_id;

  static Stamp now();
  bool in_this_boot() const;
  /// By the boot clock within one boot, and by the wall clock across boots. If that has gone
  /// back, the uptime, so that a pause or an interval still ends.
  Micros age() const;
  bool operator==(const Stamp&) const = default;
};

struct RebootRequest {
  Stamp at;
  std::string reason;
  bool now = false;
};

struct Pause {
  Stamp at;
  Millis length{};
  std::string reason;

  Micros left() const { return length - at.age(); }
};

/// How far an attempt has got. Each is stored before the step that it names begins.
enum class Phase : std::uint8_t { locking, preparing, rebooting, returned, checking };
constexpr auto names_of(Phase) {
  return words("locking", "preparing", "rebooting", "returned", "checking");
}

struct Attempt {
  Phase phase = Phase::locking;
  Stamp at;  ///< when the phase began
  std::string owner;
  std::string reason;
  std::string lock;
  std::string fleet_lock;  ///< empty without --fleet
  Token token = 0;
};

struct Note {
  Stamp at;
  std::string text;
};

/// What the sentinel and the blockers last said, for users who cannot ask them.
struct Findings {
  Stamp at;
  std::optional<Stamp> needed_since;
  std::string sentinel_failure;
  std::string blocked;
};

struct State {
  std::optional<Attempt> attempt;
  std::optional<Findings> findings;
  std::optional<Note> last_pass;
  std::optional<Note> last_failure;
  bool failing = false;  ///< nothing has gone well since last_failure
  std::optional<Note> last_reboot;
};

/// Every call throws Failure with `storage` or `denied`. A missing file is no error.
class StateDir {
 public:
  static constexpr const char* request_file = "request.json";
  static constexpr const char* pause_file = "pause.json";

  explicit StateDir(std::string path) : path_(std::move(path)) {}
  const std::string& path() const { return path_; }
  void create() const;

  State state() const;
  std::optional<RebootRequest> request() const;
  /// Only one that has not run out.
  std::optional<Pause> pause() const;

  void save(const State& state) const;
  void save(const RebootRequest& request) const;
  void save(const Pause& pause) const;
  /// Returns whether it was there.
  bool remove(const char* file) const;

 private:
  template <class T>
  std::optional<T> read(const char* file) const;
  template <class T>
  void write(const char* file, const T& value) const;
  void sync_folder() const;

  std::string path_;
};

}  // namespace nodelock::reboot

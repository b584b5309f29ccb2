#include "cli/reboot/state.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/json_fields.h"

namespace nodelock::reboot {

void fields(Is<Stamp> auto& m, auto&& field) {
  field("unix_us", m.wall);
  field("boot_us", m.boot);
  field("boot_id", m.boot_id);
}

void fields(Is<RebootRequest> auto& m, auto&& field) {
  field("at", m.at);
  field("reason", m.reason);
  field("now", m.now);
}

void fields(Is<Pause> auto& m, auto&& field) {
  field("at", m.at);
  field("length_ms", m.length);
  field("reason", m.reason);
}

void fields(Is<Attempt> auto& m, auto&& field) {
  field("phase", m.phase);
  field("at", m.at);
  field("owner", m.owner);
  field("reason", m.reason);
  field("lock", m.lock);
  field("fleet_lock", m.fleet_lock);
  field("token", m.token);
}

void fields(Is<Note> auto& m, auto&& field) {
  field("at", m.at);
  field("text", m.text);
}

void fields(Is<Findings> auto& m, auto&& field) {
  field("at", m.at);
  field("needed_since", m.needed_since);
  field("sentinel_failure", m.sentinel_failure);
  field("blocked", m.blocked);
}

void fields(Is<State> auto& m, auto&& field) {
  field("attempt", m.attempt);
  field("findings", m.findings);
  field("last_pass", m.last_pass);
  field("last_failure", m.last_failure);
  field("failing", m.failing);
  field("last_reboot", m.last_reboot);
}

namespace {

constexpr int state_format = 1;
constexpr const char* state_file = "state.json";

Failure cannot(std::string_view verb, const std::string& path, int error) {
  return {error == EACCES || error == EPERM ? Code::denied : Code::storage,
          format("cannot {} {}: {}", verb, path, errno_text(error))};
}

}  // namespace

Stamp Stamp::now() { return {wall_now(), boot_now(), nodelock::boot_id()}; }
bool Stamp::in_this_boot() const { return boot_id == nodelock::boot_id(); }
Micros Stamp::age() const {
  if (in_this_boot()) return std::max<Micros>(boot_now() - boot, 0s);
  const Micros by_wall = wall_now() - wall;
  return by_wall >= 0s ? by_wall : boot_now().time_since_epoch();
}

void StateDir::create() const {
  make_parent_folders(path_);
  if (mkdir(path_.c_str(), 0755) == 0) {
    chmod(path_.c_str(), 0755);
  } else if (errno != EEXIST) {
    throw cannot("create", path_, errno);
  }
}

template <class T>
std::optional<T> StateDir::read(const char* file) const {
  const std::string path = format("{}/{}", path_, file);
  const auto text = read_file(path, limits::config_bytes);
  if (!text && errno == ENOENT) return std::nullopt;
  if (!text) throw cannot("read", path, errno);
  try {
    return parse_stored<T>(*text, state_format);
  } catch (const std::exception& error) {
    throw Failure(Code::storage,
                  format("cannot use {} ({}); it was left untouched: move it away to start afresh",
                         path, error.what()));
  }
}

template <class T>
void StateDir::write(const char* file, const T& value) const {
  create();
  const std::string path = format("{}/{}", path_, file);
  std::string draft = format("{}/.{}.XXXXXX", path_, file);
  const Fd out(mkostemp(draft.data(), O_CLOEXEC));
  if (!out || !write_all(out.get(), stored_text(value, state_format) + '\n') ||
      fchmod(out.get(), 0644) != 0 || fsync(out.get()) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    const int error = errno;
    if (out) unlink(draft.c_str());
    throw cannot("write", path, error);
  }
  sync_folder();
}

void StateDir::sync_folder() const {
  const Fd folder(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0) throw cannot("sync", path_, errno);
}

State StateDir::state() const { return read<State>(state_file).value_or(State{}); }
std::optional<RebootRequest> StateDir::request() const { return read<RebootRequest>(request_file); }

std::optional<Pause> StateDir::pause() const {
  auto stored = read<Pause>(pause_file);
  return stored && stored->left() > 0s ? stored : std::nullopt;
}

void StateDir::save(const State& state) const { write(state_file, state); }
void StateDir::save(const RebootRequest& request) const { write(request_file, request); }
void StateDir::save(const Pause& pause) const { write(pause_file, pause); }

bool StateDir::remove(const char* file) const {
  const std::string path = format("{}/{}", path_, file);
  if (unlink(path.c_str()) != 0) {
    if (errno == ENOENT) return false;
    throw cannot("remove", path, errno);
  }
  sync_folder();
  return true;
}

}  // namespace nodelock::reboot

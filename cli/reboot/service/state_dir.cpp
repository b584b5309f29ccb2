#include "cli/reboot/service/state_dir.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <cerrno>
#include <filesystem>

#include "cli/reboot/planner/state_fields.h"
#include "protocol/base/failure.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

namespace {

constexpr std::size_t most_bytes = 4 * limits::mib;
constexpr const char* config_file = "last-good.conf";
constexpr const char* state_file = "state.json";

Failure cannot(std::string_view verb, const std::string& path, int error) {
  return {error == EACCES || error == EPERM ? Code::denied : Code::storage,
          format("cannot {} {}: {}", verb, path, errno_text(error))};
}

}  // namespace

Stamp stamp_now() { return {wall_now(), boot_now(), boot_id()}; }

bool StateDir::is_order(std::string_view file) {
  return file == request_file || file == pause_file || file == cancel_file || file == resume_file;
}

bool StateDir::writable() const {
  std::filesystem::path folder = real_path(path_);
  while (access(folder.c_str(), W_OK) != 0) {
    if (errno != ENOENT || !folder.has_relative_path()) return errno == EROFS;
    folder = folder.parent_path();
  }
  return true;
}

Fd StateDir::lock_for_coordinator() const {
  create();
  return lock_file(path_ + "/coordinator.lock");
}

Fd StateDir::lock_for_order() const {
  create();
  return lock_file(path_ + "/orders.lock", true);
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
  const auto text = read_file(path, most_bytes);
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

void StateDir::write(const char* file, const std::string& text, mode_t mode) const {
  create();
  const std::string path = format("{}/{}", path_, file);
  std::string draft = format("{}/.{}.XXXXXX", path_, file);
  const Fd out(mkostemp(draft.data(), O_CLOEXEC));
  if (!out || !write_all(out.get(), text + '\n') || fchmod(out.get(), mode) != 0 ||
      fsync(out.get()) != 0 || rename(draft.c_str(), path.c_str()) != 0) {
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

Orders StateDir::orders() const {
  const auto take = [&]<class T>(const char* file, std::optional<T>& order) -> std::string {
    try {
      order = read<T>(file);
      return "";
    } catch (const Failure& failure) {
      return failure.what();
    }
  };
  Orders orders;
  orders.request_fault = take(request_file, orders.request);
  orders.pause_fault = take(pause_file, orders.pause);
  // `cancel` and `resume` only end something, so a damaged file of theirs is safe to ignore.
  take(cancel_file, orders.cancel);
  take(resume_file, orders.resume);
  return orders;
}

std::optional<std::string> StateDir::last_good_config() const {
  return read_file(format("{}/{}", path_, config_file), most_bytes);
}

void StateDir::save(const State& state) const {
  write(state_file, stored_text(state, state_format));
}
void StateDir::save(const RebootRequest& request) const {
  write(request_file, stored_text(request, state_format));
}
void StateDir::save(const Pause& pause) const {
  write(pause_file, stored_text(pause, state_format));
}
void StateDir::save(const char* file, const Stamp& at) const {
  write(file, stored_text(at, state_format));
}

void StateDir::save_last_good_config(const std::string& text) const {
  // The file that it copies may be closed to other users.
  if (last_good_config() != text + '\n') write(config_file, text, 0600);
}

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

#include "cli/reboot/service/state_dir.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include <cerrno>
#include <filesystem>

#include "cli/reboot/inputs/shell_line.h"
#include "cli/reboot/planner/own_orders.h"
#include "cli/reboot/planner/state_fields.h"
#include "protocol/base/failure.h"
#include "protocol/base/json_fields.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::reboot {

struct OrderLog {
  std::vector<rollout::LoggedOrder> orders;
};

void fields(Is<OrderLog> auto& m, auto&& field) { field("orders", m.orders); }

namespace {

constexpr std::size_t most_bytes = 4 * limits::mib;
constexpr const char* config_file = "last-good.conf";
constexpr const char* command_file = "reboot-command.json";
constexpr const char* log_file = "order-log.json";
constexpr const char* state_file = "state.json";
constexpr const char* public_state_file = "status.json";

std::string file_for(std::string_view place) { return format("{}.json", place); }

Failure cannot(std::string_view verb, const std::string& path, int error) {
  return {error == EACCES || error == EPERM ? Code::denied : Code::storage,
          format("cannot {} {}: {}", verb, path, errno_text(error))};
}

/// Versions up to 0.3 stored whole command lines in their messages, which may be cut short.
void remove_command_lines(const std::string&, std::string& text) {
  for (const std::string_view lead : {"the blocker '", "the health check '"}) {
    if (text.find(lead) == std::string::npos) continue;
    const std::size_t start = text.find(lead) + lead.size();
    std::size_t end = text.size();
    for (const char* ending : {"' exited with ", "' timed out ", "' was ", "' could not be run"})
      end = std::min(end, text.find(ending, start));
    text.replace(start, end - start, program_of(text.substr(start, end - start)));
  }
}

void remove_transcripts(const std::string& key, std::string& text) {
  if (is_among(key, rollout::secret_keys)) text.clear();
}

std::string edited_text(const State& state, void (*edit)(const std::string&, std::string&)) {
  Document json = stored_form(state);
  json.edit_texts(edit);
  json.set("format", state_format);
  return json.text();
}

}  // namespace

bool StateDir::is_order(std::string_view file) {
  return std::ranges::any_of(order_places, [&](auto place) { return file == file_for(place); });
}

/// Returns the folder, or the closest one above it that exists.
std::string StateDir::nearest_folder() const {
  std::filesystem::path folder = real_path(path_);
  while (access(folder.c_str(), F_OK) != 0 && errno == ENOENT && folder.has_relative_path())
    folder = folder.parent_path();
  return folder;
}

bool StateDir::writable() const {
  return access(nearest_folder().c_str(), W_OK) == 0 || errno == EROFS || geteuid() == 0;
}

std::string StateDir::write_fault() const {
  const std::string folder = nearest_folder();
  int error = 0;
  if (const Fd probe(open(folder.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600)); probe) {
    // The new state is written beside the old one, and may be a little larger.
    struct stat old{};
    stat(format("{}/{}", path_, state_file).c_str(), &old);
    error = posix_fallocate(probe.get(), 0, old.st_size + 1024);
  } else if (errno != EACCES && errno != EOPNOTSUPP) {
    error = errno;
  } else if (struct statvfs disk{}; statvfs(folder.c_str(), &disk) == 0) {
    // An ordinary user cannot try, but can see whether the disk is full.
    error = disk.f_blocks > 0 && disk.f_bfree == 0 ? ENOSPC : 0;
  }
  return error == 0 ? "" : cannot("write", format("{}/{}", path_, state_file), error).what();
}

Fd StateDir::lock_for_coordinator() const {
  create();
  return lock_file(path_ + "/coordinator.lock");
}

Fd StateDir::lock_for_order() const {
  create();
  return lock_file(path_ + "/orders.lock", true);
}

Fd StateDir::keep_orders_out() const { return lock_file(path_ + "/orders.lock"); }

std::optional<Fd> StateDir::lock_for_hook() const {
  try {
    Fd lock = lock_file(path_ + "/hook.lock");
    return lock ? std::optional(std::move(lock)) : std::nullopt;
  } catch (const Failure&) {
    return Fd();
  }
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
std::optional<T> StateDir::read(std::string_view file) const {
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

void StateDir::write(std::string_view file, const std::string& text, mode_t mode, Sync sync) const {
  create();
  const std::string path = format("{}/{}", path_, file);
  std::string draft = format("{}/.{}.XXXXXX", path_, file);
  const Fd out(mkostemp(draft.data(), O_CLOEXEC));
  if (!out || !write_all(out.get(), text + '\n') || fchmod(out.get(), mode) != 0 ||
      (sync == Sync::yes && fsync(out.get()) != 0) || rename(draft.c_str(), path.c_str()) != 0) {
    const int error = errno;
    if (out) unlink(draft.c_str());
    throw cannot("write", path, error);
  }
  if (sync == Sync::yes) sync_folder();
}

void StateDir::sync_folder() const {
  const Fd folder(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!folder || fsync(folder.get()) != 0) throw cannot("sync", path_, errno);
}

State StateDir::state() const {
  const std::string path = format("{}/{}", path_, state_file);
  struct stat file{};
  if (stat(path.c_str(), &file) == 0 && (file.st_mode & S_IROTH) != 0) {
    const State earlier = read<State>(state_file).value_or(State{});
    return parse_stored<State>(edited_text(earlier, remove_command_lines), state_format);
  }
  const bool is_closed = file.st_size > 0 && access(path.c_str(), R_OK) != 0;
  return read<State>(is_closed ? public_state_file : state_file).value_or(State{});
}

State StateDir::state_if_readable() const {
  try {
    return state();
  } catch (const Failure&) {
    return {};
  }
}

Orders StateDir::orders() const {
  Orders orders;
  for (const std::string_view place : order_places) {
    std::optional<Order> order;
    try {
      order = read<Order>(file_for(place));
    } catch (const Failure& failure) {
      order = {.fault = failure.what()};
    }
    if (!order) continue;
    order->kind = named<OrderKind>(place).value_or(OrderKind::request);
    order->place = place;
    orders.all.push_back(*order);
  }
  return orders;
}

std::vector<rollout::LoggedOrder> StateDir::logged_orders() const {
  return read<OrderLog>(log_file).value_or(OrderLog{}).orders;
}

void StateDir::add_to_log(const rollout::LoggedOrder& order) const {
  OrderLog log{logged_orders()};
  if (std::ssize(log.orders) >= rollout::attempts_per_node) log.orders.erase(log.orders.begin());
  log.orders.push_back(order);
  write(log_file, stored_text(log, state_format));
}

std::optional<std::string> StateDir::last_good_config() const {
  return read_file(format("{}/{}", path_, config_file), most_bytes);
}

std::optional<Stamp> StateDir::command_run_for() const {
  try {
    return read<Stamp>(command_file);
  } catch (const Failure&) {
    return std::nullopt;  // the command is run only after the whole file has been written
  }
}

void StateDir::mark_command_run(const Stamp& at) const {
  const std::string path = format("{}/{}", path_, command_file);
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644));
  if (!file || fchmod(file.get(), 0644) != 0 ||
      !write_all(file.get(), stored_text(at, state_format) + '\n'))
    throw cannot("write", path, errno);
}

void StateDir::save(const State& state) const {
  write(state_file, stored_text(state, state_format), 0600);
  write(public_state_file, edited_text(state, remove_transcripts), 0644, Sync::no);
}
void StateDir::save(const Order& order) const {
  write(file_for(order.place), stored_text(order, state_format));
}
void StateDir::save_last_good_config(const std::string& text) const {
  // The file that it copies may be closed to other users.
  if (last_good_config() != text + '\n' && last_good_config() != text)
    write(config_file, text, 0600);
}

bool StateDir::remove(const Order& order) const {
  const std::string path = format("{}/{}", path_, file_for(order.place));
  if (unlink(path.c_str()) != 0) {
    if (errno == ENOENT) return false;
    throw cannot("remove", path, errno);
  }
  sync_folder();
  return true;
}

}  // namespace nodelock::reboot

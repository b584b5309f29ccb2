#include "cli/common/invocation.h"

#include <sys/stat.h>

#include <algorithm>

#include "cli/common/output.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock::cli {
namespace {

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

bool stdout_is_stderr() {
  struct stat out{};
  struct stat err{};
  return fstat(STDOUT_FILENO, &out) == 0 && fstat(STDERR_FILENO, &err) == 0 &&
         out.st_dev == err.st_dev && out.st_ino == err.st_ino;
}

/// Returns whether this is root, and an ordinary user holds the lock that it wants.
bool keeps_root_out(const Error& busy) {
  const auto is_ordinary = [](const HoldInfo& hold) {
    return hold.uid != 0 && hold.by_agents_user != true;
  };
  return geteuid() == 0 && busy.holds && std::ranges::any_of(*busy.holds, is_ordinary);
}

}  // namespace

Invocation::Invocation(std::vector<std::string> arguments) {
  bool is_value = false;
  bool ended = false;
  for (std::string& word : arguments) {
    if (!std::exchange(is_value, false) && !ended) {
      if (!verb_ && !word.starts_with('-')) {
        verb_ = std::move(word);
        continue;
      }
      ended = word == "--";
      json_ = json_ || word == "--json";
      condition_ = condition_ || word == "--condition";
      is_value = is_one_of(word, {"--socket", "--agent-timeout", "-E", "--conflict-exit-code",
                                  "--owner", "--reason"});
    }
    arguments_.push_back(std::move(word));
  }
}

void Invocation::describe(const std::string& program, const std::string& description,
                          const std::string& footer) {
  options_.emplace(program, description, footer);
}

void Invocation::expect_name(std::string& name) {
  lacks_name_ = true;
  name_ = &name;
  options().value("NAME", "", "The lock", [this, &name](const std::string& given) {
    name = given;
    lacks_name_ = false;
  });
}

void Invocation::expect_selector(Selector& which) {
  options().number("--token", which.token, "The hold with this token", 1);
  options().text("--owner", "TEXT", which.owner, "Your hold with this owner");
}

void Invocation::expect_wait(Millis& wait, const std::string& help, const char* names) {
  options().value(names, "DURATION", help, [&wait](const std::string& text) {
    wait = lower(text) == "forever" ? wait_forever : parse_duration(text);
  });
}

std::vector<std::string> Invocation::take_command() {
  declare_common_options();
  std::vector<std::string> own;
  std::optional<std::string> name;
  auto word = arguments_.begin();
  const auto is_dashes = [&] { return word != arguments_.end() && *word == "--"; };
  json_ = condition_ = false;
  while (word != arguments_.end() && !is_dashes()) {
    if (word->size() < 2 || !word->starts_with('-')) {
      if (name) break;
      name = *word++;
      continue;
    }
    json_ = json_ || *word == "--json";
    condition_ = condition_ || *word == "--condition";
    const bool has_value = options().takes_next_word(*word) && word + 1 != arguments_.end();
    own.insert(own.end(), word, word + (has_value ? 2 : 1));
    word += has_value ? 2 : 1;
  }
  if (is_dashes()) ++word;
  if (!name && word != arguments_.end()) {
    name = *word++;
    if (is_dashes()) ++word;
  }
  if (name && name->starts_with('-')) own.emplace_back("--");
  if (name) own.push_back(*name);
  std::vector<std::string> command(word, arguments_.end());
  arguments_ = std::move(own);
  return command;
}

void Invocation::declare_common_options() {
  if (std::exchange(declared_, true)) return;
  Options& all = options();
  all.text("--socket", "PATH", socket_,
           "The agent's socket (else $NODELOCK_SOCKET, else the system's)");
  all.flag("--system", system_, "Use the system's agent");
  all.flag("--user", user_, "Use your own agent");
  all.flag("--fleet", fleet_, "Use the fleet's locks");
  all.flag("--json", json_, "Print the result or the error as JSON");
  all.flag("-q,--quiet", quiet_, "Print no result, and no message for 66 and 75");
  all.duration("--agent-timeout", timeout_, "How long to wait for a silent or absent agent (5s)",
               1ms);
  all.flag("--condition", condition_, "For ExecCondition=: exit 1 for 66 and 75, else 255");
  all.number("-E,--conflict-exit-code", busy_exit_, "Exit with this instead of 75", 0, 255);
  if (all.takes_next_word("--timeout")) return;
  all.refused("--timeout",
              "use --wait for how long to wait for the lock, or --agent-timeout for how long to "
              "wait for the agent");
}

void Invocation::parse() {
  declare_common_options();
  options().read(arguments_);
  if (static_cast<int>(system_) + static_cast<int>(user_) + static_cast<int>(fleet_) > 1) {
    throw Failure(Code::invalid, "give only one of --system, --user and --fleet");
  }
  if (lacks_name_ || !verb_) options().print_if_asked();
  if (lacks_name_)
    throw Failure(Code::invalid, format("{} needs the name of a lock", verb_.value_or("")));
  if (name_ != nullptr) validate(Status{*name_});
}

std::string Invocation::socket_path() const {
  if (socket_) return *socket_;
  if (system_) return system_socket;
  if (user_) return user_socket();
  if (fleet_) return fleet_socket;
  return environment("NODELOCK_SOCKET").value_or(system_socket);
}

Client& Invocation::client() {
  options().print_if_asked();
  if (!client_) client_.emplace(socket_path(), timeout_);
  return *client_;
}

void Invocation::show(std::string_view text) const {
  if (!quiet_) print(text);
}

void Invocation::show(const Reply& reply, std::string_view text) const {
  if (reply.error) throw Failure(*reply.error);
  show(json_ ? Document::from_msgpack(reply.body).line() : text);
}

int Invocation::fail(const Error& error, bool shown) const {
  const bool expected = error.code == Code::not_held || error.code == Code::busy;
  if (!quiet_ || !expected) {
    if (json_) write_all(STDOUT_FILENO, cli::document_of(error).line());
    const bool on_stdout = json_ || (shown && !quiet_);
    // With -E 0 a busy lock is no news, and cron would mail whatever is printed.
    const bool is_fine = error.code == Code::busy && busy_exit_ == 0 && !keeps_root_out(error);
    if (!is_fine && (!on_stdout || !stdout_is_stderr())) log(Priority::error, error.message);
  }
  if (error.code == Code::busy && busy_exit_) return *busy_exit_;
  if (condition_) return expected ? 1 : 255;
  return exit_code(error.code);
}

}  // namespace nodelock::cli

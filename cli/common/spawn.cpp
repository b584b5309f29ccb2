#include "cli/common/spawn.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <list>

#include "cli/common/signals.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"

namespace nodelock::cli {
namespace {

constexpr std::size_t pid_digits = 10;

/// All that the child needs, made beforehand: after vfork() it must not allocate.
struct Image {
  std::vector<char*> arguments;
  std::vector<char*> environment;
  std::list<std::string> storage;
  std::vector<char*> pid_slots;
  volatile int error = 0;

  explicit Image(const Command& command) {
    for (const std::string& word : command.arguments)
      arguments.push_back(storage.emplace_back(word).data());
    arguments.push_back(nullptr);
    const auto& named = command.pid_variables;
    for (char** entry = environ; *entry != nullptr; ++entry) {
      const std::string_view text = *entry;
      const std::string key(text.substr(0, text.find('=')));
      if (std::find(named.begin(), named.end(), key) != named.end()) {
        environment.push_back(
            storage.emplace_back(key + '=' + std::string(pid_digits, '\0')).data());
        pid_slots.push_back(environment.back() + key.size() + 1);
      } else if (!command.variables.contains(key)) {
        environment.push_back(*entry);
      }
    }
    for (const auto& [key, value] : command.variables) {
      environment.push_back(storage.emplace_back(key).append("=").append(value).data());
    }
    environment.push_back(nullptr);
  }
};

[[noreturn, gnu::noinline]] void become(Image& image, const std::function<void()>& prepare) {
  for (char* slot : image.pid_slots) std::to_chars(slot, slot + pid_digits, getpid());
  prepare();
  give_back_signals();
  execvpe(image.arguments[0], image.arguments.data(), image.environment.data());
  image.error = errno;
  _exit(127);
}

/// Returns the file that exec would find for `program`, or "".
std::string found_in_path(const std::string& program) {
  if (program.find('/') != std::string::npos) return program;
  const std::string path = environment("PATH").value_or("/bin:/usr/bin");
  for (const std::string_view folder : split(path, ":")) {
    if (std::string file = format("{}/{}", folder, program); access(file.c_str(), F_OK) == 0)
      return file;
  }
  return "";
}

/// The "#!" line of the file that `program` names, if it has one.
std::optional<std::string> interpreter_line(const std::string& program) {
  const std::string start = read_file(found_in_path(program), 256).value_or("");
  return start.starts_with("#!") ? std::optional(start.substr(0, start.find('\n'))) : std::nullopt;
}

}  // namespace

bool has_crlf(const std::string& program) {
  return interpreter_line(program).value_or("").ends_with('\r');
}

bool lacks_interpreter(const std::string& program) {
  const std::string line = interpreter_line(program).value_or("#!").substr(2);
  const auto words = split(line, " \t");
  if (words.empty() || has_crlf(program)) return has_crlf(program);
  // A line such as "#!/usr/bin/env python3" names two programs.
  const bool through_env =
      words.size() == 2 && words[0].ends_with("/env") && !words[1].starts_with('-');
  return access(std::string(words[0]).c_str(), X_OK) != 0 ||
         (through_env && access(found_in_path(std::string(words[1])).c_str(), X_OK) != 0);
}

std::string why_not_run(const std::string& program, int error) {
  if (error != ENOENT) return errno_text(error);
  if (program.ends_with('\r'))
    return "its name ends in a carriage return; the file with this command line has CRLF line ends";
  if (has_crlf(program))
    return "the script has CRLF line ends, so its interpreter is not found; convert it with "
           "dos2unix";
  const auto line = interpreter_line(program);
  return line ? format("the interpreter in its first line, '{}', was not found", *line)
              : "command not found";
}

pid_t spawn(const Command& command, const std::function<void()>& prepare) {
  Image image(command);
  // Not posix_spawn(), which cannot put the child's pid into its environment.
  // NOLINTBEGIN(clang-analyzer-*,bugprone-unsafe-functions)
  const pid_t pid = vfork();
  if (pid == 0) become(image, prepare);
  // NOLINTEND(clang-analyzer-*,bugprone-unsafe-functions)
  if (pid < 0) return -errno;
  if (image.error == 0) return pid;
  waitpid(pid, nullptr, 0);
  return -image.error;
}

}  // namespace nodelock::cli

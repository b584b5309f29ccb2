#include "cli/common/spawn.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <list>

#include "cli/common/signals.h"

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

}  // namespace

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

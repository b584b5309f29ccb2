#include "cli/reboot/inputs/shell_line.h"

#include <utility>

#include "protocol/base/text.h"

namespace nodelock::reboot {
namespace {

using SimpleCommand = std::vector<std::string>;

/// Returns the words of each simple command, without their quotes. A substitution stays in its
/// word.
std::vector<SimpleCommand> simple_commands(std::string_view line) {
  std::vector<SimpleCommand> commands(1);
  std::string word;
  const auto end_word = [&] {
    if (!word.empty()) commands.back().push_back(std::exchange(word, ""));
  };
  char quote = 0;
  int depth = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    const bool redirects = word.ends_with('>') || word.ends_with('<');
    if (c == '\\' && quote != '\'' && i + 1 < line.size()) {
      word += line[++i];
    } else if (quote != 0 ? c == quote : c == '\'' || c == '"' || c == '`') {
      quote = quote != 0 ? '\0' : c;
      if (c == '`') word += c;
    } else if (quote == 0 && (depth > 0 || (c == '(' && !word.empty()))) {
      depth += static_cast<int>(c == '(') - static_cast<int>(c == ')');
      word += c;
    } else if (quote == 0 && c == '#' && word.empty()) {
      break;
    } else if (quote == 0 && !redirects &&
               std::string_view(" \t;&|()\n").find(c) != std::string_view::npos) {
      end_word();
      if (c != ' ' && c != '\t') commands.emplace_back();
    } else {
      word += c;
    }
  }
  end_word();
  return commands;
}

bool precedes_a_program(const std::string& word) {
  return is_among(word,
                  "! { } if then elif else fi while until do done exec env nice nohup sudo") ||
         word.find_first_of("=<>") != std::string::npos;
}

bool is_plain_name(const std::string& word) {
  return word.find_first_of("$`*?~(") == std::string::npos && !word.starts_with('-') &&
         (word.starts_with('/') || word.find('/') == std::string::npos);
}

}  // namespace

std::vector<std::string> programs_of(std::string_view line) {
  std::vector<std::string> programs;
  std::vector<std::string> known;
  for (const SimpleCommand& words : simple_commands(line)) {
    if (std::ranges::any_of(words,
                            [](const std::string& word) { return word.starts_with("PATH="); }))
      break;
    const auto program = std::ranges::find_if_not(words, precedes_a_program);
    if (program == words.end()) continue;
    if (is_among(*program, "case .") || program->ends_with("()")) break;
    if (is_among(*program, "command type which hash test [")) {
      known.insert(known.end(), program + 1, words.end());
    } else if (is_plain_name(*program) && !has(known, *program)) {
      programs.push_back(*program);
      known.push_back(*program);
    }
  }
  return programs;
}

std::string program_of(std::string_view line) {
  std::string name;
  for (const SimpleCommand& words : simple_commands(line)) {
    if (!words.empty()) name = "sh";
    const auto program = std::ranges::find_if_not(words, precedes_a_program);
    if (program == words.end() || *program == "export") continue;
    const bool is_a_name = program->find_first_of("$`( :@") == std::string::npos;
    return is_a_name && !program->starts_with('-') ? *program : name;
  }
  return name;
}

std::string with_whole_line(std::string text, const std::string& line) {
  const std::string name = format("'{}'", program_of(line));
  const std::size_t at = line.empty() ? std::string::npos : text.find(name);
  return at == std::string::npos ? text : text.replace(at, name.size(), format("'{}'", line));
}

}  // namespace nodelock::reboot

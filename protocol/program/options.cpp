#include "protocol/program/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/log.h"

namespace nodelock {
namespace {

bool truth_of(const std::string& text) {
  const std::string word = lower(text);
  if (is_among(word, "true t yes y on enable +") || parse_number(word) > 0) return true;
  if (is_among(word, "false f no n off disable - 0")) return false;
  throw Failure(Code::invalid, format("'{}' is neither true nor false", text));
}

/// Whether `word` may name one of `names`: as `--name`, `--name=value`, or in a cluster like `-xn`.
bool may_name(std::string_view word, std::string_view names) {
  if (!word.starts_with('-')) return false;
  const auto each = split(names, ",");
  return std::any_of(each.begin(), each.end(), [&](std::string_view name) {
    if (name.starts_with("--")) return word.starts_with(name);
    return !word.starts_with("--") && word.find(name.back()) != std::string_view::npos;
  });
}

std::string last_of(const std::string& names) { return names.substr(names.rfind(',') + 1); }

}  // namespace

int exit_code_of(const std::function<int()>& body) {
  try {
    return body();
  } catch (const Printout& printout) {
    return write_all(STDOUT_FILENO, printout.text) ? 0 : exit_code(Code::storage);
  } catch (const Failure& failure) {
    log(Priority::error, failure.what());
    return exit_code(failure.code());
  } catch (const std::exception& bug) {
    log(Priority::error, format("internal error: {}", bug.what()));
    return exit_code(Code::internal);
  }
}

Options::Options(std::string program, std::string description, std::string footer)
    : program_(std::move(program)),
      description_(std::move(description)),
      footer_(std::move(footer)) {
  declared_.push_back({.names = "-h,--help", .help = "Print this help", .flag = &wants_help_});
  declared_.push_back(
      {.names = "-V,--version", .help = "Print the version", .flag = &wants_version_});
}

void Options::declare(Declaration declaration) {
  const std::string name = last_of(declaration.names);
  declared_.push_back(std::move(declaration));
  if (declares_keys_ && name.starts_with("--")) declared_.back().key = name.substr(2);
}

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  declare(
      {.names = names, .help = help, .flag = &target, .set = [&target](const std::string& text) {
         target = truth_of(text);
       }});
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    Setter set) {
  declare({.names = names, .kind = kind, .help = help, .set = std::move(set)});
}

void Options::repeated(const std::string& names, const std::string& kind, const std::string& help,
                       Setter add, EmptyList empty) {
  declare({.names = names,
           .kind = kind,
           .help = help,
           .set = std::move(add),
           .repeats = true,
           .empty = empty});
}

CLI::Option* Options::Declaration::add_to(CLI::App& app) const {
  const std::string group = help.empty() ? "" : "Options";
  if (flag != nullptr) return app.add_flag(names, *flag, help)->group(group);
  const auto set_each = [this](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), format("{}: {}", last_of(names), failure.what()));
    }
    return true;
  };
  CLI::Option* option = app.add_option(names, CLI::callback_t(set_each), help);
  option->type_name(kind)->group(group);
  if (repeats) return option->take_all();
  return option->get_positional() ? option : option->take_last();
}

void Options::end_config_keys() {
  declares_keys_ = false;
  text("--config", "FILE", config_, "Read the options above from this file too");
}

bool Options::takes_next_word(const std::string& word) const {
  const auto takes_value = [&](const std::string& name) {
    return std::any_of(declared_.begin(), declared_.end(), [&](const Declaration& option) {
      const auto names = split(option.names, ",");
      return option.flag == nullptr && std::find(names.begin(), names.end(), name) != names.end();
    });
  };
  if (word.starts_with("--")) return takes_value(word);
  for (std::size_t i = 1; i < word.size(); ++i) {
    if (takes_value({'-', word[i]})) return i + 1 == word.size();
  }
  return false;
}

void Options::parse(std::vector<std::string> arguments) {
  read(std::move(arguments));
  print_if_asked();
}

void Options::print_if_asked() const {
  if (wants_help_) {
    CLI::App app(description_, program_);
    app.footer(footer_)->set_help_flag();
    for (const Declaration& option : declared_) option.add_to(app);
    throw Printout{app.help()};
  }
  if (wants_version_) throw Printout{format("{} {}\n", split(program_, " ").front(), version)};
}

void Options::read(std::vector<std::string> arguments) {
  // CLI11 reads `--reason=` as a bare `--reason`, which would then swallow the next word.
  for (auto word = arguments.begin(); word != arguments.end() && *word != "--"; ++word) {
    if (word->starts_with("--") && word->find('=') == word->size() - 1) {
      word->pop_back();
      word = arguments.emplace(word + 1);
    }
  }

  CLI::App app(description_, program_);
  app.set_help_flag();  // CLI11's own would end the parsing, and let a bad line pass
  // CLI11 compares each new option with all the others, which would be most of a client's work.
  // So it learns only of the positionals, and of the options that this line may name.
  std::vector<std::pair<Declaration*, const CLI::Option*>> added;
  for (Declaration& option : declared_) {
    const auto names_it = [&](const std::string& word) { return may_name(word, option.names); };
    if (!option.names.starts_with('-') || std::any_of(arguments.begin(), arguments.end(), names_it))
      added.emplace_back(&option, option.add_to(app));
  }
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw Failure(Code::invalid, format("{}; see '{} --help'", error.what(), program_));
  }
  for (const auto& [option, parsed] : added) option->on_command_line = parsed->count() > 0;
}

const Options::Declaration& Options::with_key(std::string_view key) const {
  const auto found = std::find_if(declared_.begin(), declared_.end(),
                                  [&](const Declaration& option) { return option.key == key; });
  if (found == declared_.end())
    throw Failure(Code::config, format("unknown key '{}'", shortened(key, 80)));
  return *found;
}

std::string Options::config_text(const std::string& usual) const {
  return read_config_text(config_path(usual), config_.has_value());
}

void Options::apply_config(const std::string& path, std::string_view text) {
  applied_path_ = path;
  const auto lines = read_config_lines(text);
  for (const ConfigLine& line : lines) {
    for (Declaration& option : declared_) {
      if (option.key == line.key) option.last_line = line.number;
    }
  }
  std::optional<std::string> first_fault;
  for (const ConfigLine& line : lines) {
    try {
      apply(line);
    } catch (const Failure& failure) {
      const std::string place = line.key.empty()
                                    ? format("line {}", line.number)
                                    : format("{} (line {})", shortened(line.key, 80), line.number);
      if (!first_fault) first_fault = format("{}: {}: {}", path, place, failure.what());
    }
  }
  if (first_fault) throw Failure(Code::config, *first_fault);
}

void Options::apply(const ConfigLine& line) {
  if (!line.fault.empty()) throw Failure(Code::config, line.fault);
  const Declaration& key = with_key(line.key);
  if (line.values.empty() && key.empty == EmptyList::refused) {
    throw Failure(Code::config, "the list is empty; give a value, or remove the line");
  }
  if (line.values.size() > 1 && !key.repeats) {
    throw Failure(Code::config, "this key takes one value, not a list");
  }
  const bool is_last = line.number == key.last_line;
  if (!key.on_command_line && (key.repeats || is_last)) {
    for (const std::string& value : line.values) key.set(value);
  } else if (key.repeats && is_last) {
    warnings_.push_back(
        format("the flag --{0} replaces every '{0}' line of {1}", line.key, applied_path_));
  }
}

bool Options::was_given(const std::string& key) const {
  return with_key(key).on_command_line || with_key(key).last_line > 0;
}

Failure Options::refusal(std::initializer_list<const char*> keys, std::string_view why) const {
  for (const char* name : keys) {
    const Declaration& key = with_key(name);
    if (key.last_line == 0 || key.on_command_line) continue;
    return {Code::config, format("{}: {} (line {}): {}", applied_path_, name, key.last_line, why)};
  }
  return {Code::invalid, std::string(why)};
}

Millis Options::duration_from(const std::string& text, Millis least) {
  const Millis span = parse_duration(text);
  if (span < least) {
    throw Failure(Code::invalid,
                  format("'{}' is too short: the least is {}", text, format_duration(least)));
  }
  return span;
}

std::int64_t Options::number_from(const std::string& text, std::int64_t least, std::int64_t most) {
  const auto number = parse_number(trim(text));
  if (number && *number >= least && *number <= most) return *number;
  throw Failure(Code::invalid, format("'{}' is not a whole number from {}{}", text, least,
                                      most == INT64_MAX ? " up" : format(" to {}", most)));
}

}  // namespace nodelock

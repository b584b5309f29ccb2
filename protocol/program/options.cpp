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

/// Returns whether `word` may name one of `names`: as `--name`, `--name=value`, or in a cluster
/// like `-xn`.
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
  flag("-h,--help", wants_help_, "Print this help");
  flag("-V,--version", wants_version_, "Print the version");
  declares_keys_ = true;
}

void Options::declare(Declaration declaration) {
  const std::string name = last_of(declaration.names);
  declared_.push_back(std::move(declaration));
  if (declares_keys_ && name.starts_with("--")) declared_.back().key = name.substr(2);
}

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  const auto set = [&target](const std::string& text) { target = truth_of(text); };
  declare({names, "", help, set, Takes::no_value});
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    Setter set) {
  declare({names, kind, help, std::move(set)});
}

void Options::repeated(const std::string& names, const std::string& kind, const std::string& help,
                       Setter add, EmptyList empty) {
  declare({names, kind, help, std::move(add), Takes::every_value, empty});
}

void Options::refused(const std::string& names, const std::string& advice) {
  const auto refuse = [advice](const std::string&) { throw Failure(Code::invalid, advice); };
  declare({names, "", "", refuse, Takes::optional_value});
}

void Options::Declaration::add_to(CLI::App& app, const std::string& heading) {
  const CLI::callback_t set_each = [this](const CLI::results_t& values) {
    on_command_line = true;
    try {
      for (const std::string& value : values) set(value);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), format("{}: {}", last_of(names), failure.what()));
    }
    return true;
  };
  CLI::Option* option = app.add_option(names, set_each, help);
  option->type_name(kind)->group(help.empty() ? "" : heading);
  if (takes == Takes::no_value) option->expected(0);
  if (takes == Takes::optional_value) option->expected(0, 1);
  if (takes == Takes::every_value) {
    option->take_all();
  } else if (!option->get_positional()) {
    option->take_last();
  }
}

void Options::end_config_keys() {
  declares_keys_ = false;
  text("--config", "FILE", config_, "Read the settings from this file");
}

bool Options::takes_next_word(const std::string& word) const {
  const auto takes_value = [&](const std::string& name) {
    return std::any_of(declared_.begin(), declared_.end(), [&](const Declaration& option) {
      const auto names = split(option.names, ",");
      return option.takes != Takes::no_value &&
             std::find(names.begin(), names.end(), name) != names.end();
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

void Options::print_if_asked() {
  if (wants_help_) {
    CLI::App app(description_, program_);
    app.footer(footer_)->set_help_flag();
    for (const std::string_view name : split(shown_first_, " "))
      std::ranges::find(declared_, name, &Declaration::names)->add_to(app, "Common options");
    for (Declaration& option : declared_) {
      if (!is_among(option.names, shown_first_)) option.add_to(app);
    }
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
  // CLI11 compares each new option with all the others, which would be two thirds of the
  // instructions of `nodelock run`. So it gets only the options that this line may name.
  for (Declaration& option : declared_) {
    const auto names_it = [&](const std::string& word) { return may_name(word, option.names); };
    if (!option.names.starts_with('-') || std::any_of(arguments.begin(), arguments.end(), names_it))
      option.add_to(app);
  }
  std::reverse(arguments.begin(), arguments.end());
  try {
    app.parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw Failure(Code::invalid, format("{}; see '{} --help'", error.what(), program_));
  }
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

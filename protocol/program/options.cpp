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

Options::Options(const std::string& program, const std::string& description,
                 const std::string& footer)
    : app_(std::make_unique<CLI::App>(description, program)) {
  app_->footer(footer);
  // CLI11's own two would end the parsing, and let a bad line pass.
  app_->set_help_flag();
  app_->add_flag("-h,--help", wants_help_, "Print this help");
  app_->add_flag("-V,--version", wants_version_, "Print the version");
}

Options::~Options() = default;

CLI::Option* Options::add(const std::string& names, const std::string& kind,
                          const std::string& help, const Setter& set) {
  const std::string label = names.substr(names.rfind(',') + 1);
  auto each = [label, set](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), format("{}: {}", label, failure.what()));
    }
    return true;
  };
  CLI::Option* option = app_->add_option(names, CLI::callback_t(std::move(each)), help);
  return option->type_name(kind)->group(help.empty() ? "" : "Options");
}

void Options::add_key(Key key) {
  const auto& names = key.option->get_lnames();
  if (declares_keys_ && !names.empty()) keys_.emplace(names.back(), std::move(key));
}

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  add_key({.option = app_->add_flag(names, target, help)->group(help.empty() ? "" : "Options"),
           .set = [&target](const std::string& text) { target = truth_of(text); }});
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    Setter set) {
  CLI::Option* option = add(names, kind, help, set);
  if (!option->get_positional()) option->take_last();
  add_key({option, std::move(set)});
}

void Options::repeated(const std::string& names, const std::string& kind, const std::string& help,
                       Setter add_one, EmptyList empty) {
  const CLI::Option* option = add(names, kind, help, add_one)->take_all();
  add_key({option, std::move(add_one), true, empty});
}

void Options::end_config_keys() {
  declares_keys_ = false;
  text("--config", "FILE", config_, "Read the options above from this file too");
}

bool Options::takes_next_word(const std::string& word) const {
  const auto takes_value = [&](const std::string& name) {
    const CLI::Option* option = app_->get_option_no_throw(name);
    return option != nullptr && option->get_expected_min() > 0;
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
  if (wants_help_) throw Printout{app_->help()};
  if (wants_version_)
    throw Printout{format("{} {}\n", split(app_->get_name(), " ").front(), version)};
}

void Options::read(std::vector<std::string> arguments) {
  // CLI11 reads `--reason=` as a bare `--reason`, which would then swallow the next word.
  for (auto word = arguments.begin(); word != arguments.end() && *word != "--"; ++word) {
    if (word->starts_with("--") && word->find('=') == word->size() - 1) {
      word->pop_back();
      word = arguments.emplace(word + 1);
    }
  }
  std::reverse(arguments.begin(), arguments.end());
  try {
    app_->parse(arguments);
  } catch (const CLI::ParseError& error) {
    throw Failure(Code::invalid, format("{}; see '{} --help'", error.what(), app_->get_name()));
  }
}

std::string Options::config_text(const std::string& usual) const {
  return read_config_text(config_path(usual), config_.has_value());
}

void Options::apply_config(const std::string& path, std::string_view text) {
  applied_path_ = path;
  const auto lines = read_config_lines(text);
  for (const ConfigLine& line : lines) {
    if (const auto key = keys_.find(line.key); key != keys_.end())
      key->second.last_line = line.number;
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
  const auto found = keys_.find(line.key);
  if (found == keys_.end())
    throw Failure(Code::config, format("unknown key '{}'", shortened(line.key, 80)));
  const Key& key = found->second;
  if (line.values.empty() && key.empty == EmptyList::refused) {
    throw Failure(Code::config, "the list is empty; give a value, or remove the line");
  }
  if (line.values.size() > 1 && !key.repeats) {
    throw Failure(Code::config, "this key takes one value, not a list");
  }
  const bool is_last = line.number == key.last_line;
  if (key.option->count() == 0 && (key.repeats || is_last)) {
    for (const std::string& value : line.values) key.set(value);
  } else if (key.repeats && is_last) {
    warnings_.push_back(
        format("the flag --{0} replaces every '{0}' line of {1}", line.key, applied_path_));
  }
}

bool Options::was_given(const std::string& key) const {
  return keys_.at(key).option->count() > 0 || keys_.at(key).last_line > 0;
}

Failure Options::refusal(std::initializer_list<const char*> keys, std::string_view why) const {
  for (const char* name : keys) {
    const Key& key = keys_.at(name);
    if (key.last_line == 0 || key.option->count() > 0) continue;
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

#include "protocol/program/options.h"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <cerrno>

#include "protocol/base/failure.h"
#include "protocol/base/limits.h"
#include "protocol/base/text.h"
#include "protocol/os/system.h"
#include "protocol/program/config_file.h"
#include "protocol/program/log.h"

namespace nodelock {
namespace {

/// Gives CLI11 the lines of a config file, with the values of a repeated key gathered.
class ConfigFormat : public CLI::ConfigBase {
 public:
  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> found;
    for (auto& [key, value] : read_config_lines(input)) {
      auto item = std::find_if(found.begin(), found.end(),
                               [&](const auto& seen) { return seen.name == key; });
      if (item == found.end()) item = found.insert(item, {.name = key});
      item->inputs.push_back(std::move(value));
    }
    return found;
  }
};

CLI::Option* add(CLI::App& app, const std::string& names, const std::string& kind,
                 const std::string& help, Options::Setter set) {
  const std::string label = names.substr(names.rfind(',') + 1);
  auto each = [label, set = std::move(set)](const CLI::results_t& values) {
    try {
      for (const std::string& value : values) set(value);
    } catch (const Failure& failure) {
      throw Failure(failure.code(), format("{}: {}", label, failure.what()));
    }
    return true;
  };
  CLI::Option* option = app.add_option(names, CLI::callback_t(std::move(each)), help);
  return option->type_name(kind)->group(help.empty() ? "" : "Options");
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
  app_->set_help_flag("-h,--help", "Print this help");
  app_->set_version_flag("-V,--version", format("{} {}", split(program, " ").front(), version),
                         "Print the version");
}

Options::~Options() = default;

void Options::flag(const std::string& names, bool& target, const std::string& help) {
  app_->add_flag(names, target, help)->group(help.empty() ? "" : "Options");
}

void Options::value(const std::string& names, const std::string& kind, const std::string& help,
                    Setter set) {
  CLI::Option* option = add(*app_, names, kind, help, std::move(set));
  if (!option->get_positional()) option->take_last();
}

void Options::repeated(const std::string& names, const std::string& kind, const std::string& help,
                       Setter add_one) {
  add(*app_, names, kind, help, std::move(add_one))->take_all();
}

void Options::end_config_keys() {
  app_->option_defaults()->configurable(false);
  text("--config", "FILE", config_, "Read the options above from this file too");
}

void Options::parse(std::vector<std::string> arguments) {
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
  } catch (const CLI::CallForHelp&) {
    throw Printout{app_->help()};
  } catch (const CLI::CallForVersion& call) {
    throw Printout{format("{}\n", call.what())};
  } catch (const CLI::ParseError& error) {
    throw Failure(Code::invalid, format("{}; see '{} --help'", error.what(), app_->get_name()));
  }
}

void Options::read_config(const std::string& usual) {
  const bool required = config_.has_value();
  const std::string path = config_path(usual);
  const auto refuse = [&](std::string_view why) {
    return Failure(Code::config, format("{}: {}", path, why));
  };
  const auto text = read_file(path, limits::config_bytes);
  if (!text && errno == ENOENT && !required) return;
  if (!text) throw refuse(errno_text(errno));
  if (text->size() > limits::config_bytes) throw refuse("the file is larger than 1 MiB");

  app_->config_formatter(std::make_shared<ConfigFormat>());
  app_->allow_config_extras(CLI::config_extras_mode::error);
  std::istringstream input(*text);
  try {
    app_->parse_from_stream(input);
  } catch (const CLI::ConfigError& error) {
    constexpr std::string_view unknown = "INI was not able to parse ";
    const std::string_view message = error.what();
    if (!message.starts_with(unknown)) throw refuse(message);
    throw refuse(format("unknown key '{}'", message.substr(unknown.size())));
  } catch (const CLI::ParseError& error) {
    throw refuse(error.what());
  } catch (const Failure& failure) {
    const std::string_view message = failure.what();
    throw refuse(message.substr(message.starts_with("--") ? 2 : 0));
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

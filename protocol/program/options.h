// Flags and config files for all the programs. CLI11 does the parsing, and only options.cpp
// includes it. Values are converted here, because CLI11 reads 010 as 8 and -1 as unsigned.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "protocol/base/duration.h"
#include "protocol/base/failure.h"
#include "protocol/base/text.h"
#include "protocol/program/config_file.h"

namespace CLI {
class App;
}  // namespace CLI

namespace nodelock {

/// Thrown to print `text` and exit with 0, as --help and --version do.
struct Printout {
  std::string text;
};

/// Runs a program's `body`, and turns what it throws into a message and an exit code.
int exit_code_of(const std::function<int()>& body);

class Options {
 public:
  /// Takes one value. Throws Failure to refuse it.
  using Setter = std::function<void(const std::string&)>;

  Options(std::string program, std::string description, std::string footer);
  Options(const Options&) = delete;
  Options& operator=(const Options&) = delete;

  // `names` is "-n,--name"; one without dashes is a positional. Empty `help` hides the option.
  void flag(const std::string& names, bool& target, const std::string& help);
  /// The last value given counts.
  void value(const std::string& names, const std::string& kind, const std::string& help,
             Setter set);
  /// What `key = []` means in a config file.
  enum class EmptyList : std::uint8_t { none, refused };
  /// Every value given counts, in order.
  void repeated(const std::string& names, const std::string& kind, const std::string& help,
                Setter add, EmptyList empty = EmptyList::none);

  /// Declares a hidden option of another tool. With a value or without, it fails with `advice`.
  void refused(const std::string& names, const std::string& advice);

  template <class T>
  void text(const std::string& names, const std::string& kind, T& target, const std::string& help) {
    value(names, kind, help, [&target](const std::string& given) { target = given; });
  }

  template <class T>
  void duration(const std::string& names, T& target, const std::string& help, Millis least = 0ms) {
    value(names, "DURATION", help,
          [&target, least](const std::string& given) { target = duration_from(given, least); });
  }

  template <class T>
  void number(const std::string& names, T& target, const std::string& help, std::int64_t least,
              std::int64_t most = INT64_MAX) {
    value(names, "N", help, [&target, least, most](const std::string& given) {
      target = number_from(given, least, most);
    });
  }

  template <class Enum>
  void choice(const std::string& names, Enum& target, const std::string& help) {
    std::string words;
    for (const auto word : names_of(target)) words.append(words.empty() ? "" : "|").append(word);
    value(names, words, help, [&target, words](const std::string& given) {
      const auto chosen = named<Enum>(lower(given));
      if (!chosen) throw Failure(Code::invalid, format("'{}' is not one of {}", given, words));
      target = *chosen;
    });
  }

  /// Declares --config. What is declared after this cannot be set in a config file.
  void end_config_keys();

  /// Makes --help begin with these options, whose names are separated by spaces.
  void show_first(std::string names) { shown_first_ = std::move(names); }

  /// Throws Failure(invalid) for bad usage, and Printout for --help and --version.
  void parse(std::vector<std::string> arguments);
  /// These do parse() in two steps, for a program that has more to check before it may exit 0.
  void read(std::vector<std::string> arguments);
  void print_if_asked();
  /// Returns whether `word` is an option, or a cluster of short ones, whose value is the next word.
  bool takes_next_word(const std::string& word) const;

  /// The file that --config names, or else `usual`.
  std::string config_path(const std::string& usual) const { return config_.value_or(usual); }
  /// That file's text. Only the `usual` file may be missing. Throws Failure(config).
  std::string config_text(const std::string& usual) const;
  /// After parse(): sets from `text` what the command line left unset. It applies every good line,
  /// and then throws Failure(config) for the first bad one, with `path`, the key and the line.
  void apply_config(const std::string& path, std::string_view text);

  /// For values that do not fit together. If the file set one of `keys`, this is a `config`
  /// failure that names the line. Otherwise it is `invalid`.
  Failure refusal(std::initializer_list<const char*> keys, std::string_view why) const;
  bool was_given(const std::string& key) const;
  /// A sentence for each repeatable key of the file whose values a flag has replaced.
  const std::vector<std::string>& warnings() const { return warnings_; }

  // These throw Failure(invalid).
  static Millis duration_from(const std::string& text, Millis least);
  static std::int64_t number_from(const std::string& text, std::int64_t least, std::int64_t most);

 private:
  enum class Takes : std::uint8_t { no_value, optional_value, last_value, every_value };

  struct Declaration {
    std::string names;
    std::string kind;
    std::string help;
    Setter set;
    Takes takes = Takes::last_value;
    EmptyList empty = EmptyList::refused;
    std::optional<std::string> key;  ///< if a config file may set it
    bool on_command_line = false;
    int last_line = 0;  ///< 0 unless the file sets it

    void add_to(CLI::App& app, const std::string& heading = "Options");
  };

  void declare(Declaration declaration);
  /// Throws Failure(config) if no option has `key`.
  const Declaration& with_key(std::string_view key) const;
  void apply(const ConfigLine& line);

  std::string program_;
  std::string description_;
  std::string footer_;
  std::string shown_first_;
  std::vector<Declaration> declared_;
  bool declares_keys_ = false;
  bool wants_help_ = false;
  bool wants_version_ = false;
  std::optional<std::string> config_;
  std::string applied_path_;
  std::vector<std::string> warnings_;
};

}  // namespace nodelock

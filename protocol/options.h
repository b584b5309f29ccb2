// Flags and config files for all the programs. CLI11 does the parsing, and only options.cpp
// includes it. Values are converted here, because CLI11 reads 010 as 8 and -1 as unsigned.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "protocol/duration.h"

namespace CLI {
class App;
}

namespace nodelock {

/// Thrown to print `text` and exit 0, as --help and --version do.
struct Printout {
  std::string text;
};

class Options {
 public:
  /// Takes one value. Throws Failure to refuse it.
  using Setter = std::function<void(const std::string&)>;

  Options(const std::string& program, const std::string& description, const std::string& footer);
  ~Options();

  // `names` is "-n,--name"; one without dashes is a positional. Empty `help` hides the option.
  void flag(const std::string& names, bool& target, const std::string& help);
  /// The last value given counts.
  void value(const std::string& names, const std::string& kind, const std::string& help,
             Setter set);
  /// Every value given counts, in order.
  void repeated(const std::string& names, const std::string& kind, const std::string& help,
                Setter add);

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

  /// Throws Failure(invalid) for bad usage, and Printout for --help and --version.
  void parse(std::vector<std::string> arguments);

  /// After parse(): sets from the file what the command line left unset. A missing file is fine
  /// unless it is `required`. Throws Failure(config), which names the file and the key.
  void read_config(const std::string& path, bool required);

 private:
  static Millis duration_from(const std::string& text, Millis least);
  static std::int64_t number_from(const std::string& text, std::int64_t least, std::int64_t most);

  std::unique_ptr<CLI::App> app_;
};

}  // namespace nodelock

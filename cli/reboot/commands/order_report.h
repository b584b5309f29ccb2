#pragma once

#include "cli/reboot/commands/json.h"
#include "cli/reboot/settings/command_line.h"
#include "protocol/base/text.h"

namespace nodelock::reboot {

/// What an order reports.
struct OrderReport {
  bool changed = false;
  std::vector<std::string> sentences;
  Document details;
  std::optional<Error> trouble;  ///< it has not kept the rest of the order from being carried out

  void record_change(std::string sentence) {
    changed = true;
    sentences.push_back(std::move(sentence));
  }

  void add_late_work(const std::vector<std::string>& late) {
    sentences.insert(sentences.end(), late.begin(), late.end());
    details.set("too_late", !late.empty());
  }

  int print(const CommandLine& line) const {
    if (trouble) throw Failure(*trouble);
    std::string text;
    for (const std::string& sentence : sentences) text += printable(sentence) + '\n';
    Document json{{"changed", changed}, {"summary", trim(text)}};
    json.merge(details);
    cli::print(line.json ? json.line() : text);
    return 0;
  }
};

}  // namespace nodelock::reboot

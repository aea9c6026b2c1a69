#pragma once

#include <string_view>

namespace cupti_exporter {

// Prints each of doctor's findings as one line, at once. The text may quote anything.
class Findings {
 public:
  void Ok(std::string_view topic, std::string_view text) { Print("ok", topic, text); }

  // Something will be missing or unsafe, but the product works.
  void Warning(std::string_view topic, std::string_view text) {
    ++warnings_;
    Print("warning", topic, text);
  }

  void Problem(std::string_view topic, std::string_view text) {
    ++problems_;
    Print("problem", topic, text);
  }

  // Prints the totals, and returns the exit status.
  int Conclude() const;

 private:
  static void Print(std::string_view verdict, std::string_view topic, std::string_view text);

  int warnings_ = 0;
  int problems_ = 0;
};

}  // namespace cupti_exporter

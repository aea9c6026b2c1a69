#include <cctype>
#include <string>
#include <unordered_set>

#include "snapshot/label.h"
#include "tests/fuzz/checks.h"

namespace cupti_exporter::fuzz {
namespace {

using Texts = std::unordered_set<std::string_view>;

void CheckLabelValues(std::string_view series, Texts& checked) {
  for (std::size_t start = series.find('"'); start != series.npos;) {
    std::size_t end = start;
    do {
      end = series.find_first_of("\"\\", end + (series[end] == '\\' ? 2 : 1));
      Require(end != series.npos, "a quote is not closed", series);
    } while (series[end] != '"');
    const std::string_view escaped = series.substr(start + 1, end - start - 1);
    if (checked.insert(escaped).second) {
      std::string value;
      for (std::size_t at = 0; at < escaped.size(); ++at) {
        value += escaped[escaped[at] == '\\' ? ++at : at];
      }
      Require(ToLabel(value) == value, "a label value is not text", series);
    }
    start = series.find('"', end + 1);
  }
}

}  // namespace

void CheckScrape(std::string_view text) {
  Texts seen;
  Texts values;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(line.size() + 1);
    if (line.starts_with("# ")) continue;
    const std::string_view series = line.substr(0, line.rfind(' '));
    Require(series.starts_with("cu"), "not a sample", line);
    Require(seen.insert(series).second, "a series appears twice", line);
    Require(std::isdigit(line.at(series.size() + 1)) != 0, "negative or not a number", line);
    CheckLabelValues(series, values);
  }
}

}  // namespace cupti_exporter::fuzz

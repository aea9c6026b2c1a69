// Any bytes as a snapshot: through the reader and the ledgers to the text of a scrape, which must
// be one that Prometheus takes. scripts/fuzz builds and runs it.
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <unordered_set>

#include "exporter/metrics/exposition.h"
#include "exporter/metrics/ledgers.h"
#include "snapshot/label.h"

namespace cupti_exporter {
namespace {

void Require(bool holds, const char* what, std::string_view line) {
  if (holds) return;
  std::fprintf(stderr, "%s: %.*s\n", what, static_cast<int>(line.size()), line.data());
  std::abort();
}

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

void ServeAsProcess(const std::shared_ptr<const wire::SnapshotT>& snapshot) {
  // By the snapshot's own clock, so that its devices are fresh.
  const Time written(
      std::chrono::nanoseconds(snapshot->written_unix_ns % (std::uint64_t{1} << 62)));
  Ledgers ledgers{Time()};
  Observation observation{written, {}, {}};
  const Process process{snapshot->process_id, "ada", snapshot, written, !snapshot->exited};
  observation.Add(process);
  ledgers.Update(observation);
  observation.time += std::chrono::milliseconds(500);
  ledgers.Update(observation);

  std::string text;
  RenderMetrics({observation, ledgers.workloads, ledgers.devices, ledgers.shares},
                [&](std::string_view piece) { text += piece; });
  CheckScrape(text);
  ledgers.Update({written + std::chrono::hours(1), {}, {process}});
}

}  // namespace
}  // namespace cupti_exporter

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace cupti_exporter;
  ReadResult result = ParseSnapshot({data, size});
  if (result.snapshot) ServeAsProcess(std::move(result.snapshot));
  return 0;
}

#include "preload/tracing/false_records.h"

#include <algorithm>
#include <span>
#include <tuple>

namespace cupti_exporter {
namespace {

// An overwritten end lies after the whole launch. So if the first kernel ended before the last one
// began, the launch is sound. A graph of one kernel, or of parallel ones, cannot prove that.
bool ProvesItself(std::span<const Record> launch) {
  const auto is_kernel = [](const Record& record) { return record.kind == Record::Kind::kKernel; };
  const auto first = std::find_if(launch.begin(), launch.end(), is_kernel);
  const auto last = std::find_if(launch.rbegin(), launch.rend(), is_kernel);
  return first != launch.end() && &*first != &*last && first->end <= last->start;
}

void RejectLastLaunches(std::vector<Record>& records, std::uint32_t last_disturbed_window) {
  std::sort(records.begin(), records.end(), [](const Record& a, const Record& b) {
    return std::tie(a.graph, a.window, a.launch, a.start) <
           std::tie(b.graph, b.window, b.launch, b.start);
  });
  std::vector<Record> kept;
  for (auto begin = records.begin(); begin != records.end();) {
    const auto same_window = [&](const Record& record) {
      return record.graph == begin->graph && record.window == begin->window;
    };
    const auto end = std::find_if(begin, records.end(), [&](const Record& record) {
      return !same_window(record) || record.launch != begin->launch;
    });
    const bool followed = end != records.end() && same_window(*end);
    if (begin->graph == 0 || begin->window > last_disturbed_window || followed ||
        ProvesItself({begin, end})) {
      kept.insert(kept.end(), begin, end);
    }
    begin = end;
  }
  records = std::move(kept);
}

// A stream runs its work in order. Programmatic dependent launch lets neighbours overlap, but not
// a kernel outlast several that follow it.
void RejectOutOfOrder(std::vector<Record>& records) {
  constexpr std::size_t kOverlapAllowed = 3;
  std::sort(records.begin(), records.end(), [](const Record& a, const Record& b) {
    return std::tie(a.gpu, a.stream, a.start) < std::tie(b.gpu, b.stream, b.start);
  });
  std::size_t kept = 0;
  for (std::size_t at = 0; at < records.size(); ++at) {
    const Record& record = records[at];
    const Record& later = records[std::min(at + kOverlapAllowed, records.size() - 1)];
    // The branches of a graph may share a stream id.
    const bool outlasts = at + kOverlapAllowed < records.size() && later.gpu == record.gpu &&
                          later.stream == record.stream && later.launch != record.launch &&
                          record.kind != Record::Kind::kHostCopy && later.end < record.end;
    if (!outlasts) records[kept++] = record;
  }
  records.resize(kept);
}

}  // namespace

std::size_t RejectFalseRecords(std::vector<Record>& records, std::uint32_t last_disturbed_window) {
  if (last_disturbed_window == 0) return 0;
  const std::size_t before = records.size();
  RejectLastLaunches(records, last_disturbed_window);
  RejectOutOfOrder(records);
  return before - records.size();
}

}  // namespace cupti_exporter

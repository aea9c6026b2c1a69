#include "exporter/summary_tables.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

namespace cupti_exporter {
namespace {

struct Line {
  std::uint64_t calls = 0;
  std::uint64_t timed_calls = 0;  // Of those processes that measured a time.
  std::uint64_t total_ns = 0;
  std::uint64_t min_ns = UINT64_MAX;
  std::uint64_t max_ns = 0;
  std::uint64_t bytes = 0;

  void Add(std::uint64_t count, const wire::Timing* timing) {
    calls += count;
    if (timing == nullptr) return;
    timed_calls += count;
    total_ns += timing->total_ns();
    if (timing->max_ns() == 0) return;
    min_ns = std::min(min_ns, timing->min_ns());
    max_ns = std::max(max_ns, timing->max_ns());
  }
};

using Table = std::map<std::string_view, Line>;

std::string Duration(std::uint64_t nanoseconds) {
  const auto time = static_cast<double>(nanoseconds);
  if (time >= 1e9) return fmt::format("{:.3f}s", time / 1e9);
  if (time >= 1e6) return fmt::format("{:.3f}ms", time / 1e6);
  if (time >= 1e3) return fmt::format("{:.3f}us", time / 1e3);
  return fmt::format("{}ns", nanoseconds);
}

std::string Size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  auto size = static_cast<double>(bytes) / 1024;
  const char* prefix = "KMGTPE";
  for (; size >= 1024; size /= 1024) ++prefix;
  return fmt::format("{:.2f} {}iB", size, *prefix);
}

std::string RenderTable(std::string_view title, const Table& table) {
  std::vector<std::pair<std::string_view, Line>> lines(table.begin(), table.end());
  std::erase_if(lines, [](const auto& line) { return line.second.calls == 0; });
  if (lines.empty()) return "";
  std::stable_sort(lines.begin(), lines.end(), [](const auto& a, const auto& b) {
    return std::tie(a.second.total_ns, a.second.calls) >
           std::tie(b.second.total_ns, b.second.calls);
  });
  double all_ns = 0;
  for (const auto& [name, line] : lines) all_ns += static_cast<double>(line.total_ns);

  // The name comes last, so that a long one wraps without moving the numbers.
  constexpr std::string_view kColumns = "{:>7} {:>11} {:>10} {:>10} {:>10} {:>10}  {}\n";
  std::string text = fmt::format("\n{}\n", title);
  text += fmt::format(kColumns, "Share", "Time", "Calls", "Avg", "Min", "Max", "Name");
  for (const auto& [name, line] : lines) {
    const bool timed = line.timed_calls > 0 && line.total_ns > 0;
    text += fmt::format(
        kColumns,
        timed ? fmt::format("{:.2f}%", 100 * static_cast<double>(line.total_ns) / all_ns) : "-",
        timed ? Duration(line.total_ns) : "-", line.calls,
        timed ? Duration(line.total_ns / line.timed_calls) : "-",
        line.max_ns > 0 ? Duration(line.min_ns) : "-",
        line.max_ns > 0 ? Duration(line.max_ns) : "-",
        line.bytes > 0 ? fmt::format("{} ({})", name, Size(line.bytes)) : std::string(name));
  }
  return text;
}

std::string RenderProcesses(const std::vector<Process>& processes) {
  constexpr std::size_t kMostListed = 16;
  std::string text;
  for (std::size_t i = 0; i < std::min(processes.size(), kMostListed); ++i) {
    const wire::SnapshotT& snapshot = *processes[i].snapshot;
    text +=
        fmt::format("Process {} ({}), workload {}, {} mode, {}\n", snapshot.pid, snapshot.process,
                    snapshot.workload, snapshot.mode, processes[i].up ? "running" : "ended");
  }
  if (processes.size() > kMostListed)
    text += fmt::format("and {} more\n", processes.size() - kMostListed);
  const auto sampled = [](const Process& process) { return process.snapshot->mode == "sampled"; };
  if (std::any_of(processes.begin(), processes.end(), sampled)) {
    text +=
        "In sampled mode calls are exact; GPU times and the times of launch calls are estimates.\n";
  }
  return text;
}

}  // namespace

std::string RenderSummary(const std::vector<Process>& processes) {
  Table kernels;
  Table copies;
  Table runtime;
  Table driver;
  for (const Process& process : processes) {
    for (const auto& gpu : process.snapshot->gpus) {
      for (const auto& row : gpu->kernels) kernels[row->name].Add(row->launches, row->timing.get());
      for (const auto& row : gpu->copies) {
        Line& line = copies[EnumNameCopyDirection(row->direction)];
        line.Add(row->operations, row->timing.get());
        line.bytes += row->bytes;
      }
    }
    // A runtime call's time includes the driver calls that it makes, so each has its own 100%.
    for (const auto& row : process.snapshot->functions) {
      const bool of_runtime = row->name.starts_with("cuda") || row->name.starts_with("__cuda");
      (of_runtime ? runtime : driver)[row->name].Add(row->calls, row->timing.get());
    }
  }
  return RenderProcesses(processes) + RenderTable("Kernels", kernels) +
         RenderTable("Copies", copies) + RenderTable("Runtime API", runtime) +
         RenderTable("Driver API", driver);
}

}  // namespace cupti_exporter

#include <fmt/core.h>

#include <algorithm>

#include "exporter/commands/commands.h"
#include "exporter/log.h"
#include "exporter/processes/shared_folder.h"
#include "exporter/summary_tables.h"

namespace cupti_exporter {

int PrintSummary(const Settings& settings, const std::vector<std::uint32_t>& pids) {
  Observation observation =
      SharedFolder({settings.directory, settings.linger}).Observe(Clock::now());
  for (std::size_t i = 0; i < kRejectionNames.size(); ++i) {
    if (observation.rejected_files[i] == 0) continue;
    Log(LogLevel::kWarn,
        fmt::format("files skipped as {}: {}", kRejectionNames[i], observation.rejected_files[i]));
  }

  std::vector<Process>& processes = observation.processes;
  for (const std::uint32_t pid : pids) {
    const auto has_pid = [&](const Process& process) { return process.snapshot->pid == pid; };
    if (std::none_of(processes.begin(), processes.end(), has_pid)) {
      throw std::runtime_error(
          fmt::format("no process with pid {} publishes to {}", pid, settings.directory));
    }
  }
  std::erase_if(processes, [&](const Process& process) {
    return !pids.empty() && std::count(pids.begin(), pids.end(), process.snapshot->pid) == 0;
  });
  if (processes.empty()) {
    throw std::runtime_error("no process publishes to " + settings.directory +
                             "; start one with `cupti-exporter run`");
  }
  fmt::print("{}", RenderSummary(processes));
  return 0;
}

}  // namespace cupti_exporter

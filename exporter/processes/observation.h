#pragma once

#include <array>
#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "snapshot/reader.h"

namespace cupti_exporter {

// Wall time, because it is compared with the times of files and snapshots.
using Clock = std::chrono::system_clock;
using Time = std::chrono::time_point<Clock, std::chrono::nanoseconds>;

struct Process {
  std::string id;    // The process_id label; unique within an observation.
  std::string user;  // The owner of the file.
  std::shared_ptr<const wire::SnapshotT> snapshot;  // The same object until the file changes.
  Time written;
  bool up = false;
};

struct Observation {
  Time time;
  std::vector<Process> processes;  // Live or lingering.
  std::vector<Process> departed;   // Their linger ran out since the last observation.
  std::array<std::uint64_t, kRejectionNames.size()> rejected_files{};
  bool replay = false;
};

// The shared folder, or a recording. One thread at a time may call it.
class ProcessSource {
 public:
  virtual ~ProcessSource() = default;
  virtual Observation Observe(Time now) = 0;
};

}  // namespace cupti_exporter

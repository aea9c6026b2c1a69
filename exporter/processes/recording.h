// A recording is a folder of snapshots named <process_id>-<sequence>.snapshot. The times of
// writing inside them set the pace of a replay.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "exporter/processes/observation.h"

namespace cupti_exporter {

class Recorder {
 public:
  // Creates the folder. Both this and Save throw std::system_error naming the path.
  explicit Recorder(std::filesystem::path folder);

  // Saves the snapshots that are new since the last call.
  void Save(const Observation& observation);

  std::size_t saved() const { return saved_; }

 private:
  std::filesystem::path folder_;
  std::map<std::string, std::uint64_t> sequences_;
  std::size_t saved_ = 0;
};

// Plays a recording in a loop. Each lap's processes get new ids, as those of a job that is started
// again do, so no counter falls.
class Replay : public ProcessSource {
 public:
  // Throws std::runtime_error unless the folder holds snapshots, and all are readable.
  Replay(const std::filesystem::path& folder, std::chrono::nanoseconds linger, Time start);

  Observation Observe(Time now) override;
  void SetLinger(std::chrono::nanoseconds linger) override { linger_ = linger; }

 private:
  struct Frame {
    std::string path;
    std::chrono::nanoseconds offset;  // From the start of the lap.
    bool began_in_recording;
  };

  void Play(const Frame& frame);

  std::vector<Frame> frames_;
  std::chrono::nanoseconds lap_length_{};
  std::chrono::nanoseconds linger_;
  Time lap_start_;
  std::uint32_t lap_ = 0;
  std::size_t next_frame_ = 0;
  std::map<std::string, Process> processes_;
  decltype(Observation::rejected_files) rejected_files_{};
};

}  // namespace cupti_exporter

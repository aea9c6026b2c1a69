#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "preload/process.h"
#include "preload/timing/time_books.h"
#include "preload/timing/time_source.h"

namespace cupti_exporter {

// Runs the TimeSource of the mode in force on a thread of its own, so that a driver that stalls it
// delays no snapshot. It must never be destroyed.
class Tracer {
 public:
  // What goes wrong, now or later, is told on stderr and in the report.
  explicit Tracer(Process& traced);

  // For one thread. Asks for fresh totals, and returns the latest after at most `patience`.
  TracingReport Report(Nanos patience, bool last);

 private:
  void FollowMode();
  TracingReport Settle(bool last);
  void Run();
  void Serve();
  void Stop(const std::exception& cause);

  Process& process_;
  TimeBooks books_;
  std::unique_ptr<TimeSource> source_;
  Mode source_mode_ = Mode::kLight;
  TracingReport exact_report_;  // The last, once mode exact has been left.

  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  bool asked_ = false;
  bool asked_last_ = false;
  TracingReport report_;
};

}  // namespace cupti_exporter

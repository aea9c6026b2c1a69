#pragma once

#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "preload/process.h"
#include "preload/tracing/cupti.h"
#include "preload/tracing/estimator.h"
#include "preload/tracing/governor.h"
#include "preload/tracing/record_inbox.h"

namespace cupti_exporter {

struct TracingReport {
  const char* state = "off";
  const char* reason = nullptr;
  std::string cupti_version;

  bool attached = false;  // If not, the rest is empty.
  GpuTimes times;
  std::map<std::string, Durations> runtime_calls;
  RecordInbox::Tally tally;
  Nanos age_ns = 0;
  Nanos open_ns = 0;
  double cost_ns = 0;  // Of windows and spots.
};

// The launches so far, with `calls` left at 0 unless asked for, since those take longer to add up.
Load ReadLoad(const Process& of, bool with_calls);

// Runs CUPTI on a thread of its own, so that a driver that stalls it delays no snapshot. It must
// never be destroyed.
class Tracer {
 public:
  // Attaches CUPTI if the mode asks for it. What goes wrong is told on stderr and in the report.
  explicit Tracer(Process& traced);

  // For one thread. Asks for fresh totals, and returns the latest after at most `patience`. After
  // the `last` one, CUPTI is not called again.
  TracingReport Report(Nanos patience, bool last);

 private:
  void Attach();
  void Run();
  Nanos Tick();
  void Collect();
  void Settle(bool last);

  Process& process_;
  const bool sampled_;
  std::optional<Cupti> cupti_;
  std::optional<RecordInbox> inbox_;

  // For the tracer's thread alone.
  Governor governor_;
  Estimator estimator_;
  bool open_ = true;
  int settlements_all_open_ = 1;
  const Nanos born_ = SteadyNow();
  Nanos ticked_ = born_;
  Nanos settled_ = ticked_;
  Nanos open_ns_ = 0;
  double cost_ns_ = 0;
  Load load_;
  double calls_per_launch_ = 0;
  Load settled_load_;
  std::uint64_t waits_ = 0;
  std::uint64_t false_records_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  bool running_ = false;
  bool asked_ = false;
  bool asked_last_ = false;
  TracingReport report_;
};

}  // namespace cupti_exporter

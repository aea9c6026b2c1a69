#pragma once

#include <memory>
#include <mutex>
#include <string>

#include "exporter/metrics/exposition.h"
#include "exporter/metrics/ledgers.h"
#include "exporter/processes/observation.h"

namespace cupti_exporter {

// A source of processes, and the sums over it. Any thread may call it.
class Monitor {
 public:
  // The sums leave out what was done before `start`.
  Monitor(std::unique_ptr<ProcessSource> source, Time start)
      : source_(std::move(source)), ledgers_(start) {}

  // Call it between scrapes too, or the sums miss processes that come and go.
  Observation Poll();

  // Looks at the source afresh. Scrapes take turns, which bounds their memory.
  void WriteMetrics(const TextSink& sink);
  std::string Metrics();

  void SetLinger(std::chrono::nanoseconds linger);

 private:
  Observation PollLocked();

  std::mutex mutex_;
  std::unique_ptr<ProcessSource> source_;
  Ledgers ledgers_;
};

}  // namespace cupti_exporter

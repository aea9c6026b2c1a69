#pragma once

#include "preload/process.h"
#include "preload/timing/estimator.h"
#include "preload/timing/time_source.h"
#include "preload/tracing/cupti.h"
#include "preload/tracing/record_inbox.h"

namespace cupti_exporter {

// GPU times from CUPTI's record of every kernel, copy, memset and runtime call.
//
// Tracing is on from start to exit. Switching it off can deadlock before CUPTI 13.0.1, and makes
// graphs overwrite the end times of their last traced launch.
class TracedTimes final : public TimeSource {
 public:
  explicit TracedTimes(Process& traced);

  Nanos Tick() override;
  TracingReport Settle(bool last) override;

  // The inbox drops what nobody takes.
  void Abandon() noexcept override {}

 private:
  const Process& process_;
  const Cupti& cupti_;
  RecordInbox& inbox_;
  Estimator estimator_;
};

}  // namespace cupti_exporter

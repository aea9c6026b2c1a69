#include "exporter/metrics/monitor.h"

#include "exporter/metrics/exposition.h"

namespace cupti_exporter {

Observation Monitor::Poll() {
  const std::lock_guard lock(mutex_);
  return PollLocked();
}

std::string Monitor::Metrics() {
  const std::lock_guard lock(mutex_);
  const Observation observation = PollLocked();
  return RenderMetrics({observation, workloads_});
}

Observation Monitor::PollLocked() {
  Observation observation = source_->Observe(Clock::now());
  workloads_.Update(observation);
  return observation;
}

}  // namespace cupti_exporter

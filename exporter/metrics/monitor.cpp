#include "exporter/metrics/monitor.h"

namespace cupti_exporter {

Observation Monitor::Poll() {
  const std::lock_guard lock(mutex_);
  return PollLocked();
}

void Monitor::WriteMetrics(const TextSink& sink) {
  const std::lock_guard lock(mutex_);
  const Observation observation = PollLocked();
  RenderMetrics({observation, ledgers_.workloads, ledgers_.devices, ledgers_.shares}, sink);
}

std::string Monitor::Metrics() {
  std::string text;
  WriteMetrics([&](std::string_view piece) { text += piece; });
  return text;
}

void Monitor::SetLinger(std::chrono::nanoseconds linger) {
  const std::lock_guard lock(mutex_);
  source_->SetLinger(linger);
}

Observation Monitor::PollLocked() {
  Observation observation = source_->Observe(Clock::now());
  ledgers_.Update(observation);
  return observation;
}

}  // namespace cupti_exporter

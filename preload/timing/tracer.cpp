#include "preload/timing/tracer.h"

#include <chrono>

#include "preload/sampling/sampled_times.h"
#include "preload/tracing/traced_times.h"
#include "snapshot/background_thread.h"

namespace cupti_exporter {
namespace {

// Prices stay fresh however long the interval is.
constexpr Nanos kLongestPeriod = 1500 * kMillisecond;

}  // namespace

Tracer::Tracer(Process& traced) : driver_(traced.driver) {
  try {
    if (traced.settings.mode == Mode::kSampled) source_ = new SampledTimes(traced);
    if (traced.settings.mode == Mode::kExact) source_ = new TracedTimes(traced);
    if (source_ == nullptr) return;
    report_ = source_->Settle(false);
    running_ = true;
    StartBackgroundThread([this] { Run(); });
  } catch (const std::exception& error) {
    Stop(error);
  }
}

void Tracer::Run() {
  const CaptureUndisturbed relaxed(driver_);
  try {
    Serve();
  } catch (const std::exception& error) {
    Stop(error);
  }
}

void Tracer::Serve() {
  for (Nanos settled = SteadyNow();;) {
    const std::chrono::nanoseconds pause(source_->Tick());
    std::unique_lock lock(mutex_);
    const bool asked = changed_.wait_for(lock, pause, [&] { return asked_; });
    if (!asked && SteadyNow() - settled < kLongestPeriod) continue;
    const bool last = asked_last_;
    lock.unlock();
    TracingReport report = source_->Settle(last);
    settled = SteadyNow();
    lock.lock();
    report_ = std::move(report);
    // A request that came meanwhile may be for later events than this report has.
    if (asked && asked_last_ == last) asked_ = false;
    running_ = !last;
    changed_.notify_all();
    if (last) return;
  }
}

// The times go absent, since totals that stood still would read as an idle GPU.
void Tracer::Stop(const std::exception& cause) {
  if (source_ != nullptr) source_->Abandon();
  Warn("GPU times are not measured", cause.what());
  const auto* known = dynamic_cast<const Unavailable*>(&cause);
  const std::lock_guard lock(mutex_);
  report_ = {};
  report_.state = known != nullptr ? "unavailable" : "failed";
  report_.reason = known != nullptr ? known->reason : "tracing_error";
  running_ = false;
  changed_.notify_all();
}

TracingReport Tracer::Report(Nanos patience, bool last) {
  std::unique_lock lock(mutex_);
  asked_ = true;
  asked_last_ = last;
  changed_.notify_all();
  changed_.wait_for(lock, std::chrono::nanoseconds(patience), [&] { return !asked_ || !running_; });
  return report_;
}

}  // namespace cupti_exporter

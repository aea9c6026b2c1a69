#include "preload/timing/tracer.h"

#include <chrono>
#include <string_view>

#include "preload/guests/cupti_tenancy.h"
#include "preload/hooks/hook_table.h"
#include "preload/sampling/sampled_times.h"
#include "preload/tracing/traced_times.h"
#include "snapshot/background_thread.h"

namespace cupti_exporter {
namespace {

// Prices stay fresh however long the interval is.
constexpr Nanos kLongestPeriod = 1500 * kMillisecond;

}  // namespace

Tracer::Tracer(Process& traced) : process_(traced), books_(traced.shapes) {
  try {
    FollowMode();
    report_ = Settle(false);
    running_ = traced.settings.mode > Mode::kLight;
    if (running_) StartBackgroundThread([this] { Run(); });
  } catch (const std::exception& error) {
    Stop(error);
  }
}

void Tracer::FollowMode() {
  if (cupti_tenancy.guest_came) {
    process_.mode.Limit(ModeControl::Cause::kGuestProfiler, Mode::kSampled);
  }
  const Mode wanted = process_.mode.get();
  if (wanted == source_mode_) return;
  if (source_ != nullptr) source_->Abandon();
  if (source_mode_ == Mode::kExact) {
    exact_report_ = source_->Settle(false);
    StopTimingEveryCall();
  }
  source_mode_ = wanted;
  source_ = nullptr;
  if (wanted == Mode::kSampled) source_ = std::make_unique<SampledTimes>(process_, books_);
  if (wanted == Mode::kExact) source_ = std::make_unique<TracedTimes>(process_, books_.estimator);
}

TracingReport Tracer::Settle(bool last) {
  TracingReport report = source_ != nullptr ? source_->Settle(last) : TracingReport();
  report.reason = process_.mode.decision().reason;
  if (source_ == nullptr) {
    if (report.reason != nullptr && std::string_view(report.reason) == "other_tool") {
      report.state = "yielded";
    }
  } else if (cupti_tenancy.guest_traces_kernels) {
    report.state = "yielded";
    report.reason = "guest_profiler";
  }
  if (source_mode_ != Mode::kExact) {
    report.retired_calls = exact_report_.runtime_calls;
    report.tally += exact_report_.tally;
  }
  return report;
}

void Tracer::Run() {
  const CaptureUndisturbed relaxed(process_.driver);
  try {
    Serve();
  } catch (const std::exception& error) {
    Stop(error);
  }
}

void Tracer::Serve() {
  for (Nanos settled = SteadyNow();;) {
    FollowMode();
    const std::chrono::nanoseconds pause(source_ != nullptr ? source_->Tick() : kLongestPeriod);
    std::unique_lock lock(mutex_);
    const bool asked = changed_.wait_for(lock, pause, [&] { return asked_; });
    if (!asked && SteadyNow() - settled < kLongestPeriod) continue;
    const bool last = asked_last_;
    lock.unlock();
    FollowMode();
    TracingReport report = Settle(last);
    settled = SteadyNow();
    lock.lock();
    report_ = std::move(report);
    // A request that came meanwhile may be for later events than this report has.
    if (asked && asked_last_ == last) asked_ = false;
    running_ = !last && source_mode_ != Mode::kOff;
    changed_.notify_all();
    if (!running_) return;
  }
}

// The times go absent, since totals that stood still would read as an idle GPU.
void Tracer::Stop(const std::exception& cause) {
  if (source_ != nullptr) source_->Abandon();
  Warn("GPU times are not measured", cause.what());
  const auto* known = dynamic_cast<const Unavailable*>(&cause);
  const std::lock_guard lock(mutex_);
  auto retired =
      std::move(report_.runtime_calls.empty() ? report_.retired_calls : report_.runtime_calls);
  report_ = {};
  report_.retired_calls = std::move(retired);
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

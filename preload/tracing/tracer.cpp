#include "preload/tracing/tracer.h"

#include <chrono>

#include "preload/background_thread.h"
#include "preload/tracing/cupti_search.h"
#include "preload/tracing/false_records.h"

namespace cupti_exporter {
namespace {

// How soon the governor learns that the job has sped up.
constexpr Nanos kTick = 50 * kMillisecond;

// Prices stay fresh however long the interval is.
constexpr Nanos kLongestPeriod = 1500 * kMillisecond;

// Each holds 100,000 records in 3 MB of GPU memory. CUPTI's own limit is 250 for each context.
constexpr std::size_t kMaxDeviceBuffers = 20;

constexpr int kFirstDriverWithKernelNames = 12030;

}  // namespace

Load ReadLoad(const Process& of, bool with_calls) {
  Load load;
  const std::size_t entry_points = with_calls ? of.entry_points.size() : 0;
  of.counters.ForEach([&](const Counters& block) {
    load.launches += block.launches.Get();
    load.blocks += block.blocks.Get();
    load.graph_launches += block.graph_launches.Get();
    load.graph_nodes += block.graph_nodes.Get();
    for (std::size_t number = 0; number < entry_points; ++number) {
      load.calls += block.calls[number].Get();
    }
  });
  return load;
}

Tracer::Tracer(Process& traced)
    : process_(traced),
      sampled_(traced.settings.mode == Mode::kSampled),
      governor_(sampled_ ? traced.settings.overhead_budget : 1),
      estimator_(traced.shapes) {
  if (traced.settings.mode == Mode::kLight) return;
  try {
    Attach();
  } catch (const TracingUnavailable& error) {
    report_.state = "unavailable";
    report_.reason = error.reason;
    Warn("GPU times are not measured", error.what());
    return;
  }
  report_.state = "active";
  report_.attached = running_ = true;
  StartBackgroundThread([this] { Run(); });
}

void Tracer::Attach() {
  const SignalsBlocked blocked;  // CUPTI starts a thread.
  const Settings& settings = process_.settings;
  if (sampled_ && process_.driver.version < kFirstDriverWithKernelNames) {
    throw TracingUnavailable("driver_too_old",
                             "mode sampled needs a driver for CUDA 12.3 or later; exact does not");
  }
  const Cupti& cupti = cupti_.emplace(LoadCupti(settings.cupti_library, process_.driver.version));
  report_.cupti_version = cupti.VersionName();
  if (sampled_ && settings.overhead_budget < 1 && !cupti.CanSwitchOff()) {
    throw TracingUnavailable("cupti_cannot_switch",
                             "CUPTI " + cupti.VersionName() +
                                 " can deadlock when a tracing window closes; use CUPTI 13.0.1 or "
                                 "later, or trace all the time with an overhead budget of 100%");
  }
  std::size_t limit = kMaxDeviceBuffers;
  std::size_t limit_bytes = sizeof limit;
  cupti.setAttribute(CUPTI_ACTIVITY_ATTR_DEVICE_BUFFER_POOL_LIMIT, &limit_bytes, &limit);
  inbox_.emplace(cupti, process_.shapes, process_.tracing);
  process_.tracing.Attach(cupti);
  if (!process_.tracing.SetWindow(true)) {
    process_.tracing.SetWindow(false);
    throw TracingUnavailable("cupti_refused", "CUPTI refused to trace kernels and copies");
  }
  if (sampled_) {
    process_.tracing.AllowSpots(kMaxSpotAllowance);
  } else {
    cupti.enable(CUPTI_ACTIVITY_KIND_RUNTIME);
  }
}

void Tracer::Run() {
  // Otherwise what CUPTI does on this thread could invalidate a capture on another.
  CUstreamCaptureMode relaxed = CU_STREAM_CAPTURE_MODE_RELAXED;
  process_.driver.threadExchangeStreamCaptureMode(&relaxed);

  bool failed = false;
  try {
    for (bool last = false; !last;) {
      const std::chrono::nanoseconds pause(Tick());
      std::unique_lock lock(mutex_);
      const bool asked = changed_.wait_for(lock, pause, [&] { return asked_; });
      last = asked_last_;
      lock.unlock();
      if (asked || SteadyNow() - settled_ > kLongestPeriod) {
        Settle(last);
      } else {
        Collect();
      }
      if (asked) {
        lock.lock();
        asked_ = asked_last_ && !last;
        changed_.notify_all();
      }
    }
  } catch (const std::exception& error) {
    failed = true;
    process_.tracing.ForbidSpots();
    if (cupti_->CanSwitchOff()) process_.tracing.SetWindow(false);
    Warn("tracing has stopped, and the job goes on", error.what());
  }
  const std::lock_guard lock(mutex_);
  running_ = false;
  if (failed) {
    report_.state = "failed";
    report_.reason = "tracing_error";
  }
  changed_.notify_all();
}

// Opens or closes the window, and returns the time until the next tick.
Nanos Tracer::Tick() {
  const Nanos now = SteadyNow();
  const Nanos elapsed = now - std::exchange(ticked_, now);
  const Load load = ReadLoad(process_, false);
  Load recent = load - std::exchange(load_, load);
  recent.calls =
      static_cast<std::uint64_t>(Cost(recent.launches + recent.graph_launches, calls_per_launch_));
  governor_.Observe(recent, elapsed, open_);
  if (open_) {
    open_ns_ += elapsed;
    cost_ns_ += TracingCost(recent);
  }
  if (sampled_) {
    process_.tracing.AllowSpots(
        static_cast<Nanos>(static_cast<double>(elapsed) * governor_.spot_budget()));
  }

  const Nanos wall_time = WallNow();
  const Governor::Plan plan = governor_.At(wall_time);
  if (!process_.tracing.SetWindow(plan.open)) {
    throw std::runtime_error("CUPTI refused to switch tracing");
  }
  open_ = plan.open;
  if (!open_) settlements_all_open_ = -1;
  return std::min(plan.until - wall_time, kTick);
}

void Tracer::Collect() {
  std::vector<Record> records = inbox_->Take();
  false_records_ += RejectFalseRecords(records, process_.tracing.last_disturbed_window());
  estimator_.Measure(records);
}

void Tracer::Settle(bool last) {
  if (last) process_.tracing.ForbidSpots();
  // Read before the flush, which then brings the records of all that these waits have seen finish.
  const std::uint64_t waits =
      process_.counters.Sum([](const Counters& block) -> auto& { return block.waits; });
  // Forcing also returns what finished behind a hung kernel, but loses the records still to come.
  process_.tracing.Flush(last);
  Collect();

  const Nanos now = SteadyNow();
  const Nanos elapsed = now - std::exchange(settled_, now);
  const std::size_t graphs = process_.graphs.Settle();
  if (sampled_) {
    const Load load = ReadLoad(process_, true);
    const Load recent = load - std::exchange(settled_load_, load);
    if (const std::uint64_t launches = recent.launches + recent.graph_launches) {
      calls_per_launch_ = static_cast<double>(recent.calls) / static_cast<double>(launches);
    }
    if (recent.graph_launches > 0) {
      governor_.SetGraphPeriod(static_cast<Nanos>(elapsed * graphs / recent.graph_launches));
    }
    // A flush holds back a buffer with work in flight, so records lag by one period.
    settlements_all_open_ = std::min(settlements_all_open_ + 1, 2);
    const std::size_t shapes = process_.shapes.size();
    estimator_.Price(
        process_.counters.LaunchesByShape(shapes),
        {elapsed, settlements_all_open_ == 2, waits != std::exchange(waits_, waits), last});
    for (ShapeId id = 0; id < shapes; ++id) process_.shapes.wanted(id) = estimator_.Wanted(id);
  }

  std::map<std::string, Durations> runtime_calls = inbox_->RuntimeCalls();
  const std::lock_guard lock(mutex_);
  report_.times = estimator_.Totals();
  report_.runtime_calls = std::move(runtime_calls);
  report_.tally = inbox_->tally();
  report_.tally.rejected += false_records_;
  report_.age_ns = now - born_;
  report_.open_ns = open_ns_ + (open_ ? now - ticked_ : 0);
  report_.cost_ns = cost_ns_ + static_cast<double>(process_.tracing.spot_cost());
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

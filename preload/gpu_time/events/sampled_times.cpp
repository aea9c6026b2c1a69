#include "preload/gpu_time/events/sampled_times.h"

#include <utility>

#include "preload/coexist/cupti_owner.h"
#include "preload/state/off_switch.h"

namespace cupti_exporter {
namespace {

// How soon the governor learns that the job has sped up.
constexpr Nanos kTick = 50 * kMillisecond;

// A job's first samples meet cold caches, and many may be lost before one is kept.
constexpr std::uint64_t kUncertainAtFirst = 100;

}  // namespace

SampledTimes::SampledTimes(Process& sampled, LaunchTimer& timer, TimeBooks& books)
    : process_(sampled),
      timer_(timer),
      governor_(sampled.settings.overhead_budget),
      estimator_(books.estimator),
      graph_shares_(books.graph_shares),
      ticked_samples_(timer.samples()),
      ticked_cost_(cost()),
      ticked_long_launches_(timer.long_launches()),
      ticked_load_(sampled.ReadLoad(false)),
      settled_load_(sampled.ReadLoad(true)) {
  if (timer_.launches_block()) {
    throw Unavailable("launches_block",
                      "launches wait for the GPU under CUDA_LAUNCH_BLOCKING, which mode sampled "
                      "cannot time; mode exact can");
  }
  // What an earlier spell of this mode left unread is written off.
  tally_ = timer_.Take().tally;
  timer_.Start(process_.settings.overhead_budget);
  timer_.AllowExtraSamples(LaunchTimer::kMaxExtraAllowance);
  timer_.SetWindows(governor_.At(WallNow()));
  process_.epoch.End();
}

Nanos SampledTimes::cost() const { return timer_.job_cost() + timer_.poller_cost(); }

Nanos SampledTimes::Tick() {
  const Nanos now = SteadyNow();
  const Nanos elapsed = now - std::exchange(ticked_, now);
  const Load load = process_.ReadLoad(false);
  Load recent = load - std::exchange(ticked_load_, load);
  recent.calls = static_cast<std::uint64_t>(Cost(recent.launches, calls_per_launch_));
  const std::uint64_t samples = timer_.samples();
  const std::uint64_t sampled = samples - std::exchange(ticked_samples_, samples);
  const std::uint64_t long_launches = timer_.long_launches();
  governor_.Observe(recent, long_launches - std::exchange(ticked_long_launches_, long_launches),
                    sampled, elapsed);
  governor_.SetActiveShare(process_.active_share.get());
  const Nanos spent = cost();
  governor_.ObserveCost(sampled, spent - std::exchange(ticked_cost_, spent));
  if (load.launches == settled_load_.launches) quiet_until_ = now;
  // The window may have shut by count since the last tick.
  closed_since_settled_ |=
      !timer_.window_open() || !timer_.poller_has_allowance() || cupti_owner.guest_traces_kernels;
  timer_.AllowExtraSamples(
      static_cast<Nanos>(static_cast<double>(elapsed) * governor_.extra_sample_budget()));

  const Governor::Plan plan = governor_.At(WallNow());
  timer_.SetWindows(plan);
  const LaunchMix::Searches searches = mix_.SearchesAt(WallNow());
  timer_.Seek(searches);
  if (plan.samples > 0 || !searches.empty()) process_.epoch.End();
  Measure();
  return std::clamp<Nanos>(plan.until - WallNow(), 0, kTick);
}

void SampledTimes::Measure() {
  if (timer_.shut_down() && !switched_off) {
    throw Unavailable("unknown_abi",
                      "the driver has a way to end a context that this version does not know, so "
                      "mode sampled is not safe; try a newer version, or mode exact");
  }
  const LaunchTimer::Harvest harvest = timer_.Take();
  for (const Record& record : harvest.records) {
    std::atomic<bool>& is_long = process_.shapes.hints(record.shape).is_long;
    if (record.duration() >= kLongWork && !is_long.exchange(true)) process_.epoch.End();
    process_.site_notes.Add(
        SiteNotes::Duration{record.sample, record.duration(), mix_.Measure(record)});
  }
  records_.insert(records_.end(), harvest.records.begin(), harvest.records.end());
  for (const UncertainSample& sample : harvest.uncertain) {
    process_.site_notes.Add(sample);
    uncertain_.push_back(sample);
  }
  // No record will come for a sample that was lost, or for a launch that was spared.
  closed_since_settled_ |=
      harvest.tally.dropped + harvest.tally.uncertain != tally_.dropped + tally_.uncertain;
  closed_since_settled_ |= timer_.TakeSpared();
  tally_ = harvest.tally;
  awaiting_ = harvest.awaiting;
}

Estimator::Mixes SampledTimes::TakeMixes(Nanos elapsed) {
  LaunchMix::Period period = mix_.Take(elapsed);
  for (const SiteNotes::Part& part : period.parts) process_.site_notes.Add(part);
  return std::move(period.mixes);
}

GpuTimes SampledTimes::AccountFor(Estimator::Period period) {
  Shapes& shapes = process_.shapes;
  const std::vector<std::uint64_t> launched = process_.counters.LaunchesByShape(shapes.size());
  period.blocking_calls = process_.blocking_downloads.Totals();  // After the launches, for all.
  // All at once, so that short work meets the long work that ran beside it and finished later.
  estimator_.Measure(records_);
  estimator_.Assume(resolver_.Resolve(std::exchange(records_, {}), std::exchange(uncertain_, {})));
  estimator_.AccountFor(launched, period);
  GpuTimes times = estimator_.Totals();
  for (ShapeId id = 0; id < launched.size(); ++id) {
    ShapeHints& hints = shapes.hints(id);
    hints.extra_samples = std::max(hints.extra_samples.load(), estimator_.Wanted(id));
    hints.is_long = estimator_.MeanDurationOf(id) >= kLongWork;
    if (shapes[id].kind != Shape::Kind::kGraph) continue;
    graph_shares_.Divide(id, *process_.graphs.ContentsOf(shapes[id]), timer_.twins().MeansOf(id),
                         estimator_, times.shapes[id]);
    times.gpus[shapes[id].gpu].graph_ns += times.shapes[id].total_ns;
  }
  process_.epoch.End();
  graph_shares_.AddTo(times);
  return times;
}

// That is a kernel or graph, unless the job has launched none.
bool SampledTimes::HasMeasuredMainWork(const GpuTimes& times) const {
  const std::vector<std::uint64_t> launched =
      process_.counters.LaunchesByShape(times.shapes.size());
  bool computes = false;
  bool measured_any = false;
  for (ShapeId id = 0; id < launched.size(); ++id) {
    const bool of_kernels = process_.shapes[id].computes();
    const bool measured = times.shapes[id].count > 0;
    if (of_kernels && measured) return true;
    computes |= of_kernels && launched[id] > 0;
    measured_any |= measured;
  }
  return measured_any && !computes;
}

GpuTimeReport SampledTimes::Settle(bool last) {
  const bool open = timer_.window_open();
  if (last) timer_.Stop();
  // Read first, so that the readings of all that these waits have seen finish come in below.
  const std::uint64_t waits =
      process_.counters.Sum([](const Counters& block) -> auto& { return block.waits; });
  Measure();

  const Load load = process_.ReadLoad(true);
  const Load recent = load - std::exchange(settled_load_, load);
  if (recent.launches > 0) {
    calls_per_launch_ = static_cast<double>(recent.calls) / static_cast<double>(recent.launches);
  }
  const Nanos now = SteadyNow();
  Estimator::Period period{.elapsed = now - settled_,
                           .all_timed = !std::exchange(closed_since_settled_, !open) && open,
                           .awaiting = awaiting_,
                           .synchronised = waits != std::exchange(waits_, waits),
                           .last = last,
                           .quiet = quiet_until_ - settled_,
                           .mixes = TakeMixes(now - settled_)};
  settled_ = quiet_until_ = now;
  GpuTimes times = AccountFor(std::move(period));
  // Totals that stayed at 0 would read as an idle GPU.
  if (tally_.uncertain > (last ? 0 : kUncertainAtFirst) && !HasMeasuredMainWork(times)) {
    GpuTimeReport absent;
    absent.state = "unavailable";
    absent.reason = "samples_too_uncertain";
    return absent;
  }
  const Nanos on_job_core = timer_.poller_has_own_core() ? timer_.job_cost() : cost();
  return {.state = "active",
          .cupti_version = {},
          .measuring = true,
          .times = std::move(times),
          .runtime_calls = {},
          .tally = tally_,
          .launches = load.launches,
          .timed_launches = timer_.samples(),
          .cost_ns = Cost(timer_.samples(), kUnseenSampleCost) + static_cast<double>(on_job_core)};
}

}  // namespace cupti_exporter

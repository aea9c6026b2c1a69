#include "preload/progress/progress_watch.h"

#include <algorithm>
#include <utility>

#include "preload/gpu_time/busy_states.h"
#include "preload/gpu_time/events/launch_timer.h"
#include "preload/nccl/ledger.h"
#include "preload/nccl/marks.h"
#include "preload/python/stack_watch.h"
#include "preload/state/kernel_name.h"
#include "snapshot/label.h"
#include "snapshot/stopped.h"

namespace cupti_exporter {
namespace {

constexpr std::uint64_t kWarmUpSteps = 10;
constexpr Nanos kWarmUpQuiet = 10 * kSecond;

}  // namespace

ProgressWatch::ProgressWatch(Process& of, Nanos started)
    : process_(of),
      log_(of.counters, of.stamps),
      calls_(of.entry_points, of.counters),
      symbols_(of.shapes, of.graphs),
      sites_(of.shapes, of.site_notes),
      ledger_(of.shapes, started != 0 ? std::min(started, now_) : now_, now_) {}

void ProgressWatch::Look(bool last) {
  // First, so that each reading's past is among the launches.
  SiteNotes::Batch notes = process_.site_notes.Take();
  std::vector<LoggedLaunch>& launches = log_.Read();
  steady_now_ = SteadyNow();
  std::vector<CallEdge>& calls = calls_.Read(steady_now_);
  clock_.Tick(steady_now_);
  now_ = clock_.At(steady_now_);
  LeaveSuspensionsOut(notes, launches, calls);
  const std::size_t known_symbols = symbols_.size();
  for (LoggedLaunch& launch : launches) Follow(launch);

  start_up_.Looked(std::exchange(symbols_in_look_, {}).size(), symbols_.size() != known_symbols);
  TimeLedger::Memory memory;
  for (const MemoryLedger::Usage& usage : process_.memory.Read().device) {
    memory.held += usage.bytes;
    memory.peak += usage.peak_bytes;
  }
  const GpuGaps::Phase phase{
      .starting = !start_up_.over(), .tuning = IsTuning(notes, launches.size()), .trains = trains_};
  ledger_.Follow(phase, launches, calls, notes.readings, memory, now_);
  if (start_up_.over() && ledger_.idle().AskForProbes()) process_.epoch.End();
  for (const LoggedLaunch& launch : launches) FindSteps(launch);
  if (std::exchange(loads_, calls_.loads().count()) != loads_) {
    steps_.NoteNovelty(loaded_ = now_);
    launches_at_novelty_ = launches_;
  }
  blocked_ = blocked_calls_.Look(process_.counters, clock_, now_, pauses_.last_launch());
  LookAtNccl(notes.durations);
  if (python::stack_watch->active()) sites_.Follow(std::move(notes), now_, last);
  if (const SiteNotes::Reading* reading = sites_.ReadingAfter(now_ - kSecond))
    process_.ending.OfferSite(reading->site.line);
  pauses_.Settle(now_, TimeInLongCalls());
  steps_.Review(now_, last);
}

void ProgressWatch::LeaveSuspensionsOut(SiteNotes::Batch& notes, std::span<LoggedLaunch> launches,
                                        std::span<CallEdge> calls) const {
  const auto convert = [&](auto& all) {
    for (auto& each : all) each.time = clock_.At(each.time);
  };
  for (CallEdge& edge : calls) {
    if (edge.lasted > 0)
      edge.lasted = std::max<Nanos>(clock_.At(edge.time) - clock_.At(edge.time - edge.lasted), 1);
  }
  convert(calls);
  convert(launches);
  convert(notes.readings);
  convert(notes.waits);
  convert(notes.launches);
}

void ProgressWatch::LookAtNccl(std::span<const SiteNotes::Duration> durations) {
  nccl::Ledger* of_nccl = nccl::ledger;
  if (of_nccl == nullptr) return;
  nccl::marks->Allow(steady_now_);
  const bool gpu_awaited = blocked_ && AwaitsGpu() && now_ - blocked_->since >= kLastingCall / 2;
  of_nccl->Look({steady_now_, nccl::marks->polled(), gpu_awaited}, durations);
}

// The acquire in size() makes the shape visible.
bool ProgressWatch::RunsKernels(ShapeId id) const {
  return id < process_.shapes.size() && process_.shapes[id].computes();
}

void ProgressWatch::Follow(LoggedLaunch& launch) {
  if (launches_++ == 0) loaded_ = launch.time;
  pauses_.Launched(launch.time);
  if (!RunsKernels(launch.shape)) return;
  last_kernel_ = launch.shape;

  const std::size_t known = symbols_.size();
  const std::uint16_t symbol = symbols_.Of(launch.shape).symbol;
  launch.is_new = symbols_.size() != known;
  if (launch.is_new) launches_at_novelty_ = launches_;
  if (!start_up_.over()) symbols_in_look_.insert(symbol);
}

void ProgressWatch::FindSteps(const LoggedLaunch& launch) {
  if (!RunsKernels(launch.shape)) return;
  if (launch.is_new) steps_.NoteNovelty(launch.time);
  const std::uint8_t gpu = process_.shapes[launch.shape].gpu;
  if (++kernels_by_gpu_[gpu] > 2 * kernels_by_gpu_[followed_gpu_]) followed_gpu_ = gpu;
  if (gpu != followed_gpu_ || !process_.settings.nvtx_step.empty()) return;
  StepLaunch step_launch = symbols_.Of(launch.shape);
  step_launch.time = launch.time;
  step_launch.vague = launch.vague;
  step_launch.lead = static_cast<float>(launch.lead);
  steps_.Add(step_launch);
  std::atomic<bool>& marks_steps = process_.shapes.hints(launch.shape).marks_steps;
  if (steps_.MayMark(step_launch) == marks_steps) return;
  marks_steps = !marks_steps;
  process_.epoch.End();
}

// cuDNN's tuner has no Python frames of its own. It times nearly every launch, which a job that
// measures its own steps does not.
bool ProgressWatch::IsTuning(const SiteNotes::Batch& notes, std::size_t launches) {
  constexpr std::uint64_t kMostLaunchesOfTrial = 20;
  for (const SiteNotes::Reading& reading : notes.readings) {
    if (reading.activity == Activity::kConvolution) in_convolution_ = reading.time;
  }
  const std::uint64_t trials =
      calls_.timer_readings() - std::exchange(timer_readings_, calls_.timer_readings());
  if (trials > 0 && trials * kMostLaunchesOfTrial >= launches && now_ - in_convolution_ < kSecond)
    tuned_ = now_;
  // Between its trials, it makes the plans for the next.
  return tuned_ != 0 && now_ - tuned_ < kSecond / 2;
}

Nanos ProgressWatch::TimeInLongCalls() const {
  Nanos finished = 0;
  Nanos waiting = 0;
  process_.counters.ForEach([&](const Counters& block) {
    finished += static_cast<Nanos>(block.long_calls_ns.Get());
    const Nanos since = clock_.At(static_cast<Nanos>(block.waiting_since.Get()));
    if (since != 0 && now_ - since >= kLongPause) waiting += now_ - since;
  });
  return finished + std::max(waiting, blocked_ ? now_ - blocked_->since : 0);
}

// A launch blocks when the GPU's queue is full, but also to compile its kernel. The queue holds
// about a thousand launches, and a sampled one takes four places.
bool ProgressWatch::AwaitsGpu() const {
  if (!blocked_) return false;
  const std::string_view function = process_.entry_points.Name(blocked_->entry_point);
  constexpr std::uint64_t kFewestInFullQueue = 200;
  return blocked_->awaits_gpu || (launches_ - launches_at_novelty_ >= kFewestInFullQueue &&
                                  function.find("Launch") != function.npos);
}

bool ProgressWatch::CompilesInDriver() const {
  if (!blocked_ || blocked_->aside || now_ - blocked_->since < kLastingCall) return false;
  const std::string_view function = process_.entry_points.Name(blocked_->entry_point);
  return std::ranges::any_of(std::array{"cuModule", "cuLibrary", "cuLink", "cuGraphInstantiate"},
                             [&](const char* family) { return function.starts_with(family); });
}

void ProgressWatch::Split(std::uint8_t index, const GpuTimes::Gpu& times, wire::GpuTimeT& time) {
  Nanos awaited = 0;
  BusyState state = BusyState::kCompute;
  if (last_kernel_ && blocked_ && process_.shapes[*last_kernel_].gpu == index && AwaitsGpu()) {
    awaited = now_ - blocked_->since;
    state = BusyStateOf(process_.shapes, *last_kernel_);
  }
  ledger_.Split(index, times, awaited, state, time);
  ledger_.idle().SeeProbes(index, launch_timer->ProbesOf(index));
}

void ProgressWatch::Use(UsageSpan span) {
  span.from = clock_.At(span.from);
  span.to = clock_.At(span.to);
  ledger_.Use(span);
}

// Nobody reads the stacks before CUDA has started, so that time has no site.
const SiteLedger& ProgressWatch::Sites(const GpuTimeReport& gpu_time, bool last) {
  if (!gpu_time.measuring) return sites_;
  sites_.Divide(gpu_time.times, ledger_.WatchedIdleTime(), process_.mode.get() == Mode::kSampled,
                now_, last);
  return sites_;
}

void ProgressWatch::Fill(const GpuTimeReport& gpu_time, wire::SnapshotT& snapshot) {
  if (process_.settings.nvtx_step.empty()) snapshot.steps = steps_.Steps();
  trains_ = Trains(snapshot);
  if (snapshot.steps && snapshot.steps->count > 1) start_up_.FoundSteps();
  if (gpu_time.measuring) ledger_.idle().Learn(gpu_time.times);
  FillProgress(snapshot);
  if (nccl::Ledger* of_nccl = nccl::ledger) {
    const bool with_times = gpu_time.measuring && process_.mode.get() == Mode::kSampled;
    snapshot.nccl = of_nccl->Fill(with_times, snapshot.exited);
    if (wire::NcclT* rows = snapshot.nccl.get())
      rows->still_ns = now_ - clock_.At(steady_now_ - static_cast<Nanos>(rows->still_ns));
  }
  ledger_.Settle(!start_up_.over(), snapshot);
  if (!last_kernel_) return;
  // In a job that trains, the host's pauses are a part of its steps.
  const auto host = static_cast<std::size_t>(wire::IdleCause::host);
  process_.active_share.Observe(now_, ledger_.idle().TotalsOf(followed_gpu_)[host],
                                gpu_time.measuring && !trains_);
}

// A collective that lasts is only waiting for other ranks. A kernel beside which the job has long
// gone on launching is meant to last.
void ProgressWatch::FillRunningKernel(wire::ProgressT& progress) const {
  constexpr Nanos kLongestLead = 5 * kSecond;
  for (const auto [id, sample, since] : launch_timer->Lasting()) {
    const Shape& shape = process_.shapes[id];
    if (shape.kind != Shape::Kind::kKernel ||
        pauses_.last_launch() - clock_.At(since) > kLongestLead ||
        BusyStateOf(process_.shapes, id) == BusyState::kCommunication) {
      continue;
    }
    progress.running_kernel = ShortKernelName(process_.shapes.Name(shape.subject));
    progress.running_site = sites_.LineOfSample(sample);
    return;
  }
}

void ProgressWatch::FillProgress(wire::SnapshotT& snapshot) {
  wire::ProgressT& progress = *(snapshot.progress = std::make_unique<wire::ProgressT>());
  const Nanos last_launch = pauses_.last_launch();
  progress.launched = launches_ > 0;
  if (progress.launched) progress.last_launch_age_ns = now_ - last_launch;
  progress.suspended_ns = steady_now_ - now_;
  progress.longest_gap_ns = ledger_.idle().longest_gap();
  progress.queued_ns = std::max<Nanos>(ledger_.idle().busy_until() - last_launch, 0);
  if (last_kernel_) {
    const Shape& shape = process_.shapes[*last_kernel_];
    progress.last_kernel = shape.kind == Shape::Kind::kGraph
                               ? "graph"
                               : ShortKernelName(process_.shapes.Name(shape.subject));
  }
  FillRunningKernel(progress);
  if (blocked_) {
    progress.blocked_function = ToLabel(process_.entry_points.Name(blocked_->entry_point));
    progress.blocked_ns = now_ - blocked_->since;
    progress.blocked_aside = blocked_->aside;
  }

  const Nanos interval = process_.settings.interval.count();
  if (const SiteNotes::Reading* reading = sites_.ReadingAfter(now_ - interval - kSecond)) {
    progress.serves = reading->serves;
    if (reading->time > last_launch && !snapshot.exited && now_ - last_launch >= interval / 2) {
      progress.site = reading->site.line;
      progress.site_library = reading->site.library;
      progress.activity = CauseOfActivity(reading->activity, wire::IdleCause::unexplained);
      progress.awaits_requests = AwaitsRequests(reading->activity, reading->may_await, trains_);
      progress.awaits_ranks = reading->awaits_ranks;
    }
  }
  if (CompilesInDriver()) progress.activity = wire::IdleCause::compile;

  progress.sync_waits =
      process_.counters.Sum([](const Counters& block) -> auto& { return block.waits; });
  progress.pause_ns = pauses_.total_ns();
  progress.allocator = std::make_unique<wire::Calls>(calls_.allocator());
  const wire::Calls& loads = calls_.loads();
  const bool stepping = snapshot.steps && snapshot.steps->count >= kWarmUpSteps;
  if (!warm_up_loads_ && (stepping || last_launch - loaded_ >= kWarmUpQuiet))
    warm_up_loads_ = loads;
  const wire::Calls warm_up = warm_up_loads_.value_or(loads);
  progress.warm_up_loads = std::make_unique<wire::Calls>(warm_up);
  progress.later_loads = std::make_unique<wire::Calls>(loads.count() - warm_up.count(),
                                                       loads.total_ns() - warm_up.total_ns());
  const HostExchanges::Totals exchanges = process_.host_exchanges.Read();
  progress.host_exchanges = std::make_unique<wire::Calls>(exchanges.count, exchanges.total_ns);
}

}  // namespace cupti_exporter

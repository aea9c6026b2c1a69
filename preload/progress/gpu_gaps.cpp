#include "preload/progress/gpu_gaps.h"

#include <algorithm>
#include <utility>

#include "preload/state/counters.h"

namespace cupti_exporter {
namespace {

using wire::IdleCause;

constexpr Nanos kShortestStall = 100 * kMillisecond;

// A shorter wait may be all latency, with the GPU done already.
constexpr Nanos kWaitForBusyGpu = 200 * kMicrosecond;

// A copy is logged when its call has returned, within this time.
constexpr Nanos kCopyToLog = 50 * kMicrosecond;

// After a wait has emptied the queue, about this many launches find the GPU idle because of it.
constexpr double kLaunchesToRefill = 10;

// Readings are few, so those of a period also stand for the next, with this weight.
constexpr double kKeptOfReading = 0.2;
constexpr double kLightestReading = kMillisecond / 2.0;
constexpr std::size_t kMostReadingsOfPool = 256;

}  // namespace

IdleCause CauseOfActivity(Activity activity, IdleCause unspecific) {
  switch (activity) {
    case Activity::kInput:
      return IdleCause::input;
    case Activity::kCheckpoint:
      return IdleCause::checkpoint;
    case Activity::kCompile:
      return IdleCause::compile;
    case Activity::kCollector:
      return IdleCause::garbage_collection;
    case Activity::kShutDown:
      return IdleCause::startup;
    default:
      return unspecific;
  }
}

void GpuGaps::Enter(const Phase& phase) {
  ClaimLatency();
  if (phase.starting != phase_.starting) {
    ClaimGap(false);
    ClaimPools();
    short_gaps_ = pauses_ = {};
  }
  phase_ = phase;
}

bool GpuGaps::IsInStall() const { return now_ - gap_began_ >= kShortestStall; }

IdleCause GpuGaps::InPhase(IdleCause cause) const {
  if (phase_.stopped) return IdleCause::stopped;
  const bool seen_on_stack = cause == IdleCause::input || cause == IdleCause::garbage_collection ||
                             cause == IdleCause::compile;
  // What looks like a checkpoint then is one that is restored.
  if (phase_.starting || !has_worked_) return seen_on_stack ? cause : IdleCause::startup;
  return phase_.tuning && cause == IdleCause::allocator ? IdleCause::compile : cause;
}

void GpuGaps::AdvanceTo(Nanos time) {
  if (time <= now_) return;
  const auto idle = static_cast<double>(time - std::max(now_, queue_.busy_until()));
  turns_.Queued(static_cast<double>(time - now_) - std::max(idle, 0.0));
  now_ = time;
  if (idle <= 0) return;
  // A wait takes a moment to notice the end. If it lasts longer, the durations were wrong, or the
  // GPU was working for another process.
  if (InCalls(CallKind::kWait) > 0 || InCalls(CallKind::kCopy) > 0) {
    const double latency = std::min(idle, latency_left_);
    latency_left_ -= latency;
    latency_in_gap_ += latency;
    turns_.Overdue(idle - latency);
    return;
  }
  if (InCalls(CallKind::kAllocate) > 0 || InCalls(CallKind::kFree) > 0) {
    claims_.Claim(InPhase(IdleCause::allocator), idle, IsInStall());
    return;
  }
  gap_.idle += idle;
  idle_in_gap_ += idle;
  idle_since_launch_ += idle;
}

void GpuGaps::Called(const CallEdge& edge) {
  AdvanceTo(edge.time);
  InCalls(edge.kind) += edge.lasted == 0 ? 1 : -1;
  if (edge.kind == CallKind::kLoad && edge.lasted > 0) {
    ClaimGap(true);
    gap_.seen.clear();
  }
  if (edge.lasted == 0 || (edge.kind != CallKind::kWait && edge.kind != CallKind::kCopy)) return;
  if (edge.kind == CallKind::kCopy) copy_ended_ = edge.time;
  has_waited_ = true;
  queue_.WaitEnded(edge.time);
  own_work_.WaitEnded(edge.time);
  // Then the work before it took longer than was expected.
  if (edge.kind == CallKind::kWait && edge.lasted >= kWaitForBusyGpu)
    gap_.idle -= std::min(std::exchange(idle_since_launch_, 0), gap_.idle);
}

void GpuGaps::Launched(const Launch& launch) {
  AdvanceTo(launch.time);
  ++launches_;
  latency_left_ = kWaitForBusyGpu;
  launches_on_idle_gpu_ += std::exchange(idle_since_launch_, 0) > 0 ? 1 : 0;
  const bool done_in_call = !launch.is_kernel && launch.time - copy_ended_ < kCopyToLog;
  if (launch.duration > 0 && !done_in_call) {
    queue_.Launched(launch.time, launch.duration);
    own_work_.Launched(launch.time, launch.own_work);
  }
  if (launch.is_kernel) {
    EndGap(launch.time, launch.is_new);
    has_waited_ &= launch.duration == 0;
  } else {
    ++copies_in_gap_;
  }
  has_worked_ |= launch.duration > 0;
}

void GpuGaps::EndGap(Nanos time, bool ends_in_new_kernel) {
  const Nanos length = time - gap_began_;
  const bool compiled = ends_in_new_kernel && length >= kLongPause;
  ClaimLatency();
  if (IsInStall() || compiled || phase_.tuning) {
    ClaimGap(compiled);
  } else {
    // A loop that reads values one by one launches only copies.
    Pool& pool =
        length < std::max(kLongPause, copies_in_gap_ * kLongPause / 4) ? short_gaps_ : pauses_;
    pool.idle += std::exchange(gap_.idle, 0);
    for (const auto& [key, weight] : gap_.seen) {
      if (pool.seen.size() < kMostReadingsOfPool || pool.seen.contains(key))
        pool.seen[key] += weight;
    }
  }
  if (IsInStall()) {
    const double excused =
        claims_.InStall(IdleCause::checkpoint) + claims_.InStall(IdleCause::compile);
    if (!phase_.starting)
      longest_gap_ = std::max(longest_gap_, length - static_cast<Nanos>(excused));
    claims_.EndStall();
  }
  gap_.seen.clear();
  hint_.reset();
  saves_in_gap_ = false;
  idle_in_gap_ = idle_until_reading_ = 0;
  gap_began_ = std::max(time, now_);
  copies_in_gap_ = 0;
}

bool GpuGaps::Read(const SiteNotes::Reading& reading) {
  AdvanceTo(reading.time);
  const auto weight = static_cast<double>(reading.weight);
  // Freeing is the choice that makes a job allocate again, so that is the line to name.
  if (InCalls(CallKind::kFree) > 0) claims_.NoteSite(IdleCause::allocator, reading.site, weight);
  if (InCalls(CallKind::kCopy) > 0 && !queue_.IsBusyAt(reading.time))
    copy_sites_.Add(reading.site, weight);
  saves_in_gap_ |= reading.activity == Activity::kCheckpoint;
  const Pool::Key key{reading.activity, reading.in_driver, reading.may_await, reading.site.line,
                      reading.site.library};
  const bool tells = reading.activity != Activity::kOther || !reading.site.line.empty();
  if (tells) {
    const bool idle = !reading.gpu_awaited && !queue_.IsBusyAt(reading.time);
    if (idle || CauseOfActivity(reading.activity, IdleCause::host) != IdleCause::host) hint_ = key;
  }
  if (reading.gpu_awaited || queue_.IsBusyAt(reading.time)) return false;
  const bool in_call = std::ranges::any_of(in_calls_, [](int calls) { return calls > 0; });
  if ((in_call && InCalls(CallKind::kLoad) == 0) || gap_.seen.size() >= kMostReadingsOfPool)
    return true;
  if (IsInStall() && (tells || weight > 0)) {
    SeeInStall(key);
  } else if (weight > 0) {
    gap_.seen[key] += weight;
    idle_until_reading_ = idle_in_gap_;
  }
  return true;
}

// A regular reading stands for its whole period, which may be longer than the stall. So here any
// reading stands for the idle time since the last, and the earlier ones for no more than theirs.
void GpuGaps::SeeInStall(const Pool::Key& key) {
  if (const double before = gap_.weight(); before > idle_until_reading_) {
    for (auto& [earlier, weight] : gap_.seen) weight *= idle_until_reading_ / before;
  }
  const double since = idle_in_gap_ - std::exchange(idle_until_reading_, idle_in_gap_);
  gap_.seen[key] += std::max(since, kLightestReading);
}

double GpuGaps::Pool::weight() const {
  double all = 0;
  for (const auto& [key, each] : seen) all += each;
  return all;
}

void GpuGaps::ClaimPool(Pool& pool, IdleCause unspecific, bool in_stall) {
  const double idle = std::exchange(pool.idle, 0);
  const auto claim = [&](IdleCause cause, const Site& site, double time) {
    const double after_waits = cause == IdleCause::launch ? sync_share_ * time : 0;
    for (const auto& [each, part] : {std::pair(InPhase(cause), time - after_waits),
                                     std::pair(InPhase(IdleCause::sync), after_waits)}) {
      if (part <= 0) continue;
      claims_.Claim(each, part, in_stall);
      if (!pool.seen.empty()) claims_.NoteSite(each, site, part);
    }
  };
  const double all_seen = pool.weight();
  const IdleCause in_convolution =
      phase_.tuning && !phase_.starting ? IdleCause::compile : unspecific;
  if (all_seen == 0) claim(in_convolution, {}, idle);
  for (auto& [key, weight] : pool.seen) {
    const auto& [activity, in_driver, may_await, line, library] = key;
    const double time = idle * weight / all_seen;
    const IdleCause cause =
        CauseOfActivity(activity, activity == Activity::kConvolution ? in_convolution : unspecific);
    const bool awaits = AwaitsRequests(activity, may_await, phase_.trains);
    if (awaits && cause != IdleCause::launch && InPhase(IdleCause::host) == IdleCause::host) {
      claims_.ClaimForRequests(time);
    } else if (in_driver && InPhase(cause) == IdleCause::host) {
      // A long launch is no work of the host's. It waits for a queue that should have emptied.
      turns_.Overdue(time);
    } else {
      claim(cause, {line, library}, time);
    }
    weight *= kKeptOfReading;
  }
  std::erase_if(pool.seen, [](const auto& each) { return each.second < kLightestReading; });
}

// Compiling happens on the host, and all that a job without Python shows of it is how it ends.
void GpuGaps::ClaimGap(bool ends_in_new_code) {
  const bool compiles = ends_in_new_code && !phase_.starting;
  if (gap_.seen.empty() && hint_) {
    std::get<1>(*hint_) = false;
    gap_.seen[*hint_] = kLightestReading;
  }
  ClaimPool(gap_, compiles ? IdleCause::compile : IdleCause::host, IsInStall());
}

// A checkpoint copies its tensors one by one, and waits for each.
void GpuGaps::ClaimLatency() {
  claims_.Claim(InPhase(saves_in_gap_ ? IdleCause::checkpoint : IdleCause::sync),
                std::exchange(latency_in_gap_, 0), saves_in_gap_ && IsInStall());
}

void GpuGaps::ClaimPools() {
  ClaimPool(short_gaps_, IdleCause::launch, false);
  ClaimPool(pauses_, IdleCause::host, false);
}

wire::WindowT GpuGaps::Settle(std::uint64_t measured, std::uint64_t waits) {
  const auto starved = static_cast<double>(std::exchange(launches_on_idle_gpu_, 0));
  sync_share_ = std::min(kLaunchesToRefill * static_cast<double>(waits) / (starved + 1), 1.0);
  ClaimLatency();
  if (now_ - gap_began_ >= kLongPause) ClaimGap(false);
  ClaimPools();
  const double of_others = turns_.Take();
  if (InPhase(IdleCause::shared_gpu) == IdleCause::shared_gpu)
    claims_.Claim(IdleCause::shared_gpu, of_others, false);
  wire::WindowT window =
      claims_.Settle(measured, std::exchange(launches_, 0), InPhase(IdleCause::unexplained));
  window.copy_site = std::exchange(copy_sites_, {}).MainLine();
  return window;
}

}  // namespace cupti_exporter

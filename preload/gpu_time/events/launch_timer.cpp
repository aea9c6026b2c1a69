#include "preload/gpu_time/events/launch_timer.h"

#include <cstdlib>
#include <utility>

#include "preload/state/costs.h"

namespace cupti_exporter {
namespace {

constexpr int kDefaultConnectionsUnderMps = 2;

constexpr Nanos kLongestPollOnJobThread = 100 * kMicrosecond;

// As many as a window can have, since they may all slow the same step.
constexpr int kMostSoughtSamples = 200;

// Half of the allowance is kept for unmeasured work and for rare long work, which ask for few.
// Searches may take a quarter of that, since the first follow a job's start, which leaves no more.
constexpr Nanos kReserve = LaunchTimer::kMaxExtraAllowance / 2;
constexpr Nanos kReserveInSearch = kReserve - kReserve / 4;

// Other processes' time slices may come first.
constexpr Nanos kLongestProbeWait = 20 * kMillisecond;

int NumberIn(const char* variable) {
  const char* text = std::getenv(variable);
  return text != nullptr ? static_cast<int>(std::clamp(std::strtol(text, nullptr, 10), 0L, 99L))
                         : 0;
}

}  // namespace

LaunchTimer* launch_timer = nullptr;

void LaunchTimer::ReadEnvironment() {
  connections_ = std::min(NumberIn("CUDA_DEVICE_MAX_CONNECTIONS"), HardwareQueues::kMost);
  launches_block_ = NumberIn("CUDA_LAUNCH_BLOCKING") != 0;
}

void LaunchTimer::NoteEvent(CUevent created, bool with_timing) {
  if (!with_timing) return timing_events_.Forget(KeyOf(created));
  job_has_timing_events_ = true;
  timing_events_.Set(KeyOf(created), 1);
}

void LaunchTimer::NoteEventRecord(Counters& thread, std::uint64_t event) const {
  if (!job_has_timing_events_.load(std::memory_order_relaxed) || timing_events_.Find(event) == 0 ||
      FollowsTimingEvent(thread)) {
    return;
  }
  thread.launches_at_timing_event.Set(thread.launches.Get() + 1);
  thread.spared_launches.Add(1);
}

LaunchTimer::Choice LaunchTimer::Choose(Counters& thread, ShapeHints& hints, bool for_timeline) {
  constexpr std::uint64_t kSparedInARow = 256;
  const bool exposed = !for_timeline && FollowsTimingEvent(thread) &&
                       hints.shortest_ns < kMillisecond && hints.tried;
  if (exposed && thread.spared_launches.Get() < kSparedInARow) {
    if (!spared_) spared_ = true;
    return Choice::kNone;
  }
  const Choice choice = ChooseFreely(thread, hints, for_timeline);
  if (choice == Choice::kNone) return choice;
  if (exposed) thread.spared_launches.Set(0);
  if (!hints.tried) hints.tried = true;
  return choice;
}

void LaunchTimer::Seek(const LaunchMix::Searches& searches) {
  if (!searches.empty()) sought_samples_left_ = kMostSoughtSamples;
  for (const auto& [shape, search] : searches) search.Begin(shapes_.hints(shape));
}

LaunchTimer::Choice LaunchTimer::ChooseFreely(const Counters& thread, ShapeHints& hints,
                                              bool for_timeline) {
  const std::uint8_t extra_samples = hints.extra_samples;
  const bool is_long = hints.is_long;
  const bool sought = LaunchMix::Search::Advance(hints, thread) && sought_samples_left_-- > 0;
  if (extra_samples > 0) hints.extra_samples = extra_samples - 1;
  if (is_long) ++long_launches_;
  if (for_timeline) return Choice::kWindow;
  if (poller_.has_allowance()) {
    std::atomic<std::int64_t>& window = is_long ? long_window_left_ : window_left_;
    if (window > 0 && window-- > 0) return Choice::kWindow;
  } else if (hints.tried) {
    // New work may be long, or never end, and the poller sees that even at its slowest.
    return Choice::kNone;
  }
  if (extra_samples == 0 && !sought) return Choice::kNone;
  const bool dispensable = extra_samples > ShapeHints::kFewExtraSamples &&
                           extra_samples + 3 <= ShapeHints::kExtraSamplesAtFirst;
  Nanos kept = 0;
  if (dispensable || extra_samples == 0) kept = sought ? kReserveInSearch : kReserve;
  if (allowance_ < kSampleCost + kept) {
    if (dispensable) hints.extra_samples = 0;
    if (sought) hints.launches_to_search = 0;
    return Choice::kNone;
  }
  allowance_ -= kSampleCost;
  return sought ? Choice::kSought : Choice::kExtra;
}

void LaunchTimer::AddJobCost(Nanos time) {
  // Beyond this, the thread was not working for us but had lost its core.
  constexpr Nanos kLongestWork = 120 * kMicrosecond;
  job_ns_ += std::min(time, kLongestWork);
}

void LaunchTimer::SetWindows(const Governor::Plan& plan) {
  long_window_left_ = plan.long_samples;
  window_left_ = plan.samples;
}

void LaunchTimer::AllowExtraSamples(Nanos more) {
  allowance_ += std::min(more, kMaxExtraAllowance - allowance_);
}

void LaunchTimer::Stop() {
  SetWindows({});
  allowance_ = 0;
}

void LaunchTimer::NoteStream(Context context, std::uint64_t stream, bool runs_kernel) {
  HardwareQueues& queues = queues_[context.gpu];
  if (runs_kernel) queues.NoteKernel(stream, SteadyNow());
  if (!queues.NoteStream(stream) || queues.probes() == 0) return;
  const JobDelays::Timer delay(delays_, JobDelays::Cause::kSample);
  const CaptureUndisturbed relaxed(driver_);
  while (queues.probes() != 0 && delay.elapsed() < kLongestProbeWait) PollAll();
}

std::shared_ptr<const LaunchTimer::Entries> LaunchTimer::entries() {
  const std::lock_guard lock(mutex_);
  return entries_;
}

// `handle` is the context's or, if it is null, that of `stream`.
std::shared_ptr<TimedLaunches> LaunchTimer::LaunchesOf(Context context, CUcontext handle,
                                                       CUstream stream) {
  const auto serial_of = [](const Entry& entry) { return entry.context.serial; };
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(*entries_, context.serial, serial_of);
  if (found != entries_->end()) return found->launches;
  if (shut_down_ || pauses_[context.gpu] != 0) return nullptr;
  auto changed = std::make_shared<Entries>(*entries_);
  changed->push_back({context, nullptr});
  entries_ = changed;
  lock.unlock();

  const JobDelays::Timer delay(delays_, JobDelays::Cause::kContext);
  if (handle == nullptr && driver_.streamGetCtx(stream, &handle) != CUDA_SUCCESS) return nullptr;
  int under_mps = 0;
  driver_.deviceGetAttribute(&under_mps, CU_DEVICE_ATTRIBUTE_MPS_ENABLED, context.gpu);
  HardwareQueues& queues = queues_[context.gpu];
  queues.SetCount(connections_ != 0 ? connections_.load()
                  : under_mps != 0  ? kDefaultConnectionsUnderMps
                                    : HardwareQueues::kUsual);
  const CaptureUndisturbed relaxed(driver_);
  auto made = std::make_shared<TimedLaunches>(driver_, shapes_, handle, queues);

  lock.lock();
  changed = std::make_shared<Entries>(*entries_);
  const auto entry = std::ranges::find(*changed, context.serial, serial_of);
  // A pause that began meanwhile knows nothing of them.
  if (entry == changed->end() || pauses_[context.gpu] != 0 || shut_down_) {
    made->probes().Abandon();
    if (entry != changed->end()) changed->erase(entry);
    made = nullptr;
  } else {
    entry->launches = made;
  }
  entries_ = changed;
  return made;
}

void LaunchTimer::Forget(Context closed) {
  const std::lock_guard lock(mutex_);
  auto rest = std::make_shared<Entries>();
  for (const Entry& entry : *entries_) {
    if (entry.context.serial != closed.serial) {
      rest->push_back(entry);
    } else if (entry.launches != nullptr) {
      entry.launches->gate().Pause();
      entry.launches->probes().Abandon();
      entry.launches->Collect(harvest_.records, harvest_.uncertain, harvest_.tally);
    }
  }
  entries_ = rest;
}

TimedLaunches::Outlook LaunchTimer::PollAll() {
  TimedLaunches::Outlook all;
  const std::shared_ptr<const Entries> contexts = entries();
  for (const Entry& entry : *contexts) {
    if (entry.launches == nullptr) continue;
    const TimedLaunches::Outlook one = entry.launches->Poll();
    all = {std::min(all.delay, one.delay), all.unmeasured || one.unmeasured,
           all.missed || one.missed, all.sought || one.sought};
  }
  return all;
}

// Until the launches have ended or the poller has taken over. Nobody polls for some microseconds
// then, which short work cannot afford. The moment varies, so that no work always ends in it.
void LaunchTimer::PollOnJobThread(Nanos shortest) {
  constexpr Nanos kHalf = kLongestPollOnJobThread / 2;
  const Nanos wake_poller_after = shortest > kHalf ? 0 : kHalf + SteadyNow() % (kHalf / 2);
  const JobDelays::Timer delay(delays_, JobDelays::Cause::kSample);
  bool woken = false;
  while (!poller_.polling() && delay.elapsed() < kLongestPollOnJobThread) {
    if (PollAll().delay == TimedLaunches::kNothingPending) return;
    if (delay.elapsed() >= wake_poller_after && !std::exchange(woken, true)) poller_.Wake(false);
  }
  poller_.Wake(false);
}

void LaunchTimer::BeforeWait() {
  if (unwatched_since_.load(std::memory_order_relaxed) == 0) return;
  const CaptureUndisturbed relaxed(driver_);
  if (SteadyNow() - unwatched_since_.exchange(0) < kLongestPollOnJobThread) {
    PollOnJobThread(0);
  } else {
    poller_.Wake(false);
  }
}

LaunchTimer::Harvest LaunchTimer::Take() {
  const CaptureUndisturbed relaxed(driver_);
  if (PollAll().delay != TimedLaunches::kNothingPending) poller_.Wake(false);
  const std::lock_guard lock(mutex_);
  harvest_.awaiting = false;
  for (const Entry& entry : *entries_) {
    if (entry.launches == nullptr) continue;
    harvest_.awaiting |=
        entry.launches->Collect(harvest_.records, harvest_.uncertain, harvest_.tally);
  }
  return {std::exchange(harvest_.records, {}), std::exchange(harvest_.uncertain, {}),
          harvest_.tally, harvest_.awaiting};
}

std::vector<TimedLaunches::Lasting> LaunchTimer::Lasting() {
  std::vector<TimedLaunches::Lasting> lasting;
  const std::shared_ptr<const Entries> contexts = entries();
  for (const Entry& entry : *contexts) {
    if (entry.launches != nullptr) entry.launches->ListLasting(lasting);
  }
  return lasting;
}

void LaunchTimer::ShutDown() noexcept {
  std::unique_lock lock(mutex_);
  shut_down_ = true;
  const std::shared_ptr<const Entries> contexts = entries_;
  lock.unlock();
  others_gate_.PauseAndAwaitPoll();
  for (const Entry& entry : *contexts) {
    if (entry.launches != nullptr) entry.launches->gate().PauseAndAwaitPoll();
  }
}

LaunchTimer::Paused::Paused(LaunchTimer& timer, std::uint8_t gpu) : timer_(timer), gpu_(gpu) {
  const JobDelays::Timer delay(timer.delays_, JobDelays::Cause::kContext);
  std::unique_lock lock(timer.mutex_);
  ++timer.pauses_[gpu];
  contexts_ = timer.entries_;
  lock.unlock();
  timer.others_gate_.PauseAndAwaitPoll();
  const CaptureUndisturbed relaxed(timer.driver_);
  for (const Entry& entry : *contexts_) {
    if (entry.launches == nullptr || entry.context.gpu != gpu) continue;
    entry.launches->Poll();  // For those that have just ended.
    entry.launches->gate().PauseAndAwaitPoll();
  }
}

LaunchTimer::Paused::~Paused() {
  timer_.others_gate_.Resume();
  bool pending = false;
  for (const Entry& entry : *contexts_) {
    if (entry.launches == nullptr || entry.context.gpu != gpu_) continue;
    entry.launches->gate().Resume();
    pending |= entry.launches->pending();
  }
  if (pending) timer_.poller_.Wake(false);
  const std::lock_guard lock(timer_.mutex_);
  --timer_.pauses_[gpu_];
}

}  // namespace cupti_exporter

#include "preload/gpu_time/events/poller.h"

#include <linux/futex.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <utility>

#include "preload/state/faults.h"
#include "preload/state/timeline_recorder.h"
#include "snapshot/background_thread.h"
#include "snapshot/cores.h"

namespace cupti_exporter {
namespace {

// A sleep takes 4 µs of CPU time, and ends at least as much too late.
constexpr Nanos kShortestSleep = 10 * kMicrosecond;
constexpr Nanos kSleepWithoutAllowance = 10 * kMillisecond;

// Its CPU time is divided by no more, since a container's quota may be far below its cores.
constexpr int kMostCores = 4;

// What a job's start may use, when all of its work is new.
constexpr Nanos kMostAllowance = 500 * kMillisecond;
constexpr Nanos kMostAllowanceOnOneCore = 50 * kMillisecond;

// A sought launch has no timed work in front of it to say when it will start. The first searches
// come when a job's start has used most of the allowance.
constexpr Nanos kKeptFromSearches = 50 * kMillisecond;

// Waking takes 5 to 50 µs, so a short kernel is seen only by a thread that is awake already.
constexpr Nanos kAwakeBetweenLaunches = 200 * kMicrosecond;
constexpr Nanos kAwakeForNewWork = 5 * kMillisecond;
constexpr Nanos kAwakeAfterAMiss = 50 * kMillisecond;

constexpr Nanos kCrowdedFor = 200 * kMillisecond;

// A short time slice makes Linux 6.12 and later run a thread as soon as it wakes. The policy is the
// ordinary one: with a job's real-time policy, spinning would keep the job from its core.
void AskForPromptWakeUps() {
  // The first version of the kernel's sched_attr, which older C libraries lack.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime, deadline, period;
  } attributes{sizeof attributes, SCHED_OTHER, 0, getpriority(PRIO_PROCESS, 0), 0,
               kMillisecond / 2,  0,           0};
  syscall(SYS_sched_setattr, 0, &attributes, 0);
  prctl(PR_SET_TIMERSLACK, 1);
}

}  // namespace

void Poller::Start(double overhead_budget) {
  if (started_) return;
  cores_ = std::min(AllowedCores(), kMostCores);
  refill_ = overhead_budget * cores_;
  allowance_ = most_allowance_ = has_own_core() ? kMostAllowance : kMostAllowanceOnOneCore;
  accounted_ = SteadyNow();
  StartBackgroundThread([this] { Guarded([&] { Run(); }); });
  started_ = true;
}

void Poller::Wake(bool more_follow) {
  if (more_follow) StayAwakeFor(kAwakeBetweenLaunches);
  ++wakes_;
  if (!awake_) syscall(SYS_futex, &wakes_, FUTEX_WAKE_PRIVATE, 1);
}

void Poller::Expect() {
  if (!Generous()) return;
  StayAwakeFor(kAwakeForNewWork);
  Wake(false);
}

bool Poller::Generous() const { return MayIdle() && allowance_ > kMostAllowance / 2; }

// A lost update costs a sample, no more.
void Poller::StayAwakeFor(Nanos time) {
  if (MayIdle()) awake_until_ = std::max(awake_until_.load(), SteadyNow() + time);
}

void Poller::Account(Nanos now, Nanos since_poll) {
  // Where cores are short, a thread that spins loses its own for milliseconds, and one that sleeps
  // gets it at once.
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  const bool preempted = usage.ru_nivcsw != std::exchange(preemptions_, usage.ru_nivcsw);
  if (preempted && since_poll > kMillisecond) crowded_until_ = now + kCrowdedFor;
  crowded_ = now < crowded_until_;

  const Nanos cpu_ns = ReadClock(CLOCK_THREAD_CPUTIME_ID);
  const auto elapsed = static_cast<double>(now - std::exchange(accounted_, now));
  const Nanos left = allowance_ + static_cast<Nanos>(elapsed * refill_);
  const Nanos spent = cpu_ns - cpu_ns_.exchange(cpu_ns);
  // A timeline was asked for at its own cost.
  allowance_ = std::min(left - (timeline.open() ? 0 : spent), most_allowance_);
}

void Poller::Run() {
  AskForPromptWakeUps();
  const CaptureUndisturbed relaxed(driver_);
  for (awake_ = true;;) {
    const std::uint32_t wakes = wakes_;
    const TimedLaunches::Outlook outlook = poll_all_();
    if (outlook.missed && allowance_ > 2 * kAwakeAfterAMiss) StayAwakeFor(kAwakeAfterAMiss);
    const Nanos now = SteadyNow();
    const Nanos since_poll = now - polled_at_.exchange(now, std::memory_order_relaxed);
    if (now - accounted_ > kMillisecond) Account(now, since_poll);

    Nanos delay = outlook.delay;
    const bool for_timeline = timeline.open() && has_own_core();
    const bool stays_awake =
        now < awake_until_ || (outlook.sought && allowance_ > kKeptFromSearches);
    if (for_timeline || (outlook.unmeasured && Generous()) || (stays_awake && MayIdle())) delay = 0;
    // It must wake to see its allowance grow, or no launch would be timed again.
    if (!has_allowance() && !timeline.open()) delay = kSleepWithoutAllowance;
    if (delay < kShortestSleep) continue;

    const timespec timeout{delay / kSecond, delay % kSecond};
    awake_ = false;
    syscall(SYS_futex, &wakes_, FUTEX_WAIT_PRIVATE, wakes,
            delay == TimedLaunches::kNothingPending ? nullptr : &timeout);
    polled_at_ = SteadyNow();
    awake_ = true;
  }
}

}  // namespace cupti_exporter

#include "preload/python/stack_watch.h"

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "device/unavailable.h"
#include "preload/python/own_site.h"
#include "preload/python/stack_answers.h"
#include "preload/state/timeline_recorder.h"
#include "snapshot/cores.h"
#include "snapshot/job_descriptors.h"

namespace cupti_exporter::python {
namespace {

// The parts of overhead_budget that may go to this thread's regular readings, and to those that
// hooks or stalls ask for.
constexpr double kRegularShare = 1.0 / 5;
constexpr double kAskedShare = 1.0 / 15;

constexpr Nanos kUsualPeriod = 20 * kMillisecond;
constexpr Nanos kPeriodOnRequest = 2 * kMillisecond;  // For `trace` and `stacks`.
constexpr Nanos kRequestPoll = 200 * kMillisecond;
constexpr Nanos kStallPoll = 45 * kMillisecond;
constexpr Nanos kSiteMemory = 5 * kSecond;
constexpr Nanos kShortestAskingGap = kMillisecond;

// A shorter wait may be all latency, with the GPU done already.
constexpr Nanos kCertainWait = 200 * kMicrosecond;

// Where there is only one core, our time is the job's.
double BudgetOf(const Process& of) {
  return of.settings.overhead_budget / (AllowedCores() > 1 ? 1 : 2);
}

void Nap(Nanos time) { std::this_thread::sleep_for(std::chrono::nanoseconds(time)); }

}  // namespace

StackWatch* stack_watch = nullptr;

// The thread's work, once it has an interpreter.
class StackWatch::Reader {
 public:
  Reader(StackWatch& watch, const Interpreter& python, const GuardedMemory& memory,
         const std::string& process_id)
      : watch_(watch),
        process_(watch.process_),
        budget_(BudgetOf(process_)),
        python_(python),
        threads_(python, memory),
        launching_(process_.counters, threads_),
        answers_(RequestPlace::Of(process_.settings), process_id, process_.site_notes, threads_,
                 launching_),
        asked_allowance_(budget_ * kAskedShare, 20 * kMillisecond) {}

  // A wrong layout gives no whole stack. Nor does an interpreter that runs nothing, so this goes
  // on.
  void AwaitWholeStack() {
    constexpr int kFailuresToTell = 20;
    for (int failures = 0; !watch_.IsOver();) {
      const std::vector<Thread> threads = threads_.List();
      bool failed = threads.empty() && python_.is_initialized() != 0;
      for (const Thread& thread : threads) {
        const std::optional<Stack> stack = threads_.StackOf(thread);
        failed |= !stack;
        if (!stack || stack->frames.empty()) continue;
        watch_.main_thread_ = threads.back().id;
        return;
      }
      failures += failed ? 1 : 0;
      if (failures >= kFailuresToTell) {
        watch_.SetState("unavailable", "python_self_check_failed");
      } else if (!failed) {
        watch_.SetState("off", "no_python");
      }
      Nap(failures >= kFailuresToTell ? kSecond : failed ? kMillisecond : kUsualPeriod);
    }
  }

  void Run() {
    Nanos due = SteadyNow();
    Nanos poll_due = due;
    Nanos forget_due = due;
    while (!watch_.IsOver()) {
      const bool may_be_asked = asked_allowance_.any();
      const bool asked = watch_.AskedBefore(std::min({due, poll_due, stall_due_}), may_be_asked);
      const Nanos now = SteadyNow();
      const std::int64_t quiet_polls = PollForStall(now);
      if (now >= due) {
        ReadRegularly(now);
        due = now + static_cast<Nanos>(static_cast<double>(period_) * jitter_(random_));
      } else if (quiet_polls > 0 &&
                 now - latest_reading_ > std::max<Nanos>(quiet_polls / 2, 1) * kStallPoll) {
        // Regular readings can be far apart, and hooks can use up their allowance, but a stall must
        // not pass without one. The first may only find the thread waiting for its queue, so more
        // follow as the stall doubles. They are paid for with the next regular reading.
        Read(now, 0);
      } else if (asked || (may_be_asked && (quiet_polls == 1 || quiet_polls == 2))) {
        Read(now, 0);
        asked_allowance_.Pass(0, static_cast<double>(CpuTimeSinceLast()));
        Nap(std::min(kShortestAskingGap, due - now));
      }
      if (now + period_ / 2 >= poll_due) {
        answers_.Tend(now);
        poll_due = now + kRequestPoll;
      }
      if (now >= forget_due) {
        watch_.remembered_sites_.Forget();
        forget_due = now + kSiteMemory;
      }
    }
  }

 private:
  Nanos CpuTimeSinceLast() {
    const Nanos now = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    return now - std::exchange(cpu_time_, now);
  }

  // How many polls in a row have found no new kernel, or 0 if none is due.
  std::int64_t PollForStall(Nanos now) {
    if (now < stall_due_) return 0;
    stall_due_ = now + kStallPoll;
    std::uint64_t kernels = 0;
    process_.counters.ForEach(
        [&](const Counters& block) { kernels += block.launches.Get() - block.copy_calls.Get(); });
    quiet_polls_ = std::exchange(kernels_, kernels) == kernels ? quiet_polls_ + 1 : 0;
    return quiet_polls_;
  }

  void ReadRegularly(Nanos now) {
    const Nanos elapsed = now - std::exchange(read_, now);
    // The process may have been suspended meanwhile.
    Read(now, std::min(elapsed, std::max(4 * period_, kUsualPeriod)));
    asked_allowance_.Pass(elapsed, 0);
    watch_.own_readings_.Adjust(
        elapsed, process_.active_share.get(),
        process_.counters.Sum([](const Counters& block) -> auto& { return block.waits; }),
        process_.delays.total(JobDelays::Cause::kSite));

    const Nanos interval = process_.settings.interval.count();
    const auto cost = static_cast<double>(CpuTimeSinceLast());
    if (answers_.gathering(now) || process_.on_timeline) {
      period_ = std::max(kPeriodOnRequest, static_cast<Nanos>(10 * cost));
      return;
    }
    cost_ += (cost - cost_) / 8;
    // At least two in an interval, so that a job that stops has a fresh site.
    period_ = std::clamp(static_cast<Nanos>(cost_ / (budget_ * kRegularShare)),
                         std::min(kUsualPeriod, interval / 50), std::min(kSecond, interval / 3));
  }

  void Read(Nanos now, Nanos weight) {
    latest_reading_ = now;
    LaunchingThread::Found found = launching_.Read(now);
    if (found.thread && found.thread->main) watch_.main_thread_ = found.thread->id;
    SiteNotes::Reading reading{now, weight, std::move(found.site), false};
    reading.activity = python_.is_initialized() != 0 ? found.activity : Activity::kShutDown;
    reading.serves = launching_.serves();
    reading.may_await = found.may_await;
    reading.awaits_ranks = found.awaits_ranks;
    process_.counters.ForEach([&](const Counters& block) {
      const auto since = static_cast<Nanos>(block.waiting_since.Get());
      reading.gpu_awaited |= since != 0 && now - since > kCertainWait && block.launches.Get() > 0;
      if (block.inside.Get() != 0 && block.launches.Get() > 0 &&
          (reading.activity == Activity::kOther || reading.activity == Activity::kConvolution))
        reading.in_driver = true;
    });
    if (weight > 0 && found.thread && answers_.gathering(now))
      reading.stack = answers_.NumberStackOf(*found.thread);
    if (weight > 0 && !reading.site.line.empty() && process_.on_timeline) {
      timeline.Add({.start = now, .end = now, .kind = TimelineEntry::Kind::kPythonLine},
                   reading.site.line);
    }
    process_.site_notes.Add(std::move(reading));
  }

  StackWatch& watch_;
  Process& process_;
  const double budget_;
  const Interpreter& python_;
  OtherThreads threads_;
  LaunchingThread launching_;
  StackAnswers answers_;
  Allowance asked_allowance_;

  // So that the readings do not fall into step with the job.
  std::minstd_rand random_{static_cast<std::uint32_t>(SteadyNow())};
  std::uniform_real_distribution<double> jitter_{0.5, 1.5};
  Nanos period_ = kUsualPeriod;
  Nanos read_ = SteadyNow();
  Nanos cpu_time_ = ReadClock(CLOCK_THREAD_CPUTIME_ID);
  double cost_ = 0;
  Nanos latest_reading_ = 0;
  Nanos stall_due_ = 0;
  std::uint64_t kernels_ = 0;
  std::int64_t quiet_polls_ = 0;
};

StackWatch::StackWatch(Process& of) : process_(of), own_readings_(BudgetOf(of)) {}

void StackWatch::Start(const std::string& process_id) {
  if (!process_.settings.python_sites) return SetState("off", nullptr);
  try {
    if (!StartThreadApartFromJob([this, process_id] { Run(process_id); }))
      SetState("unavailable", "no_descriptor_table");
  } catch (const std::exception&) {
    SetState("unavailable", "no_thread");
  }
}

void StackWatch::Run(const std::string& process_id) {
  pthread_setname_np(pthread_self(), "cupti-python");
  try {
    AwaitInterpreter();
    if (!python_) return;
    const std::optional<GuardedMemory> memory = GuardedMemory::Open();
    if (!memory) throw Unavailable("no_descriptor_table", "no pipe");
    Reader reader(*this, *python_, *memory, process_id);
    reader.AwaitWholeStack();
    if (IsOver()) return;
    active_.store(true, std::memory_order_release);
    SetState("active", nullptr);
    reader.Run();
  } catch (const Unavailable& cause) {
    SetState("unavailable", cause.reason);
  } catch (const std::exception&) {
    SetState("failed", "python_error");
  }
  active_ = false;
}

// A program may load Python after it has started CUDA.
void StackWatch::AwaitInterpreter() {
  python_ = Interpreter::Find(true);
  while (!python_ && !IsOver()) {
    SetState("off", "no_python");
    Nap(kSecond);
    python_ = Interpreter::Find(false);
  }
}

bool StackWatch::IsOver() const { return process_.entry_points.bypassed(); }

void StackWatch::SetState(const char* state, const char* reason) {
  const std::lock_guard lock(mutex_);
  state_ = {state, reason};
}

StackWatch::State StackWatch::state() const {
  const std::lock_guard lock(mutex_);
  return state_;
}

bool StackWatch::AskedBefore(Nanos deadline, bool may_be_asked) {
  std::unique_lock lock(mutex_);
  listening_ = may_be_asked;
  changed_.wait_for(lock, std::chrono::nanoseconds(deadline - SteadyNow()), [&] { return asked_; });
  listening_ = false;
  return std::exchange(asked_, false);
}

const std::string* StackWatch::RememberedSite() {
  if (!active() || !python_) return nullptr;
  return remembered_sites_.Read(*python_, pthread_self() == main_thread_);
}

SiteNotes::Call StackWatch::ReadCall() {
  own_readings_.Count();
  const Nanos now = SteadyNow();
  std::size_t frames_read = 0;
  std::optional<Site> site =
      python_ ? ReadOwnSite(*python_, pthread_self() == main_thread_, frames_read) : Site{};
  if (site) return {now, std::move(*site), true};
  if (listening_.load(std::memory_order_relaxed) && listening_.exchange(false)) {
    {
      const std::lock_guard lock(mutex_);
      asked_ = true;
    }
    changed_.notify_all();
  }
  return {now, {}, false};
}

}  // namespace cupti_exporter::python

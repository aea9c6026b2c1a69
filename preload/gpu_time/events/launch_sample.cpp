#include "preload/gpu_time/events/launch_sample.h"

#include <algorithm>
#include <utility>

#include "preload/state/costs.h"

namespace cupti_exporter {
namespace {

// Work that is shorter may be over before the poller has woken.
constexpr Nanos kQuickWork = 100 * kMicrosecond;

LaunchObservation::Kind ObservedAs(LaunchSample::Kind kind) {
  return kind == LaunchSample::Kind::kNewKernel  ? LaunchObservation::Kind::kLoading
         : kind == LaunchSample::Kind::kBlocking ? LaunchObservation::Kind::kBlocking
                                                 : LaunchObservation::Kind::kQueued;
}

// What a query tells of the event's moment.
Bounds Query(const Driver& driver, CUevent event, Nanos recorded) {
  const Nanos asked = SteadyNow();
  if (driver.eventQuery(event) == CUDA_ERROR_NOT_READY) return {asked, 0};
  return {recorded, CompleteBy(asked, SteadyNow())};
}

}  // namespace

LaunchSample::LaunchSample(LaunchTimer& timer, const CounterBlocks& threads, Counters& thread,
                           const Launch& launch)
    : timer_(timer),
      threads_(threads),
      thread_(thread),
      launch_(launch),
      launches_(timer.LaunchesOf(launch.context, nullptr, launch.stream)),
      timed_(launches_ != nullptr ? launches_->Take() : nullptr) {
  if (timed_ == nullptr) return;
  const Driver& driver = timer.driver_;
  if (launch.kind == Kind::kNewKernel && !JobCannotTell()) timer.poller_.Expect();
  others_before_ = threads.OthersOnStreamOf(thread);
  timed_->seen = {.kind = ObservedAs(launch.kind), .called = SteadyNow()};
  // The driver does not wait for a capturing stream, and the query below would spoil its capture.
  const bool blocking = launch.kind == Kind::kBlocking;
  if ((blocking && DriverSaysCapturing(driver, launch.stream)) ||
      driver.eventRecord(timed_->before, launch.stream) != CUDA_SUCCESS) {
    launches_->Free(*std::exchange(timed_, nullptr));
    return;
  }
  timed_->stream = thread.stream.Get();
  timed_->shape = launch.shape;
  timed_->alone = launch.choice != LaunchTimer::Choice::kWindow;
  timed_->sought = launch.choice == LaunchTimer::Choice::kSought;
  timed_->thread = &thread;
  timed_->position = thread.launches.Get();
  timed_->link = launch.link;
  timed_->size = launch.size;
  if (!blocking) return;
  const CaptureUndisturbed relaxed(driver);
  timed_->seen.ready = Query(driver, timed_->before, timed_->seen.called);
  timed_->idle_stream = timed_->seen.ready.past();
  const bool waits = !timed_->idle_stream;
  launches_->Add(*timed_);
  if (waits) timer.poller_.Wake(false);
}

void LaunchSample::Finish(CUresult launched, Nanos returned) {
  if (timed_ == nullptr) return;
  if (returned == 0) returned = SteadyNow();
  const Driver& driver = timer_.driver_;
  const bool blocking = launch_.kind == Kind::kBlocking;
  // The stream is asked in case a newer driver has a way to begin a capture that we do not know.
  timed_->ran = launched == CUDA_SUCCESS && !DriverSaysCapturing(driver, launch_.stream) &&
                driver.eventRecord(timed_->after, launch_.stream) == CUDA_SUCCESS;
  if (!timed_->ran && !blocking) return launches_->Free(*timed_);

  const CaptureUndisturbed relaxed(driver);
  timed_->usable = others_before_ && others_before_ == threads_.OthersOnStreamOf(thread_);
  timed_->track =
      launch_.stream == CU_STREAM_LEGACY || launch_.stream == nullptr ? 0 : timed_->stream;
  timed_->seen.returned = returned;
  if (timed_->ran) Observe(returned);
  const bool idle_stream = timed_->idle_stream;
  timed_->sample = number_ = ++timer_.numbered_;
  timed_->returned = true;  // From here on it may be another launch's.
  if (!blocking) launches_->Add(*timed_);
  HandOver(idle_stream);
  ++timer_.samples_;
  timer_.AddJobCost(SteadyNow() - returned);
}

void LaunchSample::Observe(Nanos returned) {
  const Driver& driver = timer_.driver_;
  LaunchObservation& seen = timed_->seen;
  if (launch_.kind == Kind::kBlocking) {
    seen.done = Query(driver, timed_->after, returned);
    if (seen.done.past()) seen.done = {returned, returned};
    return;
  }
  seen.ready = Query(driver, timed_->before, seen.called);
  timed_->idle_stream = seen.ready.past();
  seen.done = timed_->idle_stream ? Query(driver, timed_->after, seen.called)
                                  : Bounds{seen.ready.earliest, 0};
  timed_->ended_in_call = seen.done.past();
  timed_->follows = launches_->SwitchTo(timed_->stream) == timed_->stream &&
                    thread_.last_timed.Get() == thread_.launches.Get();
  thread_.last_timed.Set(thread_.launches.Get() + 1);
  if (launch_.kind != Kind::kCopyEngine && !seen.done.past()) ArrangeProbe();
}

// With a queue for each stream, work behind unfinished work starts when that ends. With one queue
// for all, that holds only if nothing came between the two, and a probe must follow at once.
void LaunchSample::ArrangeProbe() {
  const HardwareQueues& queues = launches_->queues();
  if (queues.count() > 1) {
    timed_->wants_probe = timed_->idle_stream;
    return;
  }
  if (!timed_->idle_stream && (queues.streams() == 1 || timed_->follows)) return;
  timed_->probe = launches_->probes().Send();
  if (timed_->probe != nullptr) {
    timed_->seen.probed = timed_->probe->sent;
  } else {
    timed_->usable = false;
  }
}

// Whether this thread may wait for the work: nothing else could start before it has ended.
bool LaunchSample::JobCannotTell() const {
  return !timer_.job_has_timing_events_ && launches_->queues().streams() == 1;
}

void LaunchSample::HandOver(bool idle_stream) {
  Poller& poller = timer_.poller_;
  const Nanos shortest = timer_.shapes_.hints(launch_.shape).shortest_ns;
  const bool may_be_missed = idle_stream && shortest < kQuickWork && !poller.polling();
  if (may_be_missed && JobCannotTell()) return timer_.PollOnJobThread(shortest);
  // On the job's only core, the poller would come between a launch and the job's timing event.
  const bool wake = poller.has_own_core() || !timer_.job_has_timing_events_;
  if (may_be_missed || !wake) timer_.unwatched_since_ = SteadyNow();
  if (wake) poller.Wake(shortest < kLongWork);
}

}  // namespace cupti_exporter

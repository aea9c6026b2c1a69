#include "preload/gpu_time/events/timed_launches.h"

#include <utility>

#include "preload/state/timeline_recorder.h"

namespace cupti_exporter {
namespace {

constexpr std::size_t kMostPending = 4096;

// Made ahead, because making one would delay the launch that takes it.
constexpr std::size_t kSpareLaunches = 8;

constexpr Nanos kLongestQuery = 2500;
constexpr Nanos kSoonAfterCall = 10 * kMicrosecond;

// A sanitizer slows the polling so much that no sample would be kept, and the code behind this
// would go unchecked.
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
constexpr bool kKeepImpreciseSamples = true;
#else
constexpr bool kKeepImpreciseSamples = false;
#endif

// A slice ends when its work was last seen running, which is before the end of any wait for it. An
// approximate one covers only the time in which the work certainly ran.
TimelineEntry EntryFor(const TimedLaunch& launch, const LaunchTiming& timing, Nanos not_before) {
  const LaunchObservation& seen = launch.seen;
  const bool blocking = seen.kind == LaunchObservation::Kind::kBlocking;
  const bool precise = launch.usable && timing.precise();
  not_before = std::max(not_before, blocking ? seen.called : seen.returned);
  TimelineEntry entry{.link = launch.link, .track = launch.track, .size = launch.size};
  entry.end = std::max(seen.done.earliest, not_before + 1);
  entry.start = std::clamp(precise ? entry.end - timing.duration() : timing.start.latest,
                           not_before, entry.end - 1);
  if (!precise) entry.flags |= TimelineEntry::kApproximate;
  if (blocking) {
    entry.flags |= TimelineEntry::kHasHostTime | TimelineEntry::kDoneAtReturn;
  }
  return entry;
}

}  // namespace

TimedLaunches::TimedLaunches(const Driver& driver, Shapes& shapes, CUcontext context,
                             HardwareQueues& queues)
    : driver_(driver),
      shapes_(shapes),
      context_(context),
      queues_(queues),
      probes_(driver, context, queues),
      latency_(probes_.MeasureLatency()) {
  for (std::size_t made = 0; made < kSpareLaunches; ++made) MakeOne();
}

void TimedLaunches::MakeOne() {
  std::unique_lock lock(mutex_);
  if (all_.size() == kMostPending) return;
  TimedLaunch& launch = all_.emplace_back();
  lock.unlock();
  const ContextPushed pushed(driver_, context_);
  if (driver_.eventCreate(&launch.before, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS &&
      driver_.eventCreate(&launch.after, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
    Free(launch);
  }
}

TimedLaunch* TimedLaunches::Take() {
  const std::lock_guard lock(mutex_);
  if (free_.empty()) {
    ++tally_.dropped;
    return nullptr;
  }
  TimedLaunch* launch = free_.back();
  free_.pop_back();
  return launch;
}

void TimedLaunches::Add(TimedLaunch& launch) {
  std::unique_lock lock(mutex_);
  added_.push_back(&launch);
  ++pending_;
  any_added_ = true;
  const bool running_out = free_.size() < kSpareLaunches;
  lock.unlock();
  if (running_out) MakeOne();
}

void TimedLaunches::Free(TimedLaunch& launch) {
  launch.probe = nullptr;
  launch.returned = launch.follows = launch.wants_probe = launch.ended_in_call = false;
  const std::lock_guard lock(mutex_);
  free_.push_back(&launch);
}

void TimedLaunches::TakeIn() {
  if (!any_added_) return;
  {
    const std::lock_guard lock(mutex_);
    any_added_ = false;
    taken_in_.swap(added_);
  }
  for (TimedLaunch* launch : taken_in_) {
    auto stream = std::ranges::find(streams_, launch->stream, &Stream::key);
    if (stream == streams_.end()) stream = streams_.insert(stream, {launch->stream});
    // With more busy streams than queues, it may wait behind another stream's waiting kernel.
    launch->doubtful =
        launch->idle_stream && queues_.count() > 1 && std::ssize(streams_) > queues_.count() &&
        std::ranges::any_of(streams_, [](const Stream& other) { return other.pending.size() > 1; });
    launch->unmeasured = shapes_.hints(launch->shape).shortest_ns == 0;
    stream->unmeasured += launch->unmeasured ? 1 : 0;
    stream->sought += launch->sought ? 1 : 0;
    stream->pending.push_back(launch);
  }
  taken_in_.clear();
}

// Returns whether the moment is past.
bool TimedLaunches::Observe(Stream& stream, CUevent event, Bounds& moment, TimedLaunch& launch) {
  if (moment.past()) return true;
  const Nanos asked = SteadyNow();
  const CUresult result = driver_.eventQuery(event);
  if (result == CUDA_ERROR_NOT_READY) {
    moment.earliest = stream.unfinished_at = asked;
    return false;
  }
  moment = {std::max(moment.earliest, stream.unfinished_at), CompleteBy(asked, SteadyNow())};
  launch.doubtful |= result != CUDA_SUCCESS;
  return true;
}

void TimedLaunches::Advance(Stream& stream) {
  while (!stream.pending.empty()) {
    TimedLaunch& launch = *stream.pending.front();
    if (!Observe(stream, launch.before, launch.seen.ready, launch) || !launch.returned) return;
    if (launch.ran && !Observe(stream, launch.after, launch.seen.done, launch)) {
      return SendProbeIfDue(launch);
    }
    stream.pending.pop_front();
    stream.unmeasured -= launch.unmeasured ? 1 : 0;
    stream.sought -= launch.sought ? 1 : 0;
    ended_.push_back(&launch);
    stream.progress = launch.seen.done.latest;
    if (stream.pending.empty()) return;
    TimedLaunch& next = *stream.pending.front();
    Bounds& ready = next.seen.ready;
    if (ready.past()) {
      // Only a new stream with the handle of a destroyed one can be ahead of the work before it.
      next.doubtful |= ready.latest < stream.unfinished_at;
    } else if (next.follows && launch.ran && Observe(stream, next.before, ready, next) &&
               ready.latest - launch.seen.done.latest < kLongestQuery) {
      // The same moment, which could not be asked for at the same time.
      ready = TimingOf(launch.seen, latency_).end;
    }
  }
}

void TimedLaunches::SendProbeIfDue(TimedLaunch& launch) {
  if (!launch.wants_probe) return;
  const Nanos shortest = shapes_.hints(launch.shape).shortest_ns;
  if (launch.seen.done.earliest < ProbeDue(launch.seen, latency_, shortest)) return;
  launch.wants_probe = false;
  launch.probe = probes_.Send();
  if (launch.probe != nullptr) launch.seen.probed = launch.probe->sent;
}

void TimedLaunches::Conclude(TimedLaunch& launch) {
  const LaunchTiming timing = TimingOf(launch.seen, latency_);
  const bool bounded = launch.usable && launch.ran && !launch.doubtful;
  launch.usable = bounded && !launch.ended_in_call;
  const bool recorded = launch.usable && (timing.precise() || kKeepImpreciseSamples);
  ShapeHints& hints = shapes_.hints(launch.shape);
  if (launch.ran && !recorded)
    hints.rough_ns = std::min<Nanos>(timing.rough_duration(), UINT32_MAX);
  std::atomic<std::uint32_t>& shortest = hints.shortest_ns;
  if (launch.usable) shortest = std::min<Nanos>(NextShortest(shortest, timing), UINT32_MAX);
  missed_ |= launch.usable && shortest == 0;
  if (launch.ran && launch.link != 0) {
    if (drawn_until_.size() > kMostPending) drawn_until_.clear();
    const TimelineEntry entry = EntryFor(launch, timing, drawn_until_[launch.stream]);
    drawn_until_[launch.stream] = entry.end;
    timeline.AddWorkOfLaunch(entry, shapes_[launch.shape]);
  }
  {
    const Nanos start = timing.start.middle();
    const std::lock_guard lock(mutex_);
    if (recorded) {
      records_.push_back({start, start + timing.duration(), launch.shape, 0, launch.alone,
                          launch.sample, launch.thread, launch.position,
                          launch.seen.done.earliest > launch.seen.returned + kSoonAfterCall});
    } else if (bounded && shapes_[launch.shape].computes()) {
      // Other work has its size in its shape.
      const Nanos least = timing.least_duration();
      const Nanos most = launch.ended_in_call ? launch.seen.done.latest - launch.seen.called
                                              : timing.end.latest - timing.start.earliest;
      uncertain_.push_back({launch.shape, launch.sample, least, std::max(most, least)});
    }
    if (launch.ran) ++(recorded ? tally_.records : tally_.uncertain);
    --pending_;
  }
  Free(launch);
}

void TimedLaunches::NoteLasting(Nanos now) {
  std::vector<Lasting> lasting;
  for (const Stream& stream : streams_) {
    const TimedLaunch& first = *stream.pending.front();
    if (first.returned && first.seen.ready.past() && now - first.seen.ready.latest >= kSecond)
      lasting.push_back({first.shape, first.sample, first.seen.ready.latest});
  }
  if (!std::exchange(any_lasting_, !lasting.empty()) && lasting.empty()) return;
  const std::lock_guard lock(mutex_);
  lasting_ = std::move(lasting);
}

void TimedLaunches::ListLasting(std::vector<Lasting>& lasting) {
  const std::lock_guard lock(mutex_);
  lasting.insert(lasting.end(), lasting_.begin(), lasting_.end());
}

TimedLaunches::Outlook TimedLaunches::Poll() {
  if (!pending()) return {};
  const auto entered = gate_.Enter();
  if (entered == nullptr) return {.delay = gate_.paused() ? kNothingPending : 0};

  TakeIn();
  probes_.Poll();
  for (Stream& stream : streams_) Advance(stream);
  std::erase_if(streams_, [](const Stream& stream) { return stream.pending.empty(); });
  const auto catch_up = [](TimedLaunch& launch) -> const LaunchObservation& {
    if (launch.probe != nullptr) launch.seen.probe = launch.probe->back;
    return launch.seen;
  };
  std::erase_if(ended_, [&](TimedLaunch* launch) {
    if (AwaitsProbe(catch_up(*launch))) return false;
    Conclude(*launch);
    return true;
  });

  Outlook outlook{.missed = std::exchange(missed_, false)};
  if (probes_.under_way()) outlook.delay = kLongestDelay;
  if (!ended_.empty()) outlook.delay = 0;
  const Nanos now = SteadyNow();
  NoteLasting(now);
  for (const Stream& stream : streams_) {
    TimedLaunch& first = *stream.pending.front();
    Expectation expected{.shortest = shapes_.hints(first.shape).shortest_ns,
                         .progress = stream.progress};
    if (stream.pending.size() > 1) {
      expected.successor = shapes_.hints(stream.pending[1]->shape).shortest_ns;
    }
    Nanos delay = kLongestDelay;  // A blocking call that is at work says itself when it is over.
    if (first.returned) {
      delay = first.wants_probe ? 0 : PollDelay(catch_up(first), latency_, expected, now);
    } else if (!first.seen.ready.past()) {
      delay = PollDelay(first.seen, latency_, expected, now);
    }
    outlook.delay = std::min({outlook.delay, delay, kLongestDelay});
    outlook.unmeasured |= stream.unmeasured > 0;
    outlook.sought |= stream.sought > 0;
  }
  return outlook;
}

bool TimedLaunches::Collect(std::vector<Record>& records, std::vector<UncertainSample>& uncertain,
                            RecordTally& tally) {
  const std::lock_guard lock(mutex_);
  records.insert(records.end(), records_.begin(), records_.end());
  records_.clear();
  uncertain.insert(uncertain.end(), uncertain_.begin(), uncertain_.end());
  uncertain_.clear();
  tally += std::exchange(tally_, {});
  return pending_ != 0;
}

}  // namespace cupti_exporter

#include "preload/gpu_time/events/launch_timing.h"

namespace cupti_exporter {
namespace {

// Between two kernels of a busy stream.
constexpr Nanos kGapBetweenKernels = 870;

// A probe comes back this long after the start of the work that was held up with it.
constexpr Nanos kProbeLag = 1000;

// A probe that is later than this says that the work was held up.
constexpr Nanos kProbeJitter = 4 * kMicrosecond;

// If nobody has sent the probe or looked at it for longer, the work may have been held up as long.
constexpr Nanos kLongestUnseenDelay = 100 * kMicrosecond;

// Another process's time slice takes about 2 ms.
constexpr Nanos kLongestTimeSlices = 5 * kMillisecond;

// A call that takes longer may have handed its work over long before it returned: it launched a
// large graph piece by piece, or its thread lost its core.
constexpr Nanos kLongestUsualCall = 20 * kMicrosecond;

constexpr Nanos kShortestDuration = 500;
constexpr Nanos kWorthTheWait = 2 * kMillisecond;
constexpr Nanos kLateWakeUp = 60 * kMicrosecond;

// A thread that wakes later than this was waiting for a core.
constexpr Nanos kLatestWakeUp = 500 * kMicrosecond;

Bounds Later(Bounds a, Bounds b) {
  return {std::max(a.earliest, b.earliest), std::max(a.latest, b.latest)};
}

}  // namespace

Nanos LaunchTiming::duration() const {
  return std::max(end.middle() - start.middle(), kShortestDuration);
}

Nanos LaunchTiming::least_duration() const {
  return std::max(end.earliest - start.latest, kShortestDuration);
}

bool LaunchTiming::precise() const {
  return start.width() + end.width() <= 2 * ErrorOfKept(duration());
}

Nanos LaunchTiming::rough_duration() const {
  constexpr Nanos kLongestGuess = 25 * kMicrosecond;
  return std::min(duration(), least_duration() + kLongestGuess);
}

Bounds StartOf(const LaunchObservation& seen, Nanos latency) {
  using Kind = LaunchObservation::Kind;
  if (seen.kind == Kind::kBlocking) return Later(seen.ready, {seen.called, seen.called});
  const Nanos first_submitted = seen.kind == Kind::kQueued
                                    ? std::min(seen.called + kLongestUsualCall, seen.returned)
                                    : seen.returned;
  Bounds unhindered =
      Later({seen.ready.earliest + kGapBetweenKernels, seen.ready.latest + kGapBetweenKernels},
            {first_submitted + latency, seen.returned + latency});
  if (seen.probed == 0) return unhindered;
  // A probe tells nothing of a delay that was over before it was sent.
  if (seen.probed > unhindered.latest + kLongestUnseenDelay) unhindered.latest = seen.probed;
  // Work that ended long before its probe did not wait for what the probe waited for.
  if (seen.done.past() && seen.probe.earliest > seen.done.latest + kProbeJitter) return unhindered;
  const Nanos due = std::max(unhindered.latest, seen.probed + latency);
  const Nanos latest = std::max(seen.probe.latest, seen.probe.earliest) - kProbeLag;
  if (seen.probe.earliest > due + kProbeJitter) return {seen.probe.earliest - kProbeLag, latest};
  return {unhindered.earliest, latest > due + kLongestUnseenDelay ? latest : unhindered.latest};
}

LaunchTiming TimingOf(const LaunchObservation& seen, Nanos latency) {
  const Bounds start = StartOf(seen, latency);
  const Nanos soonest_end = std::min(start.earliest + kShortestDuration, seen.done.latest);
  return {start, {std::max(seen.done.earliest, soonest_end), seen.done.latest}};
}

Nanos ProbeDue(const LaunchObservation& seen, Nanos latency, Nanos shortest) {
  // A delay that ends before the probe is sent goes unseen, so longer work cannot wait.
  constexpr Nanos kLongestWithoutProbe = 30 * kMicrosecond;
  if (shortest > kLongestWithoutProbe) return seen.returned;
  return seen.returned + latency + shortest * 5 / 4 + 10 * kMicrosecond;
}

bool AwaitsProbe(const LaunchObservation& seen) {
  return seen.probed != 0 && !seen.probe.past() &&
         seen.probe.earliest <= seen.done.latest + kProbeJitter;
}

// The wait for a moment that may be far off backs off, so that a deep queue or a hung kernel costs
// some hundred polls. A launch behind a deep queue is then lost, but the wait for the next starts
// afresh, since little may lie between the two.
Nanos PollDelay(const LaunchObservation& seen, Nanos latency, Expectation expected, Nanos now) {
  const auto delay = [](Nanos measured, Nanos waited) {
    return std::max(measured / 50, waited / 64);
  };
  if (!seen.ready.past()) {
    // Long work may be rare, and most of the GPU's time, so it is worth more polls.
    const Nanos backed_off =
        delay(expected.shortest, now - std::max(seen.called, expected.progress));
    return expected.shortest >= kWorthTheWait ? std::min(backed_off, expected.shortest / 25)
                                              : backed_off;
  }
  if (seen.probed != 0 && !seen.probe.past()) {
    return delay(expected.shortest,
                 now - std::max(seen.probed, seen.ready.latest) - kLongestTimeSlices);
  }
  const Nanos elapsed = now - StartOf(seen, latency).earliest;
  const Nanos too_early = std::max<Nanos>(expected.shortest * 19 / 20 - kLateWakeUp, 0);
  if (elapsed < too_early) return too_early - elapsed;
  return delay(std::min(expected.shortest, expected.successor), elapsed - too_early);
}

Nanos NextShortest(Nanos shortest, const LaunchTiming& timing) {
  if (timing.precise()) {
    return shortest == 0 ? timing.duration() : std::min(timing.duration(), shortest * 51 / 50);
  }
  const Nanos at_least = timing.least_duration();
  if (shortest == 0) return at_least >= kWorthTheWait ? at_least : 0;
  // It may have ended while nobody polled, because it was expected to take longer.
  const bool may_be_shorter = timing.end.earliest - timing.start.earliest < shortest * 4 / 5;
  // A poller without a core would have missed it however soon it was expected.
  const bool polled_soon = timing.end.latest - timing.start.earliest < 2 * shortest + kLatestWakeUp;
  const bool overslept = may_be_shorter && polled_soon && timing.end.width() > timing.start.width();
  return overslept ? (shortest + 1) / 2 : shortest;
}

}  // namespace cupti_exporter

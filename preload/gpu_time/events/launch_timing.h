// When a launch ran on the GPU, worked out from what the host saw by polling, and when to poll
// next. It reads no clock. The constants were measured on Hopper GPUs, against timing events.
#pragma once

#include <algorithm>
#include <cstdint>

#include "snapshot/clock.h"

namespace cupti_exporter {

// A moment on the steady clock, of which only bounds are known.
struct Bounds {
  Nanos earliest = 0;
  Nanos latest = 0;  // 0 while the moment is still to come.

  bool past() const { return latest != 0; }
  Nanos width() const { return latest - earliest; }
  Nanos middle() const { return earliest + width() / 2; }
};

// The latest moment at which a query that ran in this span can have found its event complete. It
// looks first, and then spends over a microsecond on the driver's own bookkeeping.
inline Nanos CompleteBy(Nanos asked, Nanos answered) {
  return std::clamp(answered - 1500, std::min(asked + 100, answered), answered);
}

// What the host has seen of one launch.
struct LaunchObservation {
  enum class Kind : std::uint8_t {
    kQueued,    // The call hands the work to the GPU as it returns.
    kLoading,   // The same, after it has taken any time to load a kernel.
    kBlocking,  // The call does the work, as with pageable memory.
  };

  Kind kind{};
  Nanos called = 0;
  Nanos returned = 0;
  Bounds ready{};    // All that its stream had to wait for was over.
  Bounds done{};     // The work was over.
  Nanos probed = 0;  // When its probe was sent, or 0 if it has none.
  Bounds probe{};    // The GPU had come to that probe.
};

// How far off a kept sample may be: 5%, or 1.5 µs if that is more. The truth may be the shorter.
inline Nanos ErrorOfKept(Nanos duration) { return std::max<Nanos>(duration / 22, 1500); }

struct LaunchTiming {
  Bounds start;
  Bounds end;

  Nanos duration() const;

  Nanos least_duration() const;

  // Whether the bounds put the duration within ErrorOfKept.
  bool precise() const;

  // For work of which nothing better is known. Wide bounds say only that nobody was looking.
  Nanos rough_duration() const;
};

// From the return of a launch on an idle stream until its end is visible, less the work itself.
inline constexpr Nanos kUsualLaunchLatency = 3000;

// The same, from the time that a probe takes to come back from an idle GPU.
inline Nanos LaunchLatencyOf(Nanos probe_round_trip) {
  return std::max<Nanos>(probe_round_trip - 100, 0);
}

// These need `ready` to be past, and the second `done` as well.
Bounds StartOf(const LaunchObservation& seen, Nanos latency);
LaunchTiming TimingOf(const LaunchObservation& seen, Nanos latency);

// With a queue for each stream, a launch that ends when it should needs no probe. This is when one
// on an idle stream gets its probe after all.
Nanos ProbeDue(const LaunchObservation& seen, Nanos latency, Nanos shortest);

// The work has ended, but a probe that comes back in a moment would still show that it began late.
bool AwaitsProbe(const LaunchObservation& seen);

// What is known of how long work takes, from its shape's earlier samples, and of when it starts. 0
// means nothing.
struct Expectation {
  static constexpr Nanos kNoSuccessor = INT64_MAX;

  Nanos shortest = 0;
  Nanos successor = kNoSuccessor;  // The shortest of the timed work that starts when this ends.
  Nanos progress = 0;              // When the timed work in front of it on its stream ended.
};

// How long the next poll of an unfinished launch can wait, if its timing is to be precise.
Nanos PollDelay(const LaunchObservation& seen, Nanos latency, Expectation expected, Nanos now);

// The shape's shortest duration after one more launch. It follows a slower job by 2% a sample.
Nanos NextShortest(Nanos shortest, const LaunchTiming& timing);

}  // namespace cupti_exporter

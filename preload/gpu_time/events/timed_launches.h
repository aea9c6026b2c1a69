#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "preload/gpu_time/events/probes.h"
#include "preload/state/poll_gate.h"
#include "preload/state/time_source.h"

namespace cupti_exporter {

// One launch between two events without timing.
struct TimedLaunch {
  CUevent before = nullptr;
  CUevent after = nullptr;

  std::uint64_t stream = 0;  // As from StreamKey.
  ShapeId shape = 0;
  bool alone = false;  // These four as in Record.
  std::uint32_t sample = 0;
  const Counters* thread = nullptr;
  std::uint64_t position = 0;
  bool sought = false;  // See LaunchMix.
  LaunchObservation seen;
  std::shared_ptr<Probe> probe;
  bool idle_stream = false;
  bool follows = false;      // The thread's launch before it was timed too, and on the same stream.
  bool wants_probe = false;  // If it has not ended by ProbeDue.

  // These three have no meaning until `returned`. A blocking call is polled before it returns, and
  // meanwhile the poller writes only `seen.ready`.
  bool ran = false;     // The driver took the work, and `after` is behind it.
  bool usable = false;  // Nothing but this work, and no wait, can lie between its start and end.
  // No work ends that soon unless the call waited for it, or its thread lost its core. Nothing is
  // then known of its start.
  bool ended_in_call = false;
  std::atomic<bool> returned = false;

  // For whoever polls.
  bool doubtful = false;
  bool unmeasured = false;

  // For a timeline, as in TimelineEntry. `link` is 0 if none wants it.
  std::uint64_t link = 0;
  std::uint64_t track = 0;
  std::uint64_t size = 0;
};

// The timed launches of one context, from their call until their record. Any thread may call it.
// What the driver holds for them ends with the context.
class TimedLaunches {
 public:
  static constexpr Nanos kNothingPending = INT64_MAX;

  struct Outlook {
    Nanos delay = kNothingPending;  // Until the next poll is due.
    bool unmeasured = false;        // Some pending work has never been measured.
    bool missed = false;            // Such work has just ended unseen.
    bool sought = false;            // Some pending launch was sought.
  };

  TimedLaunches(const Driver& driver, Shapes& shapes, CUcontext context, HardwareQueues& queues);

  Probes& probes() { return probes_; }
  HardwareQueues& queues() { return queues_; }

  // Null if too many are pending. Each goes back by Add or, if it was never added, by Free.
  TimedLaunch* Take();
  void Add(TimedLaunch& launch);
  void Free(TimedLaunch& launch);
  bool pending() const { return pending_ != 0 || probes_.under_way(); }

  // Notes the stream of each timed launch, and returns that of the one before.
  std::uint64_t SwitchTo(std::uint64_t stream) { return latest_stream_.exchange(stream); }

  // Does nothing while another thread polls, or while paused.
  Outlook Poll();

  // While it is paused, no driver call is made for this context.
  PollGate& gate() { return gate_; }

  // The launches that have been running for a second or more, as of the latest poll.
  struct Lasting {
    ShapeId shape;
    std::uint32_t sample;
    Nanos since;
  };
  void ListLasting(std::vector<Lasting>& lasting);

  // Returns whether any launch is still pending.
  bool Collect(std::vector<Record>& records, std::vector<UncertainSample>& uncertain,
               RecordTally& tally);

 private:
  static constexpr Nanos kLongestDelay = 50 * kMillisecond;

  struct Stream {
    std::uint64_t key;
    std::deque<TimedLaunch*> pending{};
    Nanos unfinished_at = 0;  // None of those had ended by then.
    Nanos progress = 0;       // See Expectation.
    int unmeasured = 0;
    int sought = 0;
  };

  void MakeOne();
  void TakeIn();
  bool Observe(Stream& stream, CUevent event, Bounds& moment, TimedLaunch& launch);
  void Advance(Stream& stream);
  void SendProbeIfDue(TimedLaunch& launch);
  void Conclude(TimedLaunch& launch);
  void NoteLasting(Nanos now);

  const Driver& driver_;
  Shapes& shapes_;
  CUcontext context_;
  HardwareQueues& queues_;
  Probes probes_;
  const Nanos latency_;
  std::atomic<std::uint64_t> latest_stream_ = 0;

  std::mutex mutex_;  // Never held during a driver call.
  std::deque<TimedLaunch> all_;
  std::vector<TimedLaunch*> free_;
  std::vector<TimedLaunch*> added_;
  std::vector<Record> records_;
  std::vector<UncertainSample> uncertain_;
  RecordTally tally_;
  std::vector<Lasting> lasting_;
  std::atomic<bool> any_added_ = false;
  std::atomic<int> pending_ = 0;

  PollGate gate_;

  // For whoever has entered the gate.
  bool any_lasting_ = false;
  std::vector<Stream> streams_;
  std::vector<TimedLaunch*> ended_;
  std::vector<TimedLaunch*> taken_in_;
  std::unordered_map<std::uint64_t, Nanos> drawn_until_;  // By stream, for a timeline.
  bool missed_ = false;
};

}  // namespace cupti_exporter

// Mode sampled times some of the job's launches. This is why that cannot harm the job.
//
// The rule: nothing of ours may add an ordering that the job did not ask for, or change what the
// job measures.
//
// The danger: streams share a hardware queue when more of them are busy than
// CUDA_DEVICE_MAX_CONNECTIONS, and a queue works in order. A timing event, a wait for a value, a
// write or a kernel behind the job's kernel makes the queue wait for that kernel's end, and with it
// every later kernel of any stream in the queue. That ends their overlap, and deadlocks two kernels
// that need each other. Between the job's own timing events, each of these also takes GPU time.
//
// 1. Only events without timing go into the job's streams. Recording one sends nothing to the GPU:
//    the driver notes which of the stream's work it stands for, and a query compares that with the
//    counters that finished work writes anyway. NCCL and PyTorch put such events behind kernels
//    that must overlap. Each is recorded inside the job's own call, on that call's stream, so even
//    on the legacy stream it implies no ordering that the call itself could not have had. The times
//    come from the host's clock, by polling.
// 2. A probe is a timing event, but on an idle stream of our own. It waits for nothing, so it holds
//    up no queue, and no stream waits for it. It does occupy a queue for a moment. So there are
//    probes only if all streams share one queue anyway, or else one at a time while the job has
//    used at most half of the queues; the launch that uses more first lets the probe come back.
// 3. Before the job's call we only record one event, and the rest follows while the work runs. Even
//    that takes the host some microseconds, which on an idle stream lie between the job's own
//    timing events. So work that directly follows such an event is spared, unless it is new, when
//    loading takes far longer, or lasts a millisecond. To keep its mean fresh, one launch in 256 is
//    not.
// 4. A thread of the job polls only where that delays nothing that the job could see, and for at
//    most 0.1 ms: as it begins to wait for the GPU, or after a launch if the job has one stream and
//    no timing event of its own.
// 5. The GPU never waits for us. If the poller is late, starved or gone, samples are lost and the
//    job goes on. Each sample has bounds on its start and end, and is dropped if they are wide.
// 6. No event is touched in a capturing stream, in a strict capture mode, or while a call of the
//    job may be destroying its context.
//
// A graph's twin is the one case of timing events in a stream of the job's. It needs queues that
// nothing shares, and graph_twins.h has its argument.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <vector>

#include "preload/gpu_time/events/governor.h"
#include "preload/gpu_time/events/graph_twins.h"
#include "preload/gpu_time/events/launch_mix.h"
#include "preload/gpu_time/events/poller.h"
#include "preload/state/contexts.h"
#include "preload/state/counters.h"
#include "preload/state/handle_index.h"
#include "preload/state/job_delays.h"

namespace cupti_exporter {

// Chooses the launches to time: all of them while a window is open, and between windows those that
// are wanted (extra samples), out of a small allowance. Windows alone would miss a kernel that runs
// for a second each minute, and that kernel may be most of the GPU's time.
//
// It does not use CUPTI, which once attached slows every launch for good, tracing or not. It must
// never be destroyed.
class LaunchTimer {
 public:
  static constexpr Nanos kMaxExtraAllowance = 40 * kMillisecond;

  struct Harvest {
    std::vector<Record> records;
    std::vector<UncertainSample> uncertain;
    RecordTally tally;
    bool awaiting = false;  // Some timed launches have not ended.
  };

  class Paused;

  LaunchTimer(const Driver& driver, Shapes& shapes, JobDelays& delays)
      : driver_(driver),
        shapes_(shapes),
        delays_(delays),
        poller_(driver, [this] { return PollAll(); }) {}

  // For the hooks. A launch of work whose hints ask for nothing can be chosen only while
  // window_open, or for a timeline, which wants them all.
  enum class Choice { kNone, kWindow, kExtra, kSought };  // The last is an extra sample too.
  static bool FollowsTimingEvent(const Counters& thread) {
    return thread.launches_at_timing_event.Get() == thread.launches.Get() + 1;
  }
  bool window_open() const { return window_left_.load(std::memory_order_relaxed) > 0; }
  Choice Choose(Counters& thread, ShapeHints& hints, bool for_timeline);

  // So that the context's first launch is as quick as any other.
  void Prepare(Context context, CUcontext handle) { LaunchesOf(context, handle); }
  void NoteStream(Context context, std::uint64_t stream, bool runs_kernel);
  void NoteEvent(CUevent created, bool with_timing);
  void NoteEventRecord(Counters& thread, std::uint64_t event) const;
  void AddJobCost(Nanos time);  // Of a sample, after its launch.
  void BeforeWait();
  void Forget(Context closed);

  GraphTwins& twins() { return twins_; }
  bool HasRoomForTwin(Context context) const {
    return queues_[context.gpu].HasRoomForTwin(SteadyNow());
  }
  void NoteSpared() { spared_ = true; }  // A launch has gone untimed, perhaps in a window.

  // For good. After it the hooks need not see the end of a context.
  void ShutDown() noexcept;
  bool shut_down() const { return shut_down_; }

  // For others that keep events in the job's contexts. It is paused whenever any GPU's polling is.
  PollGate& others_gate() { return others_gate_; }

  // These do not call the driver.
  std::vector<TimedLaunches::Lasting> Lasting();
  ProbeTally ProbesOf(std::uint8_t gpu) const { return queues_[gpu].probe_tally(); }

  // On the thread that starts CUDA, when the driver reads its variables.
  void ReadEnvironment();
  bool launches_block() const { return launches_block_; }

  // For the GPU-time thread.
  void Start(double overhead_budget) { poller_.Start(overhead_budget); }
  void Stop();
  void SetWindows(const Governor::Plan& plan);
  void Seek(const LaunchMix::Searches& searches);
  std::uint64_t long_launches() const { return long_launches_; }
  void AllowExtraSamples(Nanos more);
  Harvest Take();
  std::uint64_t samples() const { return samples_; }
  bool TakeSpared() { return spared_.exchange(false); }  // Whether any launch was.

  // The time that the job's threads have spent on samples, and the poller's share of the cores.
  Nanos job_cost() const { return job_ns_; }
  Nanos poller_cost() const { return poller_.cost(); }
  bool poller_has_allowance() const { return poller_.has_allowance(); }
  bool poller_has_own_core() const { return poller_.has_own_core(); }

 private:
  friend class LaunchSample;

  struct Entry {
    Context context;
    std::shared_ptr<TimedLaunches> launches;  // Null while a thread makes them, or if it cannot.
  };
  using Entries = std::vector<Entry>;

  std::shared_ptr<const Entries> entries();
  std::shared_ptr<TimedLaunches> LaunchesOf(Context context, CUcontext handle,
                                            CUstream stream = nullptr);
  Choice ChooseFreely(const Counters& thread, ShapeHints& hints, bool for_timeline);
  TimedLaunches::Outlook PollAll();
  void PollOnJobThread(Nanos shortest);

  std::atomic<std::int64_t> window_left_ = 0;
  const Driver& driver_;
  Shapes& shapes_;
  JobDelays& delays_;
  Poller poller_;
  std::atomic<int> connections_ = 0;
  std::atomic<bool> launches_block_ = false;
  std::atomic<bool> job_has_timing_events_ = false;
  alignas(64) std::atomic<Nanos> allowance_ = 0;
  std::atomic<std::int64_t> long_window_left_ = 0;
  std::atomic<int> sought_samples_left_ = 0;
  std::atomic<std::uint64_t> long_launches_ = 0;
  std::atomic<std::uint64_t> samples_ = 0;
  std::atomic<std::uint32_t> numbered_ = 0;
  std::atomic<Nanos> job_ns_ = 0;
  std::atomic<Nanos> unwatched_since_ = 0;  // A short launch left then, and no thread polls yet.
  std::atomic<bool> spared_ = false;
  std::array<HardwareQueues, kMaxGpus> queues_;
  HandleIndex<11> timing_events_;
  PollGate others_gate_;
  GraphTwins twins_;

  std::mutex mutex_;  // Never held during a driver call.
  std::shared_ptr<const Entries> entries_ = std::make_shared<Entries>();
  std::array<int, kMaxGpus> pauses_{};
  std::atomic<bool> shut_down_ = false;
  Harvest harvest_;
};

// While it lives, no event of that GPU's contexts is polled. It holds no lock.
class LaunchTimer::Paused {
 public:
  Paused(LaunchTimer& timer, std::uint8_t gpu);
  Paused(const Paused&) = delete;
  Paused& operator=(const Paused&) = delete;
  ~Paused();

 private:
  LaunchTimer& timer_;
  const std::uint8_t gpu_;
  std::shared_ptr<const Entries> contexts_;
};

// Set before any stub can be called.
[[gnu::visibility("hidden")]] extern LaunchTimer* launch_timer;

}  // namespace cupti_exporter

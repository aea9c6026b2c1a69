#pragma once

#include <cstdint>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "preload/state/record.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

// Where a thread stands in the user's Python code. Both are labels, as `train.py:107 step`.
struct Site {
  std::string line;     // Empty if it is not known.
  std::string library;  // What that line has called; or empty.
};

// What a thread's Python stack says that it is doing.
enum class Activity : std::uint8_t {
  kOther,
  kInput,
  kCheckpoint,
  kCompile,
  kCollector,
  kConvolution,  // Or the backward pass, which may hold one. cuDNN can be tuning there.
  kBlocked,      // On a lock, a queue or a socket.
  kEventLoop,    // Or a prompt, with nothing to run.
  kShutDown,     // The interpreter is ending.
};

// A training loop that waits for one of its threads awaits no requests, whatever else it serves.
inline bool AwaitsRequests(Activity activity, bool may_await, bool trains) {
  return activity == Activity::kEventLoop || (may_await && !trains);
}

// What has been seen of sites, on its way to the SiteLedger. Any thread may call it.
class SiteNotes {
 public:
  // A reading of the thread that launches.
  struct Reading {
    Nanos time;
    Nanos weight;  // The time that it stands for. It is 0 if a hook asked for the reading.
    Site site;
    bool gpu_awaited;         // A thread had been waiting for the GPU for some time.
    std::uint32_t stack = 0;  // From 1, while `stacks` wants to hear whether the GPU was idle.
    Activity activity = Activity::kOther;
    bool in_driver = false;     // A thread that launches was in a call, which may not be timed.
    bool serves = false;        // Some thread of the process takes requests.
    bool may_await = false;     // So this one may await them: it is blocked, or launches little.
    bool awaits_ranks = false;  // As in wire::Progress.

    // The IdleLedger sets these: a mask, and whether the GPU of the latest launch was idle.
    std::uint64_t busy_gpus = 0;
    bool found_idle = false;
  };

  // A call of the job. One from a thread that Python did not start has no site of its own, and is
  // charged to the nearest Reading.
  struct Call {
    Nanos time;
    Site site;
    bool has_own_site;
  };
  struct Wait : Call {
    std::uint32_t weight;  // How many waits it stands for.
  };
  struct Launch : Call {
    std::uint32_t sample;  // These three as in Record.
    ShapeId shape;
    bool alone;
  };

  static constexpr std::uint64_t kNoGroup = 0;

  struct Duration {
    std::uint32_t sample;
    Nanos duration;
    std::uint64_t group = kNoGroup;
  };

  // The time of one group of a shape's launches in one period; see LaunchMix.
  struct Part {
    ShapeId shape;
    std::uint64_t group;
    double ns;
  };

  struct Batch {
    std::vector<Reading> readings;
    std::vector<Wait> waits;
    std::vector<Launch> launches;
    std::vector<Duration> durations;
    std::vector<UncertainSample> uncertain;
    std::vector<Part> parts;
  };

  void Add(Reading note) { Append(batch_.readings, std::move(note)); }
  void Add(Wait note) { Append(batch_.waits, std::move(note)); }
  void Add(Launch note) { Append(batch_.launches, std::move(note)); }
  void Add(Duration note) { Append(batch_.durations, note); }
  void Add(UncertainSample note) { Append(batch_.uncertain, note); }
  void Add(Part note) { Append(batch_.parts, note); }
  Batch Take() {
    const std::lock_guard lock(mutex_);
    return std::exchange(batch_, {});
  }

  // The way back, for the readings that have a `stack` and found the GPU idle.
  using IdleStack = std::pair<std::uint32_t, Nanos>;
  void Add(IdleStack note) { Append(idle_stacks_, note); }
  std::vector<IdleStack> TakeIdleStacks() {
    const std::lock_guard lock(mutex_);
    return std::exchange(idle_stacks_, {});
  }

 private:
  // They are taken ten times a second.
  static constexpr std::size_t kMostNotes = 8192;

  template <typename Note>
  void Append(std::vector<Note>& notes, Note note) {
    const std::lock_guard lock(mutex_);
    if (notes.size() < kMostNotes) notes.push_back(std::move(note));
  }

  std::mutex mutex_;
  Batch batch_;
  std::vector<IdleStack> idle_stacks_;
};

}  // namespace cupti_exporter

// The path that nearly all kernels, memsets, copies within a GPU and downloads of one value take.
//
// A framework's code between two launches drives ours out of the caches, so each instruction and
// each cache line costs. The short path therefore decides nothing itself. It finds that the thread
// has made the same launch before, passes it on, and counts it. The long path makes every decision,
// and remembers a launch only while nothing but counting is wanted of it. Whoever wants more, or
// changes what a launch means, ends the Epoch.
//
// tests/integration/test_launch_cost.py limits its instructions.
#pragma once

#include "preload/gpu_time/events/launch_timer.h"
#include "preload/hooks/cuda/call.h"
#include "preload/hooks/cuda/streams.h"

namespace cupti_exporter {

// What a call's arguments say of its work, as in KnownLaunches::Key.
struct Signature {
  std::uint64_t subject;
  std::uint64_t size;
  CUstream stream;

  [[gnu::always_inline]] KnownLaunches::Key KeyIn(const Call& call, const void* context_key) const {
    return {subject, size, StreamKey(call.Stream(stream), context_key, call.counters()),
            call.entry_point()};
  }
};

using Account = KnownLaunches::Account;

// Every launch that the short path can take is counted by this, on either path.
[[gnu::always_inline]] inline void CountLaunch(Counters& counters, Account account) {
  counters.shapes[account.shape].Add(1);
  process->stamps.Log(counters, account.shape, account.stamped != 0);
}

// `Work` has three static functions: SignatureOf and LongPath take a call's arguments, and Count
// takes the thread's Counters, the Account and the size.
template <typename Work>
class ShortPath {
 public:
  // The hook. While the process has only one context, no call to the driver is needed to learn it.
  template <typename... Arguments>
  [[gnu::flatten]] static CUresult Take(Arguments... arguments) {
    const Signature work = Work::SignatureOf(arguments...);
    const void* context_key = IsDefaultStream(work.stream)
                                  ? process->only_context.load(std::memory_order_relaxed)
                                  : work.stream;
    if (context_key != nullptr) [[likely]] {
      const Call call;
      if (const KnownLaunches::Entry* known = Find(call, work, context_key)) [[likely]] {
        return PassOn(call, *known, arguments...);
      }
    }
    return TakeInAnyContext(arguments...);
  }

 private:
  template <typename... Arguments>
  [[gnu::noinline, gnu::flatten]] static CUresult TakeInAnyContext(Arguments... arguments) {
    const Call call;
    const Signature work = Work::SignatureOf(arguments...);
    if (const KnownLaunches::Entry* known = Find(call, work, ContextKeyOf(work.stream)))
        [[likely]] {
      return PassOn(call, *known, arguments...);
    }
    return Work::LongPath(call, arguments...);
  }

  static const KnownLaunches::Entry* Find(const Call& call, const Signature& work,
                                          const void* context_key) {
    const Counters& counters = call.counters();
    if (counters.untimed_calls_left == 0) [[unlikely]] {
      return nullptr;
    }
    return counters.known_launches.Find(work.KeyIn(call, context_key), process->epoch.get());
  }

  template <typename... Arguments>
  static CUresult PassOn(const Call& call, const KnownLaunches::Entry& known,
                         Arguments... arguments) {
    Counters& counters = call.counters();
    // A layer beneath us may launch too, and replace the entry.
    const Account account = known.account;
    const std::uint32_t size = known.size;
    --counters.untimed_calls_left;
    counters.PrefetchForLaunch(account.shape);
    counters.known_launches.PrefetchSuccessor(known, counters.previous_known);
    const StreamUse use(counters, known.stream);
    const CUresult result = call.Untimed(arguments...);
    if (result == CUDA_SUCCESS) [[likely]] {
      Work::Count(counters, account, size);
    }
    return result;
  }
};

// On the long path, from before it looks anything up until the launch has succeeded.
class ShortPathCandidate {
 public:
  explicit ShortPathCandidate(const Call& call) : call_(call) {}

  // Whether the next launch like this one would need only be counted.
  bool Qualifies(ShapeId shape) const {
    return !call_.IsAlwaysTimed() && process->captures.load(std::memory_order_relaxed) == 0 &&
           (process->mode.get() != Mode::kSampled ||
            !(launch_timer->window_open() || process->shapes.hints(shape).any()));
  }

  void Remember(const Signature& work, const void* context_key, Account account) const {
    call_.counters().known_launches.Remember(work.KeyIn(call_, context_key), epoch_, account);
  }

 private:
  const Call& call_;
  const std::uint32_t epoch_ = process->epoch.get();
};

}  // namespace cupti_exporter

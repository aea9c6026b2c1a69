// Passes GPU work on to the driver, between two events if the launch timer chooses it.
#pragma once

#include <optional>

#include "preload/coexist/cupti_owner.h"
#include "preload/gpu_time/events/launch_sample.h"
#include "preload/hooks/cuda/call.h"
#include "preload/hooks/cuda/sites.h"
#include "preload/hooks/cuda/streams.h"
#include "preload/nccl/ledger.h"
#include "preload/state/faults.h"
#include "snapshot/collectives.h"

namespace cupti_exporter {

inline bool IsOfNccl(ShapeId id) {
  const Shape& shape = process->shapes[id];
  return shape.kind == Shape::Kind::kKernel && IsNcclKernel(process->shapes.Name(shape.subject));
}

inline void NoteSampleForNccl(const LaunchSample& sample) {
  nccl::Ledger* of_nccl = nccl::ledger.load(std::memory_order_acquire);
  const LaunchSample::Launch& launch = sample.launch();
  if (of_nccl != nullptr && sample.number() != 0 && IsOfNccl(launch.shape)) {
    of_nccl->Timed(nccl::StreamId(launch.context, launch.stream), sample.number());
  }
}

// A guest's profile would show our calls. Launches that go untimed are accounted for by the mean
// durations known so far.
inline bool TimesLaunches() {
  return process->mode.get() == Mode::kSampled && !cupti_owner.guest_traces_kernels;
}

// `shape_in` takes the stream's Context and returns the work's ShapeId, or nothing if the call is
// bound to fail. `pass_on` makes the job's call. `size` is for a timeline, in threads or bytes.
template <typename ShapeIn, typename PassOn>
CUresult Submit(const Call& call, CUstream stream, LaunchSample::Kind kind, ShapeIn shape_in,
                PassOn pass_on, std::uint64_t size = 0) {
  if (!TimesLaunches() || IsCapturing(stream)) {
    if (!process->on_timeline) return pass_on();
    const Nanos called = SteadyNow();
    const CUresult result = pass_on();
    NoteLaunchSite(call, nullptr, called);
    return result;
  }
  Counters& thread = call.counters();
  const StreamUse use(thread, StreamKey(stream, ContextKeyOf(stream), thread));
  std::optional<LaunchSample> sample;
  TimelineEntry launch{.kind = TimelineEntry::Kind::kLaunch};
  Guarded([&] {
    const Context context = ContextOf(stream);
    const std::optional<ShapeId> shape = context ? shape_in(context) : std::optional<ShapeId>();
    if (!shape) return;
    launch_timer->NoteStream(
        context, thread.stream.Get(),
        kind == LaunchSample::Kind::kKernel || kind == LaunchSample::Kind::kNewKernel);
    if (process->on_timeline) {
      launch.link = timeline.NewLink();
      launch.start = SteadyNow();
    }
    const auto choice =
        launch_timer->Choose(thread, process->shapes.hints(*shape), launch.link != 0);
    if (choice == LaunchTimer::Choice::kNone) return;
    sample.emplace(*launch_timer, process->counters, thread,
                   LaunchSample::Launch{kind, choice, context, stream, *shape, launch.link, size});
  });
  const CUresult result = pass_on();
  if (sample) {
    Guarded([&] {
      sample->Finish(result, call.returned());
      NoteSampleForNccl(*sample);
    });
  }
  if (launch.link != 0 && result == CUDA_SUCCESS) timeline.Add(launch);
  if (sample) NoteLaunchSite(call, &*sample, launch.start);
  return result;
}

}  // namespace cupti_exporter

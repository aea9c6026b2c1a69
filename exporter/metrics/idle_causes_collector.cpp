#include "exporter/metrics/per_progress.h"

namespace cupti_exporter {

Collector IdleCausesCollector() {
  using Progress = wire::ProgressT;
  Collector collector{
      "Causes of idle time",
      "[How it measures](how-it-measures.md#the-causes-of-idle-time) defines the causes. The other "
      "metrics come from the driver hooks, in every mode. `phase` is `warm_up` until the job has "
      "made ten steps, or "
      "has launched for ten seconds without loading code, and `later` from then on.",
      {}};
  collector.metrics = {
      {"cuda_gpu_idle_seconds_total",
       kCounter,
       {"cause"},
       "The `idle` state of `cuda_gpu_time_seconds_total`, by what the launching thread was doing: "
       "startup, compile, input, checkpoint, garbage_collection, allocator, sync, launch, host, "
       "stopped or unexplained. In shared_gpu, its work waited for another process. The division "
       "is an estimate.",
       [](const ObservedProcess&, const wire::GpuT& gpu, Series& series) {
         if (!gpu.time) return;
         for (std::size_t cause = 0; cause < gpu.time->idle_ns.size(); ++cause)
           series.Add(Seconds(gpu.time->idle_ns[cause]),
                      {EnumNameIdleCause(wire::IdleCause(cause))});
       },
       InFleet::kAll},
      {"cuda_launch_pause_seconds_total",
       kCounter,
       {},
       "Time in which the host neither launched nor waited for the GPU, in stretches of 1 ms or "
       "more since its first launch: it was loading data, computing, or had nothing to do.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         series.Add(Seconds(progress.pause_ns));
       }),
       InFleet::kAll},
      {"cuda_sync_waits_total",
       kCounter,
       {},
       "Synchronise calls and copies that block.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         series.Add(progress.sync_waits);
       }),
       InFleet::kAll},
      {"cuda_memcpy_pageable_bytes_total",
       kCounter,
       {"direction"},
       "Bytes copied between the GPU and host memory that is not pinned, outside graphs.",
       [](const ObservedProcess& process, const wire::GpuT& gpu, Series& series) {
         for (const auto& row : gpu.copies) {
           const bool with_host = row->direction <= wire::CopyDirection::device_to_host;
           if (with_host && process.snapshot->progress)
             series.Add(row->pageable_bytes, {EnumNameCopyDirection(row->direction)});
         }
       },
       InFleet::kAll},
      {"cuda_allocator_calls_total",
       kCounter,
       {},
       "Calls that take memory from the driver or give it back, but for those on a stream. A "
       "caching allocator that has settled makes none.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         if (progress.allocator) series.Add(progress.allocator->count());
       }),
       InFleet::kAll},
      {"cuda_allocator_seconds_total",
       kCounter,
       {},
       "Time in those calls, summed over threads. Freeing waits for the GPU.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         if (progress.allocator) series.Add(Seconds(progress.allocator->total_ns()));
       }),
       InFleet::kAll},
      {"cuda_module_loads_total",
       kCounter,
       {"phase"},
       "Modules and libraries loaded, and links completed. After warm-up they are the sign of "
       "recompilation.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         if (progress.warm_up_loads) series.Add(progress.warm_up_loads->count(), {"warm_up"});
         if (progress.later_loads) series.Add(progress.later_loads->count(), {"later"});
       }),
       InFleet::kAll},
      {"cuda_module_load_seconds_total",
       kCounter,
       {"phase"},
       "Time in those calls, with the driver's JIT compilation but not a framework's own.",
       PerProgress([](const ObservedProcess&, const Progress& progress, Series& series) {
         if (progress.warm_up_loads)
           series.Add(Seconds(progress.warm_up_loads->total_ns()), {"warm_up"});
         if (progress.later_loads) series.Add(Seconds(progress.later_loads->total_ns()), {"later"});
       }),
       InFleet::kAll},
  };
  return collector;
}

}  // namespace cupti_exporter

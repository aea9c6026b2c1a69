#include "exporter/metrics/fleet_series.h"
#include "exporter/metrics/metric.h"

namespace cupti_exporter {

Collector ApiCollector() {
  Collector collector{
      "API calls",
      "From the driver hooks. In `exact` mode the runtime's `cuda*` functions appear beside the "
      "driver's `cu*` functions. The former call the latter, so do not add the two together. "
      "Like all counts, they are absent while a process's hooks are off or have failed.",
      {}};
  collector.metrics = {
      {"cuda_api_calls_total",
       kCounter,
       {"function"},
       "Calls of a CUDA API function.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         AddFunctions(*process.snapshot, Tally::kCount, series);
       },
       InFleet::kFewNames},
      {"cuda_api_seconds_total",
       kCounter,
       {"function"},
       "Time spent in a CUDA API function, summed over threads. Measured for calls that block, "
       "allocate, copy or load, and estimated from a sample for launches, memsets, copies "
       "within a GPU and downloads of one value. Other functions are present in exact mode only.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         AddFunctions(*process.snapshot, Tally::kSeconds, series);
       },
       InFleet::kFewNames},
      {"cuda_api_errors_total",
       kCounter,
       {"function", "error", "fatal"},
       "Calls that returned an error. fatal is true if the context is unusable afterwards. "
       "CUDA_ERROR_NOT_READY is no error.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         AddErrors(*process.snapshot, series);
       },
       InFleet::kFewNames},
      {"cuda_sync_wait_seconds_total",
       kCounter,
       {},
       "Time spent waiting for the GPU in synchronise calls and copies that block, summed over "
       "threads, including waits in progress.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         if (HasCounts(*process.snapshot)) series.Add(Seconds(process.snapshot->sync_wait_ns));
       },
       InFleet::kAll},
      {"cuda_sync_blocked_seconds",
       kGauge,
       {},
       "Age of the longest wait for the GPU now in progress; 0 if there is none. It keeps rising "
       "in a hang.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         if (!HasCounts(*process.snapshot)) return;
         series.Add(process.up ? Seconds(process.snapshot->sync_blocked_ns) : 0.0);
       },
       InFleet::kAll},
  };
  return collector;
}

}  // namespace cupti_exporter

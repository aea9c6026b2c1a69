#include "exporter/cluster/cluster.h"
#include "exporter/metrics/device_series.h"
#include "exporter/metrics/metric.h"

namespace cupti_exporter {
namespace {

template <typename Number>
PerProcess OfTracing(Number wire::TracingT::*field) {
  return [field](const Scrape&, const ObservedProcess& process, Series& series) {
    if (process.snapshot->tracing) series.Add((*process.snapshot->tracing).*field);
  };
}

// The reader lets these through, since the job's own numbers are in the same file.
void AddIfRatio(double value, Series& series) {
  if (value >= 0 && value <= 1) series.Add(value);
}

void AddStates(const std::vector<std::unique_ptr<wire::SourceT>>& sources, Series& series) {
  for (const auto& row : sources) series.Add(1.0, {row->name, row->state, row->reason});
}

}  // namespace

Collector HealthCollector() {
  Collector collector{"Health of the exporter and the shim",
                      "Those about tracing are absent unless it is active.",
                      {}};
  collector.metrics = {
      {"cupti_exporter_build_info",
       kGauge,
       {"version"},
       "Always 1, with the exporter's version.",
       [](const Scrape&, Series& series) { series.Add(1.0, {CUPTI_EXPORTER_VERSION}); }},
      {"cupti_exporter_replay",
       kGauge,
       {},
       "1 if these metrics are the replay of a recording, 0 if they are live.",
       [](const Scrape& scrape, Series& series) {
         series.Add(scrape.observation.replay ? 1.0 : 0.0);
       }},
      {"cupti_exporter_prometheus_up",
       kGauge,
       {"reason"},
       "With prometheus.url, 1 while runs are judged from there. Otherwise 0, with the reason: "
       "starting, credentials, unreachable, tls, timeout, refused, error, bad_answer or partial.",
       [](const Scrape& scrape, Series& series) {
         if (scrape.cluster != nullptr)
           series.Add(scrape.cluster->cluster ? 1.0 : 0.0, {scrape.cluster->reason});
       }},
      {"cupti_exporter_rejected_files_total",
       kCounter,
       {"reason"},
       "Snapshot files skipped as unreadable, not_a_file, too_large, unknown_format, corrupt or "
       "over_limit. Each version of a file counts once.",
       [](const Scrape& scrape, Series& series) {
         for (std::size_t i = 0; i < kRejectionNames.size(); ++i) {
           series.Add(scrape.observation.rejected_files[i], {kRejectionNames[i]});
         }
       }},
      {"cupti_exporter_snapshot_age_seconds",
       kGauge,
       {},
       "Time since the process last published.",
       [](const Scrape& scrape, const ObservedProcess& process, Series& series) {
         series.Add(
             std::chrono::duration<double>(scrape.observation.time - process.written).count());
       },
       InFleet::kAll},
      {"cupti_exporter_source_state",
       kGauge,
       {"source", "state", "reason"},
       "1 for the present state of a process's hooks, tracing, python, unknown entry_points and "
       "stalled sampler, and of a device's nvml, xid, gpm and cupti: active, off, paused, yielded, "
       "unavailable or failed, "
       "with the cause if there is one.",
       PerProcessAndDevice{[](const Scrape&, const ObservedProcess& process, Series& series) {
                             AddStates(process.snapshot->sources, series);
                           },
                           [](const Device& device, Series& series) {
                             if (device.fresh) AddStates(device.current.row->sources, series);
                           }},
       InFleet::kAll},
      {"cupti_exporter_device_sampler_info",
       kGauge,
       {"pid", "process_id", "role"},
       "1 for the process that samples the device now. Its role is job, or node for serve "
       "--devices.",
       [](const Device& device, Series& series) {
         const DeviceReport& report = device.current;
         if (!device.fresh || !report.up) return;
         series.Add(1.0,
                    {std::to_string(report.pid), report.writer, report.rank > 0 ? "node" : "job"});
       }},
      {"cupti_exporter_dropped_samples_total",
       kCounter,
       {"source", "reason"},
       "Samples of the device that were dropped for overflow, impossible, gpu_lost or error.",
       SumOf(wire::Quantity::dropped_samples)},
      {"cupti_exporter_estimated_overhead_ratio",
       kGauge,
       {},
       "An upper bound on the share of the job's time that the shim takes from its threads, from "
       "counts and the highest costs measured. A job whose CPU runs ahead of its GPU loses far "
       "less.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         if (HasCounts(*process.snapshot)) AddIfRatio(process.snapshot->estimated_overhead, series);
       },
       InFleet::kAll},
      {"cupti_exporter_job_delay_seconds_total",
       kCounter,
       {"reason"},
       "Time that the job's threads waited for the shim: to time a launch or a graph's nodes "
       "(sample), at the start or end of a context (context), to publish an error that may end the "
       "job (error), to make way for a profiler (profiler), to read their own Python frames "
       "(site), or to fork while it was in a library that the child may need (fork).",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         const wire::DelaysT* delays = process.snapshot->delays.get();
         if (delays == nullptr) return;
         series.Add(Seconds(delays->sample_ns), {"sample"});
         series.Add(Seconds(delays->context_ns), {"context"});
         series.Add(Seconds(delays->error_ns), {"error"});
         series.Add(Seconds(delays->profiler_ns), {"profiler"});
         series.Add(Seconds(delays->site_ns), {"site"});
         series.Add(Seconds(delays->fork_ns), {"fork"});
       }},
      {"cupti_exporter_tracing_coverage_ratio",
       kGauge,
       {},
       "Share of recent launches, copies and graph launches that were timed on the GPU.",
       [](const Scrape&, const ObservedProcess& process, Series& series) {
         if (process.snapshot->tracing) AddIfRatio(process.snapshot->tracing->coverage, series);
       },
       InFleet::kAll},
      {"cupti_exporter_tracing_records_total",
       kCounter,
       {},
       "Timings received: pairs of events in sampled mode, CUPTI records in exact mode.",
       OfTracing(&wire::TracingT::records)},
      {"cupti_exporter_dropped_records_total",
       kCounter,
       {},
       "Timings for which there was no room.",
       OfTracing(&wire::TracingT::dropped_records)},
      {"cupti_exporter_rejected_records_total",
       kCounter,
       {},
       "Timings ignored because they were missing or impossible.",
       OfTracing(&wire::TracingT::rejected_records)},
      {"cupti_exporter_uncertain_samples_total",
       kCounter,
       {},
       "Timed launches of which mode sampled has only bounds, as it did not see their start or end "
       "closely enough. Some are normal.",
       OfTracing(&wire::TracingT::uncertain_samples)},
      {"cupti_exporter_unpriced_launches",
       kGauge,
       {},
       "Launches and copies whose GPU time is not yet in the totals.",
       OfTracing(&wire::TracingT::unpriced_launches)},
      // Last, so that it covers this collector's other rows.
  };
  return collector;
}

Collector ScrapeCollector() {
  Collector collector{
      "This scrape", "A collector that fails leaves the others' series in place.", {}};
  collector.metrics = {
      {"cupti_exporter_collector_success",
       kGauge,
       {"collector"},
       "0 if an error in the exporter kept some of this collector's series out of this scrape, "
       "else 1. The exporter's log has the error.",
       [](const Scrape& scrape, Series& series) {
         for (const CollectorOutcome& outcome : scrape.outcomes) {
           series.Add(outcome.succeeded ? 1.0 : 0.0, {outcome.collector});
         }
       }},
  };
  return collector;
}

}  // namespace cupti_exporter

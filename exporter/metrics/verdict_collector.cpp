#include <span>

#include "exporter/metrics/metric.h"

namespace cupti_exporter {
namespace {

constexpr std::size_t kFleetFindings = 3;

PerProcess PerVerdict(void (*collect)(const analysis::Verdict&, Series&)) {
  return [collect](const Scrape& scrape, const ObservedProcess& process, Series& series) {
    collect(scrape.judgement().Of(process), series);
  };
}

}  // namespace

Collector VerdictCollector() {
  using analysis::Verdict;
  Collector collector{
      "The verdict",
      "What `summary`, `top`, the alerts and the dashboards all show. "
      "[Troubleshooting](troubleshooting.md#findings) explains each state and finding.",
      {}};
  collector.metrics = {
      {"cuda_process_state",
       kGauge,
       {"state", "site"},
       "1 for the present state: starting, running, compiling, checkpointing, waiting, idle, "
       "stopped, failed, suspended, silent, off, no_gpu or ended. `site` is the line at which it "
       "has stopped.",
       PerVerdict([](const Verdict& verdict, Series& series) {
         const bool stopped = verdict.state.kind == analysis::StateKind::kStopped;
         series.Add(1.0, {NameOf(verdict.state.kind),
                          stopped ? std::string_view(verdict.snapshot().progress->site) : ""});
       }),
       InFleet::kAll},
      {"cuda_finding_ratio",
       kGauge,
       {"finding", "site"},
       "For each present finding, the share of recent time at stake; for memory_growing, the share "
       "of the peak. Once the process has ended, it is of the whole run.",
       PerVerdict([](const Verdict& verdict, Series& series) {
         std::span findings = verdict.findings;
         if (series.profile() == Profile::kFleet && findings.size() > kFleetFindings)
           findings = findings.first(kFleetFindings);
         for (const analysis::Finding& finding : findings)
           series.Add(finding.share, {finding.problem->id, finding.site});
       }),
       InFleet::kAll},
      {"cuda_process_healthy",
       kGauge,
       {},
       "1 if the process has been getting on, with no finding and nothing unexplained. 0 if it has "
       "a finding. Otherwise it is absent.",
       PerVerdict([](const Verdict& verdict, Series& series) {
         if (verdict.healthy() || !verdict.findings.empty())
           series.Add(verdict.healthy() ? 1.0 : 0.0);
       }),
       InFleet::kAll},
      {"cuda_process_exit_info",
       kGauge,
       {"outcome"},
       "1 for how the process ended: finished, failed, out_of_memory, killed, or replaced by exec.",
       PerVerdict([](const Verdict& verdict, Series& series) {
         if (!verdict.outcome.empty()) series.Add(1.0, {verdict.outcome});
       }),
       InFleet::kAll},
  };
  return collector;
}

}  // namespace cupti_exporter

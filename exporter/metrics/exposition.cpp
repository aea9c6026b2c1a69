#include "exporter/metrics/exposition.h"

namespace cupti_exporter {
namespace {

void Collect(const Metric& metric, const Scrape& scrape, const TextSink& sink, std::string& text) {
  Series series(metric, text);
  if (const auto* once = std::get_if<PerScrape>(&metric.collect)) return (*once)(scrape, series);
  for (const Process& process : scrape.observation.processes) {
    series.SetProcess(process);
    if (const auto* per_process = std::get_if<PerProcess>(&metric.collect)) {
      (*per_process)(scrape, process, series);
    } else {
      for (const auto& gpu : process.snapshot->gpus) {
        series.SetGpu(*gpu);
        std::get<PerGpu>(metric.collect)(process, *gpu, series);
      }
    }
    constexpr std::size_t kPieceBytes = 32768;
    if (text.size() < kPieceBytes) continue;
    sink(text);
    text.clear();
  }
}

}  // namespace

const std::vector<Collector>& Collectors() {
  static const std::vector<Collector> collectors = {
      ProcessCollector(), ActivityCollector(), MemoryCollector(), ApiCollector(),
      GpuTimeCollector(), WorkloadCollector(), HealthCollector()};
  return collectors;
}

void RenderMetrics(const Scrape& scrape, const TextSink& sink) {
  std::string text;
  for (const Collector& collector : Collectors()) {
    for (const Metric& metric : collector.metrics) Collect(metric, scrape, sink, text);
  }
  sink(text);
}

}  // namespace cupti_exporter

#include "exporter/metrics/exposition.h"

#include <prometheus/text_serializer.h>

#include <sstream>

namespace cupti_exporter {
namespace {

void Collect(const Metric& metric, const Scrape& scrape, Series& series) {
  if (const auto* once = std::get_if<PerScrape>(&metric.collect)) return (*once)(scrape, series);
  for (const Process& process : scrape.observation.processes) {
    series.SetProcess(process);
    if (const auto* per_process = std::get_if<PerProcess>(&metric.collect)) {
      (*per_process)(scrape, process, series);
      continue;
    }
    for (const auto& gpu : process.snapshot->gpus) {
      series.SetGpu(gpu.get());
      std::get<PerGpu>(metric.collect)(process, *gpu, series);
    }
  }
}

}  // namespace

const std::vector<Collector>& Collectors() {
  static const std::vector<Collector> collectors = {
      ProcessCollector(), ActivityCollector(), MemoryCollector(), ApiCollector(),
      GpuTimeCollector(), WorkloadCollector(), HealthCollector()};
  return collectors;
}

std::string RenderMetrics(const Scrape& scrape) {
  std::ostringstream text;
  // One family at a time: as objects, series take several times the room of their text.
  std::vector<prometheus::MetricFamily> family(1);
  for (const Collector& collector : Collectors()) {
    for (const Metric& metric : collector.metrics) {
      family[0] = {std::string(metric.name), std::string(metric.help), metric.type, {}};
      Series series(family[0], metric.labels);
      Collect(metric, scrape, series);
      if (!family[0].metric.empty()) prometheus::TextSerializer().Serialize(text, family);
    }
  }
  return std::move(text).str();
}

}  // namespace cupti_exporter

// Prints docs/metrics.md or docs/settings.md from the tables in the code. It is not installed.
#include <fmt/format.h>

#include <array>

#include "exporter/metrics/exposition.h"
#include "snapshot/settings.h"

namespace cupti_exporter {
namespace {

constexpr std::string_view kNotice =
    "<!-- Generated from the tables in the code: cmake --build build --target update-reference -->";

constexpr std::string_view kMetricsIntroduction = R"(
## Shared labels

In the tables, *process*, *run* and *GPU* stand for these labels. A label whose value is unknown is left out.

| Group | Label | Value |
|---|---|---|
| process | `workload` | The `workload` setting, else the scheduler's job name, else the script or program |
| process | `process`, `pid` | The program's name, and its pid in its own PID namespace |
| process | `process_id` | Random, so that processes with the same pid never share a series |
| process | `run_id`, `rank` | What all ranks of one run share, and this process's [rank](labels.md#ranks) |
| process | Those of the `labels` setting | The values of the job's variables |
| run | `workload`, `run_id`, `namespace` | Those of its processes |
| run | `job` | That of its processes, from the `serve` that reads Prometheus |
| GPU | `gpu_uuid` | The key for joins with other exporters |
| GPU | `gpu` | The index that `nvidia-smi` shows, whatever `CUDA_VISIBLE_DEVICES` says |
| GPU | `gpu_instance` | The GPU instance, under MIG |

## Rules for every metric

- What was not measured is absent, never 0. An estimate says so in its help.
- A counter never falls.
- A process that ended stays for the `linger` time with `cuda_process_up 0` and its final counters.
- `kernel`, `function`, `site`, `context`, `error`, `communicator` and the workloads have caps. The excess adds up under
  `other`, so sums stay right. A name admitted later starts at 0, and `other` keeps its history.
- Label values are valid UTF-8 of at most 200 bytes, without control characters. Command-line
  arguments are never exported.

## The fleet profile

With `profile: fleet`, a running process on one GPU has fewer than 120 series. The
column *Fleet* says which metrics stay. Those with *few names* have the same sums as in the full profile:

| Label | Keeps, beside `other` |
|---|---|
| `kernel` | Three for each GPU. The process picks its heaviest after 10, 20 and 120 intervals with launches, for good. |
| `site` | Three for each metric. A line gets its place for good, once it has lasted five intervals and has 15% of the recent total. |
| `function` | `cuLaunchKernel` and `cuStreamSynchronize`; for errors, none |
| `error` | `CUDA_ERROR_OUT_OF_MEMORY`, `CUDA_ERROR_ILLEGAL_ADDRESS` and `CUDA_ERROR_ASSERT`. `fatal` stays. |
| `finding` | The three gravest, with no `other` |
| `le` | Only `+Inf`, so a histogram gives a mean and no quantiles |

The metrics that stay *if there is room* fill what the others leave of that limit. A process's largest communicators come first, at one
series each, and then its pairs of `collective` and `communicator` with the most bytes, at five each. There is no `other` for the rest.
The metrics that exist *in a stall* come on top of the limit. They appear when a call blocks, after a second without a launch or without
progress in NCCL, and after the end. In the last three cases, all of `cuda_communicator_info` is served too.

A change of profile changes what `other` means, so rates over that moment are wrong for these metrics.
)";

constexpr std::string_view kSettingsIntroduction = R"(
Each setting is a key in the YAML file named by `--config.file`, a flag (`--` and the key) and a
variable. A flag beats a variable, which beats the file. An empty variable counts as unset. In a
flag, `-` and `_` are alike.

The shim reads only variables; `run` and `env` set them from the flags and the file. In the file, a
dotted key may also be nested. `cupti-exporter check-config FILE` validates a file, and
[config/cupti-exporter.yaml](../config/cupti-exporter.yaml) is an annotated one.

Durations need a unit: `250ms`, `1.5s`, `1m30s`, `2h`. A path may start with `~/`, and a relative one starts
at the working directory. Variables such as `$HOME` are not expanded in the file, so a path with `$` is refused.
A lone `~` is YAML's empty value, and not the home folder.

| Key and flag | Variable | Default | Read by | Meaning |
|---|---|---|---|---|
)";

std::string_view TypeName(prometheus::MetricType type) {
  if (type == kHistogram) return "histogram";
  return type == kCounter ? "counter" : "gauge";
}

std::string LabelsOf(const Metric& metric) {
  std::string text;
  if (std::holds_alternative<PerProcess>(metric.collect)) text = "*process*";
  if (std::holds_alternative<PerProcessAnywhere>(metric.collect)) text = "*process*";
  if (std::holds_alternative<PerRun>(metric.collect)) text = "*run*";
  if (std::holds_alternative<PerEfficiency>(metric.collect)) text = "*run*";
  if (std::holds_alternative<PerGpu>(metric.collect)) text = "*process*, *GPU*";
  if (std::holds_alternative<PerShare>(metric.collect)) text = "*process*, *GPU*";
  if (std::holds_alternative<PerDevice>(metric.collect)) text = "*GPU*";
  if (std::holds_alternative<PerProcessAndDevice>(metric.collect)) text = "*process* or *GPU*";
  for (const std::string_view label : metric.labels) {
    text += fmt::format("{}`{}`", text.empty() ? "" : ", ", label);
  }
  return text;
}

void PrintMetrics() {
  constexpr std::array kInFleet = {"no", "yes", "few names", "if there is room", "in a stall"};
  fmt::print("# Metrics\n\n{}\n{}", kNotice, kMetricsIntroduction);
  for (const Collector& collector : Collectors()) {
    fmt::print(
        "\n## {}\n\n{}\n\n| Metric | Type | Labels | Fleet | Meaning |\n|---|---|---|---|---|\n",
        collector.title, collector.description);
    for (const Metric& metric : collector.metrics) {
      fmt::print("| `{}` | {} | {} | {} | {} |\n", metric.name, TypeName(metric.type),
                 LabelsOf(metric), kInFleet.at(static_cast<std::size_t>(metric.in_fleet())),
                 metric.help);
    }
  }
}

void PrintSettings() {
  fmt::print("# Settings\n\n{}\n{}", kNotice, kSettingsIntroduction);
  for (const Setting& setting : SettingsTable()) {
    const char* reader = setting.reader == Setting::Reader::kShim       ? "shim"
                         : setting.reader == Setting::Reader::kExporter ? "exporter"
                                                                        : "both";
    fmt::print("| `{}` | `{}` | {} | {} | {} |\n", setting.key, setting.variable,
               setting.default_value.empty() ? "" : fmt::format("`{}`", setting.default_value),
               reader, setting.help);
  }
}

}  // namespace
}  // namespace cupti_exporter

int main(int argc, char** argv) try {
  const std::string_view page = argc == 2 ? argv[1] : "";
  if (page == "metrics") {
    cupti_exporter::PrintMetrics();
  } else if (page == "settings") {
    cupti_exporter::PrintSettings();
  } else {
    std::fputs("usage: write_reference metrics|settings\n", stderr);
    return 2;
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "write_reference: %s\n", error.what());
  return 1;
}

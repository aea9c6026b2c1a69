// The findings about work that keeps the GPU busy, but could be done faster.
#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"
#include "snapshot/text_parts.h"

namespace cupti_exporter::analysis {
namespace {

// The kernels of one kind, over the process's life.
struct KernelKind {
  double of_kernels = 0;  // Their share of all kernels' time.
  double of_work = 0;     // The least share of the time of its work that they can have had.
  const wire::KernelT* heaviest = nullptr;
};

double TimeOfKernel(const wire::KernelT& row) {
  return row.timing ? static_cast<double>(row.timing->total_ns()) : 0;
}

KernelKind KernelsThat(bool (*match)(std::string_view), const Case& job) {
  constexpr std::uint32_t kFirstWithTensorCores = 7;
  KernelKind kind;
  double time = 0;
  double all = 0;
  double busy = 0;
  for (const auto& gpu : job.snapshot().gpus) {
    busy += gpu->time ? static_cast<double>(gpu->time->busy_ns) : 0;
    for (const auto& row : gpu->kernels) all += TimeOfKernel(*row);
  }
  for (const auto& gpu : job.snapshot().gpus) {
    if (gpu->sm_limits && gpu->sm_limits->compute_major() < kFirstWithTensorCores) continue;
    for (const auto& row : gpu->kernels) {
      // Reading every name would be much of a scrape's time.
      if (TimeOfKernel(*row) <= all / 200 || row->is_graph || !match(row->name)) continue;
      time += TimeOfKernel(*row);
      if (kind.heaviest == nullptr || TimeOfKernel(*row) > TimeOfKernel(*kind.heaviest))
        kind.heaviest = row.get();
    }
  }
  const Span work = job.verdict.work.Sums();
  if (kind.heaviest == nullptr || !work.has_gpu_time()) return {};
  kind.of_kernels = time / all;
  // An autotuner tries such kernels at the start, so all that lies outside the work may be theirs.
  kind.of_work = work.Share(time - std::max(busy - work.split.busy(), 0.0));
  return kind;
}

// The GPUs' tensor-active time over their SM-active time.
std::optional<double> TensorActivity(const Case& job) {
  const wire::SnapshotT& snapshot = job.snapshot();
  double tensor = 0;
  double sm = 0;
  for (const auto& [sampler, device] : job.neighbours.DevicesOf(snapshot)) {
    // The totals of a node's sampler, or of another run, are mostly of other work.
    const wire::SnapshotT& theirs = *sampler->snapshot;
    const bool same_run = !snapshot.run_id.empty() && theirs.run_id == snapshot.run_id &&
                          sampler->Tenant() == job.verdict.process->Tenant();
    if (&theirs != &snapshot && (theirs.node_sampler || !same_run)) continue;
    const auto& rows = device->readings;
    const auto tensor_row =
        std::ranges::find(rows, wire::Quantity::tensor_active, &wire::ReadingT::quantity);
    const auto sm_row =
        std::ranges::find(rows, wire::Quantity::sm_active, &wire::ReadingT::quantity);
    if (tensor_row == rows.end() || sm_row == rows.end()) continue;
    tensor += (*tensor_row)->total;
    sm += (*sm_row)->total;
  }
  return sm > 0 ? std::optional(std::min(tensor / sm, 1.0)) : std::nullopt;
}

std::optional<Finding> TensorCoresUnused(const Case& job) {
  constexpr double kMuchOfKernels = 0.25;
  constexpr double kTensorActivityMargin = 0.1;
  const KernelKind plain = KernelsThat(IsPlainMatrixKernel, job);
  if (plain.of_work < kMuchTime || plain.of_kernels < kMuchOfKernels) return {};
  // If tensor cores worked for longer than all other kernels ran, the names mislead.
  const std::optional<double> activity = TensorActivity(job);
  if (activity.value_or(0) > 1 - plain.of_kernels + kTensorActivityMargin) return {};
  std::string evidence = fmt::format(
      "{} of kernel time went to matrix products and convolutions that by their names use no "
      "tensor cores, most of all {}.",
      units::Percent(plain.of_kernels), plain.heaviest->name);
  if (activity) {
    evidence += fmt::format(" Tensor cores worked for {} of the time that the SMs did.",
                            units::Percent(*activity));
  }
  return Finding{&kTensorCoresUnused, plain.of_work, evidence, plain.heaviest->site};
}

std::optional<Finding> MisalignedMatmul(const Case& job) {
  const KernelKind odd = KernelsThat(IsMisalignedMatrixKernel, job);
  if (odd.of_work < kMuchTime) return {};
  return Finding{
      &kMisalignedMatmul, odd.of_work,
      fmt::format("{} of kernel time went to the slow kernels for matrices whose sizes are "
                  "no multiple of 8, most of all {}.",
                  units::Percent(odd.of_kernels), odd.heaviest->name),
      odd.heaviest->site};
}

double TimeInCopyCalls(const wire::SnapshotT& snapshot) {
  double time = 0;
  for (const auto& row : snapshot.functions) {
    if (row->timing && row->name.starts_with("cuMemcpy"))
      time += static_cast<double>(row->timing->total_ns());
  }
  return time;
}

// A direction has one time for its pinned and pageable copies together. The pageable ones have at
// least their bytes' part of it, and at least the time that a core needs to stage them.
double LeastPageableTime(const wire::CopiesT& row, const wire::SnapshotT& snapshot) {
  // About twice what the host of an H100 reached, in bytes a nanosecond.
  constexpr double kFastestStaging = 16 * 1.073741824;
  constexpr double kLongestLatency = 5000;
  const auto bytes = static_cast<double>(row.pageable_bytes);
  // Or many tiny pinned copies would make the pageable ones seem slow.
  const double latency = std::min(static_cast<double>(row.timing->min_ns()), kLongestLatency);
  const double moving =
      static_cast<double>(row.timing->total_ns()) - static_cast<double>(row.operations) * latency;
  // Staging holds up the call. A GPU that reads pageable memory itself does without it.
  const double staging = std::min({bytes / kFastestStaging, moving, TimeInCopyCalls(snapshot)});
  return std::max(moving * bytes / static_cast<double>(row.bytes), staging);
}

struct CopyRate {
  double bytes_per_ns;
  bool measured;  // Otherwise it is an upper bound.
};

// It is that of their main direction, or thousands of four-byte downloads would set the rate of
// large uploads.
std::optional<CopyRate> PageableRate(const wire::SnapshotT& snapshot) {
  const wire::CopiesT* main = nullptr;
  for (const auto& gpu : snapshot.gpus) {
    for (const auto& row : gpu->copies) {
      if (row->timing && row->timing->total_ns() > 0 &&
          row->pageable_bytes > (main != nullptr ? main->pageable_bytes : 0)) {
        main = row.get();
      }
    }
  }
  if (main == nullptr) return {};
  const bool all_pageable = main->bytes <= main->pageable_bytes;
  const double time = all_pageable ? static_cast<double>(main->timing->total_ns())
                                   : LeastPageableTime(*main, snapshot);
  if (time <= 0) return {};
  return CopyRate{static_cast<double>(main->pageable_bytes) / time, all_pageable};
}

// The copies of a checkpoint are the checkpoint's.
double PageableBytesOf(const wire::WindowT& window) {
  return Saves(window) ? 0 : static_cast<double>(window.pageable_bytes);
}

// The bytes a nanosecond that it has reached in several steps, or in several windows if it has no
// steps. One transfer, as when a model is moved to the host at the end, touches at most two steps.
double RecurringPageableRate(const Span& span) {
  std::map<std::uint64_t, double> by_step;
  for (const auto& window : span.windows) {
    double& most = by_step[span.steps > 0 ? window->last_step : by_step.size()];
    const double wall = std::max(static_cast<double>(window->wall_ns), 1.0);
    most = std::max(most, PageableBytesOf(*window) / wall);
  }
  std::vector<double> rates;
  rates.reserve(by_step.size());
  for (const auto& [step, rate] : by_step) rates.push_back(rate);
  std::ranges::sort(rates, std::greater());
  return rates[std::min<std::size_t>(kFewestStalls, rates.size()) - 1];
}

// No transfer is larger than the most device memory that was held. That shows copies to recur
// within one window, which in a long job may be many hours.
double LargestTransfer(const Span& span) {
  std::int64_t held = 0;
  for (const auto& window : span.windows) held = std::max(held, window->memory_bytes);
  return held > 0 ? static_cast<double>(held) : HUGE_VAL;
}

std::optional<Finding> PageableCopies(const Case& job) {
  // Scalars come back through pageable memory too, and pinning would not hasten them.
  constexpr double kLeastBytesPerSecond = 50 << 20;
  constexpr double kMuchCopying = 0.1;
  const Span& span = job.span;
  const double recurring_rate = RecurringPageableRate(span);
  const double largest_transfer = LargestTransfer(span);
  double bytes = 0;
  double recurring = 0;
  std::map<std::string_view, double> by_site;
  for (const auto& window : span.windows) {
    double part = PageableBytesOf(*window);
    bytes += part;
    if (part < kFewestStalls * largest_transfer)
      part = std::min(part, recurring_rate * static_cast<double>(window->wall_ns));
    recurring += part;
    by_site[window->copy_site] += part;
  }
  const std::optional<CopyRate> rate = PageableRate(job.snapshot());
  if (!rate || recurring / span.wall * 1e9 < kLeastBytesPerSecond ||
      span.OfWall(recurring / rate->bytes_per_ns) < kMuchCopying) {
    return {};
  }
  const double share = span.OfWall(bytes / rate->bytes_per_ns);
  const auto most = std::ranges::max_element(by_site, {}, [](auto& each) { return each.second; });
  return Finding{
      &kPageableCopies, share,
      fmt::format("{} a second moved between the GPU and host memory that is not pinned. "
                  "At {} {}/s, that took {}{} of the time.",
                  units::Size(bytes / span.wall * 1e9),
                  rate->measured ? "the measured" : "no more than",
                  units::Size(rate->bytes_per_ns * 1e9), rate->measured ? "" : "at least ",
                  units::Percent(share)),
      std::string(most->first)};
}

}  // namespace

bool IsPlainMatrixKernel(std::string_view name) {
  std::string lower(name);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  // The first use tensor cores. For the others, in double precision, the remedy would be wrong.
  if (HasAnyPart(lower, {"tf32", "tensorop", "wmma", "gmma", "dgemm", "zgemm", "f64", "double"}))
    return false;
  return HasAnyPart(lower, {"sgemm", "scudnn", "dgrad_engine", "wgrad_alg"}) ||
         (HasAnyPart(lower, {"gemm", "fprop", "dgrad", "wgrad"}) &&
          HasAnyPart(lower, {"ffma", "simt", "f32f32_f32f32"}));
}

// CUTLASS's names end in the alignment, in elements. Four are enough for TF32.
bool IsMisalignedMatrixKernel(std::string_view name) {
  constexpr std::string_view kAlign = "_align";
  const std::size_t at = name.rfind(kAlign);
  if (at == name.npos || !HasAnyPart(name, {"gemm"}) || IsPlainMatrixKernel(name)) return false;
  std::string_view digits = name.substr(at + kAlign.size());
  digits = digits.substr(0, digits.find_first_not_of("0123456789"));
  const bool half = HasAnyPart(name, {"f16", "h884", "h1688", "h16816"});
  return (half && digits == "4") ||
         ((half || HasAnyPart(name, {"s1688"})) && (digits == "1" || digits == "2"));
}

void FindInKernels(const Case& job, Findings& findings) {
  for (const auto rule : {PageableCopies, TensorCoresUnused, MisalignedMatmul}) {
    if (std::optional<Finding> finding = rule(job)) findings.push_back(std::move(*finding));
  }
}

}  // namespace cupti_exporter::analysis

#include "exporter/compare/step_costs.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "exporter/analysis/sites.h"
#include "exporter/analysis/totals.h"
#include "snapshot/layout.h"

namespace cupti_exporter::compare {
namespace {

// Those whose windows hold little but their steps, unless they are the fewer. The others also hold
// an evaluation or, like the last, the job's end.
std::vector<const Stretch*> TypicalStretches(const SteadySteps& rank) {
  constexpr double kMostOutsideSteps = 0.25;
  std::vector<const Stretch*> measured;
  std::vector<const Stretch*> typical;
  for (const Stretch& stretch : rank.stretches()) {
    const analysis::Span span(stretch.windows);
    if (!span.has_gpu_time() ||
        (&stretch == &rank.stretches().back() && !stretch.stalled && measured.size() >= 2)) {
      continue;
    }
    measured.push_back(&stretch);
    if (stretch.stalled || std::abs(span.wall - stretch.time) <= kMostOutsideSteps * span.wall)
      typical.push_back(&stretch);
  }
  return 2 * typical.size() > measured.size() ? typical : measured;
}

struct BusyTime {
  double in_kernels = 0;
  double in_all = 0;
};

// The idle time after waits lies at whichever lines refill the queue, which are not to blame.
void ChargeWaitingLines(const wire::SnapshotT& snapshot, double idle, Lines& lines) {
  if (idle == 0) return;
  for (const analysis::SiteShare& site : analysis::WaitsAfterStartUp(snapshot)) {
    if (site.name == kOtherLabel) continue;
    LineCosts& line = lines[std::string(site.name)];
    line.causes[EnumNameIdleCause(wire::IdleCause::sync)] += idle * site.share;
    if (line.library.empty()) line.library = site.library;
  }
}

// `step` is this rank's part of the mean step.
BusyTime AddCauses(const SteadySteps& rank, double step, bool by_cause, StepCosts& costs) {
  const std::vector<const Stretch*> stretches = TypicalStretches(rank);
  double time = 0;
  for (const Stretch* stretch : stretches) time += stretch->time;
  BusyTime busy;
  double after_waits = 0;
  for (const Stretch* stretch : stretches) {
    const analysis::Span span(stretch->windows);
    const double scale = step * stretch->time / time / span.split.total();
    costs.causes[kCompute] += scale * span.split.compute;
    costs.causes[kCommunication] += scale * span.split.communication;
    costs.causes[kCopy] += scale * span.split.copy;
    busy.in_kernels += scale * (span.split.compute + span.split.communication);
    busy.in_all += scale * span.split.busy();
    if (!by_cause) {
      costs.causes["idle"] += scale * span.split.idle;
      continue;
    }
    for (const auto& window : stretch->windows) {
      for (const auto& row : window->idle) {
        const std::string cause = EnumNameIdleCause(row->cause);
        costs.causes[cause] += scale * static_cast<double>(row->total_ns);
        if (row->cause == wire::IdleCause::sync) {
          after_waits += scale * static_cast<double>(row->total_ns);
          continue;
        }
        if (row->site.empty() || row->site == kOtherLabel) continue;
        LineCosts& line = costs.lines[row->site];
        line.causes[cause] += scale * static_cast<double>(std::min(row->site_ns, row->total_ns));
        if (line.library.empty()) line.library = row->library;
      }
    }
  }
  ChargeWaitingLines(rank.verdict().snapshot(), after_waits, costs.lines);
  return busy;
}

// Kernels have totals but no windows, so their warm-up must be told in another way. Those that ran
// in every step divide the steady time by their totals. The rare ones, which may have run only to
// set up or to be tuned, get no more than the others leave of it.
//
// Returns the time that is left out, by site. `weight` is this rank's in the mean.
Costs AddKernels(const SteadySteps& rank, double weight, double busy, StepCosts& costs) {
  const wire::SnapshotT& snapshot = rank.verdict().snapshot();
  std::vector<const wire::KernelT*> kernels;
  double gpus = 0;
  const auto is_rare = [&](auto* row) {
    return static_cast<double>(analysis::CallsOf(*row)) < rank.steps();
  };
  for (const auto& gpu : snapshot.gpus) {
    gpus += gpu->kernels.empty() ? 0 : 1;
    for (const auto& row : gpu->kernels) {
      if (row->timing && row->timing->total_ns() > 0) {
        kernels.push_back(row.get());
      } else if (!is_rare(row.get())) {
        costs.untimed.insert(row->name);
      }
    }
  }
  const auto time_of = [](auto* row) { return static_cast<double>(row->timing->total_ns()); };
  double regular = 0;
  double rare = 0;
  for (const wire::KernelT* row : kernels) (is_rare(row) ? rare : regular) += time_of(row);
  const double steps =
      std::max(rank.steps(), snapshot.steps ? static_cast<double>(snapshot.steps->count) : 0);
  const double to_step = weight / steps / std::max(gpus, 1.0);
  const double for_rare =
      regular > 0 ? std::clamp(busy - regular * to_step, 0.0, rare * to_step) : busy;

  Costs left_out;
  for (const wire::KernelT* row : kernels) {
    const double cost =
        time_of(row) * (is_rare(row) ? for_rare / rare : (busy - for_rare) / regular);
    costs.kernels[row->name] += cost;
    if (row->site.empty() || row->site == kOtherLabel) continue;
    if (is_rare(row)) left_out[row->site] += std::max(time_of(row) - cost / to_step, 0.0);
    if (!is_rare(row)) costs.lines[row->site].kernels.insert(row->name);
  }
  return left_out;
}

void AddWorkSites(const wire::SnapshotT& snapshot, const Costs& left_out, double busy,
                  StepCosts& costs) {
  const auto time_of = [&](const wire::SiteT& row) {
    const double time = row.timing ? static_cast<double>(row.timing->total_ns()) : 0;
    return std::max(time - CostOf(left_out, row.name), 0.0);
  };
  double all = 0;
  for (const auto& row : snapshot.work_sites) all += time_of(*row);
  for (const auto& row : snapshot.work_sites) {
    if (row->name == kOtherLabel || time_of(*row) == 0) continue;
    costs.lines[row->name].causes[kLaunchedWork] += busy * time_of(*row) / all;
  }
}

}  // namespace

double CostOf(const Costs& costs, const std::string& name) {
  const auto found = costs.find(name);
  return found != costs.end() ? found->second : 0;
}

double LineCosts::total() const {
  double sum = 0;
  for (const auto& [cause, cost] : causes) sum += cost;
  return sum;
}

bool LineCosts::RunsBackwardPass() const {
  return std::ranges::any_of(kernels, [](const std::string& name) {
    return std::ranges::any_of(std::array{"backward", "Backward", "bwd"},
                               [&](const char* word) { return name.find(word) != name.npos; });
  });
}

StepCosts CostsOf(std::span<const SteadySteps> ranks, bool by_cause) {
  StepCosts costs;
  const auto is_measured = [](const SteadySteps& rank) { return !TypicalStretches(rank).empty(); };
  const auto measured = static_cast<double>(std::ranges::count_if(ranks, is_measured));
  for (const SteadySteps& rank : ranks) {
    if (!is_measured(rank)) continue;
    const BusyTime busy = AddCauses(rank, rank.step() / measured, by_cause, costs);
    const Costs left_out = AddKernels(rank, 1 / measured, busy.in_kernels, costs);
    const wire::SnapshotT& snapshot = rank.verdict().snapshot();
    AddWorkSites(snapshot, left_out, busy.in_all, costs);
    costs.has_python |= !snapshot.idle_sites.empty() || !costs.lines.empty();
    costs.has_work_lines |= !snapshot.work_sites.empty();
  }
  std::erase_if(costs.untimed, [&](auto& kernel) { return costs.kernels.contains(kernel); });
  return costs;
}

}  // namespace cupti_exporter::compare

// What changes as the job goes on: the time of its steps, and its memory.
#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"
#include "snapshot/stopped.h"

namespace cupti_exporter::analysis {
namespace {

constexpr double kMuchSlower = 1.2;
// Over a few seconds, a busy host alone can make that difference.
constexpr double kMuchSlowerIfBrief = 1.33;
constexpr double kBriefPhase = 20e9;
constexpr double kSlowWindow = 1.15;
constexpr double kLeastPhase = 2.5e9;
constexpr std::size_t kFewestSlowWindows = 3;

// The steps of one window.
struct Pace {
  double step;
  double time;
  std::size_t window;
};

double StepAt(std::vector<Pace> paces, double quantile) {
  std::ranges::sort(paces, {}, &Pace::step);
  double left = 0;
  for (const Pace& pace : paces) left += quantile * pace.time;
  for (const Pace& pace : paces) {
    if ((left -= pace.time) <= 0) return pace.step;
  }
  return paces.back().step;
}

// The first of the windows that are nearly all slower than nearly all before them. One slow step,
// as with a checkpoint, makes only one window slow.
std::optional<std::size_t> StartOfSlowdown(Windows windows) {
  std::vector<Pace> paces;
  for (std::size_t at = 0; at < windows.size(); ++at) {
    const wire::Calls* steps = windows[at]->timed_steps.get();
    if (steps == nullptr || steps->count() == 0) continue;
    const auto time = static_cast<double>(steps->total_ns());
    paces.push_back({time / static_cast<double>(steps->count()), time, at});
  }
  if (paces.size() <= kFewestSlowWindows ||
      paces.back().step < kSlowWindow * std::ranges::min(paces, {}, &Pace::step).step) {
    return std::nullopt;
  }
  double all = 0;
  for (const Pace& pace : paces) all += pace.time;
  double before = paces.front().time;
  for (auto first = paces.begin() + 1; paces.end() - first >= std::ptrdiff_t{kFewestSlowWindows};
       before += first++->time) {
    // A pace that has lasted ten times as long is the job's usual one.
    if (before < std::max(kLeastPhase, (all - before) / 10) || all - before < kLeastPhase) continue;
    const std::vector<Pace> earlier(paces.begin(), first);
    const double slow = std::max(kSlowWindow * StepAt(earlier, 0.5), StepAt(earlier, 0.8));
    const auto is_slow = [&](const Pace& pace) { return pace.step > slow; };
    const auto slow_ones = std::count_if(first, paces.end(), is_slow);
    if (is_slow(*first) && is_slow(paces.back()) && slow_ones * 10 >= (paces.end() - first) * 9)
      return first->window;
  }
  return std::nullopt;
}

// Says where the added time of a step goes.
void ExplainSlowdown(const wire::SnapshotT& snapshot, const Span& before, const Span& after,
                     Finding& finding) {
  if (!before.has_gpu_time() || !after.has_gpu_time()) return;
  const double added = after.MeanStep() - before.MeanStep();
  const auto part = [&](double then, double now) {
    return (after.Share(now) * after.MeanStep() - before.Share(then) * before.MeanStep()) / added;
  };
  const auto starved = [](const Span& span) {
    return span.split.idle - span.Of(wire::IdleCause::shared_gpu).total;
  };
  const double on_host = std::clamp(part(starved(before), starved(after)), 0.0, 1.0);
  const double in_collectives = part(before.split.communication, after.split.communication);
  if (in_collectives >= 0.5) {
    finding.evidence += " Most of that is in collectives.";
    finding.remedy = "Look for another rank that has become slow, or a fault in the network.";
    return;
  }
  if (on_host < 0.5) {
    finding.evidence +=
        on_host < 0.1 ? " All of that is on the GPU." : " Most of that is on the GPU.";
    finding.remedy =
        "Look for larger inputs, another process on the GPU, or a GPU that is throttled "
        "(cuda_device_throttled_seconds_total).";
    return;
  }
  finding.evidence +=
      on_host > 0.9 ? " All of that is on the host." : " Most of that is on the host.";
  double most = 0;
  for (const wire::IdleCause cause : wire::EnumValuesIdleCause()) {
    const double rise = part(before.Of(cause).total, after.Of(cause).total);
    if (rise <= most) continue;
    most = rise;
    finding.site = after.LineToBlame(cause, kLeastPartOfSite, snapshot);
  }
}

std::optional<Finding> Slower(const Case& job) {
  const wire::SnapshotT& snapshot = job.snapshot();
  // A server's steps follow its requests.
  if (!Trains(snapshot) && (snapshot.progress == nullptr || snapshot.progress->serves)) return {};
  const Windows work = job.verdict.work.windows();
  const std::optional<std::size_t> start = StartOfSlowdown(work);
  if (!start) return {};
  const Span before(work.first(*start));
  // The change came in the middle of the first slow window.
  const Span after(Latest(work.subspan(*start + 1), kRecentTime));
  const double least =
      std::min(before.wall, after.wall) < kBriefPhase ? kMuchSlowerIfBrief : kMuchSlower;
  if (after.MeanStep() < least * before.MeanStep() || before.MeanStep() == 0) return {};
  Finding finding{
      &kSlower, 1 - before.MeanStep() / after.MeanStep(),
      fmt::format("Since about step {}, a step takes {} longer: {} instead of {}.",
                  work[*start - 1]->last_step,
                  units::Percent(after.MeanStep() / before.MeanStep() - 1),
                  units::RoughTime(after.MeanStep()), units::RoughTime(before.MeanStep()))};
  ExplainSlowdown(snapshot, before, after, finding);
  return finding;
}

// A caching allocator grows in a few jumps and settles. A leak goes on at the same pace.
std::optional<Finding> MemoryGrowing(const Span& span, double peak) {
  constexpr double kManyRises = 8;
  constexpr double kLeastGrowth = 256 << 20;
  constexpr double kLeastGrowthOfPeak = 0.05;
  constexpr double kLeastInEachThird = 0.15;
  const auto grows = [&](Windows third) {
    return Span(third).memory_growth >= kLeastInEachThird * span.memory_growth;
  };
  if (span.memory_rises < kManyRises ||
      span.memory_growth < std::max(kLeastGrowth, kLeastGrowthOfPeak * peak) ||
      !std::ranges::all_of(ThirdsOf(span.windows), grows)) {
    return {};
  }
  return Finding{
      &kMemoryGrowing, span.memory_growth / std::max(peak, span.memory_growth),
      fmt::format("GPU memory reached a new peak {:.0f} times in the last {} of work. It "
                  "grew by {}, to {}.",
                  span.memory_rises, units::RoughTime(span.wall), units::Size(span.memory_growth),
                  units::Size(peak))};
}

}  // namespace

double PeakMemoryOf(const wire::SnapshotT& snapshot) {
  double peak = 0;
  for (const auto& gpu : snapshot.gpus) {
    for (const auto& row : gpu->memory) {
      if (row->kind == wire::MemoryKind::device) peak += static_cast<double>(row->peak_bytes);
    }
  }
  return peak;
}

void FindTrends(const Case& job, Findings& findings) {
  if (std::optional<Finding> slower = Slower(job)) findings.push_back(std::move(*slower));
  const double peak = PeakMemoryOf(job.snapshot());
  std::optional<Finding> growing = MemoryGrowing(job.span, peak);
  // All these stretches end at the same window, so those of one length are the same.
  std::set<std::size_t> tried = {job.span.windows.size()};
  for (const double time : kLongerTimes) {
    if (growing) break;
    const Windows windows = Latest(job.verdict.work.windows(), time);
    if (tried.insert(windows.size()).second) growing = MemoryGrowing(Span(windows), peak);
  }
  if (growing) findings.push_back(std::move(*growing));
}

}  // namespace cupti_exporter::analysis

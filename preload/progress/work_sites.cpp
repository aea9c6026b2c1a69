#include "preload/progress/work_sites.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace cupti_exporter {
namespace {

// A sample that was dropped never gets its duration.
constexpr std::size_t kMostUnjoined = 4096;

constexpr std::size_t kMostLinesOfShape = 64;
constexpr double kNegligibleLaunches = 0.01;
// A window with fewer launches of a shape may hold only the end of a pass through the layers.
constexpr double kFullWindow = 16;
constexpr Nanos kLongestUndivided = 5 * kSecond;

}  // namespace

void WorkSites::Launched(const SiteNotes::Launch& launch) {
  OfShape& shape = shapes_[launch.shape];
  std::string name = launch.site.line;
  if (!launch.has_own_site) {
    if (!name.empty()) shape.line_of_other_thread = name;
    name = shape.line_of_other_thread;
    if (name.empty()) return;
  }
  if (shape.lines.size() >= kMostLinesOfShape && !shape.lines.contains(name)) name.clear();
  Line& line = shape.lines[name];
  ++(launch.alone ? line.extra : line.in_windows);
  samples_[launch.sample].shape = launch.shape;
  samples_[launch.sample].alone = launch.alone;
  samples_[launch.sample].line = std::move(name);
  Join(launch.sample);
}

void WorkSites::Measured(const SiteNotes::Duration& duration) {
  samples_[duration.sample].duration = duration.duration;
  samples_[duration.sample].group = duration.group;
  Join(duration.sample);
}

void WorkSites::Bounded(const UncertainSample& sample) {
  samples_[sample.sample].bounds = sample;
  Join(sample.sample);
}

void WorkSites::Join(std::uint32_t number) {
  const Sample& sample = samples_[number];
  if (sample.line && (sample.duration || sample.bounds)) {
    OfShape& shape = shapes_[sample.shape];
    // A shape's first extra samples may be on the lines of a warm-up.
    if (sample.group != SiteNotes::kNoGroup && (shape.was_divided || !sample.alone))
      groups_.Sampled(sample.shape, sample.group, *sample.line);
    Line& line = shape.lines[*sample.line];
    if (sample.duration) line.fresh_duration.Add(*sample.duration);
    if (sample.bounds) {
      line.least.Add(sample.bounds->least);
      line.most.Add(sample.bounds->most);
    }
    samples_.erase(number);
  }
  if (samples_.size() > kMostUnjoined) samples_.erase(samples_.begin());
}

double WorkSites::Line::Duration(const RecentMean& of_all) const {
  if (of_all.weight == 0) return 1;
  const double mean = of_all.Or(0);
  return duration.Or(std::clamp(mean, least.Or(mean), most.Or(mean)));
}

// Returns the mean of all lines.
RecentMean WorkSites::BlendDurations(OfShape& shape) {
  RecentMean all;
  for (auto& [name, line] : shape.lines) {
    line.duration.Blend(line.fresh_duration);
    all = {all.sum + line.duration.sum, all.weight + line.duration.weight};
  }
  return all;
}

// The more of the new time was timed, the less the earlier launches matter. Extra samples are
// mostly of a shape's first launches, on the lines of a warm-up, so they give way to those of
// windows, unless the first window is small and has the same line.
void WorkSites::BlendLaunches(OfShape& shape, const RecentMean& of_all) {
  double timed_ns = 0;
  double in_windows = 0;
  double extra = 0;
  for (const auto& [name, line] : shape.lines) {
    timed_ns += (line.in_windows + line.extra) * line.Duration(of_all);
    in_windows += line.in_windows;
    extra += line.extra;
  }
  if (timed_ns == 0) return;
  const double untimed = 1 - std::min(timed_ns / shape.undivided_ns, 1.0);
  const bool first_window = in_windows > 0 && !std::exchange(shape.had_window, true);
  const bool uses_extra = in_windows == 0 || untimed < 0.5;
  const double fullness = std::min((in_windows + (uses_extra ? extra : 0)) / kFullWindow, 1.0);
  for (auto& [name, line] : shape.lines) {
    const bool gives_way = first_window && (fullness == 1 || line.in_windows == 0);
    line.launches *= gives_way ? 0 : std::pow(RecentMean::kKept, fullness) * untimed;
    line.launches += line.in_windows + (uses_extra ? line.extra : 0);
    line.in_windows = line.extra = 0;
  }
  std::erase_if(shape.lines, [](auto& each) { return each.second.launches < kNegligibleLaunches; });
}

std::string WorkSites::LineOf(ShapeId shape) const {
  const auto found = shapes_.find(shape);
  if (found == shapes_.end() || found->second.lines.empty()) return {};
  const auto launches = [](const auto& line) { return line.second.launches; };
  return std::ranges::max_element(found->second.lines, {}, launches)->first;
}

void WorkSites::Divide(const std::vector<std::uint64_t>& gained_ns, Nanos now, bool last) {
  for (ShapeId id = 0; id < gained_ns.size(); ++id) {
    if (gained_ns[id] == 0) continue;
    OfShape& shape = shapes_[id];
    if (shape.undivided_ns == 0) shape.undivided_since = now;
    shape.undivided_ns += static_cast<double>(gained_ns[id]);
  }
  groups_.Age(now);
  for (auto& [id, shape] : shapes_) {
    if (shape.undivided_ns == 0) continue;
    const RecentMean of_all = BlendDurations(shape);
    BlendLaunches(shape, of_all);
    const auto weight = [&](const Line& line) { return line.launches * line.Duration(of_all); };
    double all = 0;
    for (const auto& [name, line] : shape.lines) all += weight(line);
    if (all == 0 && !last && now - shape.undivided_since <= kLongestUndivided) continue;
    const double amount = groups_.Divide(id, std::exchange(shape.undivided_ns, 0), totals_);
    shape.was_divided = true;
    if (all == 0) {
      totals_.Add({}, amount);
      continue;
    }
    for (const auto& [name, line] : shape.lines)
      totals_.Add({name, ""}, amount * weight(line) / all);
  }
}

}  // namespace cupti_exporter

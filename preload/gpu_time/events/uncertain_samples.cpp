#include "preload/gpu_time/events/uncertain_samples.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>

#include "preload/gpu_time/events/launch_timing.h"

namespace cupti_exporter {
namespace {

// Earlier periods fill a shape's samples up to this many.
constexpr std::size_t kFewestSamples = 16;

void KeepLatest(std::vector<Nanos>& samples, std::size_t count) {
  if (samples.size() > count)
    samples = std::vector(samples.end() - static_cast<std::ptrdiff_t>(count), samples.end());
}

Nanos Pick(const std::vector<Nanos>& sorted, const UncertainSample& sample, double draw) {
  const auto first = std::ranges::lower_bound(sorted, sample.least - ErrorOfKept(sample.least));
  const auto end = std::ranges::upper_bound(sorted, sample.most + ErrorOfKept(sample.most));
  if (first == end) return std::clamp(sorted[sorted.size() / 2], sample.least, sample.most);
  return first[static_cast<std::ptrdiff_t>(draw * static_cast<double>(end - first))];
}

}  // namespace

std::vector<Estimator::Guess> UncertainSamples::Resolve(
    std::span<const Record> kept, std::span<const UncertainSample> uncertain) {
  std::map<ShapeId, std::size_t> fresh;
  for (const Record& record : kept) {
    // A shape's first run meets cold caches.
    const auto [shape, is_first] = shapes_.try_emplace(record.shape);
    if (is_first) continue;
    shape->second.kept.push_back(record.duration());
    ++fresh[record.shape];
  }
  for (const auto& [id, count] : fresh)
    KeepLatest(shapes_[id].kept, std::max(count, kFewestSamples));

  std::vector<Estimator::Guess> guesses;
  std::map<ShapeId, std::vector<Nanos>> sorted;
  for (const UncertainSample& sample : uncertain) {
    const auto found = shapes_.find(sample.shape);
    if (found == shapes_.end() || found->second.kept.empty()) continue;
    OfShape& shape = found->second;
    const auto [samples, is_new] = sorted.try_emplace(sample.shape, shape.kept);
    if (is_new) std::ranges::sort(samples->second);
    guesses.push_back({sample.shape, Pick(samples->second, sample, shape.draw)});
    // Steps of the golden ratio cover the samples evenly, and follow no period of the job's.
    shape.draw = std::fmod(shape.draw + std::numbers::phi, 1);
  }
  for (const auto& [id, count] : fresh) KeepLatest(shapes_[id].kept, kFewestSamples);
  return guesses;
}

}  // namespace cupti_exporter

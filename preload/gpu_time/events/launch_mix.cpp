#include "preload/gpu_time/events/launch_mix.h"

#include <algorithm>
#include <bit>
#include <utility>

namespace cupti_exporter {
namespace {

constexpr std::uint64_t kNeighbours = 2;  // On each side.

// Shorter work differs by little more than the error of a sample.
constexpr Nanos kShortestWork = 10 * kMicrosecond;

// A group has few samples, so its mean is noisier than the plain one, and older if none has come
// lately. That is worth it only if the longest is this many times the shortest.
constexpr double kLeastSpread = 1.25;

// A group's samples are alike, so old ones add little. A job's start has dozens, from a GPU that
// has not yet lowered its clock.
constexpr double kMostOldSamples = 2;

// A shape's first run meets cold caches, so it matters only until its group has a second.
constexpr double kWeightOfFirst = 1e-3;

// The poller spins for as long as a sought launch waits in a queue, so searches are rare. After the
// first few they keep to the wall clock, as windows do, so that they slow all ranks in one step.
constexpr Nanos kSearchPace = 30 * kSecond;
constexpr int kPromptSearches = 4;

// A group that fills this much of the time is sought again when its record is old.
constexpr double kShareOfWeightyGroup = 0.01;

// Half of them are kept for those that have been timed.
constexpr std::size_t kMostGroups = 8192;
constexpr int kLongestIdle = 100;  // Periods.

std::uint64_t HashOf(const Counters& thread, std::uint64_t first, std::uint64_t end) {
  std::uint64_t hash = 1;
  for (std::uint64_t at = first; at != end; ++at)
    hash = (hash + thread.LoggedShape(at)) * 0x9E3779B97F4A7C15;
  return hash;
}

std::uint64_t GroupAt(const Counters& thread, std::uint64_t position) {
  return HashOf(thread, position - kNeighbours, position + kNeighbours + 1);
}

// One bit, from the launches before that position. They are all that a hook knows of a group.
std::uint32_t LeadOf(const Counters& thread, std::uint64_t position) {
  return std::uint32_t{1} << (HashOf(thread, position - kNeighbours, position) >> 59);
}

// The positions whose neighbours are all in the log.
std::pair<std::uint64_t, std::uint64_t> PositionsIn(const Counters& thread) {
  const std::uint64_t end = thread.launches.Get();
  std::atomic_thread_fence(std::memory_order_acquire);  // From Counters::Launched.
  return {Counters::OldestReadable(end) + kNeighbours, end - std::min(end, kNeighbours)};
}

}  // namespace

void LaunchMix::Search::Begin(ShapeHints& hints) const {
  hints.sought = sought;
  hints.launches_to_search = launches;
}

bool LaunchMix::Search::Advance(ShapeHints& hints, const Counters& thread) {
  const std::uint8_t left = hints.launches_to_search;
  if (left == 0) return false;
  hints.launches_to_search = left - 1;
  return (hints.sought & LeadOf(thread, thread.launches.Get())) != 0;
}

LaunchMix::Groups::iterator LaunchMix::FindOrAdd(ShapeId shape, const Counters& thread,
                                                 std::uint64_t position, std::size_t most_groups) {
  const std::uint64_t key = GroupAt(thread, position);
  const auto found = groups_.find(key);
  if (found != groups_.end() || groups_.size() >= most_groups) return found;
  return groups_.emplace(key, Group{shape, LeadOf(thread, position)}).first;
}

std::uint64_t LaunchMix::Measure(const Record& record) {
  if (shapes_.size() <= record.shape) shapes_.resize(record.shape + 1);
  const bool is_first = !shapes_[record.shape].followed;
  if (is_first && record.duration() < kShortestWork) return SiteNotes::kNoGroup;
  shapes_[record.shape].followed = true;
  const auto [first, end] = PositionsIn(*record.thread);
  if (record.position < first || record.position >= end ||
      record.thread->LoggedShape(record.position) != record.shape) {
    return SiteNotes::kNoGroup;
  }
  const auto found = FindOrAdd(record.shape, *record.thread, record.position, kMostGroups);
  if (found == groups_.end()) return SiteNotes::kNoGroup;
  auto& [key, group] = *found;
  group.fresh.Add(record.duration(), is_first ? kWeightOfFirst : 1);
  return key;
}

// Returns each shape's.
std::vector<double> LaunchMix::CountLaunches() {
  std::vector<double> launches(shapes_.size());
  threads_.ForEach([&](const Counters& thread) {
    const auto [first, end] = PositionsIn(thread);
    for (auto at = std::max(first, std::exchange(counted_[&thread], end)); at < end; ++at) {
      const ShapeId shape = thread.LoggedShape(at);
      if (shape >= shapes_.size() || !shapes_[shape].followed) continue;
      ++launches[shape];
      const std::uint64_t number = ++shapes_[shape].launches;
      const auto found = FindOrAdd(shape, thread, at, kMostGroups / 2);
      if (found == groups_.end()) continue;
      Group& group = found->second;
      ++group.launches;
      if (const std::uint64_t before = std::exchange(group.latest, number))
        group.longest_gap = std::max(group.longest_gap, number - before);
    }
  });
  return launches;
}

// Returns the shapes whose groups differ.
std::set<ShapeId> LaunchMix::BlendDurations(Nanos elapsed) {
  struct Extremes {
    double shortest = 1e18;
    double longest = 0;
  };
  std::map<ShapeId, Extremes> extremes;
  std::set<ShapeId> unlike;
  for (auto& [key, group] : groups_) {
    group.untimed_for += elapsed;
    if (group.fresh.weight > kWeightOfFirst) group.untimed_for = group.searches_due = 0;
    group.duration.Lighten(kMostOldSamples);
    group.duration.Blend(group.fresh);
    if (group.duration.weight == 0) continue;
    Extremes& of_shape = extremes[group.shape];
    of_shape = {std::min(of_shape.shortest, group.duration.Or(0)),
                std::max(of_shape.longest, group.duration.Or(0))};
    if (of_shape.longest >= kLeastSpread * of_shape.shortest) unlike.insert(group.shape);
  }
  return unlike;
}

bool LaunchMix::Group::NeedsRecord(bool unlike, Nanos elapsed) const {
  return duration.weight <= kWeightOfFirst ||
         (unlike && untimed_for >= kSearchPace / 2 &&
          launches * duration.Or(0) >= kShareOfWeightyGroup * static_cast<double>(elapsed));
}

LaunchMix::Searches LaunchMix::SearchesAt(Nanos wall_time) {
  Searches searches;
  const bool new_round = std::exchange(round_, wall_time / kSearchPace) != wall_time / kSearchPace;
  if ((searches_ >= kPromptSearches && !new_round) || !std::exchange(any_sought_, false))
    return searches;
  for (auto& [key, group] : groups_) {
    const std::uint64_t within = std::exchange(group.sought_within, 0);
    // Some groups lose all their samples, so each is sought ever more rarely.
    if (within == 0 || !std::has_single_bit(++group.searches_due)) continue;
    Search& search = searches[group.shape];
    search.sought |= group.lead;
    search.launches = std::clamp<std::uint64_t>(within, search.launches, UINT8_MAX);
  }
  searches_ += searches.empty() ? 0 : 1;
  return searches;
}

LaunchMix::Period LaunchMix::Take(Nanos elapsed) {
  const std::vector<double> launches = CountLaunches();
  const std::set<ShapeId> unlike = BlendDurations(elapsed);
  Period period;
  for (auto& [key, group] : groups_) {
    // Only one that has recurred is likely to again.
    if (const std::uint64_t gap = std::exchange(group.longest_gap, 0)) {
      group.sought_within = group.NeedsRecord(unlike.contains(group.shape), elapsed) ? gap : 0;
      any_sought_ |= group.sought_within != 0;
    }
    const double count = std::exchange(group.launches, 0);
    group.idle_periods = count > 0 ? 0 : group.idle_periods + 1;
    if (count == 0 || group.duration.weight == 0 || !unlike.contains(group.shape)) continue;
    const double share = count / launches[group.shape];
    Estimator::Mix& mix = period.mixes[group.shape];
    mix = {mix.share + share, mix.ns + share * group.duration.Or(0)};
    period.parts.push_back({group.shape, key, count * group.duration.Or(0)});
  }
  for (const auto& [shape, mix] : period.mixes) {
    const double untimed = launches[shape] * std::max(1 - mix.share, 0.0);
    period.parts.push_back({shape, SiteNotes::kNoGroup, untimed * mix.ns / mix.share});
  }
  std::erase_if(groups_, [](const auto& each) { return each.second.idle_periods > kLongestIdle; });
  return period;
}

}  // namespace cupti_exporter

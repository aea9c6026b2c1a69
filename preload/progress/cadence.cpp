#include "preload/progress/cadence.h"

#include <algorithm>
#include <utility>

namespace cupti_exporter {

std::uint64_t TypicalDistance(const std::vector<Mark>& marks) {
  if (marks.size() < 2) return 0;
  std::vector<std::uint64_t> distances;
  for (std::size_t at = 1; at < marks.size(); ++at) {
    distances.push_back(marks[at].position - marks[at - 1].position);
  }
  std::ranges::sort(distances);
  const std::uint64_t all = marks.back().position - marks.front().position;
  std::uint64_t covered = 0;
  return *std::ranges::find_if(distances, [&](std::uint64_t distance) {
    covered += distance;
    return covered * 2 >= all;
  });
}

Cadence::Cadence(std::uint64_t least_distance, std::uint64_t typical_step)
    : least_distance_(least_distance) {
  latest_steps_.fill(typical_step);
}

bool Cadence::Add(const Mark& mark, StepTally& tally) {
  const std::uint64_t distance = mark.position - std::exchange(last_position_, mark.position);
  if (last_step_ && distance < least_distance_) return false;
  const std::optional<Mark> before = std::exchange(last_step_, mark);
  if (!before) {
    tally.AddUntimed();
    return true;
  }
  const std::uint64_t kernels = mark.position - before->position;
  auto sorted = latest_steps_;
  std::ranges::sort(sorted);
  latest_steps_[steps_++ % latest_steps_.size()] = kernels;
  regularity_ += ((AreAlike(kernels, sorted[sorted.size() / 2]) ? 1 : 0) - regularity_) / 32;
  // A quarter more than all but the longest eighth: an evaluation, or autotuning, lay in between.
  if (kernels * 4 > sorted[sorted.size() * 7 / 8] * 5 || mark.vague || before->vague) {
    tally.AddUntimed();
  } else {
    tally.Add(mark.time - before->time);
  }
  return true;
}

}  // namespace cupti_exporter

#include "preload/progress/group_sites.h"

#include <cmath>

namespace cupti_exporter {
namespace {

constexpr std::size_t kMostGroupsWithSites = 4096;

// A rare group has few samples, and the job may have gone on to other lines between two.
constexpr double kMemoryOfGroup = 5 * kSecond;
constexpr double kNegligibleSamples = 0.01;
constexpr Nanos kLongestUnsampled = 100 * kSecond;

}  // namespace

void GroupSites::Sampled(ShapeId shape, std::uint64_t group, const std::string& line) {
  if (groups_.size() < kMostGroupsWithSites || groups_.contains({shape, group}))
    ++groups_[{shape, group}].fresh[line];
}

void GroupSites::Ran(const SiteNotes::Part& part) {
  ns_of_parts_[part.shape] += part.ns;
  const auto found = groups_.find({part.shape, part.group});
  if (found != groups_.end()) found->second.ns += part.ns;
}

void GroupSites::Age(Nanos now) {
  for (auto& [key, group] : groups_) {
    if (group.fresh.empty()) continue;
    const double kept =
        std::exp(static_cast<double>(std::exchange(group.sampled, now) - now) / kMemoryOfGroup);
    for (auto& [line, count] : group.samples) count *= kept;
    for (const auto& [line, count] : std::exchange(group.fresh, {})) group.samples[line] += count;
    std::erase_if(group.samples, [](const auto& each) { return each.second < kNegligibleSamples; });
  }
  std::erase_if(groups_,
                [&](const auto& each) { return now - each.second.sampled > kLongestUnsampled; });
}

double GroupSites::Divide(ShapeId shape, double ns, SiteTotals& totals) {
  const auto of_parts = ns_of_parts_.extract(shape);
  if (of_parts.empty()) return ns;
  double left = ns;
  for (auto each = groups_.lower_bound({shape, 0});
       each != groups_.end() && each->first.first == shape; ++each) {
    Group& group = each->second;
    if (group.ns == 0) continue;
    const double part = ns * std::exchange(group.ns, 0) / of_parts.mapped();
    double samples = 0;
    for (const auto& [line, count] : group.samples) samples += count;
    for (const auto& [line, count] : group.samples) totals.Add({line, ""}, part * count / samples);
    left -= part;
  }
  return std::max(left, 0.0);
}

}  // namespace cupti_exporter

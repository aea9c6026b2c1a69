#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "preload/progress/group_sites.h"
#include "preload/progress/site_totals.h"
#include "preload/state/recent_mean.h"

namespace cupti_exporter {

// Divides each shape's GPU time among the lines of its timed launches: by how many each line made,
// times their mean duration. A launch counts even if its duration is lost, since some lines lose
// more than others. GroupSites takes its part first. It reads no clock, and one thread calls it.
class WorkSites {
 public:
  // These three may come in any order. A launch with no site of its own has the line of the thread
  // that it works for or, if that was not read in time, counts where the shape's last such one did.
  void Launched(const SiteNotes::Launch& launch);
  void Measured(const SiteNotes::Duration& duration);
  void Bounded(const UncertainSample& sample);

  void Ran(const SiteNotes::Part& part) { groups_.Ran(part); }

  // `gained_ns` is each shape's GPU time since the last call.
  void Divide(const std::vector<std::uint64_t>& gained_ns, Nanos now, bool last);

  const SiteTotals& totals() const { return totals_; }

  // The line that has launched most of that shape lately, if any is known.
  std::string LineOf(ShapeId shape) const;

  // That of a timed launch which has not ended, if it is known.
  std::string LineOfSample(std::uint32_t number) const {
    const auto found = samples_.find(number);
    return found != samples_.end() ? found->second.line.value_or("") : "";
  }

 private:
  struct Line {
    double launches = 0;  // Recent ones; the next two are since the last Divide.
    double in_windows = 0;
    double extra = 0;
    RecentMean duration, fresh_duration;
    RecentMean least, most;  // Of its uncertain samples.

    // One that has kept no sample is taken to be like the others, as far as its bounds allow.
    double Duration(const RecentMean& of_all) const;
  };

  struct OfShape {
    std::map<std::string, Line> lines;
    bool had_window = false;
    bool was_divided = false;
    std::string line_of_other_thread;
    double undivided_ns = 0;
    Nanos undivided_since = 0;
  };

  struct Sample {
    ShapeId shape = 0;
    std::optional<std::string> line;
    bool alone = false;
    std::optional<Nanos> duration;
    std::uint64_t group = SiteNotes::kNoGroup;
    std::optional<UncertainSample> bounds;
  };

  void Join(std::uint32_t number);
  static RecentMean BlendDurations(OfShape& shape);
  static void BlendLaunches(OfShape& shape, const RecentMean& of_all);

  std::map<std::uint32_t, Sample> samples_;
  std::unordered_map<ShapeId, OfShape> shapes_;
  GroupSites groups_;
  SiteTotals totals_;
};

}  // namespace cupti_exporter

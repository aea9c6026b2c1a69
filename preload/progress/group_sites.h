#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <utility>

#include "preload/progress/site_totals.h"

namespace cupti_exporter {

// Where a shape's groups differ in duration (see LaunchMix), gives the time of each to the lines of
// its own samples. A rare group's line then keeps its time while the windows meet only the others.
// It reads no clock, and one thread calls it.
class GroupSites {
 public:
  void Sampled(ShapeId shape, std::uint64_t group, const std::string& line);
  void Ran(const SiteNotes::Part& part);

  // Once before each round of Divide.
  void Age(Nanos now);

  // `ns` is the time of the shape's parts since the last call. Returns what no group has taken.
  double Divide(ShapeId shape, double ns, SiteTotals& totals);

 private:
  struct Group {
    std::map<std::string, double> samples, fresh;  // By line.
    Nanos sampled = 0;
    double ns = 0;
  };

  std::map<std::pair<ShapeId, std::uint64_t>, Group> groups_;
  std::unordered_map<ShapeId, double> ns_of_parts_;
};

}  // namespace cupti_exporter

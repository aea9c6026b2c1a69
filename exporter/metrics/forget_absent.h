#pragma once

#include <algorithm>
#include <vector>

#include "exporter/processes/observation.h"

namespace cupti_exporter {

// Keeps `most` of the map's entries whose `last_seen` is not `now`. The longest absent go first,
// and their keys are shown to `farewell`.
template <typename Map, typename Farewell>
void ForgetAbsent(Map& map, Time now, std::size_t most, Farewell farewell) {
  if (map.size() <= most) return;
  std::vector<typename Map::iterator> absent;
  for (auto each = map.begin(); each != map.end(); ++each) {
    if (each->second.last_seen != now) absent.push_back(each);
  }
  if (absent.size() <= most) return;
  const auto kept = absent.end() - static_cast<std::ptrdiff_t>(most);
  std::nth_element(absent.begin(), kept, absent.end(),
                   [](auto a, auto b) { return a->second.last_seen < b->second.last_seen; });
  std::for_each(absent.begin(), kept, [&](auto each) {
    farewell(each->first);
    map.erase(each);
  });
}

template <typename Map>
void ForgetAbsent(Map& map, Time now, std::size_t most) {
  ForgetAbsent(map, now, most, [](const auto&) {});
}

}  // namespace cupti_exporter

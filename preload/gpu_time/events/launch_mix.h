#pragma once

#include <map>
#include <set>
#include <unordered_map>
#include <vector>

#include "preload/gpu_time/estimator.h"
#include "preload/state/counters.h"
#include "preload/state/shapes.h"
#include "preload/state/site_notes.h"

namespace cupti_exporter {

// Tells unlike work of one shape apart. It reads no clock, and one thread calls it.
//
// A persistent kernel, such as cuBLAS's on Hopper, has one grid for every size of problem. A window
// covers part of a step, so the plain mean of its samples follows whichever sizes the windows met.
// But steps repeat, so the launches before and after a kernel say which problem it solves. Each
// such *group* gets a mean of its own, and the threads' launch logs say how often it occurred.
//
// Windows may take a minute to meet a group that occurs once in a step, and that one may take far
// longer than the others. So the launch timer is asked to seek the groups that they have missed.
class LaunchMix {
 public:
  // Of a shape's next `launches`, those whose group's lead is in `sought` are worth timing.
  struct Search {
    std::uint32_t sought = 0;
    std::uint8_t launches = 0;

    void Begin(ShapeHints& hints) const;
    // Before each launch of the shape. Returns whether that one is sought.
    static bool Advance(ShapeHints& hints, const Counters& thread);
  };
  using Searches = std::map<ShapeId, Search>;

  // Of those shapes whose groups differ in duration.
  struct Period {
    Estimator::Mixes mixes;
    std::vector<SiteNotes::Part> parts;
  };

  explicit LaunchMix(const CounterBlocks& threads) : threads_(threads) {}

  // Soon after the launch, while its neighbours are still in the log. Returns its group.
  std::uint64_t Measure(const Record& record);

  // Of the launches since the last call.
  Period Take(Nanos elapsed);

  // Those to begin now. It is to be called at each whole second of the wall clock, and after Take.
  Searches SearchesAt(Nanos wall_time);

 private:
  struct Group {
    ShapeId shape;
    std::uint32_t lead;
    RecentMean duration{}, fresh{};
    double launches = 0;
    int idle_periods = 0;
    Nanos untimed_for = 0;  // These two are since its latest record.
    unsigned searches_due = 0;
    // These count its shape's launches: at its latest, and between two in this period.
    std::uint64_t latest = 0;
    std::uint64_t longest_gap = 0;
    std::uint64_t sought_within = 0;  // Such a gap, if it awaits a search.

    bool NeedsRecord(bool unlike, Nanos elapsed) const;
  };

  struct OfShape {
    bool followed = false;  // Some record was long enough.
    std::uint64_t launches = 0;
  };

  using Groups = std::unordered_map<std::uint64_t, Group>;

  Groups::iterator FindOrAdd(ShapeId shape, const Counters& thread, std::uint64_t position,
                             std::size_t most_groups);
  std::vector<double> CountLaunches();
  std::set<ShapeId> BlendDurations(Nanos elapsed);

  const CounterBlocks& threads_;
  std::map<const Counters*, std::uint64_t> counted_;
  std::vector<OfShape> shapes_;
  Groups groups_;
  bool any_sought_ = false;
  int searches_ = 0;
  std::int64_t round_ = 0;
};

}  // namespace cupti_exporter

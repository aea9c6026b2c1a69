#pragma once

#include <array>
#include <map>
#include <span>
#include <vector>

#include "preload/gpu_time/busy_states.h"
#include "preload/gpu_time/busy_time.h"
#include "preload/state/gpu_times.h"
#include "preload/state/recent_mean.h"

namespace cupti_exporter {

// GPU time from exact launch counts and the records of some of those launches. It reads no clock,
// and one thread calls it.
//
// Every launch is accounted for once: by a record of its shape, or else by the mean duration of the
// shape's recent records. When records outnumber the unaccounted launches, they replace earlier
// estimates; the published total then waits for the true one instead of falling. With no call of
// AccountFor, the totals are plain sums of records.
class Estimator {
 public:
  // What is known of a period's launches of one shape beyond its mean: this share of them adds `ns`
  // to their mean duration.
  struct Mix {
    double share = 0;
    double ns = 0;
  };
  using Mixes = std::map<ShapeId, Mix>;

  // What stands in for the record of a launch; see UncertainSamples.
  struct Guess {
    ShapeId shape;
    Nanos duration;
  };

  struct Period {
    Nanos elapsed;
    bool all_timed;     // Records will come for these launches.
    bool awaiting;      // Some records are still to come.
    bool synchronised;  // The job waited for the GPU, so the launches of earlier periods have run.
    bool last;
    Nanos quiet = 0;  // The leading part of `elapsed` in which nothing was launched.
    Mixes mixes{};
    std::map<ShapeId, Durations> blocking_calls{};  // So far; see BlockingDownloads.
  };

  explicit Estimator(const Shapes& shapes) : shapes_(shapes), busy_states_(shapes) {}

  void Measure(std::span<const Record> records);

  // These count as extra samples do, but do not make a shape's mean up to date.
  void Assume(std::span<const Guess> guesses);

  // `launched` is the number of launches so far, by ShapeId.
  void AccountFor(std::span<const std::uint64_t> launched, const Period& period);

  // Launches so far that are not yet accounted for never will be, and records may come on another
  // clock. Totals and mean durations stay.
  void StartAfresh(std::span<const std::uint64_t> launched);

  // How many of the shape's next launches are worth timing between windows.
  std::uint8_t Wanted(ShapeId id) const { return accounts_[id].wanted; }

  // 0 if the shape has never been measured.
  double MeanDurationOf(ShapeId id) const {
    return id < accounts_.size() ? accounts_[id].mean_duration.Or(0) : 0;
  }

  const GpuTimes& Totals();

  BusyStates& busy_states() { return busy_states_; }

 private:
  using Buckets = std::array<double, kDurationBuckets>;

  // What one launch adds to each total.
  struct Charge {
    double ns = 0;
    double busy_ns = 0;
  };

  struct Account {
    Durations measured;
    std::int64_t launched = 0;
    std::int64_t launched_before = 0;  // As of the previous period.
    std::int64_t estimated = 0;
    std::int64_t written_off = 0;
    double estimated_ns = 0;
    Charge last_charge;
    RecentMean mean_duration, fresh_duration;
    std::array<float, kDurationBuckets> spread{};  // Recent records, by bucket.
    std::uint8_t wanted = 0;
    bool has_fresh_records = false;
    bool outlasts_calls = false;

    std::int64_t UnaccountedOf(std::int64_t launches) const {
      return launches - static_cast<std::int64_t>(measured.count) - estimated - written_off;
    }
  };

  struct Gpu {
    BusyTime timeline;
    double busy_ns = 0;
    double graph_ns = 0;
    Buckets durations{};
    // The busy time that each second of work adds: long work, and short work on top of that.
    struct Overlap {
      RecentMean known, fresh;
      double alone_ns = 0;
    } long_work, short_work;
    double deferred_ns = 0;
    bool behind = false;  // Launches were left unaccounted.
    double room_ns = 0;   // Wall time that unaccounted launches can have run in.
  };

  void Count(ShapeId id, Nanos duration);
  void MeasureBusyTime(std::span<const Record> records, bool long_work);
  void MeasureGraphs(std::span<const Record> records);
  void AccountForGpu(std::uint8_t index, Gpu& gpu, const Period& period);
  double UnaccountedMeanOf(ShapeId id, const Period& period) const;
  void Book(ShapeId id, std::int64_t launches, const Charge& charge);
  static std::uint8_t ExtraSamplesFor(const Account& account, bool has_fresh_records,
                                      Nanos elapsed);
  static bool IsWeighty(const Account& account, Nanos elapsed);

  const Shapes& shapes_;
  BusyStates busy_states_;
  std::vector<Account> accounts_;
  std::map<std::uint8_t, Gpu> gpus_;
  GpuTimes totals_;
};

}  // namespace cupti_exporter

#pragma once

#include <cstdint>

#include "preload/state/costs.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

// Decides when launches are timed, so that it stays within the overhead budget. It reads no clock,
// and one thread calls it.
//
// Each second of the wall clock has one window. Its middle is a hash of that second alone: no
// step period can lock onto it, and all ranks of a job, whose slowest sets the pace, are slowed at
// the same time. A rank that can afford less takes a middle part of the same windows. Long work has
// a wider window around the same moment.
class Governor {
 public:
  struct Plan {
    // 0 while that window is closed. A window also shuts after this many launches, which bounds the
    // cost when a job speeds up between two plans.
    std::int64_t samples = 0;
    std::int64_t long_samples = 0;
    Nanos until = 0;  // On the wall clock.
  };

  struct Coverage {
    double all;
    double long_work;
  };

  // The first launches are all timed, so that a short job has mean durations too.
  static constexpr std::int64_t kStartUpSamples = 128;

  explicit Governor(double budget) : budget_(budget) {}

  // Of the load's launches, `long_launches` were of long work and `samples` were timed.
  void Observe(const Load& load, std::uint64_t long_launches, std::uint64_t samples, Nanos elapsed);

  // See ActiveShare. It tells of rests that are shorter than the time between two Observe calls.
  void SetActiveShare(double share) { active_share_ = share; }

  // `samples` more have cost this much in all.
  void ObserveCost(std::uint64_t samples, Nanos cost);

  Plan At(Nanos wall_time) const;

  // The share of time that windows may take at present.
  Coverage coverage() const;

  // The share of the job's time that extra samples may cost.
  double extra_sample_budget() const;

 private:
  double window_budget() const;
  double sample_cost() const;
  double burstiness() const;

  double budget_;
  std::int64_t samples_ = 0;
  double recent_samples_ = 0;
  double recent_cost_ = 0;

  // Means weighted by launches, so that an idle tick earns nothing: a server that is busy one
  // second in ten keeps to the budget while it is busy.
  double weight_ = 0;
  double short_rate_ = 0;  // Launches in a nanosecond.
  double long_rate_ = 0;
  double hook_rate_ = 0;  // A share of time.

  double recent_launches_ = 0;  // These two take in the idle ticks as well.
  double recent_time_ = 0;
  double active_share_ = 1;
};

}  // namespace cupti_exporter

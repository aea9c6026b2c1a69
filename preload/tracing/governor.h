#pragma once

#include <cstdint>

#include "preload/clock.h"
#include "preload/tracing/costs.h"

namespace cupti_exporter {

// Decides when tracing is on, so that it stays within the overhead budget. It reads no clock, and
// one thread calls it.
//
// Each second of the wall clock has one window. Where it starts is a hash of that second alone: no
// step period can lock onto it, and all ranks of a job, whose slowest sets the pace, trace at the
// same time. A rank that can afford less traces a leading part of the same windows.
class Governor {
 public:
  struct Plan {
    bool open;
    Nanos until;  // On the wall clock.
  };

  // Tracing stays on until it has cost this much, so that a short job has prices too.
  static constexpr Nanos kStartUpCost = 25 * kMillisecond;

  explicit Governor(double budget) : budget_(budget) {}

  void Observe(const Load& load, Nanos elapsed, bool was_open);

  // Each graph must be launched more than once in a window: see RejectFalseRecords.
  void SetGraphPeriod(Nanos period) { graph_period_ = period; }

  Plan At(Nanos wall_time) const;

  // The share of time that windows may take at present.
  double coverage() const;

  // The share of the job's time that spots may cost.
  double spot_budget() const;

 private:
  double budget_;
  double spent_ = 0;
  Nanos graph_period_ = 0;

  // Means weighted by cost, so that idle time earns nothing: a server that is busy a tenth of the
  // time keeps to the budget while it is busy.
  double weight_ = 0;
  double tracing_rate_ = 0;
  double standing_rate_ = 0;
};

}  // namespace cupti_exporter

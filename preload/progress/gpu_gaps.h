#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <tuple>

#include "preload/progress/call_edge.h"
#include "preload/progress/gpu_queue.h"
#include "preload/progress/idle_claims.h"
#include "preload/progress/turns_of_others.h"

namespace cupti_exporter {

// `unspecific` is for an activity that is no cause of its own.
wire::IdleCause CauseOfActivity(Activity activity, wire::IdleCause unspecific);

// Finds when one GPU had nothing to do, and what the launching thread did meanwhile; see
// docs/how-it-measures.md#the-causes-of-idle-time. A *gap* lasts from one kernel launch of the
// process to the next. Calls come in order of time. It reads no clock, and one thread calls it.
class GpuGaps {
 public:
  // What holds for the whole job, and decides the cause of idle time that no stack explains.
  struct Phase {
    bool starting = true;
    bool tuning = false;  // It is timing candidates for its convolutions.
    bool stopped = false;
    bool trains = false;
  };

  struct Launch {
    Nanos time;
    Nanos duration;  // On this GPU, so 0 for another's.
    bool is_kernel;  // Or a graph.
    bool is_new;     // The job has never launched that kernel.
    Nanos own_work;  // The duration, less a collective's usual wait for other ranks.
  };

  explicit GpuGaps(Nanos now) : now_(now), gap_began_(now) {}

  void Enter(const Phase& phase);
  void Launched(const Launch& launch);
  void Called(const CallEdge& edge);
  // Returns whether the GPU was idle.
  bool Read(const SiteNotes::Reading& reading);
  void AdvanceTo(Nanos time);
  void SeeProbes(ProbeTally so_far) { turns_.SeeProbes(so_far, now_); }
  bool AsksForProbe() { return turns_.AsksForProbe(now_); }

  // Whether the job has waited since its latest kernel.
  bool has_waited() const { return has_waited_; }

  // Divides the idle time that was measured since the last call. `waits` are those since then too.
  wire::WindowT Settle(std::uint64_t measured, std::uint64_t waits);

  // If no other rank keeps it waiting. Waits vary too much to tell the future, and those of
  // start-up would make a queue of seconds.
  Nanos busy_until() const { return own_work_.busy_until(); }

  // Of those after start-up that have ended, but for checkpoints and compilation.
  Nanos longest_gap() const { return longest_gap_; }

 private:
  // Idle time, and the readings that fell into it.
  struct Pool {
    using Key = std::tuple<Activity, bool, bool, std::string, std::string>;  // As in the Reading.
    double idle = 0;
    std::map<Key, double> seen;

    double weight() const;
  };

  int& InCalls(CallKind kind) { return in_calls_[static_cast<std::size_t>(kind)]; }
  bool IsInStall() const;
  void SeeInStall(const Pool::Key& key);
  void EndGap(Nanos time, bool ends_in_new_kernel);
  void ClaimPool(Pool& pool, wire::IdleCause unspecific, bool in_stall);
  void ClaimGap(bool ends_in_new_code);
  void ClaimLatency();
  void ClaimPools();
  wire::IdleCause InPhase(wire::IdleCause cause) const;

  Phase phase_;
  GpuQueue queue_;
  GpuQueue own_work_;
  Nanos now_;
  std::array<int, 8> in_calls_{};  // By CallKind.
  Nanos copy_ended_ = 0;
  double latency_left_ = 0;

  Nanos gap_began_;
  std::uint32_t copies_in_gap_ = 0;
  double latency_in_gap_ = 0;
  double idle_in_gap_ = 0;
  double idle_until_reading_ = 0;  // The part of that before the gap's latest reading.
  bool saves_in_gap_ = false;
  double idle_since_launch_ = 0;
  Nanos longest_gap_ = 0;

  Pool gap_;  // The present one. The next two are the short and the long ones that have ended.
  Pool short_gaps_;
  Pool pauses_;
  std::optional<Pool::Key> hint_;  // Any reading of the present gap, for want of a regular one.
  std::uint64_t launches_ = 0;     // These three since the last Settle.
  std::uint64_t launches_on_idle_gpu_ = 0;
  SiteTotals copy_sites_;
  double sync_share_ = 0;
  bool has_worked_ = false;
  bool has_waited_ = false;

  TurnsOfOthers turns_;
  IdleClaims claims_;
};

}  // namespace cupti_exporter

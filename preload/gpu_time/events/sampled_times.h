#pragma once

#include "preload/gpu_time/events/governor.h"
#include "preload/gpu_time/events/launch_mix.h"
#include "preload/gpu_time/events/launch_timer.h"
#include "preload/gpu_time/events/uncertain_samples.h"
#include "preload/gpu_time/time_books.h"
#include "preload/state/process.h"
#include "preload/state/time_source.h"

namespace cupti_exporter {

// GPU times from exact launch counts and the launch timer's readings, in the governor's windows.
class SampledTimes final : public TimeSource {
 public:
  SampledTimes(Process& sampled, LaunchTimer& timer, TimeBooks& books);

  Nanos Tick() override;
  GpuTimeReport Settle(bool last) override;
  void Abandon() noexcept override { timer_.Stop(); }

 private:
  void Measure();
  Nanos cost() const;
  bool HasMeasuredMainWork(const GpuTimes& times) const;
  Estimator::Mixes TakeMixes(Nanos elapsed);
  GpuTimes AccountFor(Estimator::Period period);

  Process& process_;
  LaunchTimer& timer_;
  Governor governor_;
  Estimator& estimator_;
  GraphShares& graph_shares_;
  LaunchMix mix_{process_.counters};
  UncertainSamples resolver_;

  Nanos ticked_ = SteadyNow();
  Nanos settled_ = ticked_;
  Nanos quiet_until_ = ticked_;
  bool closed_since_settled_ = false;
  std::uint64_t ticked_samples_ = 0;
  Nanos ticked_cost_ = 0;
  std::uint64_t ticked_long_launches_ = 0;
  std::vector<Record> records_;
  std::vector<UncertainSample> uncertain_;
  Load ticked_load_;
  Load settled_load_;
  double calls_per_launch_ = 0;
  std::uint64_t waits_ = 0;
  RecordTally tally_;
  bool awaiting_ = false;
};

}  // namespace cupti_exporter

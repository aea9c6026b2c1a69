#pragma once

#include <memory>

#include "device/counter_plan.h"

namespace cupti_exporter {

// Hardware counters through CUPTI's PM sampling: Turing and later, with permission, and for one
// program at a time. It needs no context. Unlike CUPTI's tracing, it adds nothing to a launch.
class PmSampling final : public DeviceSource {
 public:
  // `library` is a dlopen handle, and CUDA must have been started. Extras that do not fit are left
  // out, with `extras_refused`.
  PmSampling(void* library, int cuda_ordinal, std::span<const std::string> extras);

  std::optional<Readings> Read() override;

  std::optional<Unavailable> shortfall() const override { return extras_refused_; }

  // Such as GH100. It leaves the counters alone.
  static std::string ChipOf(void* library, int cuda_ordinal);

 private:
  struct Release {
    decltype(&cuptiPmSamplingStop) stop_sampling;
    decltype(&cuptiPmSamplingDisable) disable_sampling;
    void operator()(CUpti_PmSampling_Object* sampler) const;
  };

  void Start();
  CUptiResult ClearSamples();
  void AddSamples(CounterSums& sums);

  void* library_;
  const ChipCounters chip_;
  CounterPlan plan_;
  std::optional<Unavailable> extras_refused_;
  std::vector<std::string> names_;
  std::vector<std::uint8_t> samples_;
  std::unique_ptr<CUpti_PmSampling_Object, Release> sampler_;
  bool first_sample_ = true;
};

}  // namespace cupti_exporter

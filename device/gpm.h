#pragma once

#include <memory>

#include "device/gpm_cycles.h"
#include "device/nvml.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

// Hardware counters through NVML's GPU performance monitoring: Hopper and later. It needs no
// privilege, and locks no other tool out.
class Gpm final : public DeviceSource {
 public:
  explicit Gpm(const DeviceTarget& target);

  std::optional<Readings> Read() override;

 private:
  struct FreeSample {
    void operator()(nvmlGpmSample_t sample) const;
  };
  using OwnedSample = std::unique_ptr<nvmlGpmSample_st, FreeSample>;

  nvmlReturn_t Take(nvmlGpmSample_t sample) const;
  std::optional<double> PeakDramRate() const;

  const NvmlSession nvml_;
  nvmlDevice_t gpu_;
  std::optional<unsigned> instance_;
  unsigned bus_bits_ = 0;  // 0 if unknown, as is an instance's part of the bus.
  OwnedSample earlier_;
  OwnedSample later_;
  Nanos taken_at_ = 0;
  GpmCycles cycles_;
};

}  // namespace cupti_exporter

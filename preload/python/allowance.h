#pragma once

#include <algorithm>

#include "snapshot/clock.h"

namespace cupti_exporter::python {

// CPU time that may be spent. It fills with the clock, up to a burst.
class Allowance {
 public:
  Allowance(double share, double burst) : share_(share), burst_(burst), left_(burst) {}

  void Pass(Nanos time, double spent) {
    left_ = std::clamp(left_ + share_ * static_cast<double>(time) - spent, -burst_, burst_);
  }
  bool any() const { return left_ > 0; }
  bool half_full() const { return left_ > burst_ / 2; }

 private:
  double share_;
  double burst_;
  double left_;
};

}  // namespace cupti_exporter::python

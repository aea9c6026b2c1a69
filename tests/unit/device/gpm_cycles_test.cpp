#include "device/gpm_cycles.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <utility>

#include "device/rated_peaks.h"

namespace cupti_exporter {
namespace {

// What a sample of driver 580 gained on an H100 in 0.3 s of training, at 43.8% by arithmetic.
TEST(GpmCycles, AreFoundWhereverTheyLieButOnlyBehindTheirTime) {
  constexpr double kTensorActive = 0.52340921252959184;
  const GpmWords earlier{};
  GpmWords later{};
  for (const auto& [at, gain] : {std::pair<int, std::uint64_t>{1, 300146688},
                                 {20, 99024},
                                 {21, 300146688},
                                 {22, 59841866070},
                                 {24, 54454275413},
                                 {26, 19817752803},
                                 {36, 31321783996},
                                 {40, 31321782974}}) {
    later.at(at) = gain;
  }
  const double rated = RatedPeakOf("NVIDIA H100 80GB HBM3").value_or(RatedPeak{}).cycles;
  for (int moved = 0; moved < 3; ++moved) {
    const double cycles = GpmCycles().Between(earlier, later, kTensorActive, 0.253).value_or(0);
    EXPECT_NEAR(kTensorActive * cycles / rated, 0.438, 0.01);
    std::ranges::rotate(later, later.end() - 3);
  }
  EXPECT_FALSE(GpmCycles().Between(earlier, later, kTensorActive, 1));
  EXPECT_FALSE(GpmCycles().Between(earlier, later, kTensorActive + 1e-9, 0.253));
  EXPECT_FALSE(GpmCycles().Between(earlier, later, 0, 0.253));
  EXPECT_FALSE(GpmCycles().Between(later, later, kTensorActive, 0.1));
}

// The gains below are from an H100 with driver 580, under matrix products.
class GpmPeriods : public testing::Test {
 protected:
  static constexpr double kHalfAPercent = 7;

  double Megahertz(std::uint64_t time, std::uint64_t cycles, std::uint64_t tensor_cycles,
                   std::uint64_t memory_cycles) {
    GpmWords later{};
    later[1] = later[21] = time;
    later[22] = cycles;
    later[36] = tensor_cycles;
    later[86] = memory_cycles;
    const double active = static_cast<double>(tensor_cycles) / static_cast<double>(cycles);
    return cycles_.Between({}, later, active, 0.25).value_or(0) / 132e6;
  }

 private:
  GpmCycles cycles_;
};

TEST_F(GpmPeriods, OneMoreThanTheTimeSaysDoesNotRaiseTheClock) {
  EXPECT_NEAR(Megahertz(300094304, 55777581580, 50187585264, 245521562), 1408, kHalfAPercent);
  EXPECT_NEAR(Megahertz(312256288, 73090541608, 65767054358, 327396491), 1384, kHalfAPercent);
  EXPECT_NEAR(Megahertz(200687872, 36729276794, 31296792114, 163668740), 1391, kHalfAPercent);
}

TEST_F(GpmPeriods, ALateCollectionDoesNotMoveTheClock) {
  EXPECT_NEAR(Megahertz(300108096, 55607696564, 50034367978, 245542209), 1404, kHalfAPercent);
  EXPECT_NEAR(Megahertz(206970432, 37256681938, 33513714502, 163675333), 1411, kHalfAPercent);
  EXPECT_NEAR(Megahertz(294158144, 56513015846, 47734657982, 245550703), 1427, kHalfAPercent);
}

// The second sample is made up: its SMs did just the cycles of four of the first one's periods.
TEST_F(GpmPeriods, AClockThatTrulyRisesIsNotTakenForOneMore) {
  EXPECT_NEAR(Megahertz(300094304, 55777581580, 50187585264, 245521562), 1408, kHalfAPercent);
  EXPECT_NEAR(Megahertz(300094304, 74370108773, 33426486623, 245521562), 1877, kHalfAPercent);
}

}  // namespace
}  // namespace cupti_exporter

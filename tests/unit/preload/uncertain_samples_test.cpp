// Samples that were too uncertain to keep must not leave the mean to those that were kept.
#include <gtest/gtest.h>

#include "tests/unit/preload/simulated_gpu.h"

namespace cupti_exporter {
namespace {

constexpr Nanos kShort = 5 * kMillisecond;
constexpr Nanos kLong = 15 * kMillisecond;

class UncertainSamplesTest : public testing::Test {
 protected:
  void Keep(Nanos duration) { gpu_.Launch(kernel_, duration, SimulatedGpu::kInWindow); }
  void Lose(Nanos duration, Nanos slack) {
    gpu_.LaunchUncertain(kernel_, duration, std::max<Nanos>(duration - slack, 0), duration + slack);
  }

  // Each second has 40 rounds, of which the first 20 are in a window.
  template <typename Round>
  double SecondsOfShortAndLong(Round timed_round) {
    for (int second = 0; second < 10; ++second) {
      for (int round = 0; round < 20; ++round) timed_round(round);
      gpu_.LaunchMany(kernel_, kShort, 20, 0);
      gpu_.LaunchMany(kernel_, kLong, 20, 0);
      gpu_.PassSeconds(1);
    }
    return gpu_.Seconds(kernel_);
  }

  SimulatedGpu gpu_;
  const ShapeId kernel_ = gpu_.Kernel(1);
};

TEST_F(UncertainSamplesTest, HalfOfTheShortLaunchesAreLost) {
  const double seconds = SecondsOfShortAndLong([&](int round) {
    round % 2 == 0 ? Keep(kShort) : Lose(kShort, 3 * kMillisecond);
    Keep(kLong);
  });
  EXPECT_NEAR(seconds, 8, 0.02);  // The kept samples alone give 9.3.
  EXPECT_NEAR(gpu_.BusySeconds(), 8, 0.02);
  const auto& histogram = gpu_.estimator.Totals().gpus.at(0).kernel_durations;
  EXPECT_NEAR(histogram[DurationBucket(kShort)], 400, 2);
}

TEST_F(UncertainSamplesTest, AllShortLaunchesAreLost) {
  const double seconds = SecondsOfShortAndLong([&](int) {
    Lose(kShort, kMillisecond / 2);
    Keep(kLong);
  });
  EXPECT_NEAR(seconds, 8.2, 0.02);  // At their upper bound. The kept samples alone give 12.
}

TEST_F(UncertainSamplesTest, BoundsThatSayNothingChangeNothing) {
  const double seconds = SecondsOfShortAndLong([&](int round) {
    for (const Nanos duration : {kShort, kLong})
      round % 4 == 0 ? Keep(duration) : Lose(duration, kSecond);
  });
  EXPECT_NEAR(seconds, 8, 0.08);
}

TEST_F(UncertainSamplesTest, ARareLongLaunchDoesNotPriceTheManyThatWereLost) {
  Keep(kMicrosecond);
  Keep(kMicrosecond);
  Keep(2 * kMillisecond);
  for (int launch = 0; launch < 1000; ++launch) Lose(kMicrosecond, 10 * kMicrosecond);
  gpu_.PassSeconds(1);
  EXPECT_NEAR(gpu_.Seconds(kernel_), 3.002e-3, 1e-9);
}

TEST_F(UncertainSamplesTest, BoundsThatMissByTheErrorOfAKeptSampleStillMatchIt) {
  Keep(2000);
  Keep(2000);
  gpu_.LaunchUncertain(kernel_, 2000, 500, 900);
  gpu_.PassSeconds(1);
  EXPECT_NEAR(gpu_.Seconds(kernel_), 6e-6, 1e-9);
}

TEST_F(UncertainSamplesTest, AColdFirstRunIsNotCopied) {
  Keep(kLong);
  for (int launch = 0; launch < 8; ++launch) Lose(kShort, kSecond);
  Keep(kShort);
  gpu_.PassSeconds(1);
  EXPECT_NEAR(gpu_.Seconds(kernel_), 0.06, 1e-9);
}

TEST_F(UncertainSamplesTest, AShapeWithNoKeptSampleStillHasNoTime) {
  Lose(kShort, kMillisecond);
  gpu_.PassSeconds(1);
  EXPECT_EQ(gpu_.estimator.Totals().shapes.at(kernel_).count, 0);
}

TEST_F(UncertainSamplesTest, AShapeWithOnlyUncertainSamplesLatelyAsksForMore) {
  for (int launch = 0; launch < 40; ++launch) Keep(kLong);
  gpu_.PassSeconds(1);
  EXPECT_EQ(gpu_.estimator.Wanted(kernel_), 0);
  for (int launch = 0; launch < 40; ++launch) Lose(kLong, kSecond);
  gpu_.PassSeconds(1);
  EXPECT_GT(gpu_.estimator.Wanted(kernel_), 0);
}

}  // namespace
}  // namespace cupti_exporter

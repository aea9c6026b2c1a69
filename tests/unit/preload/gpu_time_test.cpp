// From records and launch counts to totals of GPU time.
#include <gtest/gtest.h>

#include <random>

#include "tests/unit/preload/simulated_gpu.h"

namespace cupti_exporter {
namespace {

TEST(BusyTime, AgreesWithBruteForce) {
  std::mt19937 random(1);
  const auto below = [&](Nanos bound) { return static_cast<Nanos>(random()) % bound; };
  BusyTime busy;
  std::vector<bool> covered(100'100);
  for (int batch = 0; batch < 500; ++batch) {
    std::vector<BusyTime::Span> spans(below(20));
    Nanos gained = 0;
    for (BusyTime::Span& span : spans) {
      span.start = below(100'000);
      span.end = span.start + below(60);
      for (Nanos at = span.start; at < span.end; ++at) {
        gained += covered[at] ? 0 : 1;
        covered[at] = true;
      }
    }
    ASSERT_EQ(busy.Add(spans), gained) << batch;
  }
}

TEST(BusyTime, RemembersHowBusyMergedStretchesWere) {
  BusyTime busy;
  std::vector<BusyTime::Span> spans;
  for (Nanos start = 0; start < 1'000'000; start += 10) spans.push_back({start, start + 3});
  EXPECT_EQ(busy.Add(spans), 300'000);
  EXPECT_EQ(busy.Add({{0, 1'000'000}}), 700'000);
}

struct EstimatorTest : testing::Test, SimulatedGpu {
  ShapeId kernel = Kernel(1);
};

TEST_F(EstimatorTest, AccountsNoFasterThanTheGpuRunsWhenTheCpuIsAhead) {
  LaunchMany(kernel, kMillisecond, 5000, 20);
  for (int second = 1; second <= 7; ++second) {
    PassSeconds(1);
    EXPECT_NEAR(Seconds(kernel), std::min(second, 5), 0.01);
    EXPECT_NEAR(BusySeconds(), std::min(second, 5), 0.01);
  }
}

TEST_F(EstimatorTest, KeepsTheBusyTimeOfAQueueOfHalfAMinute) {
  LaunchMany(kernel, 100 * kMillisecond, 300, 5);
  PassSeconds(31);
  EXPECT_NEAR(Seconds(kernel), 30, 0.3);
  EXPECT_NEAR(BusySeconds(), 30, 0.9);
}

TEST_F(EstimatorTest, KeepsTheBusyTimeOfAQueueWhileTheJobWaitsForAnotherStream) {
  LaunchMany(kernel, 10 * kMillisecond, 800, 5);
  for (int second = 0; second < 9; ++second) Pass({kSecond, false, false, true, false});
  EXPECT_NEAR(Seconds(kernel), 8, 0.08);
  EXPECT_NEAR(BusySeconds(), 8, 0.24);
}

TEST_F(EstimatorTest, KeepsAMeanForEachSizeOfAName) {
  const ShapeId large = Kernel(1, 1 << 20);
  for (int second = 0; second < 10; ++second) {
    LaunchMany(kernel, 10 * kMicrosecond, 10'000, 500);
    LaunchMany(large, 5 * kMillisecond, 100, 1);
    PassSeconds(1);
  }
  EXPECT_NEAR(Seconds(kernel), 1, 1e-6);
  EXPECT_NEAR(Seconds(large), 5, 1e-6);
  EXPECT_NEAR(BusySeconds(), 6, 1e-6);
  EXPECT_EQ(estimator.Totals().gpus.at(0).kernel_durations[DurationBucket(5 * kMillisecond)],
            1000U);
}

TEST_F(EstimatorTest, BlockingCallsCapTheTimeOnlyIfTheyCoverEveryLaunch) {
  const ShapeId partly = Kernel(2);
  const ShapeId waiting = Kernel(3);
  for (const ShapeId shape : {kernel, partly, waiting}) {
    LaunchMany(shape, 3 * kMillisecond, 10, 10);
    LaunchMany(shape, kMillisecond, 90, 0);
  }
  Estimator::Period period{kSecond, false, false, false, false};
  period.blocking_calls = {{kernel, {100, 120 * kMillisecond}},
                           {partly, {99, 119 * kMillisecond}},
                           {waiting, {100, 900 * kMillisecond}}};
  Pass(period);
  EXPECT_NEAR(Seconds(kernel), 0.12, 1e-6);
  EXPECT_NEAR(Seconds(partly), 0.3, 1e-6);
  EXPECT_NEAR(Seconds(waiting), 0.3, 1e-6);
}

TEST_F(EstimatorTest, AsksForEveryLaunchOfARareLongKernel) {
  Launch(kernel, 2 * kSecond, kExtra);
  for (const Nanos seconds : {1, 5, 3}) {
    PassSeconds(20);
    Launch(kernel, seconds * kSecond, estimator.Wanted(kernel) > 0 ? kExtra : kUntimed);
  }
  PassSeconds(20);
  EXPECT_NEAR(Seconds(kernel), 11, 1e-6);
  EXPECT_NEAR(BusySeconds(), 11, 0.33);
}

TEST_F(EstimatorTest, FollowsLongWorkThatSlowsDownWhileEveryWindowMissesIt) {
  const ShapeId slight = Kernel(2);
  LaunchMany(slight, 10 * kMicrosecond, 100, 50);
  LaunchMany(kernel, kMillisecond, 700, 50);
  for (int second = 0; second < 10; ++second) {
    PassSeconds(1);
    const int wanted = estimator.Wanted(kernel);
    for (int launch = 0; launch < 700; ++launch)
      Launch(kernel, 1200 * kMicrosecond, launch < wanted ? kExtra : kUntimed);
    LaunchMany(slight, 10 * kMicrosecond, 100, 0);
    EXPECT_EQ(estimator.Wanted(slight), 0);
  }
  EXPECT_NEAR(estimator.MeanDurationOf(kernel), 1200 * kMicrosecond, 10 * kMicrosecond);
}

TEST_F(EstimatorTest, CountsOverlappingStreamsOnceInBusyTime) {
  const ShapeId beside = Kernel(2);
  for (int second = 0; second < 10; ++second) {
    LaunchMany(kernel, kMillisecond, 700, 10, 0);
    LaunchMany(beside, 100 * kMicrosecond, 7000, 100, 1);
    PassSeconds(1);
  }
  EXPECT_NEAR(Seconds(kernel), 7, 1e-6);
  EXPECT_NEAR(Seconds(beside), 7, 1e-6);
  EXPECT_NEAR(BusySeconds(), 7, 1e-6);
}

TEST_F(EstimatorTest, AccountsForAShortJobAtItsEndAndGuessesNoDuration) {
  const ShapeId never_timed = Kernel(2);
  LaunchMany(kernel, 100 * kMicrosecond, 2000, 16);
  LaunchMany(never_timed, kMicrosecond, 7, 0);
  Pass({300 * kMillisecond, false, false, false, true});
  EXPECT_NEAR(Seconds(kernel), 0.2, 1e-6);
  EXPECT_EQ(Seconds(never_timed), 0);
  EXPECT_EQ(estimator.Totals().unaccounted, 7U);
  EXPECT_GT(estimator.Wanted(never_timed), 0);
}

TEST_F(EstimatorTest, ReplacesAnEstimateByALateRecord) {
  LaunchMany(kernel, 100 * kMillisecond, 2, 2);
  PassSeconds(1);
  Launch(kernel, 2500 * kMillisecond, kInWindow);
  PassSeconds(1);
  EXPECT_NEAR(Seconds(kernel), 0.3, 1e-6);
  PassSeconds(2);
  EXPECT_NEAR(Seconds(kernel), 2.7, 1e-6);
  EXPECT_NEAR(BusySeconds(), 2.7, 1e-6);
  EXPECT_EQ(estimator.Totals().shapes[kernel].count, 3U);
}

TEST_F(EstimatorTest, EstimatesALostSampleThoughTheWindowStaysOpenAndTheJobRests) {
  Launch(kernel, kMillisecond, kUntimed);
  Pass({kSecond, false, false, true, false});
  Launch(kernel, kMillisecond, kInWindow);
  Pass({kSecond, true, false, true, false});
  Pass({kSecond, true, false, false, false, kSecond});
  EXPECT_NEAR(Seconds(kernel), 0.002, 1e-9);
  EXPECT_NEAR(BusySeconds(), 0.002, 1e-9);
  EXPECT_EQ(estimator.Totals().unaccounted, 0U);
}

TEST_F(EstimatorTest, EstimatesNoLaunchWhoseRecordIsToCome) {
  Launch(kernel, 100 * kMillisecond, kInWindow);
  Launch(kernel, 3500 * kMillisecond, kInWindow);
  for (int second = 0; second < 3; ++second) Pass({kSecond, true, false, false, false});
  EXPECT_NEAR(Seconds(kernel), 0.1, 1e-9);
}

TEST_F(EstimatorTest, NeverLowersATotal) {
  std::mt19937 random(1);
  const auto one_in = [&](unsigned odds) { return random() % odds == 0; };
  Launch(kernel, 1, kInWindow);
  PassSeconds(1);
  for (int period = 0; period < 1000; ++period) {
    const GpuTimes before = estimator.Totals();
    for (auto left = random() % 30; left > 0; --left) {
      const Nanos duration = kMicrosecond << random() % 20;
      const ShapeId shape = Kernel(random() % 4);
      Launch(shape, duration, Timing(left % 3), one_in(2) ? 1 : 0);
    }
    Pass({kSecond / 2, one_in(4), false, one_in(3), false});
    const GpuTimes& after = estimator.Totals();
    for (std::size_t id = 0; id < before.shapes.size(); ++id) {
      ASSERT_GE(after.shapes[id].total_ns, before.shapes[id].total_ns);
    }
    ASSERT_GE(after.gpus.at(0).busy_ns, before.gpus.at(0).busy_ns);
    for (std::size_t bucket = 0; bucket < kDurationBuckets; ++bucket) {
      ASSERT_GE(after.gpus.at(0).kernel_durations[bucket],
                before.gpus.at(0).kernel_durations[bucket]);
    }
  }
}

}  // namespace
}  // namespace cupti_exporter

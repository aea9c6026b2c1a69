#include "preload/gpu_time/events/launch_mix.h"

#include <gtest/gtest.h>

#include "tests/unit/preload/simulated_gpu.h"

namespace cupti_exporter {
namespace {

// A step of ten layers, each with a norm and two products, and then a head. One kernel does all the
// products.
struct LaunchMixTest : testing::Test, SimulatedGpu {
  void Launch(ShapeId shape, Nanos duration, bool timed) {
    const std::uint64_t position = thread.launches.Get();
    const bool sought = LaunchMix::Search::Advance(shapes.hints(shape), thread);
    sought_launches += sought ? 1 : 0;
    const Timing timing = timed ? kInWindow : sought && keeps_sought ? kExtra : kUntimed;
    if (timing != kUntimed)
      records.push_back({0, duration, shape, 0, !timed, 0, &thread, position});
    thread.Launched(shape, 0);
    SimulatedGpu::Launch(shape, duration, timing);
  }

  // Returns the seconds of the products. The window covers the first `timed_layers` of one step.
  double Train(int seconds, int timed_layers, Nanos first, Nanos second, Nanos head) {
    const double before = estimator.MeanDurationOf(product) > 0 ? Seconds(product) : 0;
    for (; seconds > 0; --seconds) {
      for (int step = 0; step < 100; ++step) {
        for (int layer = 0; layer < 10; ++layer) {
          const bool timed = step == 50 && layer < timed_layers;
          Launch(norm, 5 * kMicrosecond, timed);
          Launch(product, first * kMicrosecond, timed);
          Launch(product, second * kMicrosecond, timed);
        }
        Launch(norm, 5 * kMicrosecond, false);
        Launch(product, head * kMicrosecond, step == 50 && timed_layers == 10);
        Launch(loss, 5 * kMicrosecond, false);
      }
      for (const Record& record : std::exchange(records, {})) mix.Measure(record);
      period = mix.Take(kSecond);
      const LaunchMix::Searches begun = mix.SearchesAt(++wall_second * kSecond);
      for (const auto& [shape, search] : begun) search.Begin(shapes.hints(shape));
      if (!begun.empty()) searched_at.push_back(wall_second);
      Pass({kSecond, false, false, false, false, 0, period.mixes});
    }
    return Seconds(product) - before;
  }

  const ShapeId norm = Kernel(1), product = Kernel(2), loss = Kernel(3);
  CounterBlocks threads;
  Counters& thread = *threads.Take();
  LaunchMix mix{threads};
  std::vector<Record> records;
  LaunchMix::Period period;
  bool keeps_sought = true;
  int sought_launches = 0;
  int wall_second = 1000;
  std::vector<int> searched_at;
};

TEST_F(LaunchMixTest, SeeksAProblemThatNoWindowMeets) {
  Train(2, 3, 30, 70, 600);
  EXPECT_NEAR(Train(10, 3, 30, 70, 600), 10 * 100 * 1600e-6, 0.005);
  EXPECT_EQ(searched_at, std::vector{1001});
  EXPECT_LE(sought_launches, 21);  // One step's products.
}

TEST_F(LaunchMixTest, SeeksAgainWhatTheWindowsNoLongerMeet) {
  Train(1, 10, 30, 70, 600);
  Train(200, 3, 30, 70, 900);
  EXPECT_NEAR(Train(10, 3, 30, 70, 900), 10 * 100 * 1900e-6, 0.02);
}

TEST_F(LaunchMixTest, AllRanksSearchAtOnceAfterTheFirstFewTimes) {
  Train(600, 3, 30, 70, 600);
  ASSERT_GT(searched_at.size(), 15U);
  for (const int second : std::span(searched_at).subspan(4)) EXPECT_EQ(second % 30, 0);
}

TEST_F(LaunchMixTest, SeeksEverMoreRarelyWhatLosesItsSamples) {
  keeps_sought = false;
  Train(4, 3, 30, 70, 600);
  EXPECT_EQ(searched_at, (std::vector{1001, 1002, 1004}));
  Train(600, 3, 30, 70, 600);
  EXPECT_LE(searched_at.size(), 7U);
}

TEST_F(LaunchMixTest, DoesNotSeekWhatHasRunOnce) {
  Train(2, 10, 30, 70, 600);
  searched_at.clear();
  for (const ShapeId shape : {loss, loss, product, loss, loss}) Launch(shape, 0, false);
  Train(2, 10, 30, 70, 600);
  EXPECT_TRUE(searched_at.empty());
}

TEST_F(LaunchMixTest, ItsPartsAddUpToTheShapesTime) {
  Train(2, 10, 30, 70, 600);
  double all = 0;
  for (const SiteNotes::Part& part : period.parts) all += part.ns;
  EXPECT_NEAR(all, 100 * 1600e3, 1e3);
}

TEST_F(LaunchMixTest, PricesEachProblemByItselfWhateverTheWindowsMeet) {
  Train(1, 10, 30, 70, 600);
  EXPECT_NEAR(Train(20, 3, 30, 70, 600), 20 * 100 * 1600e-6, 0.02);
}

TEST_F(LaunchMixTest, ForgetsAColdFirstRun) {
  for (const ShapeId shape : {loss, norm}) Launch(shape, 0, false);
  Launch(product, 5 * kMillisecond, true);
  Launch(product, 0, false);
  Train(2, 10, 30, 70, 600);
  EXPECT_NEAR(Train(5, 3, 30, 70, 600), 5 * 100 * 1600e-6, 0.005);
}

TEST_F(LaunchMixTest, FollowsAProblemThatBecomesSlower) {
  Train(5, 10, 30, 70, 600);
  Train(15, 10, 30, 140, 600);
  EXPECT_NEAR(Train(10, 10, 30, 140, 600), 10 * 100 * 2300e-6, 0.02);
}

TEST_F(LaunchMixTest, LeavesWorkThatIsAlikeToThePlainMean) {
  Train(2, 10, 50, 55, 50);
  Train(20, 3, 60, 60, 60);
  EXPECT_NEAR(Train(1, 3, 60, 60, 60), 100 * 21 * 60e-6, 1e-4);
}

}  // namespace
}  // namespace cupti_exporter

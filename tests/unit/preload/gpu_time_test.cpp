// From records and launch counts to totals of GPU time.
#include <gtest/gtest.h>

#include <random>

#include "preload/gpu_time/events/graph_shares.h"
#include "preload/gpu_time/events/launch_mix.h"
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

// A step of ten layers, each with a norm and two products, and then a head. One kernel does all the
// products.
struct LaunchMixTest : testing::Test, SimulatedGpu {
  void Launch(ShapeId shape, Nanos duration, bool timed) {
    const std::uint64_t position = thread.launches.Get();
    LaunchMix::Search& search = searches[shape];
    const bool sought =
        search.launches > 0 && (search.sought & LaunchMix::LeadOf(thread, position)) != 0;
    if (search.launches > 0) --search.launches;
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
      const std::map<ShapeId, LaunchMix::Search> begun = mix.SearchesAt(++wall_second * kSecond);
      for (const auto& [shape, search] : begun) searches[shape] = search;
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
  std::map<ShapeId, LaunchMix::Search> searches;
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

// Kernel 1 takes 10 µs outside the graph and kernel 2 takes 30 µs. Kernel 3 runs only inside it.
struct GraphSharesTest : testing::Test, SimulatedGpu {
  ShapeId Node(std::uint32_t name) {
    return shapes.Id({Shape::Kind::kKernel, 0, 1, true, shapes.NameId(std::to_string(name))});
  }

  GpuTimes Replayed100Times(Nanos duration) {
    LaunchMany(Kernel(1), 10 * kMicrosecond, 2, 2);
    LaunchMany(Kernel(2), 30 * kMicrosecond, 2, 2);
    GraphShares shares(shapes);
    for (const int launches : {60, 0, 40}) {
      LaunchMany(graph, duration, launches, 5);
      PassSeconds(1);
      shares.Divide(graph, contents, in_twin, estimator, estimator.Totals().shapes[graph]);
    }
    GpuTimes times;
    shares.AddTo(times);
    return times;
  }

  const ShapeId graph = shapes.Id({Shape::Kind::kGraph, 0, 4, false, 1});
  GraphContents contents{{Node(1), 10}, {Node(2), 11}};  // 430 µs, with 20 gaps.
  NodeMeans in_twin;
};

TEST_F(GraphSharesTest, GivesTheGapsToNoKernel) {
  const GpuTimes times = Replayed100Times(450 * kMicrosecond);
  EXPECT_EQ(times.shapes[Node(1)].total_ns, 1000 * 10'000U);
  EXPECT_EQ(times.shapes[Node(2)].total_ns, 1100 * 30'000U);
  EXPECT_EQ(times.shapes[Node(2)].count, 1100U);
  EXPECT_TRUE(times.undivided.empty());
}

TEST_F(GraphSharesTest, TakesWhatIsTooLongForGapsAsSlowerKernels) {
  const GpuTimes times = Replayed100Times((430 + 30 + 43) * kMicrosecond);
  EXPECT_EQ(times.shapes[Node(1)].total_ns, 1000 * 11'000U);
  EXPECT_EQ(times.shapes[Node(2)].total_ns, 1100 * 33'000U);
}

TEST_F(GraphSharesTest, ShortensKernelsThatWereSlowerInTheWarmUp) {
  EXPECT_EQ(Replayed100Times(387 * kMicrosecond).shapes[Node(1)].total_ns, 1000 * 9'000U);
}

TEST_F(GraphSharesTest, KeepsTheTimeOfAnUnknownKernelFromTheOthers) {
  contents[Node(3)] = 1;
  const GpuTimes times =
      Replayed100Times(430 * kMicrosecond + 21 * Nanos{1500} + 100 * kMicrosecond);
  EXPECT_EQ(times.shapes[Node(1)].total_ns, 1000 * 10'000U);
  EXPECT_EQ(times.shapes[Node(3)].count, 0U);
  EXPECT_EQ(times.undivided.at(graph).total_ns, 100 * 100'000U);
}

TEST_F(GraphSharesTest, DoesSoEvenIfTheOthersColdTimesWouldFillTheGraph) {
  contents[Node(3)] = 1;
  shapes.hints(Kernel(3)).rough_ns = 70 * kMicrosecond;
  const GpuTimes times = Replayed100Times(400 * kMicrosecond);
  EXPECT_EQ(times.shapes[Node(1)].total_ns, 1000 * 8'000U);
  EXPECT_EQ(times.shapes[Node(3)].count, 0U);
  EXPECT_EQ(times.undivided.at(graph).total_ns, 100 * 56'000U);
}

TEST_F(GraphSharesTest, PrefersATwinToTheWarmUpAndLeavesItsOtherNodesWithTheGraph) {
  contents[Node(3)] = 1;
  in_twin = {{{Node(1), 20 * kMicrosecond}, {Node(3), 800 * kMicrosecond}}, 2 * kMillisecond};
  const GpuTimes times = Replayed100Times(1800 * kMicrosecond);
  EXPECT_EQ(times.shapes[Node(1)].total_ns, 1000 * 18'000U);
  EXPECT_EQ(times.shapes[Node(2)].total_ns, 0U);
  EXPECT_EQ(times.shapes[Node(3)].total_ns, 100 * 720'000U);
  EXPECT_EQ(times.undivided.at(graph).total_ns, 100 * 900'000U);
}

TEST_F(GraphSharesTest, LeavesTimeWithTheGraphThatMeanDurationsDoNotExplain) {
  const GpuTimes times = Replayed100Times(5 * kMillisecond);
  EXPECT_EQ(times.shapes[Node(2)].total_ns, 0U);
  EXPECT_EQ(times.undivided.at(graph).total_ns, 500'000'000U);
  EXPECT_EQ(times.undivided.at(graph).count, 100U);
}

TEST_F(GraphSharesTest, LeavesTheTimeOfUnknownContentsWithTheGraph) {
  contents.clear();
  EXPECT_EQ(Replayed100Times(kMillisecond).undivided.at(graph).total_ns, 100'000'000U);
}

}  // namespace
}  // namespace cupti_exporter

#include "preload/gpu_time/events/node_times.h"

#include <gmock/gmock.h>

namespace cupti_exporter {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(NodeTimes, LeavesOutWhatTheEventsTake) {
  NodeTimes times({7, std::nullopt, 7, 8});
  EXPECT_EQ(times.Means().total, 0);
  times.Add(std::vector<Nanos>{103'000, 53'000, 303'000, 2'900, 1'600}, {});
  EXPECT_THAT(times.Means().by_shape, ElementsAre(Pair(7, 200'000), Pair(8, 1'000)));
  EXPECT_EQ(times.Means().total, 451'000);
}

TEST(NodeTimes, IgnoresAnotherProcesssTurn) {
  NodeTimes times({7});
  const auto after = [&](Nanos reading) {
    times.Add(std::vector<Nanos>{reading + 1'400, 0}, {});
    return times.Means().total;
  };
  after(50'000);
  EXPECT_EQ(after(2'050'000), 50'000);
  EXPECT_EQ(after(52'000), 52'000);
}

// Modelled on a step of JAX on Hopper GPUs. Its first two kernels take 1.0 and 1.2 µs.
class StepOfJax : public testing::Test {
 protected:
  void Launch(Nanos first, Nanos second, std::size_t events_passed) {
    std::vector<Nanos> intervals{first, second, 361'300, 4'200};
    intervals.resize(kNodes, 52'000);
    intervals.push_back(1'300);
    times_.Add(intervals, {.call = 145'000, .events_passed = events_passed});
  }

  static constexpr std::size_t kNodes = 27;
  NodeTimes times_{[] {
    std::vector<std::optional<ShapeId>> shapes{0, 1, 2, 3};
    shapes.resize(kNodes);
    return shapes;
  }()};
};

TEST_F(StepOfJax, NodesThatMayHaveWaitedForTheHostGetNoMean) {
  Launch(9'100, 5'700, 3);
  Launch(21'700, 14'700, 3);
  EXPECT_THAT(times_.Means().by_shape, ElementsAre(Pair(2, 358'600), Pair(3, 1'500)));
  EXPECT_EQ(times_.Means().total, 1'850 + 1'000 + 358'600 + 1'500 + 23 * 49'300);
}

TEST_F(StepOfJax, OneLaunchBehindOtherWorkGivesThemTheirMeans) {
  Launch(9'100, 5'700, 3);
  Launch(4'200, 4'500, 0);
  Launch(9'100, 5'700, 3);
  EXPECT_THAT(times_.Means().by_shape,
              ElementsAre(Pair(0, 1'500), Pair(1, 1'800), Pair(2, 358'600), Pair(3, 1'500)));
}

TEST(NodeTimes, TrustsShortNodesOnceTheHostIsAheadAndNotWhileTheGpuKeepsUp) {
  const auto means_of = [](Nanos reading, std::size_t events_passed) {
    std::vector<std::optional<ShapeId>> shapes(40);
    for (ShapeId id = 0; id < 40; ++id) shapes[id] = id;
    NodeTimes times(shapes);
    std::vector<Nanos> intervals(40, reading);
    intervals.push_back(1'300);
    times.Add(intervals, {.call = 200'000, .events_passed = events_passed});
    return times.Means().by_shape.size();
  };
  EXPECT_EQ(means_of(20'000, 10), 39U);
  EXPECT_EQ(means_of(5'000, 40), 0U);
}

}  // namespace
}  // namespace cupti_exporter

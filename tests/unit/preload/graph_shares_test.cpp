#include "preload/gpu_time/events/graph_shares.h"

#include <gtest/gtest.h>

#include "tests/unit/preload/simulated_gpu.h"

namespace cupti_exporter {
namespace {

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

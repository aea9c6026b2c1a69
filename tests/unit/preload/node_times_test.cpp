#include "preload/gpu_time/events/node_times.h"

#include <gmock/gmock.h>

namespace cupti_exporter {
namespace {

using testing::ElementsAre;
using testing::Pair;

TEST(NodeTimes, LeavesOutWhatTheEventsTake) {
  NodeTimes times({7, std::nullopt, 7, 8});
  EXPECT_EQ(times.Means().total, 0);
  times.Add(std::vector<Nanos>{103'000, 53'000, 303'000, 2'900, 1'600});
  EXPECT_THAT(times.Means().by_shape, ElementsAre(Pair(7, 200'000), Pair(8, 1'000)));
  EXPECT_EQ(times.Means().total, 451'000);
}

TEST(NodeTimes, IgnoresAnotherProcesssTurn) {
  NodeTimes times({7});
  const auto after = [&](Nanos reading) {
    times.Add(std::vector<Nanos>{reading + 1'400, 0});
    return times.Means().total;
  };
  after(50'000);
  EXPECT_EQ(after(2'050'000), 50'000);
  EXPECT_EQ(after(52'000), 52'000);
}

}  // namespace
}  // namespace cupti_exporter

// The launch log: which launches are stamped, and what their times and order then are.
#include "preload/progress/launch_log.h"

#include <gtest/gtest.h>

#include "preload/progress/pauses.h"

namespace cupti_exporter {
namespace {

struct LaunchLogTest : testing::Test {
  CounterBlocks counters;
  LaunchStamps stamps;
  const Nanos start = SteadyNow();
  LaunchLog log{counters, stamps};

  static std::vector<ShapeId> StampedOf(const std::vector<LoggedLaunch>& launches) {
    std::vector<ShapeId> shapes;
    for (const LoggedLaunch& launch : launches) {
      if (launch.stamped) shapes.push_back(launch.shape);
    }
    return shapes;
  }
};

TEST_F(LaunchLogTest, MergesThreadsInOrderAtEveryStrideAndReadsEachLaunchOnce) {
  const std::array threads = {counters.Take(), counters.Take()};
  for (const std::uint32_t stride : {1, 2, 16}) {
    stamps.Restart(stride);
    for (ShapeId shape = 0; shape < 100; ++shape) {
      stamps.Log(*threads[shape % 11 < 6 ? 0 : 1], shape, false);
      for (const Nanos until = SteadyNow() + 5 * kMicrosecond; SteadyNow() < until;) {
      }
    }
    const std::vector<LoggedLaunch> launches = log.Read();
    ASSERT_EQ(launches.size(), 100U);
    for (ShapeId shape = 0; shape < 100; ++shape) EXPECT_EQ(launches[shape].shape, shape) << stride;
    EXPECT_TRUE(std::ranges::is_sorted(launches, {}, &LoggedLaunch::time));
    EXPECT_GE(launches.front().time, start);
    EXPECT_LE(launches.back().time, SteadyNow());
    EXPECT_TRUE(log.Read().empty());
  }
}

TEST_F(LaunchLogTest, KeepsTheLatestOfAThreadThatOutrunsIt) {
  Counters& thread = *counters.Take();
  for (std::size_t at = 0; at < 3 * Counters::kLogEntries; ++at) stamps.Log(thread, 1);
  stamps.Log(thread, 2);
  const auto& launches = log.Read();
  EXPECT_LT(launches.size(), Counters::kLogEntries);
  EXPECT_EQ(launches.back().shape, 2U);
}

TEST_F(LaunchLogTest, StampsTheFirstTheWantedAndOneInEachStride) {
  Counters& thread = *counters.Take();
  stamps.Log(thread, 0);
  log.Read();
  stamps.Restart(8);
  for (ShapeId shape = 1; shape < 20; ++shape) stamps.Log(thread, shape, shape == 11);
  const auto& launches = log.Read();
  EXPECT_EQ(launches.size(), 19U);
  EXPECT_EQ(StampedOf(launches), (std::vector<ShapeId>{1, 8, 11, 16}));
}

TEST_F(LaunchLogTest, KeepsTheStrideOfAnIdleJobAndDropsThatOfASlowOne) {
  stamps.Restart(8);
  log.Read();
  EXPECT_EQ(stamps.stride(), 8U);
  stamps.Log(*counters.Take(), 1);
  log.Read();
  EXPECT_EQ(stamps.stride(), 1U);
}

// As LaunchLog has them before their times are interpolated, with a pause before every 101st.
std::vector<LoggedLaunch> Logged(Nanos spacing, int stride, Nanos pause = 0,
                                 std::vector<Nanos>* true_times = nullptr) {
  std::vector<LoggedLaunch> launches;
  Nanos time = kSecond;
  for (int at = 0; at < 1000; ++at) {
    time += spacing + (at % 101 == 100 ? pause : 0);
    const bool stamped = at % stride == 0;
    launches.push_back({stamped ? time : launches.back().time, 0, 0, stamped, false});
    if (true_times != nullptr) true_times->push_back(time);
  }
  return launches;
}

TEST(LaunchTimes, TheStrideKeepsStampsAtMostAQuarterMillisecondApart) {
  for (const auto& [microseconds, stride] :
       {std::pair(0, 16U), {4, 16U}, {25, 8U}, {60, 4U}, {120, 2U}, {130, 1U}, {5000, 1U}}) {
    EXPECT_EQ(StrideAfter(Logged(microseconds * kMicrosecond, 1)), stride) << microseconds;
    EXPECT_EQ(StrideAfter(Logged(microseconds * kMicrosecond, 16)), stride) << microseconds;
  }
}

TEST(LaunchTimes, ThreadsThatTakeLongTurnsAreThinnedAndThoseSideBySideAreNot) {
  std::vector<LoggedLaunch> launches = Logged(4 * kMicrosecond, 1);
  for (const auto& [turn, stride] : {std::pair(100U, 16U), {2U, 1U}}) {
    for (std::size_t at = 0; at < launches.size(); ++at) launches[at].thread = at / turn % 2;
    EXPECT_EQ(StrideAfter(launches), stride);
  }
}

TEST(LaunchTimes, AreCloseOrElseVagueAndKeepThePauses) {
  for (const Nanos pause : {Nanos{0}, 300 * kMicrosecond, 2 * kMillisecond}) {
    std::vector<Nanos> truth;
    std::vector<LoggedLaunch> launches = Logged(10 * kMicrosecond, 8, pause, &truth);
    InterpolateTimes(launches, truth.back() + 10 * kMicrosecond);
    Pauses pauses;
    for (std::size_t at = 0; at < launches.size(); ++at) {
      pauses.Launched(launches[at].time);
      if (launches[at].vague) continue;
      EXPECT_NEAR(launches[at].time, truth[at], kMicrosecond + (pause < kLongPause ? pause : 0));
    }
    pauses.Settle(truth.back(), 0);
    const bool is_long = pause >= kLongPause;
    EXPECT_EQ(std::ranges::count(launches, true, &LoggedLaunch::vague), is_long ? 9 * 7 : 0);
    const double paused = is_long ? 9 * static_cast<double>(pause) : 0;
    EXPECT_NEAR(pauses.total_ns(), paused, paused / 10);
  }
}

}  // namespace
}  // namespace cupti_exporter

// The causes of idle time.
#include <gtest/gtest.h>

#include <cmath>

#include "preload/progress/gpu_gaps.h"
#include "preload/progress/idle_ledger.h"
#include "preload/progress/start_up.h"

namespace cupti_exporter {
namespace {

using wire::IdleCause;
using ByCause = std::map<std::string, double>;

class Gaps : public testing::Test {
 protected:
  Gaps() {
    Launch(0.001);
    Stay(1);
    gaps_.Enter({.starting = false});
    Launch(0.001);
    Settle(1);
  }

  static Nanos Milliseconds(double amount) { return std::llround(amount * kMillisecond); }

  void Launch(double duration, bool is_new = false) {
    gaps_.Launched({now_, Milliseconds(duration), true, is_new, Milliseconds(duration)});
  }
  void Pass(double time) { gaps_.AdvanceTo(now_ += Milliseconds(time)); }
  // Returns in how many of its milliseconds the GPU was idle.
  int Stay(int milliseconds, Activity activity = Activity::kOther, const char* line = "a.py:1 f") {
    int idle = 0;
    for (int each = 0; each < milliseconds; ++each) {
      SiteNotes::Reading reading{now_ + kMillisecond / 2, kMillisecond, {line, ""}, false};
      reading.activity = activity;
      idle += gaps_.Read(reading) ? 1 : 0;
      Pass(1);
    }
    return idle;
  }
  void Call(CallKind kind, double time) {
    gaps_.Called({now_, kind, 0});
    now_ += Milliseconds(time);
    gaps_.Called({now_, kind, Milliseconds(time)});
  }
  ByCause Settle(double measured, std::uint64_t waits = 0) {
    window_ = gaps_.Settle(Milliseconds(measured), waits);
    ByCause causes;
    std::uint64_t all = 0;
    for (const auto& row : window_.idle) {
      all += row->total_ns;
      const double time = std::round(static_cast<double>(row->total_ns) / kMillisecond);
      if (time > 0) causes[EnumNameIdleCause(row->cause)] = time;
    }
    EXPECT_EQ(all, static_cast<std::uint64_t>(Milliseconds(measured)));
    return causes;
  }

  Nanos now_ = kSecond;
  GpuGaps gaps_{now_};
  wire::WindowT window_;
};

TEST_F(Gaps, WorkThatTheQueueHidesGetsNoTime) {
  Launch(50);
  EXPECT_EQ(Stay(40, Activity::kCollector), 0);
  EXPECT_EQ(Stay(30, Activity::kInput, "data.py:5 read"), 20);
  Stay(10);
  Launch(1);
  EXPECT_EQ(Settle(30), (ByCause{{"input", 20}, {"host", 10}}));
  EXPECT_EQ(IdleRow(window_, IdleCause::input).site, "data.py:5 read");
}

TEST_F(Gaps, AWaitCorrectsASmallErrorButDoesNotEmptyAnotherStream) {
  Launch(50);
  Call(CallKind::kWait, 1);
  EXPECT_EQ(Stay(43), 0);
  Call(CallKind::kWait, 1);
  EXPECT_EQ(Stay(5), 5);
}

TEST_F(Gaps, ALongWaitShowsThatTheGpuWasBusyUntilThen) {
  Launch(1);
  Stay(30);
  Call(CallKind::kWait, 20);
  Stay(10, Activity::kInput);
  Launch(1);
  EXPECT_EQ(Settle(10).count("unexplained"), 0U);
}

TEST_F(Gaps, AFreeCountsOnlyOnceTheGpuIsDone) {
  Launch(30);
  Call(CallKind::kFree, 40);
  Call(CallKind::kAllocate, 5);
  Launch(1);
  EXPECT_EQ(Settle(15), (ByCause{{"allocator", 15}}));
}

TEST_F(Gaps, ShortOnesAreTheLaunchesOrTheWaits) {
  for (const std::uint64_t waits : {0, 100}) {
    for (int launch = 0; launch < 999; ++launch) {
      Launch(0.01);
      Pass(0.03);
    }
    Launch(0.01);
    EXPECT_EQ(Settle(20, waits), (ByCause{{waits > 0 ? "sync" : "launch", 20}}));
  }
}

TEST_F(Gaps, WithNoStacksAPauseThatEndsInNewCodeIsCompilation) {
  Pass(200);
  Call(CallKind::kLoad, 10);
  Launch(0.001);
  Pass(50);
  Launch(0.001, true);
  Pass(70);
  Launch(0.001);
  EXPECT_EQ(Settle(330), (ByCause{{"compile", 260}, {"host", 70}}));
}

TEST_F(Gaps, WhatNoClaimCoversIsUnexplainedAndClaimsGetNoMoreThanWasMeasured) {
  Stay(100, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(Settle(300), (ByCause{{"input", 125}, {"unexplained", 175}}));
  Stay(100, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(Settle(40), (ByCause{{"input", 40}}));
}

TEST_F(Gaps, AWaitBeyondTheWorkIsAnotherProcesssTurnOnlyIfProbesWereHeldUp) {
  const auto step_with = [&](ProbeTally probes) {
    Launch(10);
    Call(CallKind::kWait, 50);
    Stay(20, Activity::kInput);
    Launch(0.001);
    gaps_.SeeProbes(probes);
    return Settle(60);
  };
  const ByCause alone{{"input", 25}, {"unexplained", 35}};
  EXPECT_EQ(step_with({.held_up = 1, .all = 1}), alone);
  EXPECT_EQ(step_with({.held_up = 3, .all = 40}), alone);
  EXPECT_EQ(step_with({.held_up = 13, .all = 50}), (ByCause{{"input", 20}, {"shared_gpu", 40}}));
  Launch(10'000);
  Pass(10'000);
  gaps_.SeeProbes({.held_up = 13, .all = 50});
  Settle(0);
  EXPECT_EQ(step_with({.held_up = 13, .all = 50}), alone);
}

TEST_F(Gaps, EvidenceOfOtherProcessesLastsWhileWorkIsLateButStrayProbesDoNotAddUp) {
  const auto late_second_with = [&](std::uint64_t held_up) {
    Launch(880);
    Call(CallKind::kWait, 1000);
    gaps_.SeeProbes({.held_up = held_up, .all = held_up});
    return Settle(120);
  };
  const auto is_shared = [](const ByCause& idle) { return idle.contains("shared_gpu"); };
  for (int second = 0; second < 30; ++second)
    EXPECT_FALSE(is_shared(late_second_with(second / 5))) << second;
  for (int second = 0; second < 15; ++second) EXPECT_TRUE(is_shared(late_second_with(8))) << second;
  for (int second = 0; second < 60; ++second) late_second_with(8);
  EXPECT_FALSE(is_shared(late_second_with(8)));
}

TEST_F(Gaps, ProbesAreAskedForOnlyWhileWorkIsLateForNoKnownReasonAndEverLessOften) {
  const auto asked_in_ten_seconds = [&](double work, std::uint64_t held_up) {
    int asked = 0;
    for (int step = 0; step < 100; ++step) {
      Launch(work);
      Call(CallKind::kWait, 100);
      gaps_.SeeProbes({.held_up = held_up, .all = held_up});
      asked += gaps_.AsksForProbe() ? 1 : 0;
      Settle(100 - work);
    }
    return asked;
  };
  EXPECT_EQ(asked_in_ten_seconds(99, 0), 0);
  EXPECT_GE(asked_in_ten_seconds(80, 0), 15);
  asked_in_ten_seconds(80, 0);
  EXPECT_LE(asked_in_ten_seconds(80, 0), 3);
  EXPECT_EQ(asked_in_ten_seconds(80, 10), 0);
}

TEST_F(Gaps, OtherProcessesGetNoMoreOfAFullQueueThanTheirShareOfProbes) {
  Launch(1000);
  Pass(1000);
  gaps_.SeeProbes({.held_up = 2, .all = 10});
  EXPECT_EQ(Settle(400), (ByCause{{"shared_gpu", 250}, {"unexplained", 150}}));
}

TEST_F(Gaps, AStallIsCountedOnceOverSeveralWindowsAndACheckpointIsNoUsualGap) {
  Stay(150, Activity::kCheckpoint);
  Settle(150);
  EXPECT_EQ(IdleRow(window_, IdleCause::checkpoint).stalls, 1U);
  Stay(150, Activity::kCheckpoint);
  Launch(0.001);
  Settle(150);
  const wire::IdleT& row = IdleRow(window_, IdleCause::checkpoint);
  EXPECT_EQ(row.stalls, 0U);
  EXPECT_NEAR(row.longest_stall_ns, 300 * kMillisecond, kMillisecond);
  EXPECT_LT(gaps_.longest_gap(), kMillisecond);
  Stay(200, Activity::kInput);
  Launch(0.001);
  EXPECT_EQ(gaps_.longest_gap(), 200 * kMillisecond);
}

TEST_F(Gaps, ARareReadingAtTheStartOfAStallDoesNotTakeAllOfIt) {
  const auto read_after = [&](double time, Nanos weight, Activity activity) {
    Pass(time);
    SiteNotes::Reading reading{now_, weight, {"a.py:1 f", ""}, false};
    reading.activity = activity;
    gaps_.Read(reading);
  };
  for (const double queue : {80, 110}) {
    Launch(queue);
    read_after(queue + 10, 300 * kMillisecond, Activity::kOther);
    read_after(290, 0, Activity::kCheckpoint);
    Launch(0.001);
    EXPECT_EQ(Settle(300), (ByCause{{"checkpoint", 290}, {"host", 10}}));
  }
}

TEST_F(Gaps, TheWaitsOfACheckpointsCopiesAreTheCheckpoints) {
  for (const Activity activity : {Activity::kCheckpoint, Activity::kOther}) {
    Launch(0.001);
    for (int tensor = 0; tensor < 200; ++tensor) {
      Call(CallKind::kCopy, 0.5);
      gaps_.Launched({now_, Milliseconds(0.3), false, false, Milliseconds(0.3)});
    }
    Stay(60, activity);
    Launch(0.001);
    EXPECT_EQ(Settle(100), activity == Activity::kCheckpoint
                               ? (ByCause{{"checkpoint", 100}})
                               : (ByCause{{"host", 60}, {"sync", 40}}));
  }
}

TEST_F(Gaps, ReadingTimersIsTuningOnlyInsideAConvolution) {
  gaps_.Enter({.starting = false, .tuning = true});
  Stay(30, Activity::kConvolution);
  Stay(60);
  Launch(0.001);
  EXPECT_EQ(Settle(90), (ByCause{{"compile", 30}, {"host", 60}}));
}

TEST_F(Gaps, AnEventLoopAwaitsRequestsAndAStoppedJobHasNoOtherCause) {
  Stay(200, Activity::kEventLoop);
  EXPECT_EQ(Settle(200), (ByCause{{"host", 200}}));
  EXPECT_NEAR(window_.requests_ns, 200 * kMillisecond, kMillisecond);
  Stay(200, Activity::kInput);
  gaps_.Enter({.starting = false, .stopped = true});
  EXPECT_EQ(Settle(200), (ByCause{{"stopped", 200}}));
}

TEST(IdleLedger, ExpectsNoQueueOfACollectivesWaitsForOtherRanks) {
  Shapes shapes;
  const auto kernel = [&](const char* name) {
    const ShapeId id = shapes.Id({Shape::Kind::kKernel, 0, 0, false, shapes.NameId(name)});
    shapes.hints(id).shortest_ns = kMillisecond;
    return id;
  };
  std::vector<LoggedLaunch> launches{
      {kSecond, kernel("gemm"), 0, true, false},
      {kSecond, kernel("ncclDevKernel_AllGather_RING_LL"), 0, true, false}};
  GpuTimes times;
  times.mean_ns.resize(shapes.size());
  times.mean_ns[launches[0].shape] = 4 * kMillisecond;
  times.mean_ns[launches[1].shape] = 3e9F;

  IdleLedger ledger(shapes, 0);
  ledger.Learn(times);
  ledger.Follow({}, launches, {}, {}, kSecond);
  EXPECT_EQ(launches[0].lead, 4 * kMillisecond);
  EXPECT_EQ(ledger.busy_until(), kSecond + 5 * kMillisecond);
}

TEST(StartUp, OutlastsLoadingButNotALoop) {
  const auto looks = [](std::size_t kernels, bool any_new) {
    int count = 0;
    for (StartUp start_up; !start_up.over() && count < 1000; ++count)
      start_up.Looked(kernels, any_new);
    return count;
  };
  EXPECT_EQ(looks(0, false), 1000);
  EXPECT_EQ(looks(30, false), 2);
  EXPECT_EQ(looks(1, false), 10);
  EXPECT_EQ(looks(30, true), 20);
}

}  // namespace
}  // namespace cupti_exporter

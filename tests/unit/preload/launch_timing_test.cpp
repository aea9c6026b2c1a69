#include "preload/gpu_time/events/launch_timing.h"

#include <gtest/gtest.h>

#include "preload/gpu_time/events/hardware_queues.h"

namespace cupti_exporter {
namespace {

constexpr Nanos kUs = kMicrosecond;
constexpr Nanos kLatency = kUsualLaunchLatency;
constexpr Nanos kReturned = kSecond;

// A launch on an idle stream, as the launching thread leaves it.
LaunchObservation OnIdleStream() {
  return {.called = kReturned - 4 * kUs,
          .returned = kReturned,
          .ready = {kReturned - 4 * kUs, kReturned + 400},
          .done = {kReturned + 400, 0}};
}

Bounds SeenAt(Nanos time) { return {time - 100, time + 100}; }

// Polls as told until the work has ended, and returns the number of polls that followed a sleep.
int PollUntil(Nanos end, LaunchObservation& seen, Expectation expected) {
  constexpr Nanos kPoll = 300;
  int sleeps = 0;
  for (Nanos now = seen.done.earliest; !seen.done.past(); now += kPoll) {
    if (const Nanos delay = PollDelay(seen, kLatency, expected, now); delay >= 10 * kUs) {
      now += delay + 4 * kUs;
      ++sleeps;
    }
    (now < end ? seen.done.earliest : seen.done.latest) = now;
  }
  return sleeps;
}

TEST(LaunchTiming, WorkOnAnIdleStreamStartsALatencyAfterItsCall) {
  LaunchObservation seen = OnIdleStream();
  seen.done = SeenAt(kReturned + kLatency + 3 * kUs);
  EXPECT_EQ(TimingOf(seen, kLatency).duration(), 3 * kUs);
  EXPECT_TRUE(TimingOf(seen, kLatency).precise());
}

TEST(LaunchTiming, AGuessIsTheMiddleOfItsBoundsUnlessNobodyWasLooking) {
  LaunchObservation seen = OnIdleStream();
  seen.done = {kReturned + kLatency + 12 * kUs, kReturned + kLatency + 32 * kUs};
  EXPECT_EQ(TimingOf(seen, kLatency).rough_duration(), 22 * kUs);
  seen.done.latest += 10 * kMillisecond;
  EXPECT_EQ(TimingOf(seen, kLatency).rough_duration(), 37 * kUs);
}

TEST(LaunchTiming, WorkOnABusyStreamStartsAfterTheWorkBefore) {
  LaunchObservation seen = OnIdleStream();
  seen.ready = SeenAt(kReturned + 900 * kUs);
  seen.done = SeenAt(kReturned + 921 * kUs);
  EXPECT_NEAR(TimingOf(seen, kLatency).duration(), 20 * kUs, 200);
}

TEST(LaunchTiming, AnEndOrStartThatWasSeenLateIsNotPrecise) {
  LaunchObservation seen = OnIdleStream();
  seen.done = {kReturned + 100 * kUs, kReturned + 120 * kUs};
  EXPECT_FALSE(TimingOf(seen, kLatency).precise());
  seen.ready = {kReturned, kReturned + 30 * kUs};
  seen.done = SeenAt(kReturned + 100 * kUs);
  EXPECT_FALSE(TimingOf(seen, kLatency).precise());
}

TEST(LaunchTiming, WorkThatIsOverAtTheFirstPollWasShort) {
  LaunchObservation seen = OnIdleStream();
  seen.done.latest = kReturned + kLatency + 2 * kUs;
  EXPECT_TRUE(TimingOf(seen, kLatency).precise());
  EXPECT_NEAR(TimingOf(seen, kLatency).duration(), 1250, 750);
}

TEST(LaunchTiming, TheWorkOfALongCallMayHaveStartedAtAnyTimeUnlessItLoadedAKernel) {
  LaunchObservation seen = OnIdleStream();
  seen.called = kReturned - 500 * kUs;
  seen.ready.earliest = seen.called;
  seen.done = SeenAt(kReturned + 300 * kUs);
  EXPECT_FALSE(TimingOf(seen, kLatency).precise());
  seen.kind = LaunchObservation::Kind::kLoading;
  EXPECT_TRUE(TimingOf(seen, kLatency).precise());
}

TEST(LaunchTiming, ALateProbeMovesTheStart) {
  LaunchObservation seen = OnIdleStream();
  seen.probed = kReturned + kUs;
  seen.done = SeenAt(kReturned + 2050 * kUs);
  seen.probe = SeenAt(seen.probed + kLatency + kUs);
  EXPECT_EQ(TimingOf(seen, kLatency).duration(), 2050 * kUs - kLatency);
  seen.probe = SeenAt(kReturned + 2000 * kUs);
  EXPECT_NEAR(TimingOf(seen, kLatency).duration(), 50 * kUs, 2 * kUs);
  seen.probe = {seen.probed, kReturned + 2000 * kUs};
  EXPECT_FALSE(TimingOf(seen, kLatency).precise());
}

TEST(LaunchTiming, APreciseDurationIsWithinFivePercentOfTheTruth) {
  Nanos longest = 0;
  for (Nanos unseen = 0; unseen < 200 * kUs; unseen += kUs) {
    const LaunchTiming timing{{0, 0}, {kMillisecond, kMillisecond + unseen}};
    if (timing.precise()) longest = timing.duration();
  }
  EXPECT_GT(longest, 1040 * kUs);
  EXPECT_LE(longest, 1050 * kUs);
}

TEST(LaunchTiming, AProbeThatIsSentLateLeavesTheStartUncertain) {
  LaunchObservation seen = OnIdleStream();
  seen.probed = kReturned + 4500 * kUs;
  seen.probe = SeenAt(seen.probed + kLatency);
  seen.done = SeenAt(kReturned + 5 * kMillisecond);
  EXPECT_FALSE(TimingOf(seen, kLatency).precise());
  seen.done = SeenAt(kReturned + 500 * kMillisecond);
  EXPECT_TRUE(TimingOf(seen, kLatency).precise());
}

TEST(LaunchTiming, WorkThatEndsLongBeforeItsProbeWasNotHeldUp) {
  LaunchObservation seen = OnIdleStream();
  seen.probed = kReturned + kUs;
  seen.done = SeenAt(kReturned + kLatency + 40 * kUs);
  seen.probe = {seen.done.latest, 0};
  EXPECT_TRUE(AwaitsProbe(seen));
  seen.probe.earliest += 10 * kUs;
  EXPECT_FALSE(AwaitsProbe(seen));
  EXPECT_EQ(TimingOf(seen, kLatency).duration(), 40 * kUs);
}

TEST(PollDelay, WorkOfAnyLengthIsTimedWithinTwoPercentByFewPolls) {
  for (Nanos duration = 20 * kUs; duration < 100 * kSecond; duration = duration * 7 / 4) {
    for (const Nanos shortest : {Nanos{0}, duration}) {
      LaunchObservation seen = OnIdleStream();
      const int sleeps = PollUntil(kReturned + kLatency + duration, seen, {shortest});
      const LaunchTiming timing = TimingOf(seen, kLatency);
      EXPECT_TRUE(timing.precise()) << duration;
      EXPECT_LE(std::abs(timing.duration() - duration), duration / 50);
      EXPECT_LE(sleeps, shortest == 0 ? 800 : 12) << duration;
    }
  }
}

TEST(PollDelay, TheEndOfLongWorkIsSeenCloselyIfShortWorkFollows) {
  LaunchObservation seen = OnIdleStream();
  PollUntil(kReturned + 2 * kMillisecond, seen, {2 * kMillisecond, 5 * kUs});
  EXPECT_LT(seen.done.width(), kUs);
}

TEST(PollDelay, LongWorkBehindADeepQueueIsTimedAtTheSecondTry) {
  LaunchObservation seen = OnIdleStream();
  const Nanos ready = kReturned + 200 * kMillisecond;
  seen.ready = {ready, 0};
  seen.ready.latest = ready + PollDelay(seen, kLatency, {}, ready);
  seen.done = SeenAt(ready + 10 * kMillisecond);
  ASSERT_FALSE(TimingOf(seen, kLatency).precise());
  const Nanos shortest = NextShortest(0, TimingOf(seen, kLatency));
  seen.ready.latest = 0;
  seen.ready.latest = ready + PollDelay(seen, kLatency, {shortest}, ready);
  EXPECT_TRUE(TimingOf(seen, kLatency).precise());
}

TEST(PollDelay, WorkDeepInAQueueIsTimedIfOtherTimedWorkEndedShortlyBefore) {
  constexpr Nanos kDuration = 400 * kUs;
  const Nanos progress = kReturned + 300 * kMillisecond;
  for (const Nanos untimed : {5 * kUs, 200 * kUs, 1500 * kUs}) {
    LaunchObservation seen = OnIdleStream();
    seen.ready = {};
    for (Nanos now = progress; !seen.ready.past();) {
      (now < progress + untimed ? seen.ready.earliest : seen.ready.latest) = now;
      now += PollDelay(seen, kLatency, {.shortest = kDuration, .progress = progress}, now);
    }
    seen.done = SeenAt(progress + untimed + kDuration);
    EXPECT_TRUE(TimingOf(seen, kLatency).precise()) << untimed;
  }
}

TEST(NextShortest, WorkThatHasBecomeShorterIsSoonTimedAgain) {
  Nanos shortest = 10 * kMillisecond;
  int lost = 0;
  for (bool precise = false; !precise; lost += precise ? 0 : 1) {
    LaunchObservation seen = OnIdleStream();
    PollUntil(kReturned + kLatency + kMillisecond, seen, {shortest});
    precise = TimingOf(seen, kLatency).precise();
    shortest = NextShortest(shortest, TimingOf(seen, kLatency));
    ASSERT_LE(lost, 4);
  }
  EXPECT_LE(shortest, kMillisecond);
}

TEST(NextShortest, APollerWithoutACoreDoesNotTakeLongWorkForShort) {
  constexpr Nanos kDuration = 3 * kMillisecond;
  for (const Nanos late : {100 * kMicrosecond, kMillisecond, 10 * kMillisecond}) {
    Nanos shortest = kDuration;
    for (int lost = 0; lost < 100; ++lost) {
      LaunchObservation seen = OnIdleStream();
      seen.done.latest = kReturned + kLatency + kDuration + late;
      shortest = NextShortest(shortest, TimingOf(seen, kLatency));
    }
    EXPECT_GE(shortest, late > kDuration ? kDuration : kDuration / 4) << late;
  }
}

TEST(HardwareQueues, ProbesEndWhenTheJobUsesMoreThanHalfOfTheQueues) {
  HardwareQueues queues;
  queues.SetCount(8);
  for (const std::uint64_t stream : {16, 32, 16, 48, 64}) EXPECT_FALSE(queues.NoteStream(stream));
  ASSERT_TRUE(queues.TakeForProbe());
  EXPECT_FALSE(queues.TakeForProbe());
  EXPECT_TRUE(queues.NoteStream(80));
  queues.ReturnFromProbe();
  EXPECT_FALSE(queues.TakeForProbe());
  EXPECT_FALSE(queues.NoteStream(96));
}

TEST(HardwareQueues, TwinsHaveRoomAgainWhenOtherStreamsHaveLongRunNoKernel) {
  HardwareQueues queues;
  queues.SetCount(32);
  for (const std::uint64_t stream : {16, 32, 16, 48, 64}) queues.NoteKernel(stream, kSecond);
  EXPECT_TRUE(queues.HasRoomForTwin(kSecond));
  queues.NoteKernel(80, 2 * kSecond);
  EXPECT_FALSE(queues.HasRoomForTwin(3 * kSecond));
  EXPECT_TRUE(queues.HasRoomForTwin(5 * kSecond));
}

TEST(HardwareQueues, OneQueueIsSharedAnyway) {
  HardwareQueues queues;
  queues.SetCount(1);
  for (std::uint64_t stream = 1; stream < 100; ++stream) EXPECT_FALSE(queues.NoteStream(stream));
  EXPECT_TRUE(queues.TakeForProbe());
  EXPECT_TRUE(queues.TakeForProbe());
}

}  // namespace
}  // namespace cupti_exporter

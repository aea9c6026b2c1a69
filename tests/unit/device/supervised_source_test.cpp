#include "device/supervised_source.h"

#include "tests/unit/device/scripted_source.h"

namespace cupti_exporter {
namespace {

class Supervision : public testing::Test {
 protected:
  // Lets whole seconds pass until the source is tried again, and returns how many.
  int SecondsToNextTry() {
    int seconds = 0;
    for (const int before = script_.tries; script_.tries == before && seconds < 1000; ++seconds) {
      now_ += kSecond;
      source_.Open(now_);
    }
    return seconds;
  }

  void FailOnce(const char* reason) {
    script_.on_read = Fault(reason);
    source_.Sample(now_, totals_);
    script_.on_read = nullptr;
  }

  double Dropped(const char* reason) {
    return totals_[{wire::Quantity::dropped_samples, "gpm", reason}].total;
  }

  const ReadingKey energy_{wire::Quantity::energy};
  Script script_;
  SupervisedSource source_{"gpm", script_.opener()};
  Readings totals_;
  Nanos now_ = 1000 * kSecond;
};

TEST_F(Supervision, SamplesAddUpAndTheLatestIsKept) {
  EXPECT_EQ(StateOf(source_), "off");
  ASSERT_TRUE(source_.Open(now_));
  for (const double joules : {2, 3}) {
    script_.sample = {{energy_, {10 * joules, joules}}};
    source_.Sample(now_, totals_);
  }
  EXPECT_EQ(StateOf(source_), "active");
  EXPECT_EQ(totals_[energy_].total, 5);
  EXPECT_EQ(source_.latest().at(energy_).value, 30);
}

TEST_F(Supervision, GaugesLeaveNoTotalsBehind) {
  script_.sample = {{{wire::Quantity::process_memory, "4242"}, {1e9, 0}}};
  source_.Open(now_);
  source_.Sample(now_, totals_);
  EXPECT_TRUE(totals_.empty());
}

TEST_F(Supervision, ValuesOutliveAShortSilenceAndNotALongOne) {
  script_.sample = {{energy_, {1, 1}}};
  source_.Open(now_);
  source_.Sample(now_, totals_);
  script_.sample.reset();
  source_.Sample(now_ + kSecond, totals_);
  EXPECT_EQ(source_.latest().size(), 1U);
  source_.Sample(now_ + SupervisedSource::kLongestSilence + 1, totals_);
  EXPECT_TRUE(source_.latest().empty());
  EXPECT_EQ(totals_[energy_].total, 1);
}

TEST_F(Supervision, ABadSampleIsDroppedAndCountedOnce) {
  script_.sample = {{energy_, {1, 1}}};
  source_.Open(now_);
  source_.Sample(now_, totals_);
  FailOnce("overflow");
  source_.Sample(now_, totals_);
  EXPECT_EQ(StateOf(source_), "failed overflow");
  EXPECT_EQ(script_.open, 0);
  EXPECT_TRUE(source_.latest().empty());
  EXPECT_EQ(totals_[energy_].total, 1);
  EXPECT_EQ(Dropped("overflow"), 1);

  EXPECT_EQ(SecondsToNextTry(), 1);
  source_.Sample(now_, totals_);
  EXPECT_EQ(StateOf(source_), "active");
  EXPECT_EQ(totals_[energy_].total, 2);
}

TEST_F(Supervision, AnyOtherExceptionIsAnError) {
  source_.Open(now_);
  script_.on_read = std::make_exception_ptr(std::bad_alloc());
  source_.Sample(now_, totals_);
  EXPECT_EQ(StateOf(source_), "failed error");
  EXPECT_EQ(Dropped("error"), 1);
}

TEST_F(Supervision, TheWaitDoublesUpToItsLimit) {
  script_.on_open = Passing("counters_taken");
  EXPECT_FALSE(source_.Open(now_));
  for (const int wait : {1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300}) {
    EXPECT_EQ(SecondsToNextTry(), wait);
  }
  EXPECT_EQ(StateOf(source_), "unavailable counters_taken");
  EXPECT_FALSE(source_.hopeless());
}

TEST_F(Supervision, OnlyALongRunForgivesFaults) {
  source_.Open(now_);
  for (const int wait : {1, 2, 4}) {
    now_ += SupervisedSource::kRecovery - kSecond;
    FailOnce("impossible");
    EXPECT_EQ(SecondsToNextTry(), wait);
  }
  now_ += SupervisedSource::kRecovery;
  FailOnce("gpu_lost");
  EXPECT_EQ(SecondsToNextTry(), 1);
  EXPECT_EQ(Dropped("impossible"), 3);
  EXPECT_EQ(Dropped("gpu_lost"), 1);
}

TEST_F(Supervision, WhatIsHopelessIsTriedAgainOnlyAfterAClose) {
  script_.on_open = Lasting("not_supported");
  source_.Open(now_);
  EXPECT_TRUE(source_.hopeless());
  EXPECT_EQ(source_.status().explanation, "the remedy");
  EXPECT_FALSE(source_.Open(now_ + 1'000'000 * kSecond));
  EXPECT_EQ(script_.tries, 1);

  source_.Close("paused");
  EXPECT_EQ(StateOf(source_), "paused");
  script_.on_open = nullptr;
  EXPECT_TRUE(source_.Open(now_));
}

TEST_F(Supervision, AShortfallIsTheReasonOfAnActiveSource) {
  script_.shortfall.emplace("bad_counters", "check the names");
  EXPECT_TRUE(source_.Open(now_));
  EXPECT_EQ(StateOf(source_), "active bad_counters");
  EXPECT_EQ(source_.status().explanation, "check the names");
}

}  // namespace
}  // namespace cupti_exporter

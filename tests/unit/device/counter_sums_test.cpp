#include <gtest/gtest.h>

#include <cmath>

#include "device/counter_plan.h"

namespace cupti_exporter {
namespace {

class Summing : public testing::Test {
 protected:
  using Kind = PlannedCounter::Kind;

  struct Values {
    double read = 0, write = 0, bytes = 0, level = 0;
  };

  void Add(double seconds, Values values) {
    sums_.Add(seconds, std::array{values.read, values.write, values.bytes, values.level});
  }

  Readings Result() const { return sums_.ToReadings().value_or(Readings{}); }

  const ReadingKey active_{wire::Quantity::dram_active};
  const ReadingKey bytes_{wire::Quantity::dram_bytes, "read"};
  const ReadingKey level_{wire::Quantity::hardware_metric, "hit_rate.pct"};
  const std::vector<PlannedCounter> counters_{
      {"read.sum.pct_of_peak_sustained_elapsed", Kind::kPercent, active_},
      {"write.sum.pct_of_peak_sustained_elapsed", Kind::kPercent, active_},
      {"read.sum", Kind::kAmount, bytes_},
      {"hit_rate.pct", Kind::kLevel, level_}};
  CounterSums sums_{counters_};
};

TEST_F(Summing, NoTimeGivesNoReadings) {
  EXPECT_FALSE(sums_.ToReadings());
  Add(0, {.read = 50});
  EXPECT_FALSE(sums_.ToReadings());
}

TEST_F(Summing, SamplesWeighByTheirLength) {
  Add(1, {.read = 80, .write = 20, .bytes = 600, .level = 10});
  Add(3, {.read = 20, .write = 0, .bytes = 200, .level = 50});
  const Readings result = Result();
  EXPECT_DOUBLE_EQ(result.at({wire::Quantity::counted_time}).total, 4);
  EXPECT_DOUBLE_EQ(result.at(active_).total, 1.6);
  EXPECT_DOUBLE_EQ(result.at(active_).value, 0.4);
  EXPECT_DOUBLE_EQ(result.at(bytes_).total, 800);
  EXPECT_DOUBLE_EQ(result.at(bytes_).value, 200);
  EXPECT_DOUBLE_EQ(result.at(level_).value, 40);
}

TEST_F(Summing, ARatioJustAboveOneIsOne) {
  Add(2, {.read = 100.5});
  EXPECT_EQ(Result().at(active_).value, 1);
  EXPECT_EQ(Result().at(active_).total, 2);
}

TEST_F(Summing, ImpossibleValuesAreBadSamples) {
  for (const Values& values :
       {Values{.read = 102}, Values{.read = -1}, Values{.write = NAN}, Values{.bytes = -1},
        Values{.bytes = NAN}, Values{.level = INFINITY}}) {
    EXPECT_THROW(Add(1, values), BadSample);
  }
  EXPECT_THROW(Add(-0.1, {}), BadSample);
  EXPECT_THROW(Add(1e9, {}), BadSample);
}

TEST_F(Summing, PartsOfOneRatioMayNotAddUpToMoreThanOne) {
  EXPECT_THROW(Add(1, {.read = 90, .write = 60}), BadSample);
}

TEST_F(Summing, ALevelOfNoEventsIsAbsentAndSpoilsNothingElse) {
  Add(1, {.read = 50, .level = NAN});
  EXPECT_FALSE(Result().contains(level_));
  EXPECT_DOUBLE_EQ(Result().at(active_).value, 0.5);
}

}  // namespace
}  // namespace cupti_exporter

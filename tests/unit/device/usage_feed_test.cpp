#include "device/usage_feed.h"

#include <gtest/gtest.h>

#include "device/rated_peaks.h"

namespace cupti_exporter {
namespace {

wire::UsageT SecondsAt(double seconds, double watts, std::uint32_t processes = 1) {
  wire::UsageT usage;
  usage.joules = seconds * watts;
  usage.metered_seconds = usage.counted_seconds = seconds;
  usage.flop_seconds = seconds / 2;
  usage.most_processes = processes;
  return usage;
}

TEST(UsageFeed, AListenerGetsOnlyWhatCameAfterIt) {
  UsageFeed sampler;
  UsageFeed listener;
  sampler.Measured(SecondsAt(2, 700, 5), 2 * kSecond);
  listener.Heard("a", sampler.Note(), 2 * kSecond);
  listener.Heard("a", sampler.Note(), 2 * kSecond);
  EXPECT_FALSE(listener.Take());

  sampler.Measured(SecondsAt(1, 300), 3 * kSecond);
  listener.Heard("a", sampler.Note(), 3 * kSecond);
  const UsageSpan span = listener.Take().value_or(UsageSpan{});
  EXPECT_EQ(std::tuple(span.from, span.to, span.usage.joules, span.usage.flop_seconds,
                       span.usage.most_processes),
            std::tuple(2 * kSecond, 3 * kSecond, 300, 0.5, 1));

  sampler.Measured(SecondsAt(1, 300), 4 * kSecond);
  listener.Heard("successor", sampler.Note(), 4 * kSecond);
  EXPECT_FALSE(listener.Take());
}

TEST(UsageFeed, LeavesOutASuspensionAndNotesThatMakeNoSense) {
  UsageFeed feed;
  feed.Measured(SecondsAt(3600, 700), 3600 * kSecond);
  for (const char* note : {" 0 0 0 0 0 1", "", " 1 2", " x", " -5 1000 0 0 0 1",
                           " 999999999999 1000 0 0 0 1", " 0 2000 0 0 0 1"}) {
    feed.Heard("a", note, 3601 * kSecond);
  }
  EXPECT_FALSE(feed.Take());
}

TEST(RatedPeaks, HaveThePublishedClocksAndNoneIsOfAPartOfAGpu) {
  for (const auto& [name, megahertz] : {std::pair{"NVIDIA A100-SXM4-80GB", 1410},
                                        {"NVIDIA H100 PCIe", 1755},
                                        {"NVIDIA H200", 1980}}) {
    EXPECT_NEAR(RatedPeakOf(name).value_or(RatedPeak{}).hertz / 1e6, megahertz, 4) << name;
  }
  EXPECT_FALSE(RatedPeakOf("NVIDIA H100 80GB HBM3 MIG 1g.10gb"));
}

// The mean readings of an H200 under the loads of tests/gpu/test_efficiency.py.
TEST(RatedPeaks, GiveTheArithmeticOfARealGpuFromItsReadings) {
  struct Load {
    const char* name;
    double tensor_active, megahertz, arithmetic;
  };
  const RatedPeak peak = RatedPeakOf("NVIDIA H200").value_or(RatedPeak{});
  for (const Load& load : std::initializer_list<Load>{{"2048", 0.7657, 1730, 0.6525},
                                                      {"4096", 0.8971, 1483, 0.6563},
                                                      {"8192", 0.9303, 1440, 0.6592},
                                                      {"3840", 0.8291, 1522, 0.6233},
                                                      {"7680", 0.9492, 1433, 0.6779},
                                                      {"7680 zeros", 0.9454, 1705, 0.8050},
                                                      {"7680 bursts", 0.4380, 1834, 0.3919},
                                                      {"transformer", 0.5431, 1679, 0.4570}}) {
    EXPECT_NEAR(load.tensor_active * load.megahertz * 1e6 / peak.hertz, load.arithmetic, 0.02)
        << load.name;
  }
}

}  // namespace
}  // namespace cupti_exporter

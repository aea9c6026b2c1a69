// Labels and settings.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "snapshot/label.h"
#include "snapshot/layout.h"
#include "snapshot/setting_values.h"
#include "snapshot/settings.h"

namespace cupti_exporter {
namespace {

using namespace std::chrono_literals;

TEST(Label, KeepsPrintableText) {
  for (const char* text : {"", "gemm<float, 4>", "\"quoted\" \\", "größe 模型 🚀"})
    EXPECT_EQ(ToLabel(text), text);
}

TEST(Label, ReplacesControlsAndBrokenSequences) {
  EXPECT_EQ(ToLabel("a\n\x1b[0m\x7f"), "a\uFFFD\uFFFD[0m\uFFFD");
  EXPECT_EQ(ToLabel(std::string_view("a\0b", 3)), "a\uFFFDb");
  EXPECT_EQ(ToLabel("\xC2\x9B"), "\uFFFD\uFFFD") << "a C1 control";
  EXPECT_EQ(ToLabel("\xC0\xAF"), "\uFFFD\uFFFD") << "overlong";
  EXPECT_EQ(ToLabel("\xED\xA0\x80"), "\uFFFD\uFFFD\uFFFD") << "a surrogate";
  EXPECT_EQ(ToLabel("\xF4\x90\x80\x80"), "\uFFFD\uFFFD\uFFFD\uFFFD") << "past U+10FFFF";
  EXPECT_EQ(ToLabel("x\xE6\xA8"), "x\uFFFD\uFFFD") << "cut short";
}

TEST(Label, CutsBetweenCharacters) {
  const std::string almost_full(kMaxLabelBytes - 2, 'a');
  EXPECT_EQ(ToLabel(almost_full + "模"), almost_full);
  EXPECT_EQ(ToLabel(almost_full + "bcd"), almost_full + "bc");
}

TEST(Label, ApplyingItTwiceChangesNothing) {
  std::mt19937 random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string bytes(random() % 300, '\0');
    for (char& byte : bytes) byte = static_cast<char>(random());
    const std::string label = ToLabel(bytes);
    ASSERT_LE(label.size(), kMaxLabelBytes);
    ASSERT_EQ(ToLabel(label), label);
  }
}

TEST(Printable, KeepsAnyLengthAndReplacesLayoutControlsToo) {
  std::string text;
  for (std::size_t i = 0; i < kMaxLabelBytes; ++i) text += "模\u2027\u202F\u2065\u206A";
  EXPECT_EQ(ToPrintable(text), text);
  EXPECT_EQ(ToPrintable("a\n\xFF\xE2\x80"), "a\uFFFD\uFFFD\uFFFD\uFFFD");
  for (const std::string& control : {std::string{'\xE2', '\x80', '\xA8'},
                                     {'\xE2', '\x80', '\xAE'},
                                     {'\xE2', '\x81', '\xA6'},
                                     {'\xE2', '\x81', '\xA9'}}) {
    EXPECT_EQ(ToLabel(control), control);
    EXPECT_EQ(ToPrintable(control), "\uFFFD");
  }
}

TEST(SettingValues, Durations) {
  const auto parse = [](const char* text) { return ParseDuration(text, "10ms", "2h"); };
  EXPECT_EQ(parse("10ms"), 10ms);
  EXPECT_EQ(parse("1.5s"), 1500ms);
  EXPECT_EQ(parse("1m30s"), 90s);
  EXPECT_EQ(parse("2h"), 2h);
  EXPECT_EQ(ParseDuration("0", "0s", "1s"), 0s);
  for (const char* bad :
       {"", "5", "s", "-1s", "9ms", "2h1s", "1d", "1s ", "nans", "infs", "1e999s"}) {
    EXPECT_THROW(parse(bad), BadValue) << bad;
  }
}

TEST(SettingValues, PercentagesNeedTheirSign) {
  EXPECT_DOUBLE_EQ(ParsePercent("0.75%", "0.01%", "100%"), 0.0075);
  EXPECT_DOUBLE_EQ(ParsePercent("100 %", "0.01%", "100%"), 1);
  for (const char* bad : {"0.5", "0%", "101%", "%", "0,5%"}) {
    EXPECT_THROW(ParsePercent(bad, "0.01%", "100%"), BadValue) << bad;
  }
}

TEST(SettingValues, Counts) {
  EXPECT_EQ(ParseCount("0", 10), 0U);
  EXPECT_EQ(ParseCount("10", 10), 10U);
  for (const char* bad : {"", "11", "-1", "1.0", "1k", "99999999999999999999999"}) {
    EXPECT_THROW(ParseCount(bad, 10), BadValue) << bad;
  }
}

TEST(SettingValues, AddressesAndPaths) {
  for (const char* good : {"", ":0", ":65535", "localhost:1", "127.0.0.1:19400"})
    EXPECT_EQ(ParseListenAddress(good), good);
  // CivetWeb would read the last two as a TLS port and as a list.
  for (const char* bad : {"19400", "host", "host:", ":65536", "[::1]:1", ":443s", ":1,2"}) {
    EXPECT_THROW(ParseListenAddress(bad), BadValue) << bad;
  }
  EXPECT_EQ(ParseTelemetryPath("/gpu/metrics"), "/gpu/metrics");
  for (const char* bad : {"", "/", "metrics", "/healthz", "/a b", "/<b>"}) {
    EXPECT_THROW(ParseTelemetryPath(bad), BadValue) << bad;
  }
}

TEST(Settings, Defaults) {
  const Settings settings = DefaultSettings();
  EXPECT_TRUE(settings.directory.ends_with("/cupti-exporter"));
  EXPECT_EQ(settings.interval, 1s);
  EXPECT_EQ(ModeName(settings.mode), "sampled");
  EXPECT_EQ(settings.telemetry_path, "/metrics");
}

TEST(Settings, EachVariableIsNamedAfterItsKey) {
  std::set<std::string> seen;
  for (const Setting& setting : SettingsTable()) {
    std::string expected = "CUPTI_EXPORTER_";
    for (const char c : setting.key)
      expected += std::isalnum(c) != 0 ? static_cast<char>(std::toupper(c)) : '_';
    EXPECT_EQ(setting.variable, expected);
    EXPECT_TRUE(seen.insert(expected).second) << expected;
  }
}

}  // namespace
}  // namespace cupti_exporter

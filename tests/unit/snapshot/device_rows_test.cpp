// What the reader makes of the rows of devices.
#include <gmock/gmock.h>

#include <cmath>

#include "snapshot/layout.h"
#include "snapshot/reader.h"
#include "tests/unit/snapshot/samples.h"

namespace cupti_exporter {
namespace {

using wire::Quantity;

class DeviceRows : public testing::Test {
 protected:
  std::vector<std::string> Readings() const {
    const ReadResult result = ParseSnapshot(Bytes(snapshot_));
    if (!result.snapshot) return {"rejected"};
    std::vector<std::string> texts;
    for (const auto& row : result.snapshot->devices.at(0)->readings) {
      texts.push_back(EnumNameQuantity(row->quantity) + (':' + row->label) + ':' + row->detail);
    }
    return texts;
  }

  bool RejectedAs(Rejection rejection) const {
    const ReadResult result = ParseSnapshot(Bytes(snapshot_));
    return !result.snapshot && result.rejection == rejection;
  }

  wire::SnapshotT snapshot_ = Sample();
  wire::DeviceT& device_ = AddDevice(snapshot_);
};

TEST_F(DeviceRows, ImpossibleReadingsGoAlone) {
  for (const double bad : {std::nan(""), HUGE_VAL, -HUGE_VAL, -1.0, 1e300}) {
    AddReading(device_, Quantity::power, bad, 0);
    AddReading(device_, Quantity::energy, 0, bad);
  }
  AddReading(device_, Quantity::sm_active, 1.001, 5);
  AddReading(device_, Quantity::utilization, 99, 0);
  AddReading(device_, Quantity::remap_failed, 2, 0);
  AddReading(device_, Quantity::temperature, 40, 0);  // Of no sensor.
  AddReading(device_, static_cast<Quantity>(static_cast<int>(Quantity::MAX) + 1), 1, 1);
  AddReading(device_, Quantity::tensor_active, 1, 5);
  EXPECT_THAT(Readings(), testing::ElementsAre("tensor_active::"));
}

TEST_F(DeviceRows, NoTwoReadingsCanMakeOneSeries) {
  for (const char* text : {"a\n", "a\xFF"}) {
    AddReading(device_, Quantity::power, 1, 0, text);
    AddReading(device_, Quantity::clock, 1, 0, "sm", text);
    AddReading(device_, Quantity::process_memory, 1, 0, "7", text);
  }
  AddReading(device_, Quantity::clock, 1, 0, "memory");
  EXPECT_THAT(Readings(), testing::ElementsAre("power::", "clock:sm:", "process_memory:7:a\uFFFD",
                                               "clock:memory:"));
}

TEST_F(DeviceRows, StringsBecomeLabelsAndADeviceNeedsAUuid) {
  device_.name = std::string(1000, 'x');
  Append(device_.sources).reason = "\xFF";
  AddDevice(snapshot_, "");
  const ReadResult result = ParseSnapshot(Bytes(snapshot_));
  ASSERT_NE(result.snapshot, nullptr);
  ASSERT_EQ(result.snapshot->devices.size(), 1U);
  EXPECT_LE(result.snapshot->devices[0]->name.size(), kMaxLabelBytes);
  EXPECT_EQ(result.snapshot->devices[0]->sources[0]->reason, "\uFFFD");
}

TEST_F(DeviceRows, ADeviceOrSourceTwiceIsCorrupt) {
  AddDevice(snapshot_).instance = "3";
  EXPECT_FALSE(RejectedAs(Rejection::kCorrupt));
  AddDevice(snapshot_).index = "5";
  EXPECT_TRUE(RejectedAs(Rejection::kCorrupt));
  snapshot_.devices.pop_back();
  Append(device_.sources).name = "gpm";
  Append(device_.sources).name = "gpm";
  EXPECT_TRUE(RejectedAs(Rejection::kCorrupt));
}

TEST_F(DeviceRows, KeepToTheLimits) {
  while (snapshot_.devices.size() < kMaxDevices) {
    AddDevice(snapshot_, std::to_string(snapshot_.devices.size()));
  }
  while (device_.readings.size() < kMaxReadingRows) {
    AddReading(device_, Quantity::xid_errors, 0, 1, std::to_string(device_.readings.size()));
  }
  EXPECT_EQ(Readings().size(), kMaxReadingRows);
  AddReading(device_, Quantity::power, 1, 0);
  EXPECT_TRUE(RejectedAs(Rejection::kOverLimit));
  device_.readings.pop_back();
  AddDevice(snapshot_, "one more");
  EXPECT_TRUE(RejectedAs(Rejection::kOverLimit));
}

}  // namespace
}  // namespace cupti_exporter

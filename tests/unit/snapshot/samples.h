// Snapshots with known values, and a folder to put them in.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "snapshot/snapshot_generated.h"

namespace cupti_exporter {

template <typename Row>
Row& Append(std::vector<std::unique_ptr<Row>>& rows) {
  return *rows.emplace_back(std::make_unique<Row>());
}

// Admitted from its first launch, and not timed.
inline wire::KernelT& AddKernel(wire::SnapshotT& snapshot, const std::string& name,
                                std::uint64_t launches) {
  wire::KernelT& kernel = Append(snapshot.gpus.front()->kernels);
  kernel.name = name;
  kernel.launches = launches;
  kernel.admission = std::make_unique<wire::Admission>();
  return kernel;
}

// A process in light mode with one GPU, on which it launched `gemm`.
inline wire::SnapshotT Sample(const std::string& id = "0000000a", std::uint64_t launches = 5) {
  wire::SnapshotT snapshot;
  snapshot.process_id = id;
  snapshot.pid = 42;
  snapshot.process = "python";
  snapshot.workload = "train";
  snapshot.mode = "light";
  snapshot.interval_ns = 1'000'000'000;
  Append(snapshot.gpus).uuid = "GPU-1";
  AddKernel(snapshot, "gemm", launches);
  return snapshot;
}

inline wire::DeviceT& AddDevice(wire::SnapshotT& snapshot, const std::string& uuid = "GPU-1") {
  wire::DeviceT& device = Append(snapshot.devices);
  device.uuid = uuid;
  return device;
}

inline void AddReading(wire::DeviceT& device, wire::Quantity quantity, double value, double total,
                       const std::string& label = "", const std::string& detail = "") {
  wire::ReadingT& reading = Append(device.readings);
  reading.quantity = quantity;
  reading.value = value;
  reading.total = total;
  reading.label = label;
  reading.detail = detail;
}

inline std::vector<std::uint8_t> Bytes(const wire::SnapshotT& snapshot) {
  flatbuffers::FlatBufferBuilder builder;
  wire::FinishSnapshotBuffer(builder, wire::Snapshot::Pack(builder, &snapshot));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

class WithFolder : public testing::Test {
 protected:
  void SetUp() override {
    std::string path = testing::TempDir() + "cupti-exporter-XXXXXX";
    ASSERT_NE(mkdtemp(path.data()), nullptr);
    scratch_ = path;
    directory_ = scratch_ / "shared";
    own_folder_ = directory_ / std::to_string(geteuid());
  }
  void TearDown() override { std::filesystem::remove_all(scratch_); }

  template <typename Content>
  static void Save(const std::filesystem::path& path, const Content& content) {
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path).write(reinterpret_cast<const char*>(content.data()), std::ssize(content));
  }

  std::filesystem::path scratch_;
  std::filesystem::path directory_;  // Not yet made.
  std::filesystem::path own_folder_;
};

}  // namespace cupti_exporter

#include <sstream>

#include "preload/state/step_tally.h"
#include "snapshot/layout.h"
#include "tests/unit/exporter/observed.h"

namespace cupti_exporter {
namespace {

template <typename Part>
Part& Made(std::unique_ptr<Part>& part) {
  return *(part = std::make_unique<Part>());
}

void FillGpuToTheBrim(wire::SnapshotT& s) {
  wire::GpuT& gpu = *s.gpus[0];
  for (const char* kind :
       {"AllGather", "AllReduce", "Broadcast", "SendRecv", "ReduceScatter", "Reduce", "New"}) {
    AddKernel(s, std::string("ncclDevKernel_") + kind, 9);
  }
  AddKernel(s, "cross_device_reduce_1stage", 9);
  for (int i = 0; i < 1000; ++i) {
    AddKernel(s, "kernel" + std::to_string(i), 9);
    Append(gpu.contexts).id = std::to_string(i);
  }
  for (const auto& kernel : gpu.kernels) {
    Made(kernel->timing) = {5000, 1, 1};
    Made(kernel->fleet_admission) = {2, 1000};
  }
  for (const auto direction : wire::EnumValuesCopyDirection()) {
    Append(gpu.copies).direction = direction;
    Made(gpu.copies.back()->timing);
  }
  for (const auto kind : wire::EnumValuesMemoryKind()) Append(gpu.memory).kind = kind;
  Made(Made(gpu.time).split);
  Made(gpu.time->kernel_durations).counts = {0};
  gpu.time->idle_ns.resize(kIdleCauses);
}

void FillNcclToTheBrim(wire::NcclT& nccl) {
  for (std::size_t i = 0; i < kMaxCommunicatorRows; ++i) {
    wire::MembershipT& member = Append(nccl.members);
    std::tie(member.communicator, member.size) = std::pair(std::to_string(i), 2);
    for (const auto collective : wire::EnumValuesCollective()) {
      wire::TrafficT& row = Append(nccl.traffic);
      std::tie(row.communicator, row.collective, row.calls, row.bytes, row.timed, row.total_ns) =
          std::tuple(member.communicator, collective, 1, i, true, 10);
    }
  }
}

// All that a shim can say of a running process on one GPU, at once.
wire::SnapshotT WorstCase() {
  wire::SnapshotT s = Sample();
  FillGpuToTheBrim(s);
  AddReading(AddDevice(s), wire::Quantity::energy, 0, 1);
  FillNcclToTheBrim(Made(s.nccl));
  Made(s.pinned);
  Made(s.tracing);
  std::vector<std::string> functions = {"cuLaunchKernel", "cuStreamSynchronize"};
  while (functions.size() < 300) functions.push_back("cu" + std::to_string(functions.size()));
  for (const std::string& name : functions) {
    for (auto* row : {&Append(s.functions), &Append(s.ranges)}) {
      row->name = name;
      row->calls = 7;
      Made(row->timing) = {3000, 1, 1};
      Made(row->admission) = {1, 1000};
    }
  }
  for (auto* sites : {&s.idle_sites, &s.wait_sites, &s.work_sites}) {
    for (const std::string& name : functions) {
      wire::SiteT& row = Append(*sites);
      row.name = name;
      row.calls = 7;
      Made(row.timing) = {3000, 0, 0};
      Made(row.admission) = Made(row.fleet_admission) = {1, 1000};
    }
  }
  const std::array errors = {"CUDA_ERROR_OUT_OF_MEMORY", "CUDA_ERROR_ILLEGAL_ADDRESS",
                             "CUDA_ERROR_ASSERT", "A", "B"};
  for (std::size_t i = 0; i < kMaxErrorRows; ++i) {
    wire::ApiErrorT& row = Append(s.errors);
    row.function = functions[i];
    row.error = errors[i % errors.size()];
    row.fatal = i % 2 == 0;
    row.count = 1;
  }
  for (const char* name : {"hooks", "tracing", "sampler", "nvtx", "python"})
    Append(s.sources).name = name;
  StepTally steps;
  s.steps = steps.ToWire("pattern");
  wire::ProgressT& progress = Made(s.progress);
  progress.launched = true;
  for (auto* calls : {&progress.allocator, &progress.warm_up_loads, &progress.later_loads,
                      &progress.host_exchanges}) {
    Made(*calls) = {1, 1};
  }
  for (int second = 0; second < 9; ++second) {
    wire::WindowT& window = Append(s.windows);
    window.wall_ns = s.interval_ns;
    window.launches = 1;
    Made(window.split) = {0, 1, 0, window.wall_ns};
    using enum wire::IdleCause;
    for (const auto cause : {input, checkpoint, garbage_collection, allocator, launch}) {
      wire::IdleT& row = IdleRow(window, cause);
      row.total_ns = row.site_ns = window.wall_ns / 5;
      row.site = "slow";
    }
  }
  return s;
}

struct ProcessSeries {
  std::size_t count = 0;
  std::map<std::string, double> sums;  // By metric.
};

ProcessSeries SeriesIn(Profile profile, const wire::SnapshotT& snapshot = WorstCase()) {
  const Observation observation = Seeing({Observed(snapshot)});
  Ledgers ledgers{Time()};
  ledgers.Update(observation);
  std::istringstream text(Render(observation, ledgers, profile));
  ProcessSeries series;
  for (std::string line; std::getline(text, line);) {
    if (line.find("process_id=") == std::string::npos) continue;
    ++series.count;
    series.sums[line.substr(0, line.find('{'))] += std::stod(line.substr(line.rfind(' ')));
  }
  return series;
}

TEST(FleetProfile, KeepsTheWorstCaseUnder120Series) {
  const ProcessSeries fleet = SeriesIn(Profile::kFleet);
  EXPECT_LT(fleet.count, 120U);
  EXPECT_NEAR(fleet.sums.at("cuda_finding_ratio"), 1 + 2 * 0.2, 1e-9);  // The three gravest.
  // Or the snapshot above is not the worst case any more.
  for (const Collector& collector : Collectors()) {
    for (const Metric& metric : collector.metrics) {
      if (metric.of_process == InFleet::kNothing || metric.of_process >= InFleet::kIfRoom) continue;
      const std::string name = std::string(metric.name) + (metric.type == kHistogram ? "_sum" : "");
      // The end of a process takes more series away than this adds.
      EXPECT_TRUE(fleet.sums.contains(name) || name == "cuda_process_exit_info") << name;
    }
  }
}

TEST(FleetProfile, FillsItsRoomWithTheBusiestCommunicators) {
  wire::SnapshotT snapshot = Sample();
  FillNcclToTheBrim(Made(snapshot.nccl));
  const ProcessSeries fleet = SeriesIn(Profile::kFleet, snapshot);
  EXPECT_THAT(fleet.count, testing::AllOf(testing::Gt(110U), testing::Lt(120U)));
  EXPECT_EQ(fleet.sums.at("cuda_communicator_info"), kMaxCommunicatorRows);
  EXPECT_GT(
      fleet.sums.at("cuda_collective_bytes_total") / fleet.sums.at("cuda_communicator_calls_total"),
      kMaxCommunicatorRows - 3);
}

TEST(FleetProfile, HasEveryCommunicatorInAStall) {
  wire::SnapshotT snapshot = WorstCase();
  snapshot.nccl->standing = true;
  EXPECT_EQ(SeriesIn(Profile::kFleet, snapshot).sums.at("cuda_communicator_info"),
            kMaxCommunicatorRows);
}

TEST(FleetProfile, HasTheSumsOfTheFullProfile) {
  const ProcessSeries full = SeriesIn(Profile::kFull);
  EXPECT_GT(full.count, 3000U);
  for (const auto& [name, sum] : SeriesIn(Profile::kFleet).sums) {
    if (name == "cuda_finding_ratio" || name.ends_with("_bucket")) continue;
    EXPECT_NEAR(sum, full.sums.at(name), 1e-12) << name;
  }
}

}  // namespace
}  // namespace cupti_exporter

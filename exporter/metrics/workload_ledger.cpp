#include "exporter/metrics/workload_ledger.h"

#include <algorithm>

#include "exporter/metrics/forget_absent.h"
#include "snapshot/layout.h"

namespace cupti_exporter {
namespace {

// Saturates, so that no file can make a counter wrap round and fall.
void Add(std::optional<std::uint64_t>& sum, std::uint64_t amount) {
  const std::uint64_t before = sum.value_or(0);
  sum = before + std::min(amount, UINT64_MAX - before);
}

WorkloadTotals TotalsOf(const wire::SnapshotT& snapshot) {
  using T = WorkloadTotals;
  WorkloadTotals totals;
  auto& values = totals.values;
  values[T::kKernelLaunches] = values[T::kGraphLaunches] = values[T::kApiErrors] = 0;
  values[T::kSyncWaitTime] = snapshot.sync_wait_ns;
  for (const auto& error : snapshot.errors) Add(values[T::kApiErrors], error->count);
  for (const auto& gpu : snapshot.gpus) {
    Add(values[T::kGraphLaunches], gpu->graph_launches);
    for (const auto& kernel : gpu->kernels) {
      Add(values[T::kKernelLaunches], kernel->launches);
      if (kernel->timing) Add(values[T::kKernelTime], kernel->timing->total_ns());
    }
    for (const auto& copies : gpu->copies) {
      const auto direction = static_cast<std::size_t>(copies->direction);
      Add(values[T::kCopyBytes + direction], copies->bytes);
      Add(values[T::kCopyOperations + direction], copies->operations);
      if (copies->timing) Add(values[T::kCopyTime + direction], copies->timing->total_ns());
    }
    if (gpu->time) {
      Add(values[T::kGraphTime], gpu->time->graph_ns);
      Add(values[T::kBusyTime], gpu->time->busy_ns);
    }
  }
  return totals;
}

}  // namespace

void WorkloadLedger::Update(const Observation& observation) {
  for (const Process& process : observation.processes) Count(process, observation.time, false);
  for (const Process& process : observation.departed) Count(process, observation.time, true);
  Expire(observation.time);
}

void WorkloadLedger::Credit(const Key& key, WorkloadTotals::Counter counter, std::uint64_t amount) {
  auto found = workloads_.find(key);
  if (found == workloads_.end()) found = workloads_.find(Key{kOtherLabel, ""});
  if (found != workloads_.end()) Add(found->second.totals.values[counter], amount);
}

void WorkloadLedger::Count(const Process& process, Time now, bool departed) {
  const wire::SnapshotT& snapshot = *process.snapshot;
  const bool baseline = !processes_.contains(process.id) && process.Predates(start_);
  if ((baseline && departed) || !process.IsListed()) return;

  Workload& workload = Admit(snapshot);
  Counted& counted = processes_[process.id];
  workload.last_seen = counted.last_seen = now;
  if (counted.snapshot.lock() == process.snapshot) return;
  counted.snapshot = process.snapshot;

  const WorkloadTotals current = TotalsOf(snapshot);
  if (baseline) counted.highest = current;
  for (std::size_t i = 0; i < current.values.size(); ++i) {
    if (!current.values[i]) continue;
    const std::uint64_t before = counted.highest.values[i].value_or(0);
    const std::uint64_t after = std::max(before, current.values[i].value_or(0));
    counted.highest.values[i] = after;
    Add(workload.totals.values[i], after - before);
  }
}

WorkloadLedger::Workload& WorkloadLedger::Admit(const wire::SnapshotT& snapshot) {
  const Key key{snapshot.workload, snapshot.run_id};
  const bool fits = workloads_.size() < kMaxWorkloads || workloads_.contains(key);
  return workloads_[fits ? key : Key{kOtherLabel, ""}];
}

void WorkloadLedger::Expire(Time now) {
  std::erase_if(workloads_,
                [&](const auto& pair) { return now - pair.second.last_seen > kExpiry; });

  // An absent process is remembered, because it returns if only its files were deleted, and must
  // not be counted twice.
  ForgetAbsent(processes_, now, kMaxAbsentProcesses);
}

}  // namespace cupti_exporter

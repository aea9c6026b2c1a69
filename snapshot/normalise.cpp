#include "snapshot/normalise.h"

#include <algorithm>
#include <unordered_set>

#include "snapshot/extra_labels.h"
#include "snapshot/label.h"
#include "snapshot/layout.h"
#include "snapshot/process_id.h"
#include "snapshot/quantities.h"
#include "snapshot/usage.h"
#include "snapshot/windows.h"

namespace cupti_exporter {
namespace {

template <typename... Strings>
void MakeLabels(Strings&... strings) {
  ((strings = ToLabel(strings)), ...);
}

template <typename Row, typename Key>
bool Distinct(const std::vector<std::unique_ptr<Row>>& rows, Key key) {
  std::unordered_set<decltype(key(*rows.front()))> seen(rows.size());
  return std::all_of(rows.begin(), rows.end(),
                     [&](const auto& row) { return seen.insert(key(*row)).second; });
}

void KeepWithin(wire::Admission* admission, std::uint64_t count, const wire::Timing* timing) {
  if (admission == nullptr) return;
  *admission = {std::min(admission->count(), count),
                std::min(admission->total_ns(), timing != nullptr ? timing->total_ns() : 0)};
}

// Kernels and functions. Names that differed may match once they are labels: the first keeps the
// name, and the others go to `other`, so totals stay right.
template <typename Row>
void NormaliseNamed(std::vector<std::unique_ptr<Row>>& rows, std::uint64_t Row::*count) {
  std::unordered_set<std::string_view> seen(rows.size());
  for (const auto& row : rows) {
    MakeLabels(row->name);
    if (row->name.empty() || !seen.insert(row->name).second) row->name = kOtherLabel;
    if (row->name == kOtherLabel) row->admission.reset();
    KeepWithin(row->admission.get(), (*row).*count, row->timing.get());
  }
}

void NormaliseSites(std::vector<std::unique_ptr<wire::SiteT>>& rows) {
  NormaliseNamed(rows, &wire::SiteT::calls);
  std::size_t leaders = 0;
  for (const auto& row : rows) {
    MakeLabels(row->library);
    if (!row->fleet_admission) continue;
    if (row->name == kOtherLabel || ++leaders > kMaxFleetSites) row->fleet_admission.reset();
    KeepWithin(row->fleet_admission.get(), row->calls, row->timing.get());
  }
}

bool WellFormed(const wire::HistogramT& histogram) {
  // Bounds closer than a double's precision would print as the same `le`.
  constexpr std::uint64_t kLargestBound = 1'000'000'000'000'000;
  const auto& bounds = histogram.upper_bounds_ns;
  return histogram.counts.size() == bounds.size() + 1 &&
         std::adjacent_find(bounds.begin(), bounds.end(), std::greater_equal()) == bounds.end() &&
         (bounds.empty() || bounds.back() <= kLargestBound);
}

bool Normalise(wire::GpuT& gpu) {
  MakeLabels(gpu.uuid, gpu.index, gpu.instance, gpu.name);
  for (const auto& context : gpu.contexts) MakeLabels(context->id, context->kind);
  NormaliseNamed(gpu.kernels, &wire::KernelT::launches);
  std::size_t leaders = 0;
  if (gpu.time && !gpu.time->idle_ns.empty()) gpu.time->idle_ns.resize(kIdleCauses);
  for (const auto& row : gpu.kernels) {
    MakeLabels(row->site);
    if (!row->fleet_admission) continue;
    if (!row->admission || ++leaders > kMaxFleetKernels) row->fleet_admission.reset();
    KeepWithin(row->fleet_admission.get(), row->launches, row->timing.get());
  }
  // Kinds that a later writer added have no name here.
  std::erase_if(gpu.copies, [](auto& row) { return row->direction > wire::CopyDirection::MAX; });
  std::erase_if(gpu.memory, [](auto& row) {
    return row->kind > wire::MemoryKind::MAX || row->kind == wire::MemoryKind::pinned;
  });
  return Distinct(gpu.contexts, [](auto& row) { return row.id; }) &&
         Distinct(gpu.copies, [](auto& row) { return row.direction; }) &&
         Distinct(gpu.memory, [](auto& row) { return row.kind; }) &&
         (!gpu.time || !gpu.time->kernel_durations || WellFormed(*gpu.time->kernel_durations));
}

// A bad reading goes alone: the job's own numbers are in the same file.
bool Normalise(wire::DeviceT& device) {
  MakeLabels(device.uuid, device.index, device.instance, device.name, device.driver_version);
  for (const auto& source : device.sources) MakeLabels(source->name, source->state, source->reason);
  std::unordered_set<std::string> seen;
  for (auto& row : device.readings) {
    const int labels = TraitsOf(row->quantity).labels;
    row->label = labels > 0 ? ToLabel(row->label) : "";
    row->detail = labels > 1 ? ToLabel(row->detail) : "";
    const std::string key = EnumNameQuantity(row->quantity) + ('\n' + row->label + '\n');
    if (!IsPossible(*row) || !seen.insert(key + row->detail).second) row.reset();
  }
  std::erase(device.readings, nullptr);
  return Distinct(device.sources, [](auto& row) { return row.name; });
}

void Normalise(wire::WindowT& window) {
  MakeLabels(window.copy_site);
  if (window.usage && !IsPossible(*window.usage)) window.usage.reset();
  for (const auto& row : window.idle) {
    MakeLabels(row->site, row->library);
    if (row->cause > wire::IdleCause::MAX) row->cause = wire::IdleCause::unexplained;
  }
}

// Kinds that a later writer added have no name here.
void Normalise(wire::MembershipT& member) {
  MakeLabels(member.communicator);
  member.stage = std::min(member.stage, wire::Stage::MAX);
  std::erase_if(member.channels, [](auto& row) { return row->kind > wire::ChannelKind::MAX; });
  for (const auto& channel : member.channels) {
    std::erase_if(channel->operations,
                  [](auto& row) { return row->kind > wire::OperationKind::MAX; });
    for (const auto& operation : channel->operations) {
      MakeLabels(operation->site);
      operation->type = std::min(operation->type, wire::DataType::unknown);
    }
  }
}

bool IsWellFormed(const wire::MembershipT& member) {
  const auto of_channel = [](auto& row) {
    return std::to_string(row.peer) + EnumNameChannelKind(row.kind);
  };
  return member.rank >= 0 && member.rank < member.size && Distinct(member.channels, of_channel) &&
         std::ranges::all_of(member.channels, [](auto& channel) {
           return Distinct(channel->operations, [](auto& row) { return row.number; });
         });
}

bool Normalise(wire::NcclT& nccl) {
  MakeLabels(nccl.calling);
  std::erase_if(nccl.traffic, [](auto& row) { return row->collective > wire::Collective::MAX; });
  for (const auto& row : nccl.traffic) MakeLabels(row->communicator);
  for (const auto& row : nccl.members) Normalise(*row);
  return std::ranges::all_of(nccl.members, [](auto& row) { return IsWellFormed(*row); }) &&
         Distinct(nccl.members,
                  [](auto& row) { return row.communicator + '\n' + std::to_string(row.rank); }) &&
         Distinct(nccl.traffic, [](auto& row) {
           return row.communicator + '\n' + EnumNameCollective(row.collective);
         });
}

// A bad name goes alone: a later writer may allow one that this release uses itself.
void NormaliseLabels(std::vector<std::unique_ptr<wire::LabelT>>& labels) {
  std::unordered_set<std::string> seen;
  std::erase_if(labels, [&](const auto& row) {
    return !IsFreeLabelName(row->name) || !seen.insert(row->name).second;
  });
  for (const auto& row : labels) MakeLabels(row->value);
}

}  // namespace

bool NormaliseSnapshot(wire::SnapshotT& s) {
  MakeLabels(s.local_rank, s.world_size, s.node, s.run_mark);
  MakeLabels(s.account, s.array_job_id, s.array_task_id, s.pod_namespace);
  NormaliseLabels(s.labels);
  MakeLabels(s.process_id, s.process, s.workload, s.run_id, s.rank, s.job_id, s.mode,
             s.shim_version, s.driver_version, s.cupti_version);
  for (const auto& error : s.errors) MakeLabels(error->function, error->error);
  for (const auto& source : s.sources) MakeLabels(source->name, source->state, source->reason);
  NormaliseNamed(s.functions, &wire::ApiFunctionT::calls);
  NormaliseNamed(s.ranges, &wire::ApiFunctionT::calls);
  if (s.steps) MakeLabels(s.steps->basis);
  for (auto* sites : {&s.idle_sites, &s.wait_sites, &s.work_sites}) NormaliseSites(*sites);
  if (s.progress) {
    MakeLabels(s.progress->last_kernel, s.progress->blocked_function, s.progress->site,
               s.progress->site_library, s.progress->running_kernel, s.progress->running_site);
  }
  for (const auto& window : s.windows) Normalise(*window);
  if (!(s.flops_per_step >= 1 && s.flops_per_step <= kMaxFlopsPerStep)) s.flops_per_step = 0;
  MakeLabels(s.fatal_site, s.pod);
  if (s.refusal) MakeLabels(s.refusal->site);
  if (s.pinned) s.pinned->kind = wire::MemoryKind::pinned;
  std::erase_if(s.devices, [](auto& row) { return row->uuid.empty(); });
  return IsProcessId(s.process_id) && (!s.nccl || Normalise(*s.nccl)) &&
         (!s.steps || !s.steps->durations || WellFormed(*s.steps->durations)) &&
         std::ranges::all_of(s.devices, [](auto& row) { return Normalise(*row); }) &&
         Distinct(s.devices, [](auto& row) { return row.uuid + '\n' + row.instance; }) &&
         std::all_of(s.gpus.begin(), s.gpus.end(), [](auto& gpu) { return Normalise(*gpu); }) &&
         Distinct(s.gpus,
                  [](auto& row) { return row.uuid + '\n' + row.index + '\n' + row.instance; }) &&
         Distinct(s.errors,
                  [](auto& row) { return row.function + (row.fatal ? '\n' : '\t') + row.error; }) &&
         Distinct(s.sources, [](auto& row) { return row.name; });
}

}  // namespace cupti_exporter

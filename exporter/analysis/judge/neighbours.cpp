// Other processes on the same GPU. They take turns. A kernel that is under way has the others'
// turns in its own time, and one that has yet to start shows as idle time.
#include <fmt/format.h>

#include <algorithm>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"

namespace cupti_exporter::analysis {
namespace {

constexpr std::size_t kMostNeighbours = 16;

// The share of a stretch of time in which the process kept its GPUs busy.
double BusyShareBetween(const ObservedProcess& process, double from, double to) {
  const wire::SnapshotT& snapshot = *process.snapshot;
  double busy = 0;
  double end = EndOfLife(process);
  for (auto window = snapshot.windows.rbegin(); window != snapshot.windows.rend() && end > from;
       ++window) {
    const double begin = end - static_cast<double>((*window)->wall_ns);
    TimeShares split;
    if ((*window)->split) split.Add(*(*window)->split);
    if (split.total() > 0)
      busy +=
          std::max(std::min(end, to) - std::max(begin, from), 0.0) * split.busy() / split.total();
    end = begin;
  }
  return busy / (to - from);
}

bool LaunchOnOneGpu(const wire::SnapshotT& one, const wire::SnapshotT& other) {
  // A context alone, such as every rank may leave on GPU 0, takes no time.
  const auto same_and_used = [](const auto& ours, const auto& theirs) {
    return ours->uuid == theirs->uuid && ours->instance == theirs->instance &&
           !ours->kernels.empty() && !theirs->kernels.empty();
  };
  return std::ranges::find_first_of(one.gpus, other.gpus, same_and_used) != one.gpus.end();
}

double EndOfSpan(const ObservedProcess& process, const Span& span) {
  double end = EndOfLife(process) - span.shutdown;
  for (auto later = process.snapshot->windows.rbegin(); later->get() != span.windows.back().get();
       ++later) {
    end -= static_cast<double>((*later)->wall_ns);
  }
  return end;
}

// The share of its time that it was idle for others, which are busy for `of_others` of theirs. A
// shim that can send no probes does not know why it was idle then.
double IdleForOthers(const Span& span, double of_others) {
  return span.ShareOf(wire::IdleCause::shared_gpu) +
         std::min(span.ShareOf(wire::IdleCause::unexplained), of_others);
}

struct Tenants {
  double busy = 0;
  double most = 0;
  std::string busiest;

  void Add(double share, auto name) {
    busy += share;
    if (share > most) busiest = name();
    most = std::max(most, share);
  }
};

// Those without the shim, which only a node's sampler sees, and only for the present.
void AddUnmonitored(const Case& job, std::span<const ObservedProcess* const> known, Tenants& all) {
  for (const auto& [sampler, device] : job.neighbours.DevicesOf(job.snapshot())) {
    if (!sampler->up || (sampler->owner != kRoot && sampler->owner != job.verdict.process->owner))
      continue;
    const auto& rows = device->readings;
    for (const auto& row : rows) {
      if (row->quantity != wire::Quantity::process_utilization) continue;
      const auto beside = [&](wire::Quantity quantity) {
        return std::ranges::find_if(rows, [&](const auto& other) {
          return other->quantity == quantity && other->label == row->label;
        });
      };
      const auto owner = beside(wire::Quantity::process_owner);
      const auto is_it = [&](const ObservedProcess* process) {
        return process->snapshot->pid == (*owner)->value;
      };
      if (owner == rows.end() || is_it(job.verdict.process) || std::ranges::any_of(known, is_it))
        continue;
      all.Add(row->value, [&] {
        const auto memory = beside(wire::Quantity::process_memory);
        const bool named = memory != rows.end() && !(*memory)->detail.empty();
        return "process " + row->label + (named ? " (" + (*memory)->detail + ")" : "");
      });
    }
  }
}

}  // namespace

// Each lap of a replay has the same stamps, and the end of a recording has nothing else.
double EndOfLife(const ObservedProcess& process) {
  const Time end =
      process.written != Time() ? process.written : TimeOfStamp(process.snapshot->written_unix_ns);
  return static_cast<double>((end - Time()).count());
}

bool LivedAtOnce(const ObservedProcess& one, const ObservedProcess& other) {
  const auto began_before = [](const ObservedProcess& first, const ObservedProcess& second) {
    return EndOfLife(first) - static_cast<double>(AgeOf(*first.snapshot)) < EndOfLife(second);
  };
  return began_before(one, other) && began_before(other, one);
}

Neighbours::Neighbours(const Observation& observation) {
  for (const auto* group : {&observation.processes, &observation.unlisted}) {
    for (const ObservedProcess& process : *group) {
      for (const auto& gpu : process.snapshot->gpus)
        gpus_[{gpu->uuid, gpu->instance}].users.push_back(&process);
      for (const auto& device : process.snapshot->devices) {
        std::vector<Sampled>& samplers = gpus_[{device->uuid, device->instance}].samplers;
        if (samplers.size() < kMostNeighbours) samplers.emplace_back(&process, device.get());
      }
    }
  }
  for (auto& [name, gpu] : gpus_) {
    std::ranges::stable_sort(gpu.users, std::greater(), &ObservedProcess::written);
    gpu.users.resize(std::min(gpu.users.size(), kMostNeighbours));
  }
}

std::vector<const ObservedProcess*> Neighbours::Of(const ObservedProcess& process) const {
  const wire::SnapshotT& snapshot = *process.snapshot;
  std::vector<const ObservedProcess*> others;
  for (const auto& gpu : snapshot.gpus) {
    for (const ObservedProcess* user : gpus_.at({gpu->uuid, gpu->instance}).users) {
      if (user != &process && LivedAtOnce(process, *user) && others.size() < kMostNeighbours &&
          std::ranges::count(others, user) == 0) {
        others.push_back(user);
      }
    }
  }
  return others;
}

std::vector<Neighbours::Sampled> Neighbours::DevicesOf(const wire::SnapshotT& snapshot) const {
  std::vector<Sampled> devices;
  for (const auto& gpu : snapshot.gpus) {
    const std::vector<Sampled>& samplers = gpus_.at({gpu->uuid, gpu->instance}).samplers;
    devices.insert(devices.end(), samplers.begin(), samplers.end());
  }
  return devices;
}

std::string ProcessText(const wire::SnapshotT& snapshot) {
  return fmt::format("process {} ({}{})", snapshot.pid,
                     snapshot.rank.empty() ? "" : "rank " + snapshot.rank + " of ",
                     snapshot.workload);
}

double TurnsOfOtherRanks(const ObservedProcess& process, const Span& span,
                         const Neighbours& neighbours) {
  const wire::SnapshotT& snapshot = *process.snapshot;
  if (snapshot.windows.empty()) return 0;
  const double to = EndOfSpan(process, span);
  double busy = 0;
  for (const ObservedProcess* other : neighbours.Of(process)) {
    if (other->snapshot->run_id == snapshot.run_id && LaunchOnOneGpu(snapshot, *other->snapshot))
      busy += BusyShareBetween(*other, to - span.wall, to);
  }
  return span.Share(span.split.compute + span.split.copy) * busy / (1 + busy) +
         std::min(IdleForOthers(span, busy), busy);
}

void FindSharing(const Case& job, Findings& findings) {
  const wire::SnapshotT& snapshot = job.snapshot();
  const Span& span = job.span;
  if (snapshot.windows.empty()) return;
  const double to = EndOfSpan(*job.verdict.process, span);

  Tenants others;
  const std::vector<const ObservedProcess*> known = job.neighbours.Of(*job.verdict.process);
  for (const ObservedProcess* other : known) {
    if (!LaunchOnOneGpu(snapshot, *other->snapshot)) continue;
    others.Add(BusyShareBetween(*other, to - span.wall, to),
               [&] { return ProcessText(*other->snapshot); });
  }
  if (job.verdict.state.kind == StateKind::kRunning) AddUnmonitored(job, known, others);
  const double busy = std::min(others.busy, 1.0);
  // While both have work, it gets one turn for one of each other process.
  const double rivals = std::max(others.busy, 1.0);
  const double lost =
      std::max(span.Share(span.split.busy()) + busy - 1, 0.0) * rivals / (rivals + 1) +
      IdleForOthers(span, busy);
  if (!(lost >= kMuchTime)) return;
  // Where those that are known did far too little, naming one would blame the wrong process.
  const std::string evidence =
      busy < lost / 4
          ? fmt::format(
                "Its work waited {} of the time for the turns of another process, or of graphics, "
                "on its GPU. Which is not known, but nvidia-smi on the node lists them all.",
                units::Percent(lost))
          : fmt::format(
                "Other processes had work on its GPU {} of the time, most of all {}. Their "
                "turns took about {} of its time.",
                units::Percent(busy), others.busiest, units::Percent(lost));
  findings.push_back({&kSharedGpu, std::min(lost, 1.0), evidence});
}

}  // namespace cupti_exporter::analysis

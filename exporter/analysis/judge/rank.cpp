// The facts about a rank, from its snapshot.
#include <algorithm>
#include <charconv>
#include <limits>

#include "exporter/analysis/collectives.h"
#include "exporter/analysis/judge/rules.h"
#include "snapshot/collectives.h"
#include "snapshot/stopped.h"

namespace cupti_exporter::analysis {
namespace {

double InSeconds(double nanoseconds) { return nanoseconds / 1e9; }
double InSeconds(std::uint64_t nanoseconds) { return InSeconds(static_cast<double>(nanoseconds)); }

// Start-up has collectives too: barriers, broadcasts of weights, and gathers of small objects.
bool IsInItsLoop(const Verdict& verdict) {
  const wire::SnapshotT& snapshot = verdict.snapshot();
  if (Trains(snapshot) && snapshot.steps->count > 1) return true;
  if (!snapshot.nccl) return verdict.state.kind != StateKind::kStarting && snapshot.steps;
  return std::ranges::any_of(snapshot.nccl->traffic, [](const auto& row) {
    constexpr std::uint64_t kBytesOfTensor = 64;
    const bool of_tensors = row->collective != wire::Collective::all_gather &&
                            row->bytes / kBytesOfTensor >= row->calls;
    return row->calls >= (row->collective == wire::Collective::broadcast ? 2000U
                          : of_tensors                                   ? 4U
                                                                         : 20U);
  });
}

Host HostOf(const Verdict& verdict) {
  const wire::SnapshotT& snapshot = verdict.snapshot();
  const wire::ProgressT& progress = *snapshot.progress;
  const std::string_view calling = snapshot.nccl ? snapshot.nccl->calling : std::string_view();
  if (snapshot.exited) return Host::kExited;
  if (IsStale(verdict.state.kind)) return Host::kSuspended;
  if (calling.starts_with("ncclComm")) return Host::kAwaitsRanks;
  if (!calling.empty() || AwaitsItsGpu(progress)) return Host::kAwaitsGpu;
  if (progress.activity == wire::IdleCause::compile) return Host::kCompiling;
  if (progress.activity == wire::IdleCause::checkpoint) return Host::kCheckpointing;
  if (progress.awaits_ranks) return Host::kAwaitsRanks;
  if (progress.awaits_requests) return Host::kAwaitsRequests;
  return IsInItsLoop(verdict) ? Host::kElsewhere : Host::kStarting;
}

double PatienceWith(const Verdict& verdict, Host host) {
  // Ranks load models and prepare data at very different speeds.
  constexpr double kLongestStartUp = 300;
  if (host == Host::kAwaitsRequests) return std::numeric_limits<double>::infinity();
  return std::max(InSeconds(UsualPause(verdict.snapshot())),
                  IsInItsLoop(verdict) ? 0 : kLongestStartUp);
}

bool RunsCustomCollectives(const wire::SnapshotT& snapshot) {
  return std::ranges::any_of(snapshot.gpus, [](const auto& gpu) {
    return std::ranges::any_of(gpu->kernels,
                               [](const auto& row) { return CollectiveOf(row->name) == "custom"; });
  });
}

std::optional<Standstill> StandstillOf(const Verdict& verdict, Time now) {
  const ObservedProcess& process = *verdict.process;
  const wire::SnapshotT& snapshot = verdict.snapshot();
  // One that runs and cannot publish may have gone on.
  if (!snapshot.progress || !HasCounts(snapshot) || process.pulse == PulseState::kBeating)
    return {};
  const wire::ProgressT& progress = *snapshot.progress;
  const Host host = HostOf(verdict);
  double time = progress.launched ? InSeconds(progress.last_launch_age_ns)
                                  : InSeconds(AgeOf(snapshot)) - InSeconds(progress.suspended_ns);
  if (snapshot.nccl) time = std::min(time, InSeconds(snapshot.nccl->still_ns));
  double patience = PatienceWith(verdict, host);
  if (host == Host::kSuspended) {
    // Up to the moment at which its snapshot became stale.
    patience = time + std::chrono::duration<double>(Patience(snapshot.interval_ns)).count();
    time += std::chrono::duration<double>(now - process.written).count();
  }
  if (time < 1) return process.up ? std::optional<Standstill>() : Standstill{Host::kExited};
  return Standstill{host,
                    time,
                    patience,
                    progress.site,
                    progress.running_kernel,
                    progress.running_site,
                    RunsCustomCollectives(snapshot)};
}

Pace PaceOf(const wire::SnapshotT& snapshot, const Span& span) {
  Pace pace{span.CommunicationShare()};
  for (const wire::IdleCause cause : wire::EnumValuesIdleCause()) {
    if (span.ShareOf(cause) <= pace.at_site) continue;
    std::string line = span.LineToBlame(cause, 0.5, snapshot);
    if (line.empty()) continue;
    pace.site = std::move(line);
    pace.at_site = span.ShareOf(cause);
  }
  if (!snapshot.nccl) return pace;
  double total = 0;
  double shortest = 0;
  for (const auto& row : snapshot.nccl->traffic) {
    if (!row->timed) return pace;
    total += static_cast<double>(row->total_ns);
    shortest += static_cast<double>(row->shortest_ns);
  }
  if (total > shortest) pace.varying = pace.in_collectives * (1 - shortest / total);
  return pace;
}

}  // namespace

double InterruptedShare(const Span& span) {
  double time = 0;
  for (const wire::IdleCause cause : wire::EnumValuesIdleCause()) {
    const Span::Cause& of = span.Of(cause);
    // Steps may be so long that recent time holds only two.
    const bool in_each_step = of.stalls >= 2 && span.steps > 0 && span.steps <= of.stalls;
    if (cause == wire::IdleCause::checkpoint) {
      time += of.total + span.CopyingForCheckpoints();
    } else if (cause != wire::IdleCause::unexplained && !in_each_step) {
      time += span.RareTime(cause);
    }
  }
  return span.Share(time);
}

Rank FactsOf(const Verdict& verdict, const Span* recent, const Neighbours& neighbours, Time now) {
  const ObservedProcess& process = *verdict.process;
  const wire::SnapshotT& snapshot = verdict.snapshot();
  Rank rank{process.Tenant(), snapshot.workload, snapshot.run_id,
            snapshot.rank,    snapshot.node,     process.id};
  const std::string& text = snapshot.world_size;
  if (std::size_t size = 0;
      std::from_chars(text.data(), text.data() + text.size(), size).ec == std::errc())
    rank.world_size = size;
  rank.user = process.user;
  rank.kubernetes_namespace = NamespaceOf(snapshot);
  rank.up = process.up;
  rank.state = verdict.state.kind;
  rank.finished = verdict.outcome == "finished";
  rank.seen = InSeconds(EndOfLife(process));
  rank.started = rank.seen - InSeconds(AgeOf(snapshot));
  if (IsStale(rank.state)) rank.seen = std::chrono::duration<double>(now - Time()).count();
  rank.collectives = CollectivesIn(snapshot).count;
  rank.standstill = StandstillOf(verdict, now);
  if (recent != nullptr) {
    rank.pace = PaceOf(snapshot, *recent);
    rank.pace->excused =
        std::min(InterruptedShare(*recent) + TurnsOfOtherRanks(process, *recent, neighbours),
                 1 - rank.pace->in_collectives);
  }
  if (snapshot.nccl) rank.nccl = {process.snapshot, snapshot.nccl.get()};
  return rank;
}

}  // namespace cupti_exporter::analysis

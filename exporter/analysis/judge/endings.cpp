// A job that has died, or makes no progress.
#include <fmt/format.h>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"
#include "snapshot/stopped.h"

namespace cupti_exporter::analysis {
namespace {

std::string SizeOf(std::uint64_t bytes) { return units::Size(static_cast<double>(bytes)); }

std::string LargestNeighbour(const ObservedProcess& process, const Neighbours& neighbours) {
  std::string text;
  std::uint64_t most = 0;
  for (const ObservedProcess* other : neighbours.Of(process)) {
    std::uint64_t held = 0;
    for (const auto& gpu : other->snapshot->gpus) {
      for (const auto& row : gpu->memory) held = std::max(held, row->allocated_bytes);
    }
    if (held > most) text = ", most of all " + ProcessText(*other->snapshot);
    most = std::max(most, held);
  }
  return text;
}

Finding OutOfMemory(const Verdict& verdict, const Neighbours& neighbours) {
  // A context and its code take about a third of this, outside what the process allocates.
  constexpr std::uint64_t kLeastOfOthers = std::uint64_t{2} << 30;
  constexpr double kFewRises = 5;
  const wire::RefusalT& refusal = *verdict.snapshot().refusal;
  Finding finding{&kOutOfMemory, 1, "", refusal.site};
  std::string& text = finding.evidence;
  text = fmt::format("{} refused a request{} while the process held {}.",
                     refusal.by_framework ? "PyTorch's allocator" : "The driver",
                     refusal.bytes > 0 ? " for " + SizeOf(refusal.bytes) : "",
                     SizeOf(refusal.held_bytes));

  const std::uint64_t unused =
      refusal.held_bytes - std::min(refusal.tensor_bytes, refusal.held_bytes);
  if (refusal.by_framework && unused / 2 > refusal.bytes && unused > refusal.held_bytes / 4) {
    text += fmt::format(" Only {} of that was in tensors.", SizeOf(refusal.tensor_bytes));
    finding.remedy =
        "The cache is fragmented. Set PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.";
  }
  if (refusal.by_framework && refusal.gpu_free_bytes / 2 > refusal.bytes) {
    text += fmt::format(" The GPU had {} free, so the limit was the job's own.",
                        SizeOf(refusal.gpu_free_bytes));
  }
  const std::uint64_t used =
      refusal.gpu_total_bytes - std::min(refusal.gpu_free_bytes, refusal.gpu_total_bytes);
  const std::uint64_t of_others = used - std::min(refusal.held_bytes, used);
  if (of_others >= std::max(kLeastOfOthers, refusal.gpu_total_bytes / 10) &&
      refusal.gpu_free_bytes / 2 <= refusal.bytes) {
    text += fmt::format(" Other processes held {} of the GPU's {}{}.", SizeOf(of_others),
                        SizeOf(refusal.gpu_total_bytes),
                        LargestNeighbour(*verdict.process, neighbours));
    finding.remedy = "Move the job to a GPU that is free, or end the other processes on this one.";
  }
  const Span work(verdict.work.windows());
  const Span lately(ThirdsOf(work.windows).back());
  if (work.memory_rises >= kFewRises && lately.memory_rises > 1 &&
      work.memory_growth * 10 >= PeakMemoryOf(verdict.snapshot())) {
    text += fmt::format(" Its memory had been growing, by {} in {:.0f} rises.",
                        units::Size(work.memory_growth), work.memory_rises);
    finding.remedy = kMemoryGrowing.remedy;
  }
  return finding;
}

Finding Crashed(const Verdict& verdict) {
  const wire::SnapshotT& snapshot = verdict.snapshot();
  const wire::ApiErrorT* fatal = FatalErrorOf(snapshot);
  if (fatal == nullptr) {
    return {&kCrashed, 1,
            fmt::format("It ended with status {}, and with no fatal CUDA error.",
                        snapshot.exit_status)};
  }
  const bool asserted = fatal->error == "CUDA_ERROR_ASSERT";
  return {&kCrashed, 1,
          fmt::format("{} answered {}, which makes the context unusable. The kernel at fault may "
                      "have been launched on an earlier line.",
                      fatal->function, fatal->error),
          snapshot.fatal_site,
          asserted
              ? "An index was probably out of range, such as a label or a token id. Run once "
                "with CUDA_LAUNCH_BLOCKING=1, which gives the line of the launch."
              : "Run once with CUDA_LAUNCH_BLOCKING=1, or under compute-sanitizer, to find the "
                "kernel. If the GPU reported an Xid too, try another GPU."};
}

std::string_view RemedyFor(std::string_view cause) {
  if (cause == "stopped_on_host")
    return "On the node of the rank that is named, `cupti-exporter stacks` shows what holds it up.";
  if (cause == "stuck_kernel") {
    return "On the rank that is named, look for a loop that never ends in that kernel, and for an "
           "Xid on its GPU.";
  }
  if (cause == "exited")
    return "The log of the rank that is named, or its node's, says why it ended.";
  return "Make all ranks call the same operations in the same order, and each send meet its "
         "receive. Look for a branch on the rank or the data, and for unequal numbers of batches.";
}

Finding Stopped(const Verdict& verdict) {
  const wire::SnapshotT& snapshot = verdict.snapshot();
  const wire::ProgressT& progress = *snapshot.progress;
  Finding finding{&kNoProgress, 1, "", progress.site};
  finding.evidence =
      fmt::format("It {} launched nothing for {}{}.", verdict.process->up ? "has" : "had",
                  units::RoughTime(static_cast<double>(progress.last_launch_age_ns)),
                  snapshot.steps ? fmt::format(", after step {}", snapshot.steps->count) : "");
  if (const std::optional<Wait> wait = WaitOf(snapshot)) {
    finding.evidence += " It waits " + wait->Text() + '.';
  } else if (!progress.site_library.empty()) {
    finding.evidence += " It stands in " + progress.site_library + '.';
  }
  const RunVerdict* run = verdict.run;
  if (run != nullptr && run->hangs && !run->culprits.empty()) {
    finding.remedy = RemedyFor(run->culprits.front().cause);
  } else if (AwaitsItsGpu(progress)) {
    finding.remedy =
        "A kernel does not end. If it is a collective, look for the rank that is not waiting in "
        "it. `cupti-exporter stacks` puts the odd rank first.";
  } else if (progress.activity == wire::IdleCause::input) {
    finding.remedy =
        "The data loader gives no batch. Look for a worker that is deadlocked or waits for "
        "storage; with num_workers=0, `cupti-exporter stacks` shows its line.";
  }
  return finding;
}

// Also after its last launch, which lies outside its work.
std::optional<Finding> StoppedEarlier(const Verdict& verdict) {
  Windows windows = verdict.snapshot().windows;
  while (!windows.empty() && windows.front()->starting) windows = windows.subspan(1);
  const Span life(windows);
  const double share = life.ShareOf(wire::IdleCause::stopped);
  if (share < kMuchTime) return {};
  return Finding{
      &kNoProgress, share,
      fmt::format("For {} of the {} since its start-up, it held the GPU and made no progress.",
                  units::Percent(share), units::RoughTime(life.wall)),
      life.LineToBlame(wire::IdleCause::stopped, 0.5, verdict.snapshot()),
      "Find what it waited for there. If that is work that needs no GPU, move it to a job of its "
      "own."};
}

}  // namespace

void FindEndings(const Verdict& verdict, const Neighbours& neighbours, Findings& findings) {
  const StateKind state = verdict.state.kind;
  const bool ended = state == StateKind::kEnded;
  if (verdict.outcome == "out_of_memory") {
    findings.push_back(OutOfMemory(verdict, neighbours));
  } else if (verdict.outcome == "failed" || state == StateKind::kFailed ||
             (ended && verdict.outcome != "finished" && !verdict.snapshot().recovered &&
              FatalErrorOf(verdict.snapshot()) != nullptr)) {
    findings.push_back(Crashed(verdict));
  } else if (state == StateKind::kStopped || (ended && HasStopped(verdict.snapshot()))) {
    findings.push_back(Stopped(verdict));
  } else if (std::optional<Finding> earlier = ended ? StoppedEarlier(verdict) : std::nullopt) {
    findings.push_back(std::move(*earlier));
  }
}

}  // namespace cupti_exporter::analysis

// The findings that the ledger's causes of idle time give.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"
#include "snapshot/stopped.h"

namespace cupti_exporter::analysis {
namespace {

using wire::IdleCause;

constexpr double kMuchIdle = 0.2;

struct CauseRule {
  IdleCause cause;
  const Problem* problem;
  std::string_view doing;
};

constexpr std::array kCauseRules = {
    CauseRule{IdleCause::input, &kStarved, "in the data loader"},
    CauseRule{IdleCause::host, &kHostBound, "at other work on the host"},
    CauseRule{IdleCause::checkpoint, &kCheckpointStalls, "saving checkpoints"},
    CauseRule{IdleCause::compile, &kRecompiling, "compiling or autotuning"},
    CauseRule{IdleCause::garbage_collection, &kGarbageCollection, "collecting garbage"},
    CauseRule{IdleCause::allocator, &kAllocatorChurn, "allocating and freeing GPU memory"}};

bool HasFinding(const Findings& findings, const Problem& problem) {
  return std::ranges::count(findings, &problem, &Finding::problem) > 0;
}

// The share of a cause that comes back.
double RecurringShare(const Span& span, IdleCause cause) {
  double share = span.Share(span.Of(cause).total - span.RareTime(cause));
  if (cause == IdleCause::host)
    share -= span.Share(span.awaiting_requests) + span.OfWall(span.exchanging);
  return std::max(share, 0.0);
}

// Whether stalls that are too far apart for recent time still come.
bool StillStalls(const Span& span, IdleCause cause) {
  constexpr double kLongestWait = 2.5;  // In their mean spacings.
  const Span::Cause& of = span.Of(cause);
  double time = 0;
  std::optional<double> first;
  double last = 0;
  for (std::size_t at = 0; at < span.windows.size(); ++at) {
    const Span one(span.windows.subspan(at, 1));
    time += one.wall;
    if (one.Of(cause).in_stalls < kMuchTime / 2 * one.wall) continue;
    first = first.value_or(time - one.wall);
    last = time;
  }
  return first && of.stalls >= kFewestStalls &&
         (time - last) * of.stalls <= kLongestWait * (last - *first);
}

// A warm-up compiles several times too: for each graph, for a second shape, and for evaluation.
bool KeepsCompiling(const Case& job, const Span& span) {
  constexpr double kFewestLoads = 10;
  constexpr double kLongestWarmUp = 20e9;
  constexpr std::ptrdiff_t kFewestStepsThatCompile = 4;
  const auto compiles = [](Windows third) {
    return Span(third).ShareOf(IdleCause::compile) >= kMuchTime / 2;
  };
  const bool throughout = std::ranges::all_of(ThirdsOf(span.windows), compiles);
  if (job.verdict.work.never_steady()) {
    const bool on_one_line = span.SiteOf(IdleCause::compile, 0) == nullptr ||
                             span.SiteOf(IdleCause::compile, 0.6) != nullptr;
    const double loads = span.loads + span.Of(IdleCause::compile).stalls / 4;
    return compiles(ThirdsOf(span.windows)[1]) && on_one_line &&
           (job.verdict.process->up ? span.wall >= kLongestWarmUp && loads >= 2 * kFewestLoads
                                    : loads >= kFewestLoads);
  }
  return throughout || std::ranges::count_if(span.windows, [](const auto& window) {
                         return window->steps > 0 && CompilesMuch(*window);
                       }) >= kFewestStepsThatCompile;
}

// Without stacks, a job that is no training loop may just be waiting for something to do.
bool HostTimeIsWork(const Case& job, const Span& span, const Findings& findings) {
  if (span.SiteOf(IdleCause::host, 0) != nullptr) return true;
  const Span::Cause& host = span.Of(IdleCause::host);
  return !HasFinding(findings, kSharedGpu) &&
         (Trains(job.snapshot()) || (span.steps > 0 && host.in_stalls * 2 < host.total));
}

std::string Rhythm(const Span& span, IdleCause cause, double share) {
  const Span::Cause& of = span.Of(cause);
  const bool in_stalls = of.stalls >= kFewestStalls && of.in_stalls * 2 > of.total;
  if (in_stalls && (span.steps == 0 || span.steps > 1.5 * of.stalls)) {
    const double time = span.Share(of.in_stalls) * span.wall;
    return fmt::format(" That came in {:.0f} stalls of about {}, one every {}.", of.stalls,
                       units::RoughTime(time / of.stalls),
                       span.steps > 0 ? fmt::format("{:.0f} steps", span.steps / of.stalls)
                                      : units::RoughTime(span.wall / of.stalls));
  }
  if (span.steps < kFewestStalls) return "";
  const double step = span.MeanStep() > 0 ? span.MeanStep() : span.wall / span.steps;
  return fmt::format(" That is {} of a step of {}, on average.", units::RoughTime(share * step),
                     units::RoughTime(step));
}

std::optional<Finding> OfCause(const Case& job, const Span& span, const CauseRule& rule,
                               const Findings& findings) {
  constexpr double kLeastOwnShare = 0.02;
  const IdleCause cause = rule.cause;
  const double own = RecurringShare(span, cause);
  const double copying =
      cause == IdleCause::checkpoint ? span.Share(span.CopyingForCheckpoints()) : 0;
  const double awaited = job.among_ranks.awaited[static_cast<std::size_t>(cause)];
  if (own < kLeastOwnShare || own + copying + awaited < kMuchTime ||
      (cause == IdleCause::compile && !KeepsCompiling(job, span)) ||
      (cause == IdleCause::host && !HostTimeIsWork(job, span, findings))) {
    return {};
  }
  const wire::IdleT* row = span.SiteOf(cause, cause == IdleCause::allocator ? 0 : kLeastPartOfSite);
  const bool names_library = row != nullptr && !row->library.empty() && cause == IdleCause::host;
  Finding finding{
      rule.problem, std::min(own + copying + awaited, 1.0),
      fmt::format("For {} of {} of work, the GPU was idle while the job was {}{}.{}",
                  units::Percent(own), units::RoughTime(span.wall), rule.doing,
                  names_library ? ", mostly in " + row->library : "", Rhythm(span, cause, own)),
      row != nullptr ? row->site : ""};
  if (copying >= kLeastOwnShare)
    finding.evidence +=
        fmt::format(" Copying them from the GPU took another {}.", units::Percent(copying));
  if (awaited >= kLeastOwnShare) {
    finding.evidence += fmt::format(" For another {} it waited for other ranks that did the same.",
                                    units::Percent(awaited));
  }
  if (cause == IdleCause::allocator) {
    finding.evidence += fmt::format(" It made {} such calls a second.",
                                    units::Amount(span.allocator_calls / span.wall * 1e9));
  }
  return finding;
}

// The host is launching and the GPU still runs dry: because it keeps waiting, or is too slow.
std::optional<Finding> OfShortGaps(const Case& job) {
  // Reading the loss is no fault, however short the step. A guessed step may be any inner loop.
  constexpr double kFewWaitsPerStep = 4;
  const Span& span = job.span;
  double share = span.ShareOf(IdleCause::sync) + span.ShareOf(IdleCause::launch);
  // GPUs that take turns, as in a pipeline, are each mostly idle through no fault of the host.
  share = std::min(share, 1 - span.OfWall(span.split.busy()));
  if (share < kMuchIdle || span.launches == 0) return {};
  const bool waits_often = span.waits > 0 &&
                           span.Of(IdleCause::sync).total >= span.Of(IdleCause::launch).total &&
                           (!Trains(job.snapshot()) || span.waits >= kFewWaitsPerStep * span.steps);
  if (waits_often) {
    const std::string per_step =
        span.steps >= kFewestStalls
            ? fmt::format(", {} times a step", units::Amount(span.waits / span.steps))
            : "";
    return Finding{
        &kFrequentSyncs, share,
        fmt::format("The host waited for the GPU {} times a second{}, and so could not "
                    "queue work ahead. That left the GPU idle {} of the time.",
                    units::Amount(span.waits / span.wall * 1e9), per_step, units::Percent(share)),
        span.LineToBlame(IdleCause::sync, kLeastPartOfSite, job.snapshot())};
  }
  const double gpu_time = span.split.busy() / span.launches;
  return Finding{
      &kLaunchBound, share,
      fmt::format("The GPU was idle {} of the time while the host was launching. It ran a "
                  "launch in {} on average, and then waited {} for the next.",
                  units::Percent(share), units::RoughTime(gpu_time),
                  units::RoughTime(share * span.wall / span.launches)),
      span.LineToBlame(IdleCause::launch, 0.5, job.snapshot())};
}

}  // namespace

void FindIdleCauses(const Case& job, Findings& findings) {
  const bool steady = !job.verdict.work.never_steady();
  for (const CauseRule& rule : kCauseRules) {
    if (!steady && rule.cause != IdleCause::compile) continue;
    std::optional<Finding> finding = OfCause(job, job.span, rule, findings);
    for (const double time : kLongerTimes) {
      if (finding || job.span.windows.size() == job.verdict.work.windows().size()) break;
      const Span longer = job.verdict.work.Sums(time);
      if (StillStalls(longer, rule.cause)) finding = OfCause(job, longer, rule, findings);
    }
    if (finding) findings.push_back(std::move(*finding));
  }
  if (std::optional<Finding> finding = steady ? OfShortGaps(job) : std::nullopt)
    findings.push_back(std::move(*finding));
}

std::string NoteOnIdleTime(const Case& job) {
  constexpr double kMuchUnseen = 0.1;  // A neighbour also takes turns within kernels.
  constexpr double kWorthNaming = 0.02;
  const Span& span = job.span;
  if (job.among_ranks.straggler != nullptr) {
    return fmt::format("It waits for rank {} for {} of its time.",
                       NumberOf(*job.among_ranks.straggler),
                       units::Percent(job.among_ranks.for_straggler));
  }
  double recurring = 0;
  std::vector<std::pair<double, IdleCause>> causes;
  for (const IdleCause cause : wire::EnumValuesIdleCause()) {
    recurring += RecurringShare(span, cause);
    causes.emplace_back(span.ShareOf(cause), cause);
  }
  // A stall that came once is not judged, but half of the time is too much to pass over.
  const double idle = span.Share(span.split.idle - span.awaiting_requests);
  if (recurring < kMuchIdle && idle < 0.5 &&
      span.ShareOf(IdleCause::unexplained) + span.ShareOf(IdleCause::shared_gpu) < kMuchUnseen) {
    return "";
  }
  std::ranges::sort(causes, std::greater());
  std::string parts;
  for (const auto& [share, cause] : causes) {
    if (share < kWorthNaming) break;
    parts += fmt::format("{} {} {}", parts.empty() ? ":" : ",", EnumNameIdleCause(cause),
                         units::Percent(share));
  }
  return fmt::format("The GPU was idle {} of the time, and no one finding accounts for that{}.",
                     units::Percent(span.Share(span.split.idle)), parts);
}

}  // namespace cupti_exporter::analysis

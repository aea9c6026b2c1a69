#include "exporter/analysis/judge/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "exporter/analysis/judge/rules.h"
#include "exporter/base/units.h"

namespace cupti_exporter::analysis {
namespace {

constexpr double kLeastWork = 2e9;

// After this, what a running job did no longer counts as recent.
constexpr std::uint64_t kLongRest = 300'000'000'000;

// The work to judge; or nothing, and then the verdict says why.
std::optional<Span> SpanToJudge(Verdict& verdict) {
  const wire::SnapshotT& snapshot = verdict.snapshot();
  const Span span = verdict.process->up ? verdict.work.Sums(kRecentTime) : verdict.work.Sums();
  if (!HasCounts(snapshot) || (snapshot.windows.empty() && !snapshot.steady)) {
    verdict.why_not = "no steady work was measured";
  } else if (verdict.state.kind == StateKind::kSuspended) {
    verdict.why_not = "it is suspended";
  } else if (span.wall < kLeastWork) {
    verdict.why_not = "it has worked for under 2 s since its start-up";
  } else if (verdict.state.kind == StateKind::kIdle &&
             snapshot.progress->last_launch_age_ns >= kLongRest) {
    verdict.why_not = "it has launched nothing for over five minutes";
  } else {
    return span;
  }
  verdict.not_judged.assign(kProblemsOfWork.begin(), kProblemsOfWork.end());
  return std::nullopt;
}

void JudgeWork(const Case& job, Verdict& verdict) {
  Findings& findings = verdict.findings;
  if (!job.span.has_gpu_time()) {
    FindTrends(job, findings);
    std::ranges::copy_if(kProblemsOfWork, std::back_inserter(verdict.not_judged),
                         &Problem::needs_gpu_time);
    verdict.why_not = "GPU time was not measured, as in light mode";
    return;
  }
  if (verdict.work.never_steady()) {
    FindIdleCauses(job, findings);
    if (!findings.empty()) return;
    verdict.not_judged.assign(kProblemsOfWork.begin(), kProblemsOfWork.end());
    verdict.why_not = "it has not finished compiling";
    return;
  }
  for (const auto find :
       {FindTrends, FindSharing, FindIdleCauses, FindInKernels, FindInCollectives})
    find(job, findings);
  verdict.note = NoteOnIdleTime(job);
}

}  // namespace

std::string Finding::Headline() const {
  const bool of_time = Gravity().first == kGravestProblems.end() && problem != &kMemoryGrowing;
  return fmt::format("{}{}{}{}", problem->title, of_time ? " (" + units::Percent(share) + ")" : "",
                     site.empty() ? "" : " at ", site);
}

std::string Verdict::Unjudged() const {
  return fmt::format(
      "{}, since {}.",
      judged_any() ? "Only its steps and memory were judged" : "Its work was not judged", why_not);
}

std::string Verdict::Pause() const {
  const std::string where = state.Where();
  if (state.kind == StateKind::kNoGpu) return "It has used no GPU.";
  if (state.kind == StateKind::kOff) return "It is not measured.";
  if (where.empty() && (state.kind == StateKind::kRunning || !process->up)) return "";
  return fmt::format("It {} {}{}{}.", process->up ? "is" : "has", NameOf(state.kind),
                     where.empty() ? "" : ": ", where);
}

std::string Verdict::Headline() const {
  if (!findings.empty()) return findings.front().Headline();
  if (healthy()) return "No problem was found.";
  std::string pause = Pause();
  if (state.kind == StateKind::kSuspended) return pause;
  return fmt::format("{}{}{}{}", outcome == "killed" ? "It was killed. " : "", pause,
                     pause.empty() ? "" : " ",
                     !not_judged.empty() ? Unjudged()
                     : !note.empty()     ? note
                                         : "Nothing was wrong with its work until then.");
}

bool Verdict::healthy() const {
  const bool getting_on = state.kind == StateKind::kRunning ||
                          (state.kind == StateKind::kEnded && outcome != "killed") ||
                          (state.kind == StateKind::kIdle && snapshot().progress->awaits_requests);
  return getting_on && findings.empty() && not_judged.empty() && note.empty() &&
         FatalErrorOf(snapshot()) == nullptr && (process->up || !WaitOf(snapshot()));
}

Judgement::Judgement(const Observation& observation) {
  std::vector<std::optional<Span>> spans;
  processes.reserve(observation.processes.size());
  for (const ObservedProcess& process : observation.processes) {
    processes.push_back({&process, StateOf(process, observation.time), OutcomeOf(process),
                         Work(*process.snapshot)});
    spans.push_back(SpanToJudge(processes.back()));
  }
  const auto recent = [&](std::size_t index) {
    return spans[index] && spans[index]->has_gpu_time() ? &*spans[index] : nullptr;
  };

  neighbours = std::make_shared<const Neighbours>(observation);
  ranks.reserve(processes.size());
  for (std::size_t index = 0; index < processes.size(); ++index) {
    Verdict& verdict = processes[index];
    // A rank's loader workers inherit its number.
    if (verdict.snapshot().gpus.empty()) continue;
    verdict.rank =
        &ranks.emplace_back(FactsOf(verdict, recent(index), *neighbours, observation.time));
    process_of_rank_.push_back(index);
  }

  std::vector<AmongRanks> among_ranks(processes.size());
  runs = JudgeRuns(ranks);
  for (const RunVerdict& run : runs) {
    std::vector<const Span*> of_members;
    for (const Rank* member : run.members) {
      processes[IndexOf(member)].run = &run;
      FollowRun(run, *member, processes[IndexOf(member)].state);
      of_members.push_back(recent(IndexOf(member)));
    }
    std::vector<AmongRanks> compared = CompareRanks(run, of_members);
    for (std::size_t at = 0; at < compared.size(); ++at)
      among_ranks[IndexOf(run.members[at])] = std::move(compared[at]);
  }

  for (std::size_t index = 0; index < processes.size(); ++index) {
    Verdict& verdict = processes[index];
    if (const std::optional<Span>& span = spans[index])
      JudgeWork({verdict, *span, *neighbours, among_ranks[index]}, verdict);
    FindEndings(verdict, *neighbours, verdict.findings);
    if (!verdict.findings.empty()) verdict.note.clear();
    std::ranges::stable_sort(verdict.findings, {}, &Finding::Gravity);
  }
}

}  // namespace cupti_exporter::analysis

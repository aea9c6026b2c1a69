#include "exporter/compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "exporter/base/units.h"
#include "exporter/compare/moved_lines.h"
#include "exporter/compare/notes.h"
#include "exporter/compare/step_costs.h"

namespace cupti_exporter::compare {
namespace {

// Equal runs differ by about this much through the GPU's clock alone, which no one run shows.
constexpr double kLeastSpread = 0.01;
constexpr double kAssumedSpread = 0.05;

ComparedRun RequireSteps(const std::string& name, const analysis::Judgement& judgement) {
  ComparedRun run{judgement, MainLoopOf(judgement)};
  if (!run.ranks.empty()) return run;
  std::uint64_t steps = 0;
  for (const analysis::Verdict& verdict : judgement.processes)
    steps = std::max(steps, verdict.snapshot().steps ? verdict.snapshot().steps->count : 0);
  throw std::runtime_error(fmt::format(
      "cannot compare {}: {}", name,
      judgement.ranks.empty() ? "it has no steps, since it used no GPU"
      : steps == 0
          ? "no steps were found in it; let it run for longer, or name the NVTX range of a "
            "step in the setting nvtx.step"
          : fmt::format("its {} steps all lie in its warm-up; let it run for some seconds "
                        "longer",
                        steps)));
}

// One stall, such as a single checkpoint or a hiccup of the machine, says nothing of a run's pace.
// Stalls that recur in either run are part of the steps of both.
void LeaveOutLoneStalls(ComparedRun& a, ComparedRun& b, std::vector<std::string>& notes) {
  const auto recur = [](const SteadySteps& rank) { return rank.stalls() > 1; };
  if (std::ranges::any_of(a.ranks, recur) || std::ranges::any_of(b.ranks, recur)) return;
  for (ComparedRun* run : {&a, &b}) {
    double longest = 0;
    for (SteadySteps& rank : run->ranks) {
      if (rank.stalls() > 0) longest = std::max(longest, rank.LeaveOutStalls());
    }
    if (longest < kLeastSpread * run->ranks.front().time()) continue;
    notes.push_back(fmt::format("{} stalled once, which cost it {}. That is left out.",
                                run == &a ? 'A' : 'B', units::RoughTime(longest)));
  }
}

// The ranks of a run vary together, so more of them make its mean no surer.
double SpreadOf(std::span<const SteadySteps> ranks, bool with_stalls) {
  double sum = 0;
  for (const SteadySteps& rank : ranks)
    sum += rank.Spread(with_stalls).value_or(kAssumedSpread * rank.step());
  return sum / static_cast<double>(ranks.size());
}

void CompareSteps(std::span<const SteadySteps> a, std::span<const SteadySteps> b,
                  Comparison& comparison) {
  comparison.a.step = MeanStepOf(a);
  comparison.b.step = MeanStepOf(b);
  comparison.a.steps = a.front().steps();
  comparison.b.steps = b.front().steps();
  // The slower run's own stalls are no excuse for its being slower.
  const bool slower = comparison.change() > 0;
  comparison.spread = std::max(
      kLeastSpread, std::hypot(SpreadOf(a, slower), SpreadOf(b, !slower)) / comparison.a.step);
}

// Where one rank has become slow, the mean of all shows mostly the others' waits for it. This is
// the rank with the most time outside collectives, if it stands out by much of the change.
const SteadySteps* PaceSetterOf(std::span<const SteadySteps> ranks, double change) {
  if (ranks.size() < 2) return nullptr;
  std::vector<double> own;
  double sum = 0;
  for (const SteadySteps& rank : ranks)
    sum +=
        own.emplace_back(rank.step() - CostOf(CostsOf({&rank, 1}, false).causes, kCommunication));
  const auto most = std::ranges::max_element(own);
  const double others = (sum - *most) / static_cast<double>(ranks.size() - 1);
  return *most - others >= 0.4 * change ? &ranks[static_cast<std::size_t>(most - own.begin())]
                                        : nullptr;
}

// Narrows both runs to the rank that sets the pace of the slower, if there is one.
void FollowPaceSetter(std::span<const SteadySteps>& a, std::span<const SteadySteps>& b,
                      Comparison& comparison) {
  auto& slower = comparison.change() > 0 ? b : a;
  auto& faster = comparison.change() > 0 ? a : b;
  const SteadySteps* setter = PaceSetterOf(slower, std::abs(comparison.b.step - comparison.a.step));
  if (setter == nullptr) return;
  const auto number_of = [](const SteadySteps& rank) { return NumberOf(*rank.verdict().rank); };
  comparison.rank = number_of(*setter);
  comparison.notes.push_back(fmt::format("Rank {} sets the pace of {}, so the figures are its own.",
                                         comparison.rank, &slower == &a ? 'A' : 'B'));
  slower = {setter, 1};
  const auto same = std::ranges::find(faster, comparison.rank, number_of);
  if (same != faster.end()) faster = {&*same, 1};
  CompareSteps(a, b, comparison);
}

// `direction` is the sign of the whole change.
void SortBy(double direction, Differences& rows) {
  std::erase_if(rows, [](const Difference& row) { return row.a == 0 && row.b == 0; });
  std::ranges::stable_sort(rows, std::greater(),
                           [&](const Difference& row) { return direction * row.change(); });
}

Differences DifferencesOf(const Costs& a, const Costs& b, double direction) {
  Differences rows;
  for (const auto& [name, cost] : b) rows.push_back({name, CostOf(a, name), cost});
  for (const auto& [name, cost] : a) {
    if (!b.contains(name)) rows.push_back({name, cost, 0});
  }
  SortBy(direction, rows);
  return rows;
}

// A layer's own line has only a third of its work, and the rest lies in the backward pass. So the
// line of `compute` is the one with most of the change among those outside that pass, which are in
// `forward`. There is none if the others changed in proportion, as with a slower GPU.
void FindLineOfCompute(const Differences& forward, Differences& causes) {
  constexpr double kLeastPartOfAll = 1.0 / 6;
  constexpr double kMostPartOfAll = 1.5;  // Beyond that, its work is copies or collectives.
  const auto compute = std::ranges::find(causes, kCompute, &Difference::name);
  if (compute == causes.end() || compute->change() == 0 || forward.empty()) return;
  const auto part = [&](const Difference& row) { return row.change() / compute->change(); };
  const Difference& line = *std::ranges::max_element(forward, {}, part);
  Difference others;
  for (const Difference& other : forward) {
    if (&other == &line) continue;
    others.a += other.a;
    others.b += other.b;
  }
  const bool stands_out =
      part(line) * (others.a + others.b) >= 2 * part(others) * (line.a + line.b);
  if (stands_out && part(line) > std::max(kLeastPartOfAll, part(others)) &&
      part(line) < kMostPartOfAll)
    compute->site = line.name;
}

// What one run has not measured must not seem new in the other.
void LeaveOutUnmeasured(const StepCosts& one, StepCosts& other) {
  for (const std::string& kernel : one.untimed) other.kernels.erase(kernel);
  if (!one.has_python) other.lines.clear();
  for (auto& [name, line] : other.lines) {
    const bool untimed = !line.kernels.empty() && std::ranges::includes(one.untimed, line.kernels);
    if (untimed || !one.has_work_lines) line.causes.erase(kLaunchedWork);
  }
}

// One line in both runs. It has no costs in a run that lacks it.
struct PairedLine {
  std::string name;
  std::string earlier;  // Its name in A, or empty.
  LineCosts a;
  LineCosts b;
};

std::vector<PairedLine> PairedLines(const Lines& a, const Lines& b) {
  const std::map<std::string, std::string> earlier_names = EarlierNames(a, b);
  std::vector<PairedLine> lines;
  Lines gone = a;
  for (const auto& [name, line] : b) {
    const auto earlier = earlier_names.find(name);
    if (earlier == earlier_names.end()) {
      lines.push_back({name, "", {}, line});
    } else {
      lines.push_back({name, earlier->second, a.at(earlier->second), line});
      gone.erase(earlier->second);
    }
  }
  for (const auto& [name, line] : gone) lines.push_back({name, name, line, {}});
  return lines;
}

// The time of a kernel that several lines launch is divided by samples, so it may move between them
// by chance. Lines cannot have gained more of it than the kernels have. Some excess is put up with
// only where the lines are needed to explain the change.
void LeaveOutMovedWork(std::vector<PairedLine>& lines, Comparison& comparison) {
  double of_lines = 0;
  for (const PairedLine& line : lines)
    of_lines +=
        std::abs(CostOf(line.b.causes, kLaunchedWork) - CostOf(line.a.causes, kLaunchedWork));
  double of_work = 0;
  for (const Difference& kernel : comparison.kernels) of_work += std::abs(kernel.change());
  for (const Difference& cause : comparison.causes)
    of_work += cause.name == kCopy ? std::abs(cause.change()) : 0;
  const bool is_main_change = 2 * of_work > std::abs(comparison.b.step - comparison.a.step);
  if (of_lines <= (is_main_change ? 2 : 1) * of_work + kLeastSpread * comparison.a.step) return;
  for (PairedLine& line : lines) {
    line.a.causes.erase(kLaunchedWork);
    line.b.causes.erase(kLaunchedWork);
  }
  if (comparison.changed())
    comparison.notes.emplace_back(
        "The lines have only idle time, since the kernels changed little.");
}

// Also gives each cause its line.
void CompareLines(const Lines& a, const Lines& b, double direction, Comparison& comparison) {
  constexpr double kLeastPartOfCause = 1.0 / 3;
  std::vector<PairedLine> lines = PairedLines(a, b);
  LeaveOutMovedWork(lines, comparison);
  Costs at_line;  // By cause: the part of its change that its line has.
  Differences forward;
  for (const auto& [name, earlier, in_a, in_b] : lines) {
    const Differences parts =
        DifferencesOf(in_a.causes, in_b.causes, in_b.total() >= in_a.total() ? 1 : -1);
    if (parts.empty()) continue;
    comparison.sites.push_back({name, in_a.total(), in_b.total(), "", parts.front().name, earlier});
    for (const Difference& part : parts) {
      if (part.name == kLaunchedWork && !in_a.RunsBackwardPass() && !in_b.RunsBackwardPass())
        forward.push_back({name, part.a, part.b});
      const auto cause = std::ranges::find(comparison.causes, part.name, &Difference::name);
      if (cause == comparison.causes.end() || cause->change() == 0) continue;
      const double share = part.change() / cause->change();
      if (share < std::max(kLeastPartOfCause, at_line[part.name])) continue;
      at_line[part.name] = share;
      cause->site = name;
    }
  }
  SortBy(direction, comparison.sites);
  FindLineOfCompute(forward, comparison.causes);
}

void CompareCosts(std::span<const SteadySteps> a, std::span<const SteadySteps> b,
                  Comparison& comparison) {
  const auto which = [](bool in_a, bool in_b) { return !in_b ? "A" : in_a ? "A and B" : "B"; };
  const auto is_old = [](auto ranks) { return ranks.front().verdict().snapshot().windows.empty(); };
  const auto is_brief = [&](auto ranks) { return !is_old(ranks) && !ranks.front().Spread(true); };
  std::vector<std::string>& notes = comparison.notes;
  const bool by_cause = !is_old(a) && !is_old(b);
  if (!by_cause) {
    notes.push_back(fmt::format(
        "The version that recorded {} kept no windows. So idle time has no causes or lines, and "
        "such a run's step is taken to vary by {}.",
        which(is_old(a), is_old(b)), units::Percent(kAssumedSpread)));
  }
  if (is_brief(a) || is_brief(b)) {
    notes.push_back(fmt::format("{} ran too briefly to show a spread, which is taken to be {}.",
                                which(is_brief(a), is_brief(b)), units::Percent(kAssumedSpread)));
  }
  StepCosts of_a = CostsOf(a, by_cause);
  StepCosts of_b = CostsOf(b, by_cause);
  if (of_a.causes.empty() || of_b.causes.empty()) {
    notes.push_back(fmt::format(
        "GPU time was not measured in {}, as in light mode, so only the steps are compared.",
        which(of_a.causes.empty(), of_b.causes.empty())));
    return;
  }
  LeaveOutUnmeasured(of_a, of_b);
  LeaveOutUnmeasured(of_b, of_a);
  const double direction = comparison.change() >= 0 ? 1 : -1;
  comparison.causes = DifferencesOf(of_a.causes, of_b.causes, direction);
  comparison.kernels = DifferencesOf(of_a.kernels, of_b.kernels, direction);
  CompareLines(of_a.lines, of_b.lines, direction, comparison);
}

}  // namespace

Comparison Compare(const std::string& name_of_a, const analysis::Judgement& a,
                   const std::string& name_of_b, const analysis::Judgement& b) {
  ComparedRun run_a = RequireSteps(name_of_a, a);
  ComparedRun run_b = RequireSteps(name_of_b, b);
  Comparison comparison{SideOf(name_of_a, run_a), SideOf(name_of_b, run_b)};
  NoteDifferences(run_a, run_b, comparison);
  LeaveOutLoneStalls(run_a, run_b, comparison.notes);
  std::span<const SteadySteps> ranks_of_a = run_a.ranks;
  std::span<const SteadySteps> ranks_of_b = run_b.ranks;
  CompareSteps(ranks_of_a, ranks_of_b, comparison);
  if (comparison.changed()) FollowPaceSetter(ranks_of_a, ranks_of_b, comparison);
  CompareCosts(ranks_of_a, ranks_of_b, comparison);
  return comparison;
}

}  // namespace cupti_exporter::compare

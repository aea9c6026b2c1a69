#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "exporter/base/units.h"
#include "exporter/base/wrap.h"
#include "exporter/compare/comparison.h"
#include "exporter/compare/step_costs.h"
#include "snapshot/label.h"

namespace cupti_exporter::compare {
namespace {

constexpr std::size_t kTextWidth = 80;

std::string Paragraph(std::string_view words, std::string_view indent = "") {
  std::string text;
  for (const std::string& line : Wrap(ToPrintable(words), kTextWidth - indent.size()))
    text.append(indent).append(line).append("\n");
  return text;
}

std::string Share(double ratio) {
  return fmt::format("{:.{}f}%", 100 * ratio, std::abs(ratio) < 0.995 ? 1 : 0);
}

// What most of a change "is".
std::string_view CauseInWords(std::string_view cause) {
  constexpr auto kWords = std::to_array<std::pair<std::string_view, std::string_view>>({
      {kCompute, "compute on the GPU"},
      {kCommunication, "communication"},
      {kCopy, "copying"},
      {"input", "waiting for input"},
      {"checkpoint", "saving checkpoints"},
      {"compile", "compiling"},
      {"garbage_collection", "garbage collection"},
      {"allocator", "allocating memory"},
      {"sync", "idle time after the host has waited for the GPU"},
      {"launch", "idle time between launches"},
      {"host", "work on the host"},
      {"shared_gpu", "waiting for other processes on the GPU"},
      {"unexplained", "not explained by any cause"},
  });
  const auto* found = std::ranges::find(kWords, cause, [](auto& each) { return each.first; });
  return found != kWords.end() ? found->second : "idle time";
}

// A change of precision or alignment shows in every layer, and says more than any one line.
std::string WhereOrWhy(const Comparison& comparison, const Difference& cause) {
  const bool of_b = comparison.change() > 0;
  for (const LoneFinding& finding : of_b ? comparison.only_in_b : comparison.only_in_a) {
    if (cause.name != kCompute) break;
    if (finding.problem == &analysis::kTensorCoresUnused)
      return fmt::format(", where only {} leaves the tensor cores unused", of_b ? 'B' : 'A');
    if (finding.problem == &analysis::kMisalignedMatmul)
      return fmt::format(", where only {} has misaligned matrix products", of_b ? 'B' : 'A');
  }
  if (cause.site.empty()) return "";
  return (cause.name == kCompute ? ", above all for " : ", at ") + cause.site;
}

std::string Headline(const Comparison& comparison) {
  const std::string a = units::RoughTime(comparison.a.step);
  const std::string b = units::RoughTime(comparison.b.step);
  const double change = comparison.change();
  if (!comparison.changed()) {
    return fmt::format(
        "No change: a step takes {} in A and {} in B. The difference of {} is within the runs' own "
        "spread of {}.",
        a, b, Share(std::abs(change)), Share(comparison.spread));
  }
  std::string text = fmt::format(
      "B is {}: a step takes {} instead of {}, which is {} {}. The runs' own spread is {}.",
      change > 0 ? "slower" : "faster", b, a, Share(std::abs(change)), change > 0 ? "more" : "less",
      Share(comparison.spread));
  if (comparison.causes.empty()) return text;
  const Difference& first = comparison.causes.front();
  const double part = first.change() / (comparison.b.step - comparison.a.step);
  return fmt::format("{} {} is {}{}.", text,
                     part > 0.5 ? "Most of the change" : "The largest part of the change",
                     CauseInWords(first.name), WhereOrWhy(comparison, first));
}

std::string SideLine(char letter, const Side& side) {
  return ToPrintable(fmt::format("  {}: {} ({}), {:.0f} steps after warm-up{}{}", letter, side.name,
                                 side.workload, side.steps,
                                 side.ranks > 1 ? fmt::format(", {} ranks", side.ranks) : "",
                                 side.gpu.empty() ? "" : ", " + side.gpu)) +
         '\n';
}

std::string LabelOf(const Difference& row, bool of_causes) {
  if (of_causes) return row.site.empty() ? row.name : row.name + " (" + row.site + ')';
  std::string remarks;
  const auto remark = [&](const std::string& words) {
    remarks += (remarks.empty() ? "" : "; ") + words;
  };
  if (!row.cause.empty()) remark(row.cause == kLaunchedWork ? "GPU work" : "idle: " + row.cause);
  if (!row.earlier.empty() && row.earlier != row.name)
    remark(row.earlier.substr(0, row.earlier.rfind(' ')) + " in A");
  if (row.a == 0 || row.b == 0) remark(row.a == 0 ? "only in B" : "only in A");
  return remarks.empty() ? row.name : row.name + " (" + remarks + ')';
}

// The rows that matter most on either side, and then the sum of those that are left out.
std::string TableOf(std::string_view title, std::string_view heading, const Differences& rows,
                    double whole, bool full) {
  constexpr std::size_t kMostFor = 5;
  constexpr std::size_t kMostAgainst = 3;
  constexpr double kWorthARow = 0.02;
  constexpr std::string_view kColumns = "{:>9} {:>8} {:>8}  {}\n";
  const auto line = [&](const Difference& row, const std::string& label) {
    const auto time = [](double cost) { return cost >= 1 ? units::RoughTime(cost) : "-"; };
    return fmt::format(kColumns,
                       (row.change() < 0 ? '-' : '+') + units::RoughTime(std::abs(row.change())),
                       time(row.a), time(row.b), ToPrintable(label));
  };
  std::string text;
  Difference rest;
  std::size_t left_out = 0;
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const double part = whole != 0 ? rows[at].change() / whole : 0;
    if (full || (part >= kWorthARow && at < kMostFor) ||
        (part <= -kWorthARow && at + kMostAgainst >= rows.size())) {
      text += line(rows[at], LabelOf(rows[at], heading == "Cause"));
      continue;
    }
    rest.a += rows[at].a;
    rest.b += rows[at].b;
    ++left_out;
  }
  if (text.empty()) return "";
  if (left_out > 0) text += line(rest, fmt::format("{} more", left_out));
  return fmt::format("\n{}\n", title) + fmt::format(kColumns, "Change", "A", "B", heading) + text;
}

}  // namespace

std::string RenderText(const Comparison& comparison, bool full) {
  std::string text = Paragraph(Headline(comparison)) + '\n' + SideLine('A', comparison.a) +
                     SideLine('B', comparison.b);
  std::string notes;
  for (const LoneFinding& finding : comparison.only_in_b)
    notes += Paragraph("Only B has the finding: " + finding.headline, "  ");
  for (const LoneFinding& finding : comparison.only_in_a)
    notes += Paragraph("Only A has the finding: " + finding.headline, "  ");
  for (const std::string& note : comparison.notes) notes += Paragraph(note, "  ");
  if (!notes.empty()) text += "\nNotes\n" + notes;
  if (!comparison.changed() && !full) return text;
  const double whole = comparison.b.step - comparison.a.step;
  return text + TableOf("Time of a step by cause", "Cause", comparison.causes, whole, full) +
         TableOf("By Python line", "Line", comparison.sites, whole, full) +
         TableOf("By kernel", "Kernel", comparison.kernels, whole, full);
}

}  // namespace cupti_exporter::compare

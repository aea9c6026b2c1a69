#include "exporter/analysis/sites.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <map>

#include "snapshot/layout.h"

namespace cupti_exporter::analysis {

std::vector<SiteShare> SitesIn(std::span<const wire::SnapshotT* const> snapshots, SiteTable table) {
  std::map<std::string_view, SiteShare> by_name;
  double all = 0;
  for (const wire::SnapshotT* snapshot : snapshots) {
    for (const auto& row : snapshot->*table) {
      const auto amount = static_cast<double>(row->timing ? row->timing->total_ns() : row->calls);
      if (amount == 0) continue;
      SiteShare& site = by_name[row->name];
      site.name = row->name;
      if (amount > site.amount) site.library = row->library;
      site.amount += amount;
      all += amount;
    }
  }
  std::vector<SiteShare> sites;
  sites.reserve(by_name.size());
  for (auto& [name, site] : by_name) {
    site.share = site.amount / all;
    sites.push_back(site);
  }
  std::ranges::stable_sort(sites, std::greater(), [](const SiteShare& site) {
    return std::pair(site.name != kOtherLabel, site.amount);
  });
  return sites;
}

std::vector<SiteShare> WaitsAfterStartUp(const wire::SnapshotT& snapshot) {
  double early = 0;
  for (const auto& window : snapshot.windows) {
    if (window->starting && window->sync_waits)
      early += static_cast<double>(window->sync_waits->count());
  }
  std::vector<SiteShare> sites = SitesIn(std::array{&snapshot}, &wire::SnapshotT::wait_sites);
  std::erase_if(sites, [&](const SiteShare& site) { return site.amount <= early; });
  double all = 0;
  for (SiteShare& site : sites) all += site.amount -= early;
  for (SiteShare& site : sites) site.share = site.amount / all;
  return sites;
}

// A file's name may hold colons and spaces, and a function's does not.
std::optional<SiteParts> PartsOf(std::string_view name) {
  const std::size_t colon = name.rfind(':');
  if (colon == name.npos) return std::nullopt;
  SiteParts parts{name.substr(0, colon), 0, {}};
  const auto [end, error] = std::from_chars(name.begin() + colon + 1, name.end(), parts.line);
  if (error != std::errc() || end == name.end() || *end != ' ') return std::nullopt;
  parts.function = {end + 1, name.end()};
  return parts;
}

std::string SiteText(std::string_view name, std::string_view library) {
  std::string text(name);
  return library.empty() ? text : text.append(", in ").append(library);
}

}  // namespace cupti_exporter::analysis

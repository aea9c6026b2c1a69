// What must hold of each output, whatever the snapshots said. A check that fails aborts.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

#include "exporter/top/view.h"

namespace cupti_exporter::fuzz {

inline void Require(bool holds, const char* what, std::string_view text) {
  if (holds) return;
  std::fprintf(stderr, "%s: %.*s\n", what, static_cast<int>(text.size()), text.data());
  std::abort();
}

// It is one that Prometheus takes.
void CheckScrape(std::string_view text);

// These need a UTF-8 locale. `input` is the fuzzer's, whose names may look like bad numbers.
void CheckSummary(std::string_view text, std::string_view input);
void CheckFrame(const std::vector<top::ScreenLine>& frame, top::Size size, std::string_view input);

void CheckSummaryJson(const std::string& text);

}  // namespace cupti_exporter::fuzz

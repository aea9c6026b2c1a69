// Splits a table of kernels or functions into admitted names and `other`, as Admission in
// snapshot.fbs lays down.
#pragma once

#include "exporter/metrics/metric.h"
#include "snapshot/layout.h"

namespace cupti_exporter {

template <typename Row>
void AddAdmittedCounts(const std::vector<std::unique_ptr<Row>>& rows, std::uint64_t Row::*count,
                       Series& series) {
  std::uint64_t other = 0;
  for (const auto& row : rows) {
    const std::uint64_t total = (*row).*count;
    other += row->admission ? row->admission->count() : total;
    if (row->admission) series.Add(total - row->admission->count(), {row->name});
  }
  if (other > 0) series.Add(other, {kOtherLabel});
}

template <typename Row>
void AddAdmittedSeconds(const std::vector<std::unique_ptr<Row>>& rows, Series& series) {
  std::uint64_t other = 0;
  for (const auto& row : rows) {
    if (!row->timing) continue;
    const std::uint64_t total = row->timing->total_ns();
    other += row->admission ? row->admission->total_ns() : total;
    if (row->admission) series.Add(Seconds(total - row->admission->total_ns()), {row->name});
  }
  if (other > 0) series.Add(Seconds(other), {kOtherLabel});
}

}  // namespace cupti_exporter

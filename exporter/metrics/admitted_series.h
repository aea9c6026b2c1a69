// Splits a table of kernels or functions into admitted names and `other`, as Admission in
// snapshot.fbs lays down.
#pragma once

#include "exporter/metrics/metric.h"
#include "snapshot/layout.h"

namespace cupti_exporter {

struct OwnAdmission {
  const wire::Admission* operator()(const auto& row) const { return row.admission.get(); }
};

template <typename Row, typename Admit = OwnAdmission>
void AddAdmittedCounts(const std::vector<std::unique_ptr<Row>>& rows, std::uint64_t Row::*count,
                       Series& series, Admit admit = {}) {
  std::uint64_t other = 0;
  for (const auto& row : rows) {
    const std::uint64_t total = (*row).*count;
    const wire::Admission* admission = admit(*row);
    AddWithoutWrapping(other, admission != nullptr ? admission->count() : total);
    if (admission != nullptr) series.Add(total - admission->count(), {row->name});
  }
  if (other > 0) series.Add(other, {kOtherLabel});
}

template <typename Row, typename Admit = OwnAdmission>
void AddAdmittedSeconds(const std::vector<std::unique_ptr<Row>>& rows, Series& series,
                        Admit admit = {}) {
  std::uint64_t other = 0;
  for (const auto& row : rows) {
    if (!row->timing) continue;
    const std::uint64_t total = row->timing->total_ns();
    const wire::Admission* admission = admit(*row);
    AddWithoutWrapping(other, admission != nullptr ? admission->total_ns() : total);
    if (admission != nullptr) series.Add(Seconds(total - admission->total_ns()), {row->name});
  }
  if (other > 0) series.Add(Seconds(other), {kOtherLabel});
}

}  // namespace cupti_exporter

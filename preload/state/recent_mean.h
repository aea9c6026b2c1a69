#pragma once

#include "snapshot/clock.h"

namespace cupti_exporter {

// A sum and its weight, in which new samples push out old ones.
struct RecentMean {
  // What the old samples keep of their weight when a period brings new ones.
  static constexpr double kKept = 0.7;

  double sum = 0;
  double weight = 0;

  double Or(double unknown) const { return weight > 0 ? sum / weight : unknown; }

  void Add(Nanos sample, double its_weight = 1) {
    sum += its_weight * static_cast<double>(sample);
    weight += its_weight;
  }

  // The mean stays.
  void Lighten(double most_weight) {
    if (weight > most_weight) *this = {sum / weight * most_weight, most_weight};
  }

  void Blend(RecentMean& fresh) {
    if (fresh.weight == 0) return;
    *this = {sum * kKept + fresh.sum, weight * kKept + fresh.weight};
    fresh = {};
  }
};

}  // namespace cupti_exporter

#include "tests/portable/wide_driver.h"

#include <initializer_list>

int Wide(float half, double quarter, Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h,
         Word i, Word j, Word k, Word l, Word m, Word n, Word o, Word p, Word q, Word r, Word s,
         Word t, Word u, Word v) {
  int position = 0;
  for (const Word word : {a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v}) {
    if (word != WideWord(++position)) return position;
  }
  return half == 0.5F && quarter == 0.25 ? 0 : -1;
}

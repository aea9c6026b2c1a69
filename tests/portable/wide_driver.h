// A driver function that takes all that the shim promises to pass on, which is more than the
// registers hold. It borrows a symbol that the shim exports and the stand-in driver lacks.
#pragma once

#include <cstdint>

#define WIDE_SYMBOL "cuTexRefSetMipmapLevelClamp"

// Returns 0 if given 0.5, 0.25, and then WideWord(1) to WideWord(22).
using Word = std::uint64_t;
extern "C" int Wide(float, double, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                    Word, Word, Word, Word, Word, Word, Word, Word, Word, Word,
                    Word) __asm__(WIDE_SYMBOL);

constexpr Word WideWord(Word position) { return position * 0x0101010101010101; }

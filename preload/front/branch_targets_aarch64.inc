// Says that each indirect branch into this file lands on a `bti c`. One file without this note
// would turn the protection off for its whole library. Our own branches go through x16, which may
// land there too.
  .pushsection .note.gnu.property, "a"
  .p2align 3
  .long 4, 16, 5  // The sizes of the name and the property, and NT_GNU_PROPERTY_TYPE_0.
  .asciz "GNU"
  .long 0xc0000000, 4, 1, 0  // GNU_PROPERTY_AARCH64_FEATURE_1_AND, its size, BTI, and padding.
  .popsection

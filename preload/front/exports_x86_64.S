// All that the front exports: dlsym, and one jump for each symbol of the driver and a few of CUPTI.
#include "preload/front/call_then_jump_x86_64.inc"

  .text

// glibc takes the return address for the caller, and RTLD_NEXT and RTLD_DEFAULT depend on the
// caller. So a lookup that is none of ours must leave by a jump, which C cannot promise.
  .globl dlsym
  .type dlsym, @function
dlsym:
  .cfi_startproc
  push %rdi
  .cfi_adjust_cfa_offset 8
  push %rsi
  .cfi_adjust_cfa_offset 8
  mov 16(%rsp), %rdx
  push %rdx
  .cfi_adjust_cfa_offset 8
  call InterceptLookup
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rsi
  .cfi_adjust_cfa_offset -8
  pop %rdi
  .cfi_adjust_cfa_offset -8
  test %rdx, %rdx
  jz 1f
  jmp *%rdx
1:
  ret
  .cfi_endproc
  .size dlsym, . - dlsym

CALL_THEN_JUMP bind_export, BindExport

// Targets start as null and names are offsets, so a process that never uses CUDA relocates nothing.
  .set .Lnumber, 0
.macro EXPORT symbol
  .globl \symbol
  .type \symbol, @function
  .p2align 5
\symbol:
  mov export_targets + 8 * .Lnumber(%rip), %r11
  test %r11, %r11
  jz 1f
  jmp *%r11
1:
  mov $.Lnumber, %eax
  jmp bind_export
  .size \symbol, . - \symbol
  .pushsection .rodata.names, "a"
2:
  .asciz "\symbol"
  .section .rodata.offsets, "a"
  .long 2b - export_names
  .popsection
  .set .Lnumber, .Lnumber + 1
.endm

  .hidden export_names, export_name_offsets, export_targets, exports_begin, exports_end
  .globl export_names, export_name_offsets, export_targets, exports_begin, exports_end
  .section .rodata.names, "a"
export_names:
  .section .rodata.offsets, "a"
  .p2align 2
export_name_offsets:

  .text
exports_begin:
  .cfi_startproc
#include "preload/driver_symbols.inc"
#include "preload/front/guest_symbols.inc"
  .cfi_endproc
exports_end:

  .section .rodata.offsets, "a"
  .hidden export_name_offsets_end
  .globl export_name_offsets_end
export_name_offsets_end:

  .bss
  .p2align 3
export_targets:
  .zero 8 * .Lnumber

  .section .note.GNU-stack, "", @progbits

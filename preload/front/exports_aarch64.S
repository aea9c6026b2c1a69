// As exports_x86_64.S, which gives the reasons.
#include "preload/front/branch_targets_aarch64.inc"
#include "preload/front/call_then_jump_aarch64.inc"

  .text

  .globl dlsym
  .type dlsym, @function
  .p2align 2
dlsym:
  .cfi_startproc
  bti c
  ENTER_FRAME 32
  stp x0, x1, [sp, 16]
  mov x2, x30
  bl InterceptLookup
  mov x16, x1
  cbz x16, 1f
  ldp x0, x1, [sp, 16]
1:
  LEAVE_FRAME 32
  cbz x16, 2f
  br x16
2:
  ret
  .cfi_endproc
  .size dlsym, . - dlsym

CALL_THEN_JUMP bind_export, BindExport

// The acquire pairs with the store in BindExport: a thread that sees a stub sees its route too.
.macro EXPORT_BODY number
  bti c
  adrp x16, export_targets + 8 * \number
  add x16, x16, :lo12:export_targets + 8 * \number
  ldar x16, [x16]
  mov x9, \number
  cbz x16, bind_export
  br x16
.endm

#include "preload/front/export_table.inc"

// Defines `name`, to be branched to directly in place of a function of unknown signature with a
// number in x9. It calls `void* choose(unsigned number, void* caller)`, then jumps to the result with
// the original arguments and return address intact.
.macro MOVE_ARGUMENTS move_pair, move_one
  \move_pair x0, x1, [sp, 16]
  \move_pair x2, x3, [sp, 32]
  \move_pair x4, x5, [sp, 48]
  \move_pair x6, x7, [sp, 64]
  \move_one x8, [sp, 80]
  \move_pair q0, q1, [sp, 96]
  \move_pair q2, q3, [sp, 128]
  \move_pair q4, q5, [sp, 160]
  \move_pair q6, q7, [sp, 192]
.endm

.macro ENTER_FRAME bytes
  stp x29, x30, [sp, -\bytes]!
  .cfi_def_cfa_offset \bytes
  .cfi_offset x29, -\bytes
  .cfi_offset x30, 8 - \bytes
  mov x29, sp
.endm

.macro LEAVE_FRAME bytes
  ldp x29, x30, [sp], \bytes
  .cfi_restore x29
  .cfi_restore x30
  .cfi_def_cfa_offset 0
.endm

.macro CALL_THEN_JUMP name, choose
  .type \name, @function
  .p2align 2
\name:
  .cfi_startproc
  ENTER_FRAME 224
  MOVE_ARGUMENTS stp, str
  mov w0, w9
  mov x1, x30
  bl \choose
  mov x16, x0
  MOVE_ARGUMENTS ldp, ldr
  LEAVE_FRAME 224
  br x16
  .cfi_endproc
  .size \name, . - \name
.endm

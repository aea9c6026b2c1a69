// Defines `name`, to be jumped to in place of a function of unknown signature with a number in
// %eax. It calls `void* choose(unsigned number, void* caller)`, then jumps to the result with the
// original arguments and return address intact.
.macro CALL_THEN_JUMP name, choose
  .type \name, @function
\name:
  .cfi_startproc
  sub $184, %rsp
  .cfi_adjust_cfa_offset 184
  .set .Lat, 0
  .irp register, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
    movups %\register, .Lat(%rsp)
    .set .Lat, .Lat + 16
  .endr
  .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov %\register, .Lat(%rsp)
    .set .Lat, .Lat + 8
  .endr
  mov %eax, %edi
  mov 184(%rsp), %rsi
  call \choose
  .set .Lat, 0
  .irp register, xmm0, xmm1, xmm2, xmm3, xmm4, xmm5, xmm6, xmm7
    movups .Lat(%rsp), %\register
    .set .Lat, .Lat + 16
  .endr
  .irp register, rdi, rsi, rdx, rcx, r8, r9
    mov .Lat(%rsp), %\register
    .set .Lat, .Lat + 8
  .endr
  add $184, %rsp
  .cfi_adjust_cfa_offset -184
  jmp *%rax
  .cfi_endproc
  .size \name, . - \name
.endm

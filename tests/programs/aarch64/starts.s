// Start-up code of the kinds that the cross compiler's own C library lacks. It is not run.
    .text
    .globl _start, main
_start:
    .cfi_startproc
.ifdef MUSL
    mov x0, sp
    and sp, x0, -16
    b 1f
    .cfi_endproc
1:  .cfi_startproc
    mov x2, x0
    adrp x0, :got:main
    mov x5, 0
    ldr x0, [x0, :got_lo12:main]
    ldr x1, [x2], 8
    b start_main
.else // glibc before 2.34, at a fixed address
    movz x0, :abs_g3:main
    movk x0, :abs_g2_nc:main
    movk x0, :abs_g1_nc:main
    movk x0, :abs_g0_nc:main
    bl start_main
    brk 1
.endif
    .cfi_endproc

start_main:
    .cfi_startproc
    blr x0
    ret
    .cfi_endproc

// A lone jump, like the wrapper that glibc passes in its place.
main:
    .cfi_startproc
    b work
    .cfi_endproc

work:
    .cfi_startproc
    ret
    .cfi_endproc

# A library whose counters need more room than threads are given for later modules.
    .globl branches
    .type branches, @function
branches:
    .cfi_startproc
    .rept 300000
    test %edi, %edi
    jnz 1f
    cltd
1:
    .endr
    ret
    .cfi_endproc
    .size branches, . - branches
    .section .note.GNU-stack, "", @progbits

// What assembly does and compilers seldom do. A label says what must hold of it:
//   block_*   a block starts here          data_* to end_*   in no block
//   inside_*  inside an exclusive sequence or a restartable one: never probed
// With UNWIND, the functions have unwind information.

.macro function name
    .balign 16
\name:
    .ifdef UNWIND
    .cfi_startproc
    .endif
.endm
.macro end
    .ifdef UNWIND
    .cfi_endproc
    .endif
.endm

    .text
    .globl main
function main
    stp x29, x30, [sp, #-32]!
    str x19, [sp, #16]
    mov x19, #0
1:  mov x0, x19
    bl table_in_text
    mov x0, x19
    bl spilled_table
    mov x0, x19
    bl evenly_spaced
    add x19, x19, #1
    cmp x19, #3
    b.ne 1b
    bl literal_pool
    bl calls_over_text
    bl swaps
    bl restartable
    bl long_veneer
    bl near_veneer
    bl passes_data
    adrp x19, block_called
    bl literal_pool
    add x0, x19, :lo12:block_called
    blr x0
    mov w0, #0
    ldr x19, [sp, #16]
    ldp x29, x30, [sp], #32
    ret
end

function table_in_text
    cmp w0, #2
    b.hi block_third
    adr x1, data_table
    ldrsw x2, [x1, w0, uxtw #2]
    add x1, x1, x2
    br x1
data_table:
    .word block_first - data_table, block_second - data_table, block_third - data_table
end_table:
block_first:
    add x0, x0, #1
block_second:
    add x0, x0, #2
block_third:
    ret
end

function spilled_table
    adrp x2, distances
    add x2, x2, :lo12:distances
    stp x1, x2, [sp, #-16]!
    cmp x0, #2
    b.hi block_case_2
    ldp x3, x4, [sp]
    adr x5, block_case_0
    ldrb w6, [x4, x0]
    add x5, x5, x6, lsl #2
    br x5
block_case_0:
    add x0, x0, #1
block_case_1:
    add x0, x0, #1
block_case_2:
    add sp, sp, #16
    ret
end

function evenly_spaced
    and x0, x0, #3
    adr x1, block_piece_0
    add x1, x1, x0, lsl #3
    br x1
.irp number, 0, 1, 2, 3
block_piece_\number:
    add x0, x0, #1
    add x0, x0, #2
.endr
    ret
end

// The constants read as `b .+4; ret` and follow a call that returns, as far as anyone can tell.
function literal_pool
    ldr x0, data_pool
    ldr q0, data_pool + 8
    cbz x0, 1f
    ret
1:  blr x0
data_pool:
    .word 0x14000001, 0xd65f03c0, 0x91000400, 0x91000400, 0x91000400, 0xd65f03c0
end_pool:
end

function calls_over_text
    mov x9, x30
    bl block_after_text
data_text:
    .word 0x91000400, 0xd65f03c0
end_text:
block_after_text:
    mov x0, x30
    ldr w0, [x0]
    ret x9
end

function swaps
    adrp x1, word
    add x1, x1, :lo12:word
inside_load:
    ldaxr w0, [x1]
inside_test:
    cbnz w0, block_gave_up
inside_jump:
    b inside_far
block_gave_up:
    clrex
    ret
inside_far:
    add w0, w0, #1
inside_store:
    stlxr w2, w0, [x1]
    cbnz w2, inside_load
    ret
end

function restartable
    adrp x0, descriptor
inside_set_up:
    add x0, x0, :lo12:descriptor
inside_announce:
    str x0, [sp, #-8]
inside_sequence:
    cbz x0, block_handler
inside_commit:
    str xzr, [sp, #-8]
block_committed:
    ret
data_signature:
    .inst 0xd428bc00
end_signature:
block_handler:
    ret
end

// As GNU ld makes them.
    .balign 8
long_veneer:
    ldr x16, data_distance
1:  adr x17, 1b
    add x16, x16, x17
    br x16
data_distance:
    .xword block_far - 1b
end_distance:
near_veneer:
    adrp x16, block_near
    add x16, x16, :lo12:block_near
    br x16
block_far:
    ret
block_near:
    ret

function passes_data
    adr x0, data_passed
    b strlen
end
data_passed:
    .word 0x91000400, 0x91000400, 0xd65f03c0
end_passed:

function block_called
    mov w0, #1
    ret
end

    .section .rodata
distances:
    .byte 0, (block_case_1 - block_case_0) / 4, (block_case_2 - block_case_0) / 4
    .data
    .balign 32
descriptor:
    .xword 0, inside_sequence, block_committed - inside_sequence, block_handler
word:
    .word 0
    .section .note.GNU-stack, "", %progbits

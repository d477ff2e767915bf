# A stand-in for a kernel, with one jump label and its entry in the table of such sites.
    .text
    .globl _start, _text
    .type _start, @function
_text:
_start:
    mov $3, %ebx
1:  call traced
    dec %ebx
    jnz 1b
    mov $231, %eax
    xor %edi, %edi
    syscall
    hlt
    .size _start, . - _start

    .type traced, @function
traced:
    xor %eax, %eax
site:
    .ifdef ENABLED
    .byte 0xe9
    .long slow_path - . - 4
    .else
    .byte 0x0f, 0x1f, 0x44, 0x00, 0x00
    .endif
fast_path:
    inc %eax
    ret
slow_path:
    mov $7, %eax
    ret
    .size traced, . - traced

    .ifdef TABLE
    .section __jump_table, "a"
__start___jump_table:
    .long site - ., slow_path - .
    .quad 0
__stop___jump_table:
    .endif
    .section .note.GNU-stack, "", @progbits

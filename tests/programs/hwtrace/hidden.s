# Two places that no static analysis finds: the middle of a block, and code that passes for data.
    .text
    .globl _start
    .type _start, @function
_start:
    lea whole(%rip), %rbx
    call *%rbx
    mov $(.Lmiddle - whole), %edi
    call displace
    call *%rax
    mov $(.Lburied - whole), %edi
    call displace
    call *%rax
    mov $231, %eax
    xor %edi, %edi
    syscall
    hlt
    .size _start, . - _start

    .type displace, @function
displace:
    lea (%rbx, %rdi), %rax
    ret
    .size displace, . - displace

    .type whole, @function
whole:
    mov $1, %eax
.Lmiddle:
    add $2, %eax
    ret
    .size whole, . - whole

    .type blob, @object
blob:
    .byte 0x06, 0x07
.Lburied:
    mov $3, %eax
    ret
    .byte 0x06, 0x07
    .size blob, . - blob

    .section .note.GNU-stack, "", @progbits

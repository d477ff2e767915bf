# Data among code that has no unwind tables. Each piece decodes as usual instructions, and only its
# address is taken here. No block holds a byte from data_X to end_X, and one starts at each block_*.
	.macro	prints name
	lea	data_\name(%rip), %rdi
	mov	$42, %esi
	xor	%eax, %eax
	call	printf@plt
	.endm

	.text
	.globl	main
main:
	push	%rbx
	prints	format
	lea	data_numbers(%rip), %rdi
	call	strlen@plt
	lea	data_table(%rip), %rdi
	call	strlen@plt
	prints	before_unused
	prints	skipped
	jmp	block_after_skipped
data_skipped:
	.asciz	"%x\n\0"
end_skipped:
block_after_skipped:
	lea	block_pushes(%rip), %rdi
	call	calls_back
	lea	block_after_call(%rip), %rbx
	call	fflush_all
block_after_call:
	jmp	leaves
data_format:
	.asciz	"%d\n"
end_format:

	.p2align 4
calls_back:
	jmp	*%rdi
data_numbers:
	.long	0xc031c031, 0x000000b8, 0x01020300
	.byte	0xc0
end_numbers:

fflush_all:
	xor	%edi, %edi
	jmp	fflush@plt
data_before_unused:
	.asciz	"%5d\n"
end_before_unused:

	.p2align 4
unused:
	jmp	fflush@plt

	.p2align 4
data_table:
	.long	0x06060606, 0x06060606, 0x00000006, 0x02030201
end_table:
	jmp	fflush@plt

	# As printable as a string.
	.p2align 4
block_pushes:
	.irp	register, rax, rbx, rcx, rdx, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15
	push	%\register
	.endr
	add	$15 * 8, %rsp
	ret

leaves:
	lea	data_after_exit(%rip), %rsi
	mov	$1, %edi
	mov	$end_after_exit - data_after_exit, %edx
	mov	$1, %eax
	syscall
	xor	%edi, %edi
	push	$60
	pop	%rax
	syscall
data_after_exit:
	.ascii	"READY 42\n"
end_after_exit:
	.section .note.GNU-stack, "", @progbits

# What only assembly does. A block starts at each label block_*, and none holds a byte from data_X
# to end_X. Everything runs, and the exit status is 0. With --defsym UNWIND=1 there are unwind tables.
	.macro	function name
	.p2align 4
\name:
	.ifdef	UNWIND
	.cfi_startproc
	.endif
	.endm

	.macro	finish
	.ifdef	UNWIND
	.cfi_endproc
	.endif
	.endm

	.macro	each count, callee
	mov	$\count - 1, %ebx
1:	mov	%ebx, %edi
	call	\callee
	dec	%ebx
	jns	1b
	.endm

	.text
	.globl	main
	.type	main, @function
	function main
	push	%rbx
	each	3, inline_table
	each	6, two_levels
	each	4, evenly_spaced
	each	3, spilled_base
	each	4, shared_jump
	each	2, skips_lock
	each	2, first_entry
	call	block_second_entry
	call	calls_over_text
	call	constants
	call	newer_instructions
	call	*pointer(%rip)
	lea	block_callback(%rip), %rdi
	call	calls_back
	call	leaves
	finish
data_after_call:
	.byte	0x55, 0x48, 0x89, 0xe5, 0x5d, 0xc3
end_after_call:

	function leaves
	xor	%edi, %edi
	mov	$231, %eax
	syscall
data_after_exit:
	.byte	0x50, 0x58, 0xc3
end_after_exit:
	finish

	function inline_table
	lea	data_inline(%rip), %rdx
	movslq	(%rdx,%rdi,4), %rax
	add	%rdx, %rax
	jmp	*%rax
data_inline:
	.long	block_inline_0 - data_inline, block_inline_1 - data_inline
	.long	block_inline_2 - data_inline
end_inline:
block_inline_0:
	inc	%eax
block_inline_1:
	inc	%eax
block_inline_2:
	ret
	finish

	function two_levels
	cmp	$5, %edi
	ja	block_level_1
	lea	classes(%rip), %rax
	movzbl	(%rax,%rdi), %eax
	lea	offsets(%rip), %rdx
	movzwl	(%rdx,%rax,2), %eax
	lea	block_level_0(%rip), %rdx
	add	%rdx, %rax
	jmp	*%rax
block_level_0:
	inc	%eax
block_level_2:
	inc	%eax
inner_level:
	inc	%eax
block_level_1:
	ret
	finish
	.section .rodata
classes: .byte	2, 0, 1, 1, 0, 2
offsets: .short	0, block_level_1 - block_level_0, block_level_2 - block_level_0
	.short	inner_level - block_level_0		# past the end of the table
	.text

	function evenly_spaced
	and	$3, %edi
	shl	$3, %edi
	lea	block_spaced_0(%rip), %rax
	add	%rdi, %rax
	jmp	*%rax
	.irp	number, 0, 1, 2, 3
	.p2align 3
block_spaced_\number:
	mov	$\number, %eax
	ret
	.endr
	finish

	function spilled_base
	lea	spilled(%rip), %rax
	push	%rax
	push	%rdi
	call	block_callback
	pop	%rdi
	mov	(%rsp), %rcx
	movslq	(%rcx,%rdi,4), %rax
	add	(%rsp), %rax
	jmp	*%rax
block_spilled_0:
	inc	%eax
block_spilled_1:
	inc	%eax
block_spilled_2:
	pop	%rcx
	ret
	finish
	.section .rodata
	.p2align 2
spilled: .long	block_spilled_0 - spilled, block_spilled_1 - spilled, block_spilled_2 - spilled
	.text

	function shared_jump
	lea	low(%rip), %rdx
	test	$2, %edi
	jz	1f
	lea	high(%rip), %rdx
1:	and	$1, %edi
	movslq	(%rdx,%rdi,4), %rax
	lea	(%rdx,%rax), %rax
	notrack jmp *%rax
	.irp	number, 0, 1, 2, 3
block_shared_\number:
	inc	%eax
	.endr
	ret
	finish
	.section .rodata
low:	.long	block_shared_0 - low, block_shared_1 - low
high:	.long	block_shared_2 - high, block_shared_3 - high
	.text

	function skips_lock
	test	%edi, %edi
	jz	block_unlocked
block_locked:
	lock
block_unlocked:
	incl	counter(%rip)
block_after_lock:
	ret
	finish

	function first_entry
	inc	%eax
block_second_entry:
	test	%edi, %edi
	jnz	block_shared_tail
	ret
	finish

	function calls_over_text
	call	block_after_text
data_text:
	.ascii	"PQRSTUVW"
end_text:
block_after_text:
	pop	%rsi
	mov	(%rsi), %al
block_shared_tail:
	ret
	finish

	function constants
	mov	data_constant(%rip), %eax
	lea	data_passed(%rip), %rdi
	jmp	block_reads
data_constant:
	.byte	0x31, 0xc0, 0x90, 0xc3
end_constant:
	finish
	.p2align 4
data_passed:
	.long	0x428a2fc3, 0x71374491, 0xb5c0fbcf, 0xe9b5dba5, 0x3956c25b, 0x59f111f1
end_passed:

	function block_reads
	mov	(%rdi), %eax
	ret
	finish

	# AVX-512, half-precision floats, AMX and XOP. They are skipped, but the finder cannot know.
	function newer_instructions
	cmpl	$0, counter(%rip)
	jne	block_after_newer
block_newer:
	vpternlogd $0x96, 64(%rdi), %zmm1, %zmm0{%k1}
	kmovq	%k1, %rax
	vaddph	counter(%rip), %zmm1, %zmm0
	tileloadd (%rdi,%rsi,4), %tmm0
	tdpbssd	%tmm2, %tmm1, %tmm0
	vprotd	$7, %xmm1, %xmm0
	test	%eax, %eax
	jz	block_after_newer
block_within_newer:
	serialize
block_after_newer:
	ret
	finish

	function calls_back
	jmp	*%rdi
	finish

	function block_callback
	xor	%eax, %eax
	ret
	finish

	function block_pointed_at
	lea	1(%rdi), %eax
	ret
	finish

	.data
	.p2align 3
pointer: .quad	block_pointed_at
counter: .long	0
	.section .note.GNU-stack, "", @progbits

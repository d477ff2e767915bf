/* One program, and with -DREWRITTEN what other rewriters than BOLT might make of it. */
	.text
	.globl	main
	.type	main, @function
main:	push	%rbx
	mov	$6, %ebx
1:	mov	%ebx, %edi
	call	step
	dec	%ebx
	jnz	1b
	xor	%eax, %eax
	pop	%rbx
	ret
	.size	main, . - main

	.type	step, @function
#ifndef REWRITTEN
step:	mov	%edi, %eax
	add	$5, %eax
	imul	$3, %eax, %eax
	test	$1, %dil
	jz	even
odd:	sub	$7, %eax
	shl	$2, %eax
	add	$11, %eax
	jmp	joined
even:	xor	$9, %eax
	shl	$2, %eax
	add	$11, %eax
joined:	cmp	$3, %edi
	jb	small
large:	inc	%eax
	jmp	twin_a
small:	neg	%eax
	jmp	twin_b
twin_a:	not	%eax
	ret
twin_b:	not	%eax
	ret
#else
step:	mov	%edi, %eax
	jmp	trampoline
back:	test	$1, %dil
	jnz	odd			/* inverted */
even:	xor	$9, %eax
tail:	shl	$2, %eax		/* the tails of two blocks, merged */
	add	$11, %eax
joined:	cmp	$3, %edi
	jae	large
	jmp	small			/* added */
twin_a:
twin_b:	not	%eax			/* two equal blocks, merged */
	ret
odd:	sub	$7, %eax
	jmp	tail
large:	inc	%eax			/* joined with a duplicate of its successor */
	not	%eax
	ret
small:	nop
	neg	%eax
	jmp	twin_a
trampoline:
#ifdef PAYLOAD
	lea	1(%rdi), %r11
#elif defined HOOK
	call	hook
#elif defined CLOBBER
	xor	$1, %edi
#endif
	add	$5, %eax
	imul	$3, %eax, %eax
	jmp	back
#endif
	.size	step, . - step

#ifdef HOOK
	.type	hook, @function
hook:	test	$2, %dil
	jz	1f
	inc	%r11
1:	ret
	.size	hook, . - hook
#endif
	.section .note.GNU-stack, "", @progbits

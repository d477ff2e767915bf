# The loader patches the instruction at `patched`, so a uprobe would run its bytes from the file.
	.text
	.globl	main
	.type	main, @function
main:	jmp	patched
patched:
	movabs	$status, %rax
after_patched:
	mov	(%rax), %eax
	ret
	.size	main, . - main

	.data
status:	.long	0
	.section .note.GNU-stack, "", @progbits

# A jump whose target only running the program tells.
	.text
	.globl	main
	.type	main, @function
main:	lea	hidden - 1(%rip), %rax
	add	%rdi, %rax
jump:	jmp	*%rax
hidden:	xor	%eax, %eax
	ret
end:	.size	main, . - main
	.section .note.GNU-stack, "", @progbits

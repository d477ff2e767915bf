/*
 * Three pages that a test appends to a program, as e9patch does: the loader with its table, a
 * trampoline, and room for a patched page of code. The test defines the addresses.
 */
#define LOADER 0x900000
#define TRAMPOLINE 0x700000
#define READ_EXECUTE (1 << 28 | 1 << 30)

.macro map address, page
	mov	$9, %eax
	mov	$\address, %edi
	mov	$4096, %esi
	mov	$5, %edx
	mov	$0x12, %r10d
	mov	$OFFSET + \page * 4096, %r9d
	syscall
.endm

.macro go opcode, target
	.byte	\opcode
	.long	\target - (TRAMPOLINE + . + 4 - trampoline)
.endm

loader:	.asciz	"E9PATCH"
	.fill	16
	.long	1, 4096
	.quad	LOADER, ENTRY, 0, 0
	.long	0, 2, 0, table - loader
table:	.long	TRAMPOLINE >> 12, (OFFSET >> 12) + 1, 1 | READ_EXECUTE
	.long	PAGE >> 12, (OFFSET >> 12) + 2, 1 | READ_EXECUTE
path:	.asciz	"/proc/self/exe"

	.org	256
	push	%rdx
	mov	$2, %eax
	lea	path(%rip), %rdi
	xor	%esi, %esi
	syscall
	mov	%rax, %r8
	map	TRAMPOLINE, 1
	map	(PAGE), 2
	pop	%rdx
	mov	$ENTRY, %eax
	jmp	*%rax

	.org	4096
trampoline:
	push	%rdi
	pop	%rdi
	test	$MASK, %dil
	.byte	0x0f
	go	BRANCH, EVEN
	go	0xe9, ODD
	.org	8192

/* Each block has one kind of instruction that must work from a copy. Faults show the true place. */
#include "../work.h"

long table[2], operand = 40;
long transfers(void);
void divide(long divisor), call_through(void *pointer);
extern char dividing[], calling[];

ASSEMBLE(add_one, "inc %rax; ret");
ASSEMBLE(transfers, "   mov operand(%rip), %rax; jmp *table(%rip)\n"
                    "first: call *table + 8(%rip)\n"
                    "   bnd call *table + 8(%rip)\n"
                    "   call add_one\n"
                    "   pushq table + 8(%rip); call add_one\n"
                    "   call *(%rsp)\n"
                    "   pop %r11; call add_one\n"
                    "   call *%r11\n"
                    "   cmpq $40, operand(%rip); sete %dl; movzbl %dl, %edx; add %rdx, %rax; ret\n"
                    ".pushsection .data; pointers: .quad first, add_one; .popsection");
ASSEMBLE(divide, "dividing: div %rdi; ret");
ASSEMBLE(call_through, "calling: call *(%rdi); ret");

static sigjmp_buf top;
static void *volatile fault_address, *volatile fault_place;

HANDLER(handler)
{
    fault_address = info->si_addr;
    fault_place = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
    siglongjmp(top, 1);
}

int main(void)
{
    extern long pointers[2];
    memcpy(table, pointers, sizeof table);
    REQUIRE(transfers() == 48);
    handle(SIGFPE, handler, 0);
    handle(SIGSEGV, handler, 0);
    if (!sigsetjmp(top, 1))
        divide(0);
    REQUIRE(fault_place == dividing && fault_address == dividing);
    if (!sigsetjmp(top, 1))
        call_through((void *)8);
    REQUIRE(fault_place == calling && fault_address == (void *)8);
}

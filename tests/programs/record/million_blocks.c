/*
 * 1,100 functions of 1,002 blocks. Nearly every block follows a call, so no count can be derived
 * from another. Prints its process id and awaits input, then runs parts of some functions.
 */
#include "../work.h"

#ifndef FUNCTION_COUNT
#define FUNCTION_COUNT 1100
#endif
#define QUOTED(number) #number
#define TEXT_OF(number) QUOTED(number)

enum {
    FUNCTIONS = FUNCTION_COUNT,
    GROUPS = 20
};

extern void (*const functions[FUNCTIONS])(int groups);
ASSEMBLE(leaf, "ret");
__asm__(".macro function\n"
        "   .pushsection .text\n"
        "   .type function\\@, @function\n"
        "   function\\@: .cfi_startproc\n"
        "   .rept 20\n"
        "       .rept 49; call leaf; .endr\n"
        "       dec %edi; jz 1f\n"
        "   .endr\n"
        "   ret\n"
        "   1: ret\n"
        "   .cfi_endproc\n"
        "   .size function\\@, . - function\\@\n"
        "   .popsection\n"
        "   .quad function\\@\n"
        ".endm\n"
        ".pushsection .data.rel.ro\n"
        "functions: .rept " TEXT_OF(FUNCTION_COUNT) "\n function\n .endr\n"
                                                    ".popsection");

int main(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    getchar();
    for (int index = 0; index < FUNCTIONS; index++)
        for (int visit = 0; visit <= index % 2 && (index % 41 == 0 || index > 1090); visit++)
            functions[index]((index * 7 + visit * 3) % GROUPS + 1);
}

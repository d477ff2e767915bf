/* A signal interrupts a block that is one read(); the kernel restarts it, which is no new visit. */
#include <sys/time.h>

#include "../work.h"

long read_byte(int descriptor, char *byte);
ASSEMBLE(read_byte, X86_OR_ARM("xor %eax, %eax; mov $1, %edx; jmp reading\n"
                               "reading: syscall\n"
                               "has_read: ret",
                               "mov x8, 63; mov x2, 1; b reading\n"
                               ".globl reading; reading: svc 0\n"
                               "has_read: ret"));

static int ends[2];

HANDLER(handler)
{
    extern char reading[];
    static int restarts;
    restarts += POINTER_IN(context) == (long long)reading;
    if (restarts == 3)
        REQUIRE(write(ends[1], "x", 1) == 1);
}

int main(void)
{
    char byte;
    REQUIRE(!pipe(ends));
    handle(SIGALRM, handler, SA_RESTART);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL);
    REQUIRE(read_byte(ends[0], &byte) == 1);
}

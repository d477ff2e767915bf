/*
 * Maps fresh memory over a page of its code and fills it, as BOLT's --hugify does.
 * Arguments: the page's first rights (rw or rwx), and what fills it (code, or data for good).
 */
#include "../work.h"

enum {
    PAGE = 4096
};

extern char __start_hot[];
int hot_sum(int rounds);
__asm__(".pushsection hot, \"ax\"\n.balign 4096\n.type hot_sum, @function\n"
        "hot_sum: .cfi_startproc\n mov $0, %eax\n"
        "1: test $1, %edi; jz 2f; add %edi, %eax\n"
        "2: sub $1, %edi; jg 1b; ret\n"
        ".cfi_endproc\n.size hot_sum, . - hot_sum\n.balign 4096, 0x90\n.popsection");

int main(int count, char **arguments)
{
    REQUIRE(count == 3);
    static char saved[PAGE];
    char *volatile page = __start_hot;
    int before = hot_sum(5), rights = PROT_READ | PROT_WRITE;
    memcpy(saved, page, PAGE);
    REQUIRE(mmap(page, PAGE, strcmp(arguments[1], "rwx") ? rights : rights | PROT_EXEC,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) == page);
    if (strcmp(arguments[2], "code") == 0) {
        memcpy(page, saved, PAGE);
        REQUIRE(!mprotect(page, PAGE, PROT_READ | PROT_EXEC));
        printf("%d %d %u\n", before, hot_sum(8), work(9));
        return 0;
    }
    /* It looks like breakpoints, and setting gs makes ucov take its detours out. */
    memset(page, 0xcc, PAGE);
    syscall(SYS_arch_prctl, 0x1001 /* ARCH_SET_GS */, saved);
    unsigned total = work(9);
    for (int at = 0; at < PAGE; at++)
        total += ((volatile unsigned char *)page)[at]++;
    printf("%d %u\n", before, total);
}

/*
 * Runs code from a copy. The first argument says how:
 *
 *     trampoline   calls a function through a copy of its first instructions
 *     hook         also overwrites those with a jump to another function, as hooking libraries do
 *     aimed        the same, but a jump among them keeps its target, as the better libraries do
 *     moved        moves all its code to anonymous memory, as programs do to get huge pages
 *     elsewhere    runs a function in a copy of all its code
 *     own          runs a breakpoint of its own in generated code
 *     hopeless     runs a copy of a function in memory that nobody can write to
 */
#include "../work.h"

enum {
    PRICE_START_SIZE = 6,
    PRICE_SIZE = 12
};

extern char _init[], etext[], price[];
ASSEMBLE(price, "push %rbp; mov %rsp, %rbp; mov %edi, %eax; lea 1(%rax,%rax,2), %eax;"
                "pop %rbp; ret");

typedef int function(int);

static function *trampoline;
static volatile int traps;

HANDLER(handler)
{
    traps++;
}

/* With VISIBLY, the code names the bytes that it reads. */
static char *start_of_price(void)
{
    char *start = price;
#ifndef VISIBLY
    __asm__("" : "+r"(start));
#endif
    return start;
}

static function *make_trampoline(void)
{
    char *copy = map_pages(1, PROT_READ | PROT_WRITE | PROT_EXEC),
         *rest = start_of_price() + PRICE_START_SIZE;
    char *end = mempcpy(mempcpy(copy, start_of_price(), PRICE_START_SIZE), "\xff\x25\0\0\0\0", 6);
    memcpy(end, &rest, sizeof(rest));
    return (function *)copy;
}

SEPARATE static int dearer(int number)
{
    return trampoline(number) + 100;
}

static void aim_trampoline(void)
{
    int distance;
    memcpy(&distance, start_of_price() + 1, sizeof(distance));
    char *target = start_of_price() + 5 + distance;
    if (*start_of_price() == (char)0xe9)
        memcpy(mempcpy((void *)trampoline, "\xff\x25\0\0\0\0", 6), &target, sizeof(target));
}

static void install_hook(void)
{
    char *page = (char *)((long)price & -4096L);
    int distance = (int)((char *)dearer - (start_of_price() + 5));
    REQUIRE(!mprotect(page, 8192 - 4096 * (start_of_price() + 5 < page + 4096),
                      PROT_READ | PROT_WRITE | PROT_EXEC));
    price[0] = (char)0xe9;
    memcpy(start_of_price() + 1, &distance, sizeof(distance));
    REQUIRE(
        !mprotect(page, 8192 - 4096 * (start_of_price() + 5 < page + 4096), PROT_READ | PROT_EXEC));
}

static char *copy_code(int moves)
{
    char *start = (char *)((long)_init & -4096L);
    size_t pages = (size_t)(etext - start + 4095) / 4096, size = pages * 4096;
    char *copy = memcpy(map_pages(pages, PROT_READ | PROT_WRITE), start, size);
    REQUIRE(!mprotect(copy, size, PROT_READ | PROT_EXEC));
    REQUIRE(!moves || mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) == start);
    return copy + (price - start);
}

static function *copy_for_good(void)
{
    int file = memfd_create("code", 0);
    REQUIRE(write(file, start_of_price(), PRICE_SIZE) > 0);
    return (function *)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
}

/* So that a hook changes the protection of only a part of the code. */
__asm__(".pushsection .text\n.fill 3 * 4096, 1, 0x90\n.popsection");

int main(int count, char **arguments)
{
    REQUIRE(count > 1);
    function *volatile call = (function *)price;
    trampoline = make_trampoline();
    if (!strcmp(arguments[1], "trampoline")) {
        call = trampoline;
    } else if (!strcmp(arguments[1], "hook")) {
        install_hook();
    } else if (!strcmp(arguments[1], "aimed")) {
        aim_trampoline();
        install_hook();
    } else if (!strcmp(arguments[1], "moved")) {
        copy_code(1);
    } else if (!strcmp(arguments[1], "elsewhere")) {
        call = (function *)copy_code(0);
    } else if (!strcmp(arguments[1], "own")) {
        handle(SIGTRAP, handler, 0);
        call = memcpy(trampoline, "\xcc\x48\x89\xf8\xc3\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", 22);
    } else {
        call = copy_for_good();
    }
    int result = call(5) + call(6);
    printf("%d %d %u\n", result, traps, work(9));
}

/* Maps a copy of some of its code over the first, as e9patch's loader does, and then runs that. */
#include <fcntl.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE_SIZE = 4096
};

__attribute__((aligned(PAGE_SIZE), section(".text.overlaid"))) static int overlaid(int value)
{
    return value > 1 ? value : 0;
}
__asm__(".pushsection .text.overlaid\n.balign 4096\n.popsection");

extern const char __executable_start[];

int main(int argc, char **argv)
{
    static char page[PAGE_SIZE];
    char *code = (char *)(uintptr_t)overlaid;
    int file = open(argv[0], O_RDONLY), copy = memfd_create("copy", 0);
    if (pread(file, page, PAGE_SIZE, code - __executable_start) != PAGE_SIZE ||
        write(copy, page, PAGE_SIZE) != PAGE_SIZE ||
        mmap(code, PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, copy, 0) != code)
        return 2;
    int (*volatile call)(int) = overlaid;
    return call(argc) > 1;
}

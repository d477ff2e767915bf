/* Aims two jumps elsewhere while a thread runs: by a jump's distance alone, and by all its bytes.
 */
#include <fcntl.h>

#include "../work.h"

int retargeted(void), replaced(void);
__asm__(".text\n.p2align 12\n"
        ".type retargeted, @function\nretargeted: .byte 0xe9\n.long one - . - 4\n"
        ".size retargeted, 5\n"
        ".type replaced, @function\nreplaced: nop\n.byte 0xe9\n.long one - . - 4\n"
        ".size replaced, 6\n.skip 8192, 0xcc\n");

static volatile int is_over;

__attribute__((used, noinline)) int one(void)
{
    return 1;
}

__attribute__((used, noinline)) int two(void)
{
    return 2;
}

static void *keep_working(void *unused)
{
    while (!is_over)
        work(one());
    return unused;
}

/* The second mprotect() splits the mapping again, so the kernel plants its uprobes anew. */
static void aim(void *code)
{
    unsigned char jump[5] = {0xe9};
    int distance = (int)((char *)two - (char *)code - 5), same = code == (void *)retargeted;
    memcpy(jump + 1, &distance, sizeof(distance));
#ifdef THROUGH_PROC
    int memory = open("/proc/self/mem", O_WRONLY);
    REQUIRE(pwrite(memory, jump + same, 5 - same, (off_t)code + same) > 0);
#else
    REQUIRE(!mprotect(retargeted, 8192, PROT_READ | PROT_WRITE | PROT_EXEC));
    memcpy((char *)code + same, jump + same, 5 - same);
    REQUIRE(!mprotect(retargeted, 8192, PROT_READ | PROT_EXEC));
    REQUIRE(!mprotect((char *)retargeted + 4096, 4096, PROT_READ));
#endif
}

int main(void)
{
    pthread_t thread = start_thread(keep_working, NULL);
    work(one());
    aim(retargeted);
    aim(replaced);
    is_over = 1;
    REQUIRE(!pthread_join(thread, NULL));
    printf("%d %d\n", retargeted(), replaced());
}

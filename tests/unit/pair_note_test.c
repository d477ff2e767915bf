/* The note that pairs an indirect jump with its target, run in this process. */
#ifdef __x86_64__

#include <asm/prctl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "arch/relocator.h"
#include "unit.h"

enum {
    PAGE = 4096,
    SALT = 77,
};

typedef long jumper(const void *target);

/* Gives a page that starts with the copy of a `jmp *%rdi`, and has `mov $7, %eax; ret` at `at`. */
static uint8_t *make_code(size_t at)
{
    uint8_t *code = mmap(NULL, 2 * PAIR_SLOTS, PROT_READ | PROT_WRITE | PROT_EXEC,
                         MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(code != MAP_FAILED);
    CLEANUP(relocator_free) struct relocator relocator = {0};
    struct copy_request request = {
        (const uint8_t *)"\xff\xe7", 2, 0, 2, .target = NO_ID, .next = NO_ID,
        .pair = {0, PAGE, SALT}};
    CHECK_OK(relocator_add_block(&relocator, &request));
    memcpy(code, relocator.code.bytes, relocator.code.size);
    for (; at < 2 * PAIR_SLOTS; at += PAIR_SLOTS)
        memcpy(code + at, "\xb8\7\0\0\0\xc3", 7);
    return code;
}

static long far_away(void)
{
    return 8;
}

TEST(a_slot_counts_only_the_first_pair_that_wants_it)
{
    static struct {
        _Alignas(PAGE) uint8_t head[PAGE];
        struct pair_slot slots[PAIR_SLOTS];
    } area;
    uint8_t *code = make_code(PAGE);
    CHECK(syscall(SYS_arch_prctl, ARCH_SET_GS, &area) == 0);
    for (unsigned round = 0; round < 5; round++) {
        CHECK_EQUAL(((jumper *)code)((const void *)far_away), 8);
        CHECK_EQUAL(((jumper *)code)(code + PAGE), 7);
        CHECK_EQUAL(((jumper *)code)(code + PAGE + PAIR_SLOTS), 7);
    }
    for (unsigned index = 0; index < PAIR_SLOTS; index++) {
        CHECK_EQUAL(area.slots[index].key, index == PAGE + SALT ? ~(uint64_t)PAGE : 0);
        CHECK_EQUAL(area.slots[index].count, index == PAGE + SALT ? 5 : 0);
    }
}

TEST(a_pair_note_that_is_switched_off_needs_no_area)
{
    uint8_t *code = make_code(PAGE);
    relocator_switch_off(code, PAGE);
    CHECK_EQUAL(((jumper *)code)(code + PAGE), 7);
}

#endif

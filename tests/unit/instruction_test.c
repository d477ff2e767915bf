/* The x86 decoder against Capstone, the processor's own flags and the allow-list's reasons. */
#include <capstone.h>
#include <string.h>
#include <sys/mman.h>

#include "arch/effect.h"
#include "arch/instruction.h"
#include "base/array.h"
#include "unit.h"

#define BYTES(text) (const uint8_t *)(text), sizeof(text) - 1

static struct instruction decoded(const uint8_t *bytes, size_t size)
{
    struct instruction instruction;
    CHECK(instruction_decode(bytes, size, 0x1000, &instruction));
    CHECK_EQUAL(instruction.size, size);
    return instruction;
}

TEST(instructions_that_uprobes_mishandle_are_unsafe)
{
    static const struct {
        const uint8_t *bytes;
        size_t size;
    } unsafe[] = {
        {BYTES("\xf0\xff\x00")},                             /* lock incl (%rax) */
        {BYTES("\x3e\xff\xe0")},                             /* notrack jmp *%rax */
        {BYTES("\x2e\x74\x00")},                             /* je, with a hint */
        {BYTES("\x66\x66\x48\xe8\x00\x00\x00\x00")},         /* the call to __tls_get_addr */
        {BYTES("\x66\x50")},                                 /* push %ax */
        {BYTES("\xc5\xfd\x74\xc8")},                         /* vpcmpeqb */
        {BYTES("\xc5\xf8\x77")},                             /* vzeroupper */
        {BYTES("\x62\xf5\x74\x48\x58\xc2")},                 /* vaddph */
        {BYTES("\x49\x90")},                                 /* xchg %rax,%r8 */
        {BYTES("\x0f\x05")},                                 /* syscall */
        {BYTES("\xcd\x80")},                                 /* int $0x80 */
        {BYTES("\xcc")},                                     /* int3 */
        {BYTES("\xf4")},                                     /* hlt */
        {BYTES("\x9c")},                                     /* pushf */
        {BYTES("\x9d")},                                     /* popf */
        {BYTES("\xf3\xaa")},                                 /* rep stosb */
        {BYTES("\x8e\xd0")},                                 /* mov %eax,%ss */
        {BYTES("\xc7\xf8\x00\x00\x00\x00")},                 /* xbegin */
        {BYTES("\x0f\x1f\x44\x00\x00")},                     /* nopl */
        {BYTES("\x66\x2e\x0f\x1f\x84\x00\x00\x00\x00\x00")}, /* cs nopw */
        {BYTES("\xe9\x00\x00\x00\x00")},                     /* a jump to the next instruction */
    };
    for (size_t index = 0; index < LENGTH_OF(unsafe); index++)
        CHECK_EQUAL(decoded(unsafe[index].bytes, unsafe[index].size).fit, PROBE_UNSAFE);
}

TEST(usual_instructions_are_safe)
{
    CHECK_EQUAL(decoded(BYTES("\x41\x57")).fit, PROBE_EMULATED);
    CHECK_EQUAL(decoded(BYTES("\xe8\x01\x00\x00\x00")).fit, PROBE_EMULATED);
    CHECK_EQUAL(decoded(BYTES("\x0f\x84\x01\x00\x00\x00")).fit, PROBE_EMULATED);
    CHECK_EQUAL(decoded(BYTES("\xf3\xc3")).fit, PROBE_STEPPED);
    CHECK_EQUAL(decoded(BYTES("\xf3\x0f\x1e\xfa")).fit, PROBE_STEPPED);
    CHECK_EQUAL(decoded(BYTES("\xff\xd0")).fit, PROBE_STEPPED);
}

TEST(targets_and_relative_operands_are_addresses)
{
    CHECK_EQUAL(decoded(BYTES("\xeb\xfe")).target, 0x1000);
    struct instruction compare = decoded(BYTES("\x83\x3d\xf0\xff\xff\xff\x05"));
    CHECK_EQUAL(compare.data, 0x1007 - 16);
    CHECK_EQUAL(compare.data_offset, 2);
}

#define CHECK_CONDITION(number, name)                                                              \
    __asm__("add $-128, %%rsp; push %1; popf; lea 128(%%rsp), %%rsp; set" #name " %0"              \
            : "=r"(holds)                                                                          \
            : "r"(flags)                                                                           \
            : "cc");                                                                               \
    CHECK_EQUAL(instruction_branch_is_taken(number, flags), holds);                                \
    CHECK_EQUAL(instruction_branch_is_taken((number) + 1, flags), !holds)

TEST(conditions_agree_with_the_processor)
{
    for (unsigned round = 0; round < 500; round++) {
        uint64_t flags = unit_random() & 0x8d5;
        uint8_t holds;
        CHECK_CONDITION(0, o);
        CHECK_CONDITION(2, b);
        CHECK_CONDITION(4, e);
        CHECK_CONDITION(6, be);
        CHECK_CONDITION(8, s);
        CHECK_CONDITION(10, p);
        CHECK_CONDITION(12, l);
        CHECK_CONDITION(14, le);
    }
}

static void fill_randomly(uint8_t *bytes, size_t size)
{
    for (size_t index = 0; index < size; index++)
        bytes[index] = unit_random() % 8 ? (uint8_t)unit_random() : 0x0f;
}

TEST(decoding_never_reads_past_the_end)
{
    enum {
        PAGE = 4096
    };
    uint8_t *page =
        mmap(NULL, 2UL * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(page != MAP_FAILED && mprotect(page + PAGE, PAGE, PROT_NONE) == 0);
    for (unsigned round = 0; round < 100000; round++) {
        size_t size = unit_random() % 64;
        uint8_t *bytes = page + PAGE - size;
        fill_randomly(bytes, size);
        memset(bytes, 0x66, round % 8 ? 0 : size / 3);
        struct instruction instruction;
        struct effect effect;
        bool is_valid = instruction_decode(bytes, size, 0, &instruction);
        CHECK_EQUAL(effect_decode(bytes, size, 0, &effect), is_valid);
        CHECK(!is_valid || (instruction.size && instruction.size <= size));
    }
}

/* Capstone is wrong about some odd prefixes, so those are left out. */
TEST(what_may_be_probed_has_the_length_that_capstone_gives)
{
    csh handle;
    CHECK(cs_open(CS_ARCH_X86, CS_MODE_64, &handle) == CS_ERR_OK);
    unsigned compared = 0;
    for (unsigned round = 0; round < 100000; round++) {
        uint8_t bytes[INSTRUCTION_MAX_SIZE];
        fill_randomly(bytes, sizeof(bytes));
        struct instruction instruction;
        cs_insn *other;
        if (memchr(bytes + 1, 0x66, 2) || memchr(bytes, 0xf2, 3) || memchr(bytes, 0xf3, 3) ||
            memchr(bytes, 0x67, 3) || !instruction_decode(bytes, sizeof(bytes), 0, &instruction) ||
            instruction.fit == PROBE_UNSAFE ||
            !cs_disasm(handle, bytes, sizeof(bytes), 0, 1, &other))
            continue;
        if (other->size != instruction.size)
            unit_fail(__FILE__, __LINE__, "%s %s: %u bytes", other->mnemonic, other->op_str,
                      instruction.size);
        compared++;
        cs_free(other, 1);
    }
    cs_close(&handle);
    CHECK(compared > 50000);
}

TEST(unknown_instructions_are_shown_as_bytes)
{
    AUTO(disassembler) disassembler = NULL;
    CHECK_OK(disassembler_new(&disassembler));
    char text[INSTRUCTION_TEXT_SIZE];
    struct instruction instruction = decoded(BYTES("\x48\x89\xe5"));
    disassembler_format(disassembler, (const uint8_t *)"\x48\x89\xe5", &instruction, text);
    CHECK(strstr(text, "%rsp, %rbp"));
    instruction = decoded(BYTES("\xc4\xe2\x79\x6a\xc0"));
    disassembler_format(disassembler, (const uint8_t *)"\xc4\xe2\x79\x6a\xc0", &instruction, text);
    CHECK(strcmp(text, ".byte 0xc4, 0xe2, 0x79, 0x6a, 0xc0") == 0);
}

/* What signatures keep of an instruction, and what they must not. */
#include "arch/normalise.h"
#include "base/array.h"

#include "base/hash.h"
#include "unit.h"

static const struct range fixed_addresses = {0x400000, 0x100000};

static struct normal_instruction normal_of(const char *bytes, size_t size, struct range absolute)
{
    struct normal_instruction normal;
    CHECK(instruction_normalise((const uint8_t *)bytes, size, 0x1000, absolute, &normal));
    CHECK_EQUAL(normal.size, size);
    return normal;
}

#define NORMAL(bytes) normal_of(bytes, sizeof(bytes) - 1, fixed_addresses)
#define EXACT(bytes) NORMAL(bytes).signature.exact
#define LOOSE(bytes) NORMAL(bytes).signature.loose

TEST(normalise_ignores_the_choice_of_encoding)
{
    CHECK_EQUAL(EXACT("\x83\xc0\x05"), EXACT("\x05\x05\0\0\0"));           /* add $5,%eax */
    CHECK_EQUAL(EXACT("\x83\xc0\x05"), EXACT("\x81\xc0\x05\0\0\0"));       /* the same */
    CHECK_EQUAL(EXACT("\xb9\x07\0\0\0"), EXACT("\x48\xc7\xc1\x07\0\0\0")); /* mov $7,%ecx */
    CHECK_EQUAL(EXACT("\xd1\xe0"), EXACT("\xc1\xe0\x01"));                 /* shl %eax */
    CHECK_EQUAL(EXACT("\x8b\x07"), EXACT("\x2e\x8b\x47\x00"));             /* mov (%rdi),%eax */
    CHECK_EQUAL(EXACT("\xc3"), EXACT("\xf3\xc3"));                         /* ret */
}

TEST(normalise_ignores_layout)
{
    CHECK_EQUAL(EXACT("\x90"), 0);
    CHECK_EQUAL(EXACT("\x66\x0f\x1f\x44\0\0"), 0);
    CHECK_EQUAL(EXACT("\xe9\x01\x02\0\0"), 0);
    CHECK_EQUAL(EXACT("\x74\x10"), EXACT("\x0f\x85\x01\x02\0\0")); /* je, jne */
    CHECK(EXACT("\x74\x10") != EXACT("\x7c\x10"));                 /* je, jl */
    CHECK_EQUAL(EXACT("\xe8\x01\0\0\0"), EXACT("\x67\xe8\x09\x09\0\0"));
    CHECK(EXACT("\x41\x90") != 0); /* xchg %eax,%r8d */
}

TEST(normalise_takes_addresses_out)
{
    CHECK_EQUAL(EXACT("\x48\x8d\x3d\x10\0\0\0"), EXACT("\x48\x8d\x3d\0\x20\0\0"));
    CHECK_EQUAL(NORMAL("\x48\x8d\x3d\x10\0\0\0").addresses[0].address, 0x1017);
    CHECK_EQUAL(EXACT("\xbf\x10\x20\x40\0"), EXACT("\xbf\x90\x30\x41\0"));
    CHECK(EXACT("\xbf\x10\x20\x50\0") != EXACT("\xbf\x90\x30\x51\0"));
    CHECK_EQUAL(normal_of("\xbf\x10\x20\x40\0", 5, (struct range){0}).address_count, 0);
    CHECK_EQUAL(EXACT("\x64\x8b\x04\x25\xf0\xff\xff\xff"),
                EXACT("\x64\x8b\x04\x25\x80\xff\xff\xff"));
    /* movq $address,address(%rip) */
    CHECK_EQUAL(NORMAL("\x48\xc7\x05\x01\0\0\0\x10\x20\x40\0").address_count, 2);
}

TEST(normalise_loosely_ignores_registers_and_the_frame)
{
    CHECK(EXACT("\x8b\x47\x08") != EXACT("\x45\x8b\x4c\x24\x08")); /* 8(%rdi), 8(%r12) */
    CHECK_EQUAL(LOOSE("\x8b\x47\x08"), LOOSE("\x45\x8b\x4c\x24\x08"));
    CHECK(LOOSE("\x8b\x47\x08") != LOOSE("\x8b\x47\x10"));
    CHECK_EQUAL(LOOSE("\x8b\x44\x24\x08"), LOOSE("\x8b\x45\xf0")); /* 8(%rsp), -16(%rbp) */
    CHECK_EQUAL(LOOSE("\x3c\x01"), LOOSE("\x80\xfb\x01"));         /* cmp $1 with %al, %bl */
    CHECK_EQUAL(LOOSE("\x48\x89\xfb") | LOOSE("\x41\x54") | LOOSE("\x48\x83\xec\x18"), 0);
    CHECK(LOOSE("\xc5\xf2\x58\xc2") != LOOSE("\xc5\xf3\x58\xc2")); /* vaddss, vaddsd */
}

/* Recordings hold signatures: if this fails, old ones no longer compare with new ones. */
TEST(normalise_never_changes)
{
    static const uint8_t prefixes[] = {0x2e, 0x48, 0x66, 0x0f, 0xc5};
    uint64_t digest = 0;
    for (unsigned prefix = 0; prefix < LENGTH_OF(prefixes); prefix++) {
        for (unsigned code = 0; code < 0x10000; code++) {
            uint8_t bytes[16] = {prefixes[prefix], code >> 8, code, 0x58, 0x44, 0x24, 0x40};
            struct normal_instruction normal;
            if (!instruction_normalise(bytes, sizeof(bytes), 0, fixed_addresses, &normal))
                continue;
            digest += hash_mix(hash_mix(normal.signature.exact, normal.signature.loose),
                               normal.signature.sketch);
        }
    }
    CHECK_EQUAL(digest, 0x62cc8895f4372aed);
}

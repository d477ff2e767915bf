/* Splitting an x86-64 instruction into its fields. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum prefix {
    PREFIX_OPERAND_SIZE = 1 << 0, /* 66 */
    PREFIX_ADDRESS_SIZE = 1 << 1, /* 67 */
    PREFIX_LOCK = 1 << 2,
    PREFIX_REPEAT = 1 << 3,         /* f3 */
    PREFIX_REPEAT_UNEQUAL = 1 << 4, /* f2, also bnd */
    PREFIX_NULL_SEGMENT = 1 << 5,   /* cs, ds, es, ss; also notrack and branch hints */
    PREFIX_THREAD_SEGMENT = 1 << 6, /* fs, gs */
    PREFIX_STRAY_REX = 1 << 7,      /* a REX that another prefix follows, which voids it */
};

enum rex {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
};

/* VEX, EVEX and XOP number their maps in the same way, and have more. */
enum opcode_map {
    MAP_PRIMARY,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A,
};

struct encoding {
    int64_t immediate; /* sign-extended; also the distance of a relative branch */
    int32_t displacement;
    uint8_t size;
    uint8_t prefixes; /* enum prefix */
    uint8_t rex;      /* the byte or 0; for a vector encoding, its bits of enum rex */
    uint8_t map, opcode;
    uint8_t modrm, sib;
    uint8_t vector_register; /* the extra operand of a vector encoding */
    uint8_t displacement_offset, immediate_size;
    bool has_modrm;
    bool is_vector; /* VEX, EVEX or XOP */
};

/* Returns false if the bytes are no instruction. Some undefined vector opcodes pass. */
bool encoding_decode(const uint8_t *bytes, size_t available, struct encoding *encoding);

/* The field that extends the opcode in groups such as ff. */
static inline unsigned encoding_group(const struct encoding *encoding)
{
    return encoding->modrm >> 3 & 7;
}

static inline bool encoding_has_memory(const struct encoding *encoding)
{
    return encoding->has_modrm && encoding->modrm < 0xc0;
}

static inline bool encoding_is_relative(const struct encoding *encoding)
{
    return encoding->has_modrm && (encoding->modrm & 0xc7) == 0x05;
}

/* The memory operand is an absolute address, perhaps with an index. */
static inline bool encoding_lacks_base(const struct encoding *encoding)
{
    return encoding->has_modrm && (encoding->modrm & 0xc7) == 0x04 && (encoding->sib & 7) == 5;
}

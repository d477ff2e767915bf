/*
 * The lengths and fields of x86-64 instructions. Capstone is too slow for every byte of a large
 * program, and does not know the newer vector instructions.
 */
#include "arch/x86_64/encoding.h"

#include <string.h>

#include "arch/instruction.h"

/*
 * What follows each opcode, sixteen opcodes a row:
 *   .  nothing            m  ModRM                  !  no instruction in 64-bit mode
 *   b  an 8-bit value     B  ModRM, then that       r  ModRM that always names a register
 *   z  a 16/32-bit value  Z  ModRM, then that       g  ModRM, and a value if it is `test`
 *   w  a 16-bit value     v  a 16/32/64-bit value   o  an address
 *   j  a 32-bit distance  e  the operands of enter  -  a prefix or an escape
 */
static const char primary_forms[] = "mmmmbz!!mmmmbz!-"
                                    "mmmmbz!!mmmmbz!!"
                                    "mmmmbz-!mmmmbz-!"
                                    "mmmmbz-!mmmmbz-!"
                                    "----------------"
                                    "................"
                                    "!!-m----zZbB...."
                                    "bbbbbbbbbbbbbbbb"
                                    "BZ!Bmmmmmmmmmmmm"
                                    "..........!....."
                                    "oooo....bz......"
                                    "bbbbbbbbvvvvvvvv"
                                    "BBw.--BZe.w..b!."
                                    "mmmm!!!.mmmmmmmm"
                                    "bbbbbbbbjj!b...."
                                    "-.--..gg......mm";

static const char secondary_forms[] = "mmmm!.....!.!m.B"
                                      "mmmmmmmmmmmmmmmm"
                                      "rrrr!!!!mmmmmmmm"
                                      "......!.-!-!!!!!"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "BBBBmmm.mm!!mmmm"
                                      "jjjjjjjjjjjjjjjj"
                                      "mmmmmmmmmmmmmmmm"
                                      "...mBmrr...mBmmm"
                                      "mmmmmmmmmmBmmmmm"
                                      "mmBmBBBm........"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm"
                                      "mmmmmmmmmmmmmmmm";

static const uint8_t prefix_of[256] = {
    [0x26] = PREFIX_NULL_SEGMENT,   [0x2e] = PREFIX_NULL_SEGMENT,   [0x36] = PREFIX_NULL_SEGMENT,
    [0x3e] = PREFIX_NULL_SEGMENT,   [0x64] = PREFIX_THREAD_SEGMENT, [0x65] = PREFIX_THREAD_SEGMENT,
    [0x66] = PREFIX_OPERAND_SIZE,   [0x67] = PREFIX_ADDRESS_SIZE,   [0xf0] = PREFIX_LOCK,
    [0xf2] = PREFIX_REPEAT_UNEQUAL, [0xf3] = PREFIX_REPEAT,
};

/* Decoding reads no further than this, so it checks the length only once, at the end. */
enum {
    WINDOW_SIZE = 48
};

static const uint8_t *read_prefixes(const uint8_t *at, struct encoding *encoding)
{
    for (const uint8_t *end = at + INSTRUCTION_MAX_SIZE; at < end; at++) {
        bool is_rex = (*at & 0xf0) == 0x40;
        if (!is_rex && !prefix_of[*at])
            break;
        encoding->prefixes |= prefix_of[*at] | (encoding->rex ? PREFIX_STRAY_REX : 0);
        encoding->rex = is_rex ? *at : 0;
    }
    return at;
}

/* Besides the forms above: D is ModRM and 32 bits, W is ModRM and 16 bits. */
static char vector_form(uint8_t escape, const struct encoding *encoding)
{
    if (escape == 0x8f)
        return "BmD!"[encoding->map >= 8 && encoding->map <= 10 ? encoding->map - 8 : 3];
    switch (encoding->map) {
    case MAP_0F:
        if (encoding->opcode == 0x77)
            return escape == 0x62 ? '!' : '.';
        if (encoding->opcode < 0x10)
            return '!';
        return secondary_forms[encoding->opcode] == 'B' ? 'B' : 'm';
    case MAP_0F38:
        return 'm';
    case MAP_0F3A:
        return 'B';
    case 5: /* half-precision floats, and newer tile instructions */
    case 6:
        return 'm';
    default:
        return '!';
    }
}

static char read_vector_opcode(const uint8_t **cursor, struct encoding *encoding)
{
    const uint8_t *at = *cursor;
    uint8_t escape = at[0], last = escape == 0xc5 ? at[1] : at[2];
    if (encoding->rex || (encoding->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_LOCK | PREFIX_REPEAT |
                                                PREFIX_REPEAT_UNEQUAL)))
        return '!';
    encoding->is_vector = true;
    encoding->vector_register = ~last >> 3 & 15;
    if (escape == 0xc5) {
        encoding->map = MAP_0F;
        encoding->rex = ~at[1] >> 5 & REX_R;
        at += 2;
    } else {
        encoding->map = at[1] & (escape == 0x62 ? 15 : 31);
        encoding->rex = (~at[1] >> 5 & 7) | (last >> 4 & REX_W);
        at += escape == 0x62 ? 4 : 3;
    }
    encoding->opcode = *at++;
    *cursor = at;
    return vector_form(escape, encoding);
}

static char read_opcode(const uint8_t **cursor, struct encoding *encoding)
{
    const uint8_t *at = *cursor;
    if (at[0] == 0xc4 || at[0] == 0xc5 || at[0] == 0x62 || (at[0] == 0x8f && (at[1] & 0x38)))
        return read_vector_opcode(cursor, encoding);
    if (at[0] != 0x0f) {
        encoding->opcode = at[0];
        *cursor += 1;
        return primary_forms[at[0]];
    }
    if (at[1] == 0x38 || at[1] == 0x3a) {
        encoding->map = at[1] == 0x38 ? MAP_0F38 : MAP_0F3A;
        encoding->opcode = at[2];
        *cursor += 3;
        return at[1] == 0x38 ? 'm' : 'B';
    }
    encoding->map = MAP_0F;
    encoding->opcode = at[1];
    *cursor += 2;
    if (at[1] == 0x78 && (encoding->prefixes & (PREFIX_OPERAND_SIZE | PREFIX_REPEAT_UNEQUAL)))
        return 'W'; /* extrq, insertq */
    return secondary_forms[at[1]];
}

static int64_t signed_at(const uint8_t *at, unsigned size)
{
    uint64_t value;
    memcpy(&value, at, sizeof(value));
    return size ? (int64_t)(value << (64 - 8 * size)) >> (64 - 8 * size) : 0;
}

static const uint8_t *read_modrm(const uint8_t *start, const uint8_t *at, struct encoding *encoding)
{
    encoding->has_modrm = true;
    encoding->modrm = *at++;
    unsigned mode = encoding->modrm >> 6, base = encoding->modrm & 7;
    if (mode == 3)
        return at;
    if (base == 4) {
        encoding->sib = *at++;
        base = encoding->sib & 7;
    }
    unsigned size = mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0;
    encoding->displacement_offset = (uint8_t)(at - start);
    encoding->displacement = (int32_t)signed_at(at, size);
    return at + size;
}

/* Returns -1 if the form is no instruction. */
static int immediate_size(char form, const struct encoding *encoding)
{
    bool is_short = (encoding->prefixes & PREFIX_OPERAND_SIZE) && !(encoding->rex & REX_W);
    int word = is_short ? 2 : 4;
    switch (form) {
    case '.':
    case 'm':
    case 'r':
        return 0;
    case 'b':
    case 'B':
        return 1;
    case 'w':
    case 'W':
        return 2;
    case 'e':
        return 3;
    case 'D':
        return 4;
    case 'z':
    case 'Z':
        return word;
    case 'j': /* Intel and AMD disagree on the length of the short form. */
        return is_short ? -1 : 4;
    case 'v':
        return encoding->rex & REX_W ? 8 : word;
    case 'o':
        return encoding->prefixes & PREFIX_ADDRESS_SIZE ? 4 : 8;
    case 'g':
        return encoding_group(encoding) > 1 ? 0 : encoding->opcode & 1 ? word : 1;
    default:
        return -1;
    }
}

static bool is_undefined_in_group(const struct encoding *encoding)
{
    unsigned group = encoding_group(encoding);
    switch (encoding->opcode) {
    case 0x8d:
        return !encoding_has_memory(encoding);
    case 0xc6:
    case 0xc7:
        return group != 0 && encoding->modrm != 0xf8;
    case 0xfe:
        return group > 1;
    case 0xff:
        return group == 7 || ((group == 3 || group == 5) && !encoding_has_memory(encoding));
    default:
        return false;
    }
}

bool encoding_decode(const uint8_t *bytes, size_t available, struct encoding *encoding)
{
    uint8_t window[WINDOW_SIZE];
    if (available < WINDOW_SIZE) {
        memset(window, 0, sizeof(window));
        if (available)
            memcpy(window, bytes, available);
        bytes = window;
    }
    *encoding = (struct encoding){0};
    const uint8_t *at = read_prefixes(bytes, encoding);
    char form = read_opcode(&at, encoding);
    if (form == 'm' || form == 'g' || (form >= 'A' && form <= 'Z'))
        at = read_modrm(bytes, at, encoding);
    else if (form == 'r')
        at++;
    int extra = immediate_size(form, encoding);
    if (extra < 0 || (encoding->map == MAP_PRIMARY && is_undefined_in_group(encoding)))
        return false;
    encoding->immediate_size = (uint8_t)extra;
    encoding->immediate = signed_at(at, (unsigned)extra);
    encoding->size = (uint8_t)(at + extra - bytes);
    return encoding->size <= INSTRUCTION_MAX_SIZE && encoding->size <= available;
}

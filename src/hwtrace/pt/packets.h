/* The packets of Intel PT, one at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* The manual's names. Each comment says what `payload` holds. */
enum pt_packet_kind {
    PT_INVALID,
    PT_PAD,
    PT_TNT,     /* a 1, and below it a bit for each branch, the oldest first */
    PT_TIP,     /* the address, or 0 if it is suppressed */
    PT_TIP_PGE, /* the same */
    PT_TIP_PGD, /* the same */
    PT_FUP,     /* the same */
    PT_PSB,
    PT_PSBEND,
    PT_OVF,
    PT_STOP,
    PT_MODE, /* its byte */
    PT_PIP,
    PT_TSC,        /* the low 56 bits of the time-stamp counter */
    PT_TMA,        /* the crystal's count in bits 0 to 15, and the fast counter from bit 24 on */
    PT_MTC,        /* eight bits of the crystal's count */
    PT_CFE,        /* its first byte: the type, and in bit 7 whether a FUP belongs to it */
    PT_NOTE,       /* says nothing about control flow: cycles, power, PTWRITE, PEBS and others */
    PT_NOTE_AT_IP, /* the same, and the next FUP belongs to it */
};

enum {
    PT_PACKET_MAX_SIZE = 16
};

struct pt_packet {
    enum pt_packet_kind kind;
    unsigned size;
    uint64_t payload;
};

/* What earlier packets say about the form of the next. A PSB resets it. */
struct pt_packet_context {
    uint64_t last_address;
    uint8_t item_size; /* of the items in the current block of PEBS data, or 0 outside one */
};

/* The packet is cut short if its size is more than `available`. */
struct pt_packet pt_packet_decode(const uint8_t *bytes, size_t available,
                                  struct pt_packet_context *context);

/* Where the first PSB starts, or `size` if there is none. */
size_t pt_find_psb(const uint8_t *bytes, size_t size);

/* The rest is here so that the two commonest packets cost no call. */

/* Outside a block of PEBS data, such a byte is a whole packet with up to six bits. */
static inline bool pt_is_short_tnt(uint8_t byte)
{
    return !(byte & 1) && byte > 2;
}

static inline bool pt_is_tip(uint8_t byte)
{
    return (byte & 0x1f) == 0x0d;
}

/* Reads eight bytes, whatever the size. */
static inline uint64_t pt_payload_at(const uint8_t *bytes, unsigned size)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof(value));
    return size ? value & UINT64_MAX >> (64 - 8 * size) : 0;
}

/*
 * A packet that carries an address; PT_PACKET_MAX_SIZE bytes can be read. The header's top bits say
 * how many low bytes follow. The rest are those of the last address.
 */
static inline struct pt_packet pt_decode_address(enum pt_packet_kind kind, const uint8_t *bytes,
                                                 struct pt_packet_context *context)
{
    enum {
        SUPPRESSED = 0,
        SIGN_EXTENDED = 3
    };
    static const uint8_t sizes[8] = {0, 2, 4, 6, 6, 0, 8, 0};
    unsigned form = bytes[0] >> 5, size = sizes[form];
    if (!size)
        return (struct pt_packet){form == SUPPRESSED ? kind : PT_INVALID, 1, 0};
    uint64_t address = pt_payload_at(bytes + 1, size);
    if (form == SIGN_EXTENDED)
        address = (uint64_t)((int64_t)(address << 16) >> 16);
    else
        address |= context->last_address & ~(UINT64_MAX >> (64 - 8 * size));
    context->last_address = address;
    return (struct pt_packet){kind, 1 + size, address};
}

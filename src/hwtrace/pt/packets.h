/* The packets of Intel PT, one at a time. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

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

/* Outside a block of PEBS data, such a byte is a whole packet with up to six bits. */
static inline bool pt_is_short_tnt(uint8_t byte)
{
    return !(byte & 1) && byte > 2;
}

/* Reads PT packets that lie in memory as tokens: the facts that they give about control flow. */
#pragma once

#include "hwtrace/pt/clock.h"
#include "hwtrace/witness.h"

enum token_kind {
    TOKEN_BIT,       /* of conditional branches and compressed returns; the reader holds them */
    TOKEN_TARGET,    /* address: of an indirect or far transfer */
    TOKEN_POSITION,  /* address: where the processor is */
    TOKEN_ENABLE,    /* address */
    TOKEN_DISABLE,   /* by a transfer; address: its target, or 0 */
    TOKEN_INTERRUPT, /* before `from`; address: where control went, or 0 if tracing stopped */
    TOKEN_ABORT,     /* of a transaction, before `from`; address */
    TOKEN_LOSS,      /* cause; address: where the trace goes on, or 0 */
    TOKEN_END,
};

struct token {
    enum token_kind kind;
    bool follows_paging; /* the trace reported a write to CR3 since the last token */
    uint64_t address, from;
    const char *cause;
};

/* None is set while ordinary code runs. */
enum pt_reader_flag {
    PT_AT_START = 1 << 0,     /* only padding may come before the first PSB */
    PT_SEEKS_PSB = 1 << 1,    /* the bytes before the next one mean nothing */
    PT_IN_PSB = 1 << 2,       /* between a PSB and its PSBEND */
    PT_DISABLED = 1 << 3,     /* tracing is off, or not known to be on */
    PT_OVERFLOWED = 1 << 4,   /* and no address has come since */
    PT_HAS_FUP = 1 << 5,      /* `from` waits for the packet that completes it */
    PT_SKIPS_FUP = 1 << 6,    /* the next one belongs to a packet that is of no interest */
    PT_ABORTS = 1 << 7,       /* the next FUP is that of an aborted transaction */
    PT_PAGED = 1 << 8,        /* a PIP came */
    PT_GOES_FOREIGN = 1 << 9, /* the code at the next address is not 64-bit */
    PT_IN_FOREIGN_CODE = 1 << 10,
};

enum {
    /* How far past `limit` a reader looks, if there are more bytes. */
    PT_LOOK_AHEAD = 4096
};

/* It owns nothing, so a copy goes on from the same place. */
struct pt_reader {
    const struct pt_settings *settings;
    struct packet_counts *counts; /* NULL unless packets are to be counted */
    const uint8_t *bytes;
    size_t at, limit, size; /* no packet is begun from `limit` on */

    uint64_t bits; /* the low `bit_count` are not used up; the highest of them comes first */
    uint32_t bit_count;
    uint32_t flags; /* enum pt_reader_flag */
    uint64_t from;
    struct pt_packet_context context;
    struct pt_clock clock;
};

/* Goes on as if the trace began anew, at its next PSB. */
void pt_reader_forget(struct pt_reader *reader);

void pt_reader_next_slowly(struct pt_reader *reader, struct token *token);

/* Gives TOKEN_BIT for as long as there are bits left, and TOKEN_END at the limit. */
static inline __attribute__((always_inline)) void pt_reader_next(struct pt_reader *reader,
                                                                 struct token *token)
{
    token->kind = TOKEN_BIT;
    if (reader->bit_count)
        return;
    if (reader->at + PT_PACKET_MAX_SIZE <= reader->limit && !reader->flags &&
        !reader->context.item_size && !reader->counts) {
        const uint8_t *bytes = reader->bytes + reader->at;
        if (pt_is_short_tnt(*bytes)) {
            reader->bits = *bytes >> 1;
            reader->bit_count = 30 - (uint32_t)__builtin_clz(*bytes);
            reader->at++;
            return;
        }
        struct pt_packet tip = {0};
        if (pt_is_tip(*bytes))
            tip = pt_decode_address(PT_TIP, bytes, &reader->context);
        if (tip.payload) {
            token->kind = TOKEN_TARGET;
            token->address = tip.payload;
            reader->at += tip.size;
            return;
        }
    }
    pt_reader_next_slowly(reader, token);
}

/* After TOKEN_BIT: whether the next branch was taken. */
static inline bool pt_reader_bit(const struct pt_reader *reader)
{
    return reader->bits >> (reader->bit_count - 1) & 1;
}

/* Some processors send a target after the bits of later branches. Leaves those bits as they are. */
bool pt_reader_take_deferred(struct pt_reader *reader, uint64_t *address);

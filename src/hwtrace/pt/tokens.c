/*
 * Combines packets into tokens, and finds where they contradict each other. No workaround for an
 * erratum can misread a sound trace, so all of them apply to every processor.
 */
#include "hwtrace/pt/tokens.h"

#define DAMAGED "the trace is damaged"
#define NO_STOP "the trace does not say where tracing stopped"

/* What a packet announces holds only until the next token. */
#define ANNOUNCEMENTS (PT_HAS_FUP | PT_SKIPS_FUP | PT_ABORTS | PT_PAGED)

void pt_reader_forget(struct pt_reader *reader)
{
    reader->flags = PT_SEEKS_PSB | PT_DISABLED;
    reader->bit_count = 0;
}

/* These two, like all functions here that take a token, return whether they have set it. */
static bool give(struct pt_reader *reader, struct token *token, enum token_kind kind,
                 uint64_t address)
{
    *token = (struct token){kind, reader->flags & PT_PAGED, address, reader->from, NULL};
    reader->flags &= ~ANNOUNCEMENTS;
    return true;
}

static bool give_loss(struct pt_reader *reader, struct token *token, const char *cause,
                      uint64_t address)
{
    give(reader, token, TOKEN_LOSS, address);
    token->cause = cause;
    return true;
}

static bool give_damage(struct pt_reader *reader, struct token *token)
{
    pt_reader_forget(reader);
    return give_loss(reader, token, DAMAGED, 0);
}

/* Returns whether tracing was on before. */
static bool set_enabled(struct pt_reader *reader, bool is_enabled)
{
    bool was_enabled = !(reader->flags & PT_DISABLED);
    reader->flags &= ~(PT_DISABLED | PT_OVERFLOWED);
    reader->flags |= is_enabled ? 0 : PT_DISABLED;
    return was_enabled;
}

static bool is_enabling_next(const struct pt_reader *reader)
{
    struct pt_packet_context context = reader->context;
    size_t end = reader->at + PT_LOOK_AHEAD / 2;
    for (size_t at = reader->at; at < end && at < reader->size;) {
        struct pt_packet packet = pt_packet_decode(reader->bytes + at, reader->size - at, &context);
        if (packet.kind != PT_PAD && packet.kind <= PT_STOP)
            return packet.kind == PT_TIP_PGE;
        at += packet.size;
    }
    return false;
}

static bool end_psb(struct pt_reader *reader, struct token *token)
{
    if (!(reader->flags & PT_IN_PSB))
        return give_damage(reader, token);
    /* Erratum BDM70: just before tracing starts, a PSB may give a position although there is none.
     */
    bool is_enabled = reader->from && !is_enabling_next(reader);
    bool was_enabled = set_enabled(reader, is_enabled);
    reader->flags &= ~(PT_IN_PSB | ANNOUNCEMENTS);
    if (is_enabled)
        return give(reader, token, TOKEN_POSITION, reader->from);
    return was_enabled && give_loss(reader, token, NO_STOP, 0);
}

/*
 * The FUP after an OVF says where tracing goes on. Under erratum APL12 it may be a stray one, which
 * shows when a TIP.PGE or a PSB without a position comes next, before any code is taken to have
 * run.
 */
static bool take_fup(struct pt_reader *reader, uint64_t address, struct token *token)
{
    if (reader->flags & PT_IN_PSB) {
        reader->from = address;
        return false;
    }
    if (reader->flags & PT_OVERFLOWED && address) {
        set_enabled(reader, true);
        return give(reader, token, TOKEN_ENABLE, address);
    }
    if (reader->flags & (PT_SKIPS_FUP | PT_DISABLED)) {
        reader->flags &= ~PT_SKIPS_FUP;
        return false;
    }
    if (reader->flags & PT_HAS_FUP || !address)
        return give_damage(reader, token);
    reader->flags |= PT_HAS_FUP;
    reader->from = address;
    return false;
}

/* Erratum SKD010 drops the FUP after an OVF, and APL11 adds a TIP.PGD there. */
static bool take_tip(struct pt_reader *reader, const struct pt_packet *packet, struct token *token)
{
    uint32_t flags = reader->flags;
    uint64_t address = packet->payload;
    bool is_disabling = packet->kind == PT_TIP_PGD;
    if (flags & PT_IN_PSB || (!address && !is_disabling))
        return give_damage(reader, token);
    bool was_enabled = set_enabled(reader, !is_disabling);
    if (packet->kind == PT_TIP_PGE)
        return was_enabled ? give_loss(reader, token, NO_STOP, address)
                           : give(reader, token, TOKEN_ENABLE, address);
    if (is_disabling)
        return flags & PT_HAS_FUP ? give(reader, token, TOKEN_INTERRUPT, 0)
                                  : give(reader, token, TOKEN_DISABLE, address);
    if (flags & PT_HAS_FUP)
        return give(reader, token, flags & PT_ABORTS ? TOKEN_ABORT : TOKEN_INTERRUPT, address);
    if (!was_enabled && !(flags & PT_OVERFLOWED))
        return give_loss(reader, token, "the trace does not say where tracing started", address);
    return give(reader, token, TOKEN_TARGET, address);
}

static bool take_tnt(struct pt_reader *reader, uint64_t payload, struct token *token)
{
    if (!payload || reader->flags & (PT_IN_PSB | PT_HAS_FUP))
        return give_damage(reader, token);
    if (reader->flags & PT_OVERFLOWED)
        set_enabled(reader, true);
    reader->bits = payload;
    reader->bit_count = 63 - (uint32_t)__builtin_clzll(payload);
    return reader->bit_count && give(reader, token, TOKEN_BIT, 0);
}

/* A FUP of its own follows the start or end of a transaction, and a change of the interrupt flag.
 */
static void take_mode(struct pt_reader *reader, uint64_t payload)
{
    enum {
        LEAF_EXEC = 0,
        LEAF_TSX = 1,
        EXEC_WIDTH = 3,
        EXEC_64_BIT = 1,
        TSX_ABORT = 2
    };
    if (payload >> 5 == LEAF_EXEC) {
        reader->flags &= ~PT_GOES_FOREIGN;
        reader->flags |= (payload & EXEC_WIDTH) == EXEC_64_BIT ? 0 : PT_GOES_FOREIGN;
    }
    reader->flags |= payload >> 5 == LEAF_TSX && payload & TSX_ABORT ? PT_ABORTS : PT_SKIPS_FUP;
}

/*
 * Event Trace. An interruption keeps its usual FUP. An instruction such as iret or int may gain
 * one, which only repeats the instruction's address.
 */
static void take_event(struct pt_reader *reader, uint64_t payload)
{
    enum {
        TYPE = 0x1f,
        HAS_FUP = 0x80,
        SOFTWARE_INTERRUPT = 0xe,
        /* Interrupt, SMI, INIT, two kinds of VM exit, user interrupt. */
        INTERRUPTIONS = 1 << 0x1 | 1 << 0x3 | 1 << 0x6 | 1 << 0x8 | 1 << 0x9 | 1 << 0xc,
    };
    unsigned type = payload & TYPE;
    if (INTERRUPTIONS >> type & 1)
        reader->flags &= ~PT_SKIPS_FUP;
    else if (payload & HAS_FUP || type == SOFTWARE_INTERRUPT)
        reader->flags |= PT_SKIPS_FUP;
}

static bool take_packet(struct pt_reader *reader, const struct pt_packet *packet,
                        struct token *token)
{
    switch (packet->kind) {
    case PT_TNT:
        return take_tnt(reader, packet->payload, token);
    case PT_TIP:
    case PT_TIP_PGE:
    case PT_TIP_PGD:
        return take_tip(reader, packet, token);
    case PT_FUP:
        return take_fup(reader, packet->payload, token);
    case PT_PSB:
        reader->flags = (reader->flags & ~PT_GOES_FOREIGN) | PT_IN_PSB;
        reader->from = 0;
        return reader->flags & PT_HAS_FUP && give_loss(reader, token, DAMAGED, 0);
    case PT_PSBEND:
        return end_psb(reader, token);
    case PT_OVF:
        reader->flags = (reader->flags & ~PT_IN_PSB) | PT_DISABLED | PT_OVERFLOWED;
        return give_loss(reader, token, "the processor's trace buffer overflowed", 0);
    case PT_STOP:
        set_enabled(reader, false);
        return give_loss(reader, token, "an address filter stopped the trace", 0);
    case PT_MODE:
        take_mode(reader, packet->payload);
        return false;
    case PT_CFE:
        take_event(reader, packet->payload);
        return false;
    case PT_PIP:
        reader->flags |= PT_PAGED;
        return false;
    case PT_NOTE_AT_IP:
        reader->flags |= PT_SKIPS_FUP;
        return false;
    case PT_TSC:
    case PT_TMA:
    case PT_MTC:
        pt_clock_update(&reader->clock, reader->settings, packet);
        return false;
    case PT_INVALID:
        reader->at -= packet->size - 1;
        return give_damage(reader, token);
    default:
        return false;
    }
}

/* Code of another width would be decoded as the wrong instructions. Says whether a token is left.
 */
static bool leave_out_foreign_code(struct pt_reader *reader, struct token *token)
{
    bool was_foreign = reader->flags & PT_IN_FOREIGN_CODE;
    if (!token->address || token->kind == TOKEN_DISABLE) {
        reader->bit_count = was_foreign ? 0 : reader->bit_count;
        return !was_foreign || token->kind == TOKEN_LOSS;
    }
    reader->flags &= ~PT_IN_FOREIGN_CODE;
    if (!(reader->flags & PT_GOES_FOREIGN))
        return true;
    reader->flags |= PT_IN_FOREIGN_CODE;
    return !was_foreign && give_loss(reader, token, "code ran that is not 64-bit", 0);
}

static void count_packet(struct packet_counts *counts, const struct pt_packet *packet)
{
    uint64_t *const counters[] = {
        [PT_PSB] = &counts->psb,         [PT_TNT] = &counts->tnt,         [PT_TIP] = &counts->tip,
        [PT_TIP_PGE] = &counts->tip_pge, [PT_TIP_PGD] = &counts->tip_pgd, [PT_FUP] = &counts->fup,
        [PT_OVF] = &counts->ovf,
    };
    uint64_t *counter = packet->kind < LENGTH_OF(counters) ? counters[packet->kind] : NULL;
    if (packet->kind > PT_PAD)
        ++*(counter ?: &counts->other);
    if (packet->kind == PT_TNT && packet->payload)
        counts->tnt_bits += 63 - (unsigned)__builtin_clzll(packet->payload);
}

static bool seek_psb(struct pt_reader *reader, struct token *token)
{
    if (reader->flags & PT_AT_START && !reader->bytes[reader->at]) {
        reader->at++;
        return false;
    }
    size_t skipped = pt_find_psb(reader->bytes + reader->at, reader->size - reader->at);
    bool has_lost_start = reader->flags & PT_AT_START && skipped;
    bool is_found = skipped < reader->limit - reader->at;
    reader->at = is_found ? reader->at + skipped : reader->limit;
    reader->flags &= ~(PT_AT_START | (is_found ? PT_SEEKS_PSB : 0));
    return has_lost_start && give_loss(reader, token, "the start of the trace is missing", 0);
}

void pt_reader_next_slowly(struct pt_reader *reader, struct token *token)
{
    while (reader->at < reader->limit) {
        if (reader->flags & PT_SEEKS_PSB) {
            if (seek_psb(reader, token))
                return;
            continue;
        }
        size_t available = reader->size - reader->at;
        struct pt_packet packet =
            pt_packet_decode(reader->bytes + reader->at, available, &reader->context);
        if (packet.size > available)
            break;
        reader->at += packet.size;
        if (reader->counts)
            count_packet(reader->counts, &packet);
        if (take_packet(reader, &packet, token) &&
            (!(reader->flags & (PT_GOES_FOREIGN | PT_IN_FOREIGN_CODE)) ||
             leave_out_foreign_code(reader, token)))
            return;
    }
    *token = (struct token){.kind = TOKEN_END};
}

bool pt_reader_take_deferred(struct pt_reader *reader, uint64_t *address)
{
    struct pt_reader ahead = *reader;
    struct token token;
    size_t end = reader->at + PT_LOOK_AHEAD / 2;
    ahead.limit = end < reader->size ? end : reader->size;
    ahead.bit_count = 0;
    pt_reader_next_slowly(&ahead, &token);
    if (token.kind != TOKEN_TARGET)
        return false;
    ahead.limit = reader->limit;
    ahead.bits = reader->bits;
    ahead.bit_count = reader->bit_count;
    *reader = ahead;
    *address = token.address;
    return true;
}

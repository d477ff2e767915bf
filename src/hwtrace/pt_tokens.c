/*
 * libipt needs its trace in one piece of memory. Nothing carries over a PSB packet, so a stream is
 * given to it in windows that each start at one.
 */
#include "hwtrace/pt_tokens.h"

enum {
    READ_SIZE = 256 << 10,
    WINDOW_MAX_SIZE = 256 << 20, /* the longest period of PSB packets is 64 MiB */
    TSC_PACKET_BITS = 56,
};

void pt_tokens_free(struct pt_tokens *tokens)
{
    pt_qry_free_decoder(TAKE(tokens->decoder));
    buffer_free(&tokens->bytes);
}

static struct pt_config make_config(const struct pt_tokens *tokens)
{
    const struct perf_data *data = tokens->data;
    struct pt_config config;
    pt_config_init(&config);
    config.begin = tokens->bytes.bytes;
    config.end = config.begin + tokens->window_size;
    config.cpu =
        (struct pt_cpu){data->processor.is_intel ? pcv_intel : pcv_unknown, data->processor.family,
                        data->processor.model, data->processor.stepping};
    /* For a processor that is not known, the one workaround that cannot hurt the others. */
    if (pt_cpu_errata(&config.errata, &config.cpu) < 0)
        config.errata.bdm70 = 1;
    config.cpuid_0x15_eax = data->pt.crystal_denominator;
    config.cpuid_0x15_ebx = data->pt.crystal_numerator;
    config.mtc_freq = data->pt.mtc_frequency;
    config.nom_freq = data->pt.nominal_frequency;
    return config;
}

static void count_packet(struct packet_counts *counts, const struct pt_packet *packet)
{
    uint64_t *const counters[] = {
        [ppt_psb] = &counts->psb,         [ppt_tnt_8] = &counts->tnt,
        [ppt_tnt_64] = &counts->tnt,      [ppt_tip] = &counts->tip,
        [ppt_tip_pge] = &counts->tip_pge, [ppt_tip_pgd] = &counts->tip_pgd,
        [ppt_fup] = &counts->fup,         [ppt_ovf] = &counts->ovf,
    };
    uint64_t *counter = packet->type < LENGTH_OF(counters) ? counters[packet->type] : NULL;
    if (packet->type != ppt_pad)
        ++*(counter ?: &counts->other);
    if (counter == &counts->tnt)
        counts->tnt_bits += packet->payload.tnt.bit_size;
}

static struct error *count_packets(const struct pt_config *config, struct packet_counts *counts)
{
    struct pt_packet_decoder *decoder = pt_pkt_alloc_decoder(config);
    if (!decoder)
        return error_no_memory();
    struct pt_packet packet;
    while (pt_pkt_sync_forward(decoder) >= 0)
        while (pt_pkt_next(decoder, &packet, sizeof(packet)) >= 0)
            count_packet(counts, &packet);
    pt_pkt_free_decoder(decoder);
    return NULL;
}

/*
 * The last PSB that starts after `from`, or 0. The packet before one can end in its pattern, so a
 * PSB is the last 16 bytes of a repetition that is seen to end.
 */
static size_t find_last_sync(const struct buffer *buffer, size_t from)
{
    for (size_t end = buffer->size < 2 ? 0 : buffer->size - 2; end > from + PT_SYNC_SIZE; end--) {
        const uint8_t *after = buffer->bytes + end;
        if (after[-1] == (uint8_t)PT_SYNC[1] &&
            memcmp(after - PT_SYNC_SIZE, PT_SYNC, PT_SYNC_SIZE) == 0 &&
            memcmp(after, PT_SYNC, 2) != 0)
            return end - PT_SYNC_SIZE;
    }
    return 0;
}

static bool is_at_loss(const struct pt_tokens *tokens)
{
    return tokens->piece < tokens->stream->pieces.count &&
           tokens->stream->pieces.items[tokens->piece].follows_loss && !tokens->has_passed_loss;
}

/* The window is empty at a loss and at the end. */
static struct error *read_window(struct pt_tokens *tokens)
{
    struct buffer *bytes = &tokens->bytes;
    if (tokens->window_size)
        memmove(bytes->bytes, bytes->bytes + tokens->window_size,
                bytes->size -= tokens->window_size);
    tokens->window_size = 0;
    while (!tokens->window_size && tokens->piece < tokens->stream->pieces.count &&
           !is_at_loss(tokens)) {
        const struct perf_piece *piece = &tokens->stream->pieces.items[tokens->piece];
        uint64_t size = piece->size - tokens->piece_offset;
        size = size < READ_SIZE ? size : READ_SIZE;
        size_t searched = bytes->size < 2 * PT_SYNC_SIZE ? 0 : bytes->size - 2 * PT_SYNC_SIZE;
        TRY(perf_data_read(tokens->data, piece->file_offset + tokens->piece_offset, size, bytes));
        progress_add(tokens->progress, size);
        tokens->reference = piece->reference;
        if ((tokens->piece_offset += size) == piece->size) {
            tokens->piece++;
            tokens->piece_offset = 0;
            tokens->has_passed_loss = false;
        }
        tokens->window_size = find_last_sync(bytes, searched);
        if (bytes->size > WINDOW_MAX_SIZE)
            return error_new(
                ERROR_LIMIT,
                "%s has more than %d MiB of PT without a PSB packet, which no processor writes",
                tokens->data->name, WINDOW_MAX_SIZE >> 20);
    }
    if (!tokens->window_size)
        tokens->window_size = bytes->size;
    return NULL;
}

static bool set_loss(struct pt_tokens *tokens, const char *cause, uint64_t address)
{
    tokens->token = (struct token){.kind = TOKEN_LOSS, .cause = cause, .address = address};
    return true;
}

/* Whether anything but padding comes before the window's first PSB. */
static bool starts_midway(const struct pt_tokens *tokens)
{
    size_t zeros = 0;
    while (zeros < tokens->window_size && !tokens->bytes.bytes[zeros])
        zeros++;
    size_t left = tokens->window_size - zeros;
    return left &&
           (left < PT_SYNC_SIZE || memcmp(tokens->bytes.bytes + zeros, PT_SYNC, PT_SYNC_SIZE) != 0);
}

/* Moves to the window's next PSB, or closes the window. Says whether that gave a token. */
static bool synchronise(struct pt_tokens *tokens, const char *cause)
{
    uint64_t address = 0;
    while ((tokens->status = pt_qry_sync_forward(tokens->decoder, &address)) < 0 &&
           tokens->status != -pte_eos)
        cause = "the trace is damaged";
    if (tokens->status < 0)
        pt_qry_free_decoder(TAKE(tokens->decoder));
    if (tokens->status < 0 || tokens->status & pts_ip_suppressed)
        address = 0;
    if (cause)
        return set_loss(tokens, cause, address);
    tokens->token = (struct token){.kind = TOKEN_POSITION, .address = address};
    return address != 0;
}

static struct error *open_window(struct pt_tokens *tokens, bool *has_token)
{
    pt_qry_free_decoder(TAKE(tokens->decoder));
    TRY(read_window(tokens));
    *has_token = true;
    if (!tokens->window_size && is_at_loss(tokens)) {
        tokens->has_passed_loss = tokens->is_continued = true;
        set_loss(tokens, perf_loss_cause(tokens->data), 0);
        return NULL;
    }
    if (!tokens->window_size) {
        tokens->token.kind = TOKEN_END;
        return NULL;
    }
    struct pt_config config = make_config(tokens);
    if (tokens->counts)
        TRY(count_packets(&config, tokens->counts));
    if (!(tokens->decoder = pt_qry_alloc_decoder(&config)))
        return error_no_memory();
    bool has_lost_start = !tokens->is_continued && starts_midway(tokens);
    tokens->is_continued = true;
    *has_token = synchronise(tokens, has_lost_start ? "the start of the trace is missing" : NULL);
    return NULL;
}

/* Code of another width would be decoded as the wrong instructions. */
static bool set_foreign(struct pt_tokens *tokens, bool is_foreign)
{
    bool was_foreign = tokens->is_foreign;
    tokens->is_foreign = is_foreign;
    return is_foreign && !was_foreign && set_loss(tokens, "code ran that is not 64-bit", 0);
}

/* Says whether the event bears on control flow. */
static bool convert_event(struct pt_tokens *tokens, const struct pt_event *event)
{
    struct token *token = &tokens->token;
    uint64_t known = event->ip_suppressed ? 0 : UINT64_MAX;
    switch (event->type) {
    case ptev_enabled:
        *token = (struct token){.kind = TOKEN_ENABLE, .address = event->variant.enabled.ip};
        return true;
    case ptev_disabled:
        *token =
            (struct token){.kind = TOKEN_DISABLE, .address = event->variant.disabled.ip & known};
        return true;
    case ptev_async_disabled:
        *token = (struct token){.kind = TOKEN_INTERRUPT, .from = event->variant.async_disabled.at};
        return true;
    case ptev_async_branch:
        *token =
            (struct token){.kind = tokens->is_aborting && known ? TOKEN_ABORT : TOKEN_INTERRUPT,
                           .from = event->variant.async_branch.from,
                           .address = event->variant.async_branch.to & known};
        tokens->is_aborting = false;
        return true;
    case ptev_overflow:
        return set_loss(tokens, "the processor's trace buffer overflowed",
                        event->variant.overflow.ip & known);
    case ptev_stop:
        return set_loss(tokens, "an address filter stopped the trace", 0);
    case ptev_tsx:
        tokens->is_aborting = event->variant.tsx.aborted && !event->status_update;
        return false;
    case ptev_exec_mode:
        if (set_foreign(tokens, event->variant.exec_mode.mode != ptem_64bit))
            return true;
        *token = (struct token){.kind = TOKEN_POSITION, .address = event->variant.exec_mode.ip};
        return event->status_update && known;
    default:
        return false;
    }
}

/* libipt answers a query that does not fit with pte_bad_query and no harm, so each is tried. */
static int query(struct pt_tokens *tokens, bool *has_token)
{
    struct token *token = &tokens->token;
    int is_taken = 0, status = -pte_bad_query;
    *has_token = true;
    if (!(tokens->status & pts_event_pending)) {
        *token = (struct token){.kind = TOKEN_BIT};
        status = pt_qry_cond_branch(tokens->decoder, &is_taken);
        token->is_taken = is_taken;
    }
    if (status == -pte_bad_query && !(tokens->status & pts_event_pending)) {
        token->kind = TOKEN_TARGET;
        status = pt_qry_indirect_branch(tokens->decoder, &token->address);
        if (status >= 0 && status & pts_ip_suppressed)
            return -pte_noip;
    }
    if (status == -pte_bad_query) {
        struct pt_event event;
        status = pt_qry_event(tokens->decoder, &event, sizeof(event));
        *has_token = status >= 0 && convert_event(tokens, &event);
    }
    return status;
}

struct error *pt_tokens_next_slowly(struct pt_tokens *tokens)
{
    for (;;) {
        bool has_token = false;
        if (!tokens->decoder) {
            TRY(open_window(tokens, &has_token));
        } else if ((tokens->status = query(tokens, &has_token)) == -pte_eos) {
            TRY(open_window(tokens, &has_token));
        } else if (tokens->status < 0) {
            has_token = synchronise(tokens, "the trace is damaged");
        }
        if (has_token && tokens->is_foreign && tokens->token.kind == TOKEN_LOSS)
            tokens->token.address = 0;
        if (has_token && (!tokens->is_foreign || tokens->token.kind >= TOKEN_LOSS))
            return NULL;
    }
}

bool pt_tokens_take_deferred(struct pt_tokens *tokens, uint64_t *address)
{
    int status = tokens->decoder ? pt_qry_indirect_branch(tokens->decoder, address) : -pte_eos;
    tokens->status = status < 0 ? 0 : status & ~pts_ip_suppressed;
    return status >= 0 && !(status & pts_ip_suppressed);
}

bool pt_tokens_time(const struct pt_tokens *tokens, uint64_t *time)
{
    const struct pt_settings *settings = &tokens->data->pt;
    uint64_t ticks;
    if (!settings->has_time || !tokens->decoder ||
        pt_qry_time(tokens->decoder, &ticks, NULL, NULL) < 0)
        return false;
    /* A packet lacks the counter's top byte: take the value nearest to the buffer's reference. */
    if (tokens->reference >> TSC_PACKET_BITS)
        ticks = tokens->reference +
                (uint64_t)((int64_t)((ticks - tokens->reference) << (64 - TSC_PACKET_BITS)) >>
                           (64 - TSC_PACKET_BITS));
    *time = settings->time_zero + (uint64_t)((unsigned __int128)ticks * settings->time_multiplier >>
                                             settings->time_shift);
    return true;
}

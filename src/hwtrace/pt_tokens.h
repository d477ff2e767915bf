/* Reads a PT stream through libipt, in bounded memory, as a sequence of facts about control flow.
 */
#pragma once

#include <intel-pt.h>

#include "hwtrace/perf/data.h"
#include "hwtrace/witness.h"

enum token_kind {
    TOKEN_BIT,       /* is_taken: of a conditional branch, or a compressed return */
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
    bool is_taken;
    uint64_t address, from;
    const char *cause;
};

struct pt_tokens {
    /* Set by the caller. */
    const struct perf_data *data;
    const struct perf_stream *stream;
    struct packet_counts *counts; /* NULL unless packets are to be counted */
    struct decode_progress *progress;

    struct token token; /* the next, which is not yet used up */
    struct pt_query_decoder *decoder;
    int status;
    struct buffer bytes;
    size_t window_size; /* the decoder's part of `bytes` */
    uint32_t piece;
    uint64_t piece_offset, reference;
    bool has_passed_loss, is_continued, is_aborting, is_foreign;
};

void pt_tokens_free(struct pt_tokens *tokens);

MUST_CHECK struct error *pt_tokens_next_slowly(struct pt_tokens *tokens);

/* Replaces the token with the next. */
MUST_CHECK static inline struct error *pt_tokens_next(struct pt_tokens *tokens)
{
    int is_taken;
    if (tokens->status || !tokens->decoder || tokens->is_foreign)
        return pt_tokens_next_slowly(tokens);
    int status = pt_qry_cond_branch(tokens->decoder, &is_taken);
    if (status < 0)
        return pt_tokens_next_slowly(tokens);
    tokens->status = status;
    tokens->token.kind = TOKEN_BIT;
    tokens->token.is_taken = is_taken;
    return NULL;
}

/* Some processors send a target after bits of later branches. Leaves the token as it is. */
bool pt_tokens_take_deferred(struct pt_tokens *tokens, uint64_t *address);

/* The token's time in perf's nanoseconds, if the trace has given any. */
bool pt_tokens_time(const struct pt_tokens *tokens, uint64_t *time);

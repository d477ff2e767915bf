/*
 * Decodes a part of a PT stream before the walker gets there, on any thread. It finds stretches:
 * plain execution from an address that the trace gives up to the next event, such as a system call.
 * It changes nothing that the walker sees, and notes what it assumed, for the walker to check.
 */
#pragma once

#include "hwtrace/pt/returns.h"
#include "hwtrace/pt/shortcuts.h"
#include "hwtrace/pt/window.h"

struct pt_stretch {
    /* It starts here, where the reader has just given the stretch's first token. */
    uint64_t start_position, start_address;
    uint32_t start_bit_count;

    /* It assumes this address space, mappings that last for `period`, and these returns. */
    uint32_t space;
    struct period period;
    uint32_t first_pop, pop_count; /* in `addresses`, of earlier calls; 0 where any will do */

    uint32_t first_shortcut, shortcut_count; /* in `taken` */
    uint32_t push_count;                     /* in `addresses` after the pops: its open calls */

    /* It ends before this run, with a token that it has not used. */
    uint64_t end_address, end_position, end_time;
    enum run_entry end_entry;
    struct token token;
    struct pt_reader reader;
};

struct pt_part {
    size_t from, to; /* in the window's bytes; each is a PSB but for the outermost two */
    struct shortcuts *shortcuts; /* which have counted all of `taken` */
    ARRAY(struct pt_stretch) stretches;
    id_array taken;
    address_array addresses;
};

/* Where the walker is, before a run. */
struct pt_standpoint {
    uint64_t address;
    uint32_t space;
    const struct token *token;
    const struct return_stack *returns;
};

/* Starts from the window's reader if there is a `standpoint`, and otherwise from the part's PSB. */
MUST_CHECK struct error *pt_part_decode(struct pt_part *part, const struct decoding *decoding,
                                        const struct pt_window *window,
                                        const struct pt_standpoint *standpoint);

/* Takes back the counts of a stretch that the walker does not use. */
void pt_part_uncount(const struct pt_part *part, const struct pt_stretch *stretch);

void pt_part_free(struct pt_part *part);

/* Whether tracing stopped with a run that needs no packet: it left a filter's range or its CR3. */
static inline bool token_disables_after(const struct token *token, const struct code_run *run,
                                        uint64_t bias)
{
    if (token->kind != TOKEN_DISABLE)
        return false;
    if (!token->address)
        return run->system == SYSTEM_WRITES_CR3 && !token->follows_paging;
    return token->address == run_successor(run) + bias;
}

/* The place that control has reached, for the kinds of token that name one. */
static inline uint64_t token_place(const struct token *token)
{
    return token->kind == TOKEN_INTERRUPT || token->kind == TOKEN_ABORT ? token->from
                                                                        : token->address;
}

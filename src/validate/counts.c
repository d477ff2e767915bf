/* Compares which blocks ran, or how often, by crediting each rewritten block to those it holds. */
#include "validate/comparison.h"
#include "validate/placer.h"

/* For one original block, or for all twins of one that was folded. */
struct account {
    uint64_t counts[SIDES];
    uint32_t holder;   /* a rewritten block that ran and holds it, or NO_ID */
    bool is_uncertain; /* a count is missing or only a bound */
    bool is_shared;    /* at the first of some twins: they have one account */
    bool is_entered_midway;
    bool is_noise;
};

struct ledger {
    const struct module *modules[SIDES];
    const struct translation *translation;
    enum mode level;
    struct account *accounts;
    uint64_t *as_piece; /* how often each rewritten block completed another */
    bool has_unexplained;
};

static void ledger_free(struct ledger *ledger)
{
    free(ledger->accounts);
    free(ledger->as_piece);
}

static struct account *account_of(const struct ledger *ledger, uint32_t block)
{
    uint32_t twin = ledger->translation->twins[block];
    return &ledger->accounts[ledger->accounts[twin].is_shared ? twin : block];
}

static bool is_uncertain(const struct ledger *ledger, enum side side, uint32_t block)
{
    return is_unobserved(ledger->modules[side], block) ||
           (ledger->level != MODE_HIT && ledger->modules[side]->states[block] == STATE_AT_LEAST);
}

static void debit_originals(struct ledger *ledger)
{
    const struct translation *translation = ledger->translation;
    const uint64_t *counts = ledger->modules[BEFORE]->counts;
    for (uint32_t block = 0; block < translation->block_counts[BEFORE]; block++) {
        ledger->accounts[block].holder = NO_ID;
        if (counts[block] && !(translation->flags[block] & ORIGINAL_HELD))
            ledger->accounts[translation->twins[block]].is_shared = true;
    }
    for (uint32_t block = 0; block < translation->block_counts[BEFORE]; block++) {
        struct account *account = account_of(ledger, block);
        account->counts[BEFORE] += counts[block];
        account->is_uncertain |= is_uncertain(ledger, BEFORE, block) ||
                                 translation->flags[block] & (ORIGINAL_LAYOUT | ORIGINAL_IGNORED) ||
                                 (translation->flags[block] & ORIGINAL_OPTIONAL && counts[block]);
    }
}

static void count_pieces(struct ledger *ledger)
{
    const struct translated_block *translated_blocks = ledger->translation->translated_blocks;
    for (uint32_t block = 0; block < ledger->translation->block_counts[AFTER]; block++) {
        /* A piece's own pieces are counted from there, which covers this block's share. */
        uint32_t piece = block;
        for (unsigned left = translated_blocks[block].piece_count; left; left--) {
            piece = translated_blocks[piece].next;
            ledger->as_piece[piece] += ledger->modules[AFTER]->counts[block];
            if (translated_blocks[piece].piece_count)
                break;
        }
    }
}

static void credit_rewritten(struct ledger *ledger, uint32_t block)
{
    const struct translated_block *translated = &ledger->translation->translated_blocks[block];
    uint64_t count = ledger->modules[AFTER]->counts[block], as_piece = ledger->as_piece[block];
    uint64_t own = count > as_piece ? count - as_piece : 0;
    ledger->has_unexplained |= count && translated_is_unexplained(translated);
    if (own && translated->kind == TRANSLATED_NONE && translated->origin != NO_ID)
        account_of(ledger, translated->origin)->is_entered_midway = true;
    for (uint32_t index = 0; index < translated->held_count; index++) {
        struct account *account =
            account_of(ledger, ledger->translation->held.items[translated->first_held + index]);
        account->counts[AFTER] += own;
        account->is_uncertain |=
            is_uncertain(ledger, AFTER, block) || (ledger->level == MODE_HIT && as_piece);
        if (count)
            account->holder = block;
    }
}

static bool differs(const struct ledger *ledger, uint32_t block)
{
    const struct account *account = account_of(ledger, block);
    if (account->is_uncertain || account->is_noise)
        return false;
    if (ledger->level == MODE_HIT)
        return !account->counts[BEFORE] != !account->counts[AFTER] || account->is_entered_midway;
    return account->counts[BEFORE] != account->counts[AFTER] || account->is_entered_midway;
}

/* The successor that differs, or NO_ID. */
static uint32_t differing_successor(const struct ledger *ledger, uint32_t block)
{
    const struct graph *graph = ledger->modules[BEFORE]->graph;
    FOR_EDGES(edge, graph, block) {
        uint32_t next = skip_layout(graph, edge->to);
        if (next < ledger->translation->block_counts[BEFORE] && differs(ledger, next))
            return next;
    }
    return NO_ID;
}

/*
 * Without order the first divergence is not known. The likeliest is a block that ran in both and
 * leads to one that differs: better if it does not differ itself, and if it ran seldom.
 */
static void locate(const struct ledger *ledger, const struct module_pair *pair,
                   struct divergence *divergence)
{
    uint64_t best = UINT64_MAX;
    uint32_t differing = NO_ID;
    for (uint32_t block = 0; block < ledger->translation->block_counts[BEFORE]; block++) {
        if (differing == NO_ID && differs(ledger, block))
            differing = block;
        const struct account *account = account_of(ledger, block);
        uint64_t count = ledger->modules[BEFORE]->counts[block];
        uint32_t next =
            count && account->counts[AFTER] ? differing_successor(ledger, block) : NO_ID;
        uint64_t cost = (uint64_t)differs(ledger, block) << 62 | count >> 2;
        if (next == NO_ID || cost >= best)
            continue;
        best = cost;
        differing = next;
        divergence->common_count = 1;
        divergence->common[0] = (struct common_block){
            .modules = {pair->modules[BEFORE], pair->modules[AFTER]},
            .blocks = {block, account->holder},
        };
    }
    divergence->exists = true;
    divergence->next[BEFORE] = (struct validation_step){
        .kind = STEP_BLOCK, .module = pair->modules[BEFORE], .block = differing, .origin = NO_ID};
    FOR_SIDES(side) {
        uint64_t count = account_of(ledger, differing)->counts[side];
        divergence->counts[side] = ledger->level == MODE_HIT ? count != 0 : count;
    }
}

/* Without order, a noisy function loses all the blocks in which it differs. */
static struct error *leave_out_noise(const struct comparison *comparison, struct ledger *ledger,
                                     uint32_t module, struct finding *finding)
{
    for (uint32_t block = 0; block < ledger->translation->block_counts[BEFORE]; block++) {
        struct account *account = account_of(ledger, block);
        if (differs(ledger, block))
            TRY(comparison_leave_out(comparison, module, block, finding, &account->is_noise));
        *(account->is_noise ? &finding->left_out_blocks : &finding->compared_blocks) +=
            ledger->modules[BEFORE]->counts[block];
    }
    return NULL;
}

/* Whether a block with other instructions ran, and it or a way out of it was left out. */
static bool has_edit_in_noise(const struct ledger *ledger)
{
    const struct translation *translation = ledger->translation;
    const struct graph *graph = ledger->modules[BEFORE]->graph;
    for (uint32_t block = 0; block < translation->block_counts[AFTER]; block++) {
        const struct translated_block *translated = &translation->translated_blocks[block];
        if (!ledger->modules[AFTER]->counts[block] || !translation_doubts(translation, block))
            continue;
        for (uint32_t index = 0; index < translated->held_count; index++) {
            uint32_t held = translation->held.items[translated->first_held + index];
            if (account_of(ledger, held)->is_noise)
                return true;
            FOR_EDGES(edge, graph, held) {
                uint32_t next = skip_layout(graph, edge->to);
                if (next < translation->block_counts[BEFORE] && account_of(ledger, next)->is_noise)
                    return true;
            }
        }
    }
    return false;
}

static struct error *compare_module(const struct comparison *comparison,
                                    const struct module_pair *pair, struct finding *finding)
{
    CLEANUP(ledger_free)
    struct ledger ledger = {
        .modules = {comparison_module(comparison, pair, BEFORE),
                    comparison_module(comparison, pair, AFTER)},
        .translation = pair->translation,
        .level = comparison->level,
    };
    const uint32_t *block_counts = pair->translation->block_counts;
    TRY(ALLOCATE(ledger.accounts, block_counts[BEFORE]));
    TRY(ALLOCATE(ledger.as_piece, block_counts[AFTER]));
    debit_originals(&ledger);
    count_pieces(&ledger);
    for (uint32_t block = 0; block < block_counts[AFTER]; block++)
        credit_rewritten(&ledger, block);

    TRY(leave_out_noise(comparison, &ledger, pair->modules[BEFORE], finding));
    finding->has_unchecked_edit |= has_edit_in_noise(&ledger);

    struct divergence *divergence = &finding->divergence;
    for (uint32_t block = 0; block < block_counts[BEFORE]; block++)
        divergence->differing_blocks +=
            account_of(&ledger, block) == &ledger.accounts[block] && differs(&ledger, block);
    if (divergence->exists || !divergence->differing_blocks)
        return NULL;
    locate(&ledger, pair, divergence);
    if (ledger.has_unexplained)
        divergence->doubt = "the rewritten program went into code that could not be mapped";
    FOR_SIDES(side)
        if (!recording_is_complete(comparison->recordings[side]))
            divergence->doubt = "a recording is incomplete";
    return NULL;
}

struct error *compare_counts(const struct comparison *comparison, struct finding *finding)
{
    ARRAY_FOR(pair, comparison->pairs->list)
        TRY(compare_module(comparison, pair, finding));
    return NULL;
}

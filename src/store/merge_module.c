/* The rules by which states and counts add up. */
#include "store/merge_module.h"

#include "store/graph_join.h"
#include "store/pairs.h"

/* What one recording says of one piece of code. */
struct result {
    enum block_state state;
    uint64_t count, taken, not_taken;
};

static struct result result_of(const struct module *module, uint32_t block)
{
    struct result result = {.state = module->states[block]};
    if (result.state == STATE_NOT_COVERED || result.state == STATE_EXCLUDED)
        return result;
    result.taken = result.not_taken = COUNT_UNKNOWN;
    if (result.state == STATE_UNKNOWN)
        return result;
    result.count = module->counts[block];
    if (module->taken && module->graph->blocks.items[block].end == END_BRANCH) {
        result.taken = module->taken[block];
        result.not_taken = module->not_taken[block];
    }
    return result;
}

/* A recording could not observe code that its analysis did not find. */
static struct result result_of_piece(const struct module *module, const struct piece *piece,
                                     unsigned side)
{
    uint32_t block = piece->blocks[side];
    if (block == NO_ID)
        return (struct result){STATE_UNKNOWN, 0, COUNT_UNKNOWN, COUNT_UNKNOWN};
    struct result result = result_of(module, block);
    if (state_is_covered(result.state) &&
        !piece_ends_block(piece, &module->graph->blocks.items[block]))
        result.taken = result.not_taken = COUNT_UNKNOWN;
    return result;
}

static bool has_doubt(enum block_state state)
{
    return state == STATE_UNKNOWN || state == STATE_AT_LEAST;
}

/* COUNT_UNKNOWN if either is, or if the sum does not fit. */
static uint64_t add_counts(uint64_t left, uint64_t right)
{
    return left > COUNT_UNKNOWN - right ? COUNT_UNKNOWN : left + right;
}

/* A recording has no say on what its filter excluded, as on a module that it did not trace. */
static struct result add_results(struct result left, struct result right)
{
    struct result sum = {
        .state = left.state == STATE_EXCLUDED ? right.state : STATE_NOT_COVERED,
        .count = add_counts(left.count, right.count),
        .taken = add_counts(left.taken, right.taken),
        .not_taken = add_counts(left.not_taken, right.not_taken),
    };
    bool is_doubtful = has_doubt(left.state) || has_doubt(right.state);
    if (sum.count == COUNT_UNKNOWN) {
        sum.count--;
        is_doubtful = true;
    }
    if (state_is_covered(left.state) || state_is_covered(right.state))
        sum.state = is_doubtful ? STATE_AT_LEAST : STATE_COVERED;
    else if (is_doubtful)
        sum.state = STATE_UNKNOWN;
    return sum;
}

static void set_result(struct module *module, uint32_t block, struct result result)
{
    if (!module->taken) {
        result.count = state_is_covered(result.state);
        result.state = result.count ? STATE_COVERED : result.state;
    } else {
        bool is_branch = module->graph->blocks.items[block].end == END_BRANCH;
        module->taken[block] = is_branch ? result.taken : 0;
        module->not_taken[block] = is_branch ? result.not_taken : 0;
    }
    module->states[block] = result.state;
    module->counts[block] = result.count;
}

void module_settle(struct module *module, enum mode mode)
{
    if (mode == MODE_HIT) {
        free(TAKE(module->taken));
        free(TAKE(module->not_taken));
        ARRAY_FREE(module->pairs);
    }
    for (uint32_t block = 0; block < module->graph->blocks.count; block++)
        set_result(module, block, result_of(module, block));
}

static struct error *merge_by_range(struct module *sum, const struct module *input)
{
    const struct graph *graphs[] = {sum->graph, input->graph};
    AUTO_FREE piece_array pieces = {0};
    TRY(graphs_overlay(graphs[0], graphs[1], &pieces));
    CLEANUP(module_free) struct module joined = {.identity = sum->identity};
    TRY(graphs_join(graphs, &pieces, &joined.graph));
    TRY(module_allocate_results(&joined, sum->taken ? MODE_COUNT : MODE_HIT));
    for (uint32_t block = 0; block < pieces.count; block++)
        set_result(&joined, block,
                   add_results(result_of_piece(sum, &pieces.items[block], 0),
                               result_of_piece(input, &pieces.items[block], 1)));
    joined.path = TAKE(sum->path);
    joined.pairs = sum->pairs;
    sum->pairs = (pair_array){0};
    module_free(sum);
    *sum = joined;
    joined = (struct module){0};
    return NULL;
}

struct error *module_add_to_finer(struct module *sum, const struct module *input)
{
    AUTO_FREE piece_array pieces = {0};
    TRY(graphs_overlay(sum->graph, input->graph, &pieces));
    ARRAY_FOR(piece, pieces) {
        uint32_t block = piece->blocks[0];
        if (block != NO_ID && piece_starts_block(piece, &sum->graph->blocks.items[block]))
            set_result(sum, block,
                       add_results(result_of(sum, block), result_of_piece(input, piece, 1)));
    }
    return NULL;
}

struct error *module_merge(struct module *sum, const struct module *input)
{
    if (sum->taken && !input->taken)
        module_settle(sum, MODE_HIT);
    TRY(pairs_add(&sum->pairs, &input->pairs));
    if (!graphs_equal(sum->graph, input->graph))
        return merge_by_range(sum, input);
    for (uint32_t block = 0; block < sum->graph->blocks.count; block++)
        set_result(sum, block, add_results(result_of(sum, block), result_of(input, block)));
    return NULL;
}

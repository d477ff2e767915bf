/* Merging: its rules, and that order and grouping do not matter. */
#include <stdio.h>

#include "store/merge.h"
#include "store/overlay.h"
#include "store_fixture.h"

static void merge_files(const char *output, const char *const *inputs, unsigned count)
{
    AUTO(recording) sum = NULL;
    for (unsigned index = 0; index < count; index++) {
        AUTO(recording) input = NULL;
        CHECK_OK(recording_load(inputs[index], &input));
        CHECK_OK(merge_add(&sum, input));
    }
    CHECK_OK(merge_finish(sum, NULL));
    CHECK_OK(recording_save(sum, output));
}

/* Some inputs have the cuts of the one before, with other results. */
static void save_input(const char *path, const char *previous, enum mode mode)
{
    AUTO(recording) recording = random_recording(mode, 1 + random_below(30));
    if (previous && random_below(2)) {
        AUTO(recording) model = NULL;
        CHECK_OK(recording_load(previous, &model));
        ARRAY_FOR(module, recording->modules)
            module_free(module);
        recording->modules.count = 0;
        ARRAY_FOR(module, model->modules)
            add_random_module(recording, module->identity.content_hash[0], TAKE(module->graph));
    }
    CHECK_OK(recording_save(recording, path));
}

TEST(merge_is_the_same_in_any_order_and_grouping)
{
    enum {
        INPUTS = 5
    };
    for (unsigned round = 0; round < 400; round++) {
        const char *inputs[INPUTS] = {"a", "b", "c", "d", "e"};
        for (unsigned index = 0; index < INPUTS; index++)
            save_input(inputs[index], index ? inputs[index - 1] : NULL,
                       random_below(10) ? MODE_COUNT : MODE_HIT);
        merge_files("flat", inputs, INPUTS);
        for (unsigned index = 1; index < INPUTS; index++) {
            unsigned other = random_below(index + 1);
            const char *moved = inputs[index];
            inputs[index] = inputs[other];
            inputs[other] = moved;
        }
        unsigned split = 1 + random_below(INPUTS - 1);
        merge_files("left", inputs, split);
        merge_files("right", inputs + split, INPUTS - split);
        merge_files("grouped", (const char *[]){"left", "right"}, 2);
        CHECK(files_are_equal("flat", "grouped"));
    }
}

static uint32_t plain_block_holding(const struct graph *graph, uint64_t address)
{
    ARRAY_FOR(block, graph->blocks)
        if (address - block->address < block->size && !(block->flags & BLOCK_HIDDEN_START))
            return block - graph->blocks.items;
    return NO_ID;
}

TEST(overlay_agrees_with_a_search_byte_by_byte)
{
    for (unsigned round = 0; round < 200; round++) {
        AUTO(graph) left = random_graph(1 + random_below(20));
        AUTO(graph) right = random_graph(1 + random_below(20));
        AUTO_FREE piece_array pieces = {0}, own = {0};
        CHECK_OK(graphs_overlay(left, right, &pieces));
        for (uint64_t address = left->base; address < left->base + 600; address++) {
            uint32_t found[] = {NO_ID, NO_ID}, matches = 0;
            ARRAY_FOR(piece, pieces) {
                if (piece->is_hidden || address - piece->address >= piece->size)
                    continue;
                found[0] = piece->blocks[0];
                found[1] = piece->blocks[1];
                matches++;
            }
            CHECK(matches <= 1);
            CHECK_EQUAL(found[0], plain_block_holding(left, address));
            CHECK_EQUAL(found[1], plain_block_holding(right, address));
        }
        CHECK_OK(graphs_overlay(left, left, &own));
        CHECK_EQUAL(own.count, left->blocks.count);
        ARRAY_FOR(piece, own)
            CHECK(piece_ends_block(piece, &left->blocks.items[piece - own.items]));
    }
}

struct row {
    uint64_t address;
    uint32_t size;
    enum block_state state;
    uint64_t count;
};

static void add_rows(struct recording **sum, enum mode mode, const struct row *rows, unsigned count)
{
    struct graph *graph;
    CHECK_OK(ALLOCATE(graph, 1));
    CHECK_OK(ARRAY_RESERVE(graph->edges, 1));
    struct function function = {0};
    CHECK_OK(graph_add_text(graph, "f", &function.name));
    CHECK_OK(ARRAY_PUSH(graph->functions, function));
    for (unsigned index = 0; index < count; index++)
        CHECK_OK(ARRAY_PUSH(graph->blocks, (struct block){rows[index].address, rows[index].size,
                                                          .end = END_RETURN}));
    AUTO(recording) input = NULL;
    CHECK_OK(recording_new(mode, "bpf", &input));
    CHECK_OK(recording_add_module(input, "module", &(struct identity){0}, graph));
    for (unsigned index = 0; index < count; index++) {
        input->modules.items[0].states[index] = rows[index].state;
        input->modules.items[0].counts[index] = rows[index].count;
    }
    CHECK_OK(merge_add(sum, input));
}

static void check_rows(struct recording *sum, const struct row *rows, unsigned count)
{
    CHECK_OK(merge_finish(sum, NULL));
    const struct module *module = &sum->modules.items[0];
    CHECK_EQUAL(module->graph->blocks.count, count);
    for (unsigned index = 0; index < count; index++) {
        CHECK_EQUAL(module->graph->blocks.items[index].address, rows[index].address);
        CHECK_EQUAL(module->graph->blocks.items[index].size, rows[index].size);
        CHECK_EQUAL(module->states[index], rows[index].state);
        CHECK_EQUAL(module->counts[index], rows[index].count);
    }
}

TEST(merge_ranks_states_and_marks_lower_bounds)
{
    static const struct row cases[][3] = {
        {{0, 1, STATE_COVERED, 2}, {0, 1, STATE_COVERED, 3}, {0, 1, STATE_COVERED, 5}},
        {{0, 1, STATE_COVERED, 2}, {0, 1, STATE_NOT_COVERED, 0}, {0, 1, STATE_COVERED, 2}},
        {{0, 1, STATE_COVERED, 2}, {0, 1, STATE_UNKNOWN, 0}, {0, 1, STATE_AT_LEAST, 2}},
        {{0, 1, STATE_COVERED, 2}, {0, 1, STATE_AT_LEAST, 1}, {0, 1, STATE_AT_LEAST, 3}},
        {{0, 1, STATE_NOT_COVERED, 0}, {0, 1, STATE_UNKNOWN, 0}, {0, 1, STATE_UNKNOWN, 0}},
        {{0, 1, STATE_NOT_COVERED, 0}, {0, 1, STATE_EXCLUDED, 0}, {0, 1, STATE_NOT_COVERED, 0}},
        {{0, 1, STATE_EXCLUDED, 0}, {0, 1, STATE_EXCLUDED, 0}, {0, 1, STATE_EXCLUDED, 0}},
        {{0, 1, STATE_COVERED, 1ULL << 63},
         {0, 1, STATE_COVERED, 1ULL << 63},
         {0, 1, STATE_AT_LEAST, UINT64_MAX - 1}},
    };
    for (unsigned index = 0; index < LENGTH_OF(cases); index++) {
        AUTO(recording) sum = NULL;
        add_rows(&sum, MODE_TRACE, &cases[index][0], 1);
        add_rows(&sum, MODE_TRACE, &cases[index][1], 1);
        check_rows(sum, &cases[index][2], 1);
        CHECK_EQUAL(sum->mode, MODE_COUNT);
    }
}

TEST(merge_goes_by_address_range)
{
    static const struct row coarse[] = {{10, 10, STATE_COVERED, 4}, {30, 5, STATE_NOT_COVERED, 0}};
    static const struct row fine[] = {
        {10, 4, STATE_NOT_COVERED, 0}, {14, 6, STATE_COVERED, 1}, {20, 2, STATE_COVERED, 7}};
    static const struct row counts[] = {{10, 4, STATE_COVERED, 4},
                                        {14, 6, STATE_COVERED, 5},
                                        {20, 2, STATE_AT_LEAST, 7},
                                        {30, 5, STATE_UNKNOWN, 0}};
    AUTO(recording) sum = NULL;
    add_rows(&sum, MODE_COUNT, coarse, LENGTH_OF(coarse));
    add_rows(&sum, MODE_COUNT, fine, LENGTH_OF(fine));
    check_rows(sum, counts, LENGTH_OF(counts));
    CHECK_EQUAL(graph_successor(sum->modules.items[0].graph, 0, EDGE_FALL), 1);

    static const struct row hit = {30, 5, STATE_COVERED, 1};
    static const struct row hits[] = {{10, 4, STATE_COVERED, 1},
                                      {14, 6, STATE_COVERED, 1},
                                      {20, 2, STATE_COVERED, 1},
                                      {30, 5, STATE_COVERED, 1}};
    add_rows(&sum, MODE_HIT, &hit, 1);
    check_rows(sum, hits, LENGTH_OF(hits));
    CHECK_EQUAL(sum->mode, MODE_HIT);
}

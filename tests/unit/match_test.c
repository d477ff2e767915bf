/* The block matcher on small graphs that are written out, and on random ones. */
#include "match/match.h"

#include <ctype.h>
#include <string.h>

#include "base/hash.h"
#include "unit.h"

static void add_edge(struct graph *graph, uint32_t to, enum edge_kind kind)
{
    CHECK_OK(ARRAY_PUSH(graph->edges, (struct edge){to, kind}));
}

static void add_function(struct graph *graph, const char *name)
{
    struct function function = {graph->blocks.count, 0, *name ? FUNCTION_NAMED : 0};
    CHECK_OK(graph_add_text(graph, name, &function.name));
    CHECK_OK(ARRAY_PUSH(graph->functions, function));
}

/* Each letter is an instruction. A capital is the same instruction with other registers. */
static void add_block(struct graph *graph, const char *letters, enum block_end end)
{
    struct signature signature = {0};
    for (const char *letter = letters; *letter; letter++) {
        signature.exact += (uint32_t)hash_mix(1, *letter);
        signature.loose += (uint32_t)hash_mix(2, tolower(*letter));
        signature.sketch |= 1U << (*letter & 31);
    }
    CHECK_OK(ARRAY_PUSH(graph->signatures, signature));
    CHECK_OK(ARRAY_PUSH(graph->blocks, (struct block){
                                           .address = 16UL * graph->blocks.count,
                                           .size = 16,
                                           .function = graph->functions.count - 1,
                                           .first_edge = graph->edges.count,
                                           .instruction_count = strlen(letters) ?: 1,
                                           .end = end,
                                       }));
}

/*
 * Words are NAME: for a function, or a block's letters and how it ends: ?N or !N for a branch or
 * its inverse to block N, >N for a jump, *N for a call, a full stop for a return, nothing to fall.
 */
static struct graph *graph_of(const char *description)
{
    static const char marks[] = "?!>*.";
    static const uint8_t ends[] = {END_BRANCH, END_BRANCH, END_JUMP,
                                   END_CALL,   END_RETURN, END_FALL};
    struct graph *graph;
    CHECK_OK(ALLOCATE(graph, 1));
    AUTO_FREE char *words = strdup(description);
    for (char *rest = words, *word; (word = strsep(&rest, " "));) {
        if (strchr(word, ':')) {
            add_function(graph, strsep(&word, ":"));
            continue;
        }
        char *tail = word + strcspn(word, marks), mark = *tail;
        uint32_t target = mark ? strtoul(tail + 1, NULL, 10) : 0, next = graph->blocks.count + 1;
        *tail = 0;
        enum block_end end = ends[strchr(marks, mark) - marks];
        add_block(graph, word, end);
        graph->blocks.items[next - 1].condition = mark == '!';
        if (end == END_FALL || end == END_BRANCH || end == END_CALL)
            add_edge(graph, next, end == END_CALL ? EDGE_RESUME : EDGE_FALL);
        if (end == END_JUMP || end == END_BRANCH || end == END_CALL)
            add_edge(graph, target, end == END_CALL ? EDGE_CALL : EDGE_JUMP);
    }
    return graph;
}

/* `expected` has a word for each block of `after`: how it pairs, and with which block. */
static void check_match(const char *before, const char *after, const char *expected)
{
    AUTO(graph) first = graph_of(before);
    AUTO(graph) second = graph_of(after);
    AUTO(match) match = NULL;
    CHECK_OK(match_graphs(first, second, &match));
    char found[200];
    int length = 0;
    for (uint32_t block = 0; block < second->blocks.count; block++) {
        found[length++] = "-fjcelx"[match->pairings[AFTER][block]];
        if (match->blocks[AFTER][block] != NO_ID)
            found[length++] = (char)('0' + match->blocks[AFTER][block]);
        found[length++] = ' ';
    }
    found[length ? length - 1 : 0] = 0;
    if (strcmp(found, expected) != 0)
        unit_fail(__FILE__, __LINE__, "%s with %s gave %s", before, after, found);
}

TEST(match_reordered_blocks_with_an_inverted_branch)
{
    check_match(": ab?2 cd ef.", ": ab!2 ef. cd>1", "x0 x2 x1");
}

TEST(match_equal_successors_by_the_condition)
{
    check_match(": ab?2 c. c.", ": ab?2 c. c.", "x0 x1 x2");
    check_match(": ab?2 c. c.", ": ab!2 c. c.", "x0 x2 x1");
}

TEST(match_a_flipped_condition_by_the_successors)
{
    check_match(": ab?2 cd. ef.", ": ab!2 cd. ef.", "x0 x1 x2");
}

TEST(match_other_registers_and_edited_blocks)
{
    check_match("f: ab?2 cdeg hi.", "f: AB?2 cdez hi.", "l0 e1 x2");
}

TEST(match_leaves_new_code_unpaired)
{
    check_match("f: ab?2 cd ef.", "f: ab?4 cd uv?4 wz ef.", "x0 x1 - - x2");
    check_match("f: abcd. g: efgh.", "f: abcd. h: uvwz.", "x0 -");
}

TEST(match_past_fillers)
{
    check_match(": ab?2 cd. ef.", ": ab?3 >2 cd. ef.", "x0 f1 x1 x2");
    check_match(": ab?2 cd?4 >3 >4 ef.", ": ab?2 cd?4 >3 >4 ef.", "x0 x1 x2 x3 x4");
}

TEST(match_joined_and_duplicated_blocks)
{
    check_match("f: ab?2 cdef. gh.", "f: ab?3 cd ef. gh.", "x0 l1 j1 x2");
    check_match("f: ab?2 cd?3 gh*4 ef. g: z.", "f: ab?2 cd?4 gh*5 ef. ef. g: z.",
                "x0 x1 x2 c3 x3 x4");
}

TEST(match_an_inlined_copy)
{
    check_match("f: abc*2 defg. g: uvw?4 xyz. q.", "f: abc uvw?3 xyz defg. g: uvw?6 xyz. q.",
                "x0 c2 c3 x1 x2 x3 x4");
}

TEST(match_a_conditional_tail_call)
{
    check_match("f: ab cd?3 ef. >4 g: z.", "f: ab cd?3 ef. g: z.", "x0 x1 x2 x4");
    check_match("f: ab cd?3 ef. g: z.", "f: ab cd?3 ef. >4 g: z.", "x0 x1 x2 f3 x3");
}

TEST(match_clones_and_static_functions_of_one_name)
{
    check_match("f.isra.0: ab. f.isra.1: cd.", "f.isra.0: cd. f.isra.1: ab.", "x1 x0");
    check_match("f.part.0: ab.", "f.constprop.3: uv.", "e0");
    check_match("f: ab. f: cd.", "f: cd. f: ab.", "x1 x0");
}

TEST(match_identical_functions_by_their_callers)
{
    check_match(": ab*3 cd*4 e. : z. : z.", ": ab*4 cd*3 e. : z. : z.", "x0 x1 x2 x4 x3");
}

TEST(match_a_rewritten_function_by_its_unchanged_caller)
{
    check_match(": abcd*2 e. : gh.", ": abcd*2 e. : uv.", "x0 x1 e2");
}

TEST(match_a_cold_part_that_only_one_side_knows)
{
    check_match("f: abcd?2 ef. gh.", "f: abcd?2 ef. : gh.", "x0 x1 x2");
}

/* Any graph that a recording may hold: ids are in range, and nothing else makes sense. */
static struct graph *random_graph(void)
{
    static const char *const contents[] = {"", "", "a", "b", "ab", "A", "abcd"};
    struct graph *graph;
    CHECK_OK(ALLOCATE(graph, 1));
    uint32_t count = unit_random() % 40;
    for (uint32_t block = 0; block < count; block++) {
        if (!block || unit_random() % 5 == 0)
            add_function(graph, contents[unit_random() % 4]);
        add_block(graph, contents[unit_random() % LENGTH_OF(contents)], unit_random() % END_KINDS);
        for (unsigned edges = unit_random() % 4; edges; edges--)
            add_edge(graph, unit_random() % count, unit_random() % EDGE_KINDS);
        struct reference reference = {unit_random() % 80 * 8, block, unit_random() % 2,
                                      unit_random() % REFERENCE_KINDS};
        if (unit_random() % 3 == 0)
            CHECK_OK(ARRAY_PUSH(graph->references, reference));
        CHECK_OK(ARRAY_PUSH(graph->lines, (struct source_line){0, unit_random() % 9}));
    }
    return graph;
}

TEST(match_is_consistent_on_random_graphs)
{
    for (unsigned round = 0; round < 5000; round++) {
        AUTO(graph) before = random_graph();
        AUTO(graph) after = random_graph();
        const struct graph *graphs[SIDES] = {before, round % 4 ? after : before};
        AUTO(match) match = NULL;
        CHECK_OK(match_graphs(graphs[BEFORE], graphs[AFTER], &match));
        FOR_SIDES(side) {
            enum side other = other_side(side);
            for (uint32_t block = 0; block < graphs[side]->blocks.count; block++) {
                uint32_t partner = match->blocks[side][block];
                CHECK(partner < graphs[other]->blocks.count ||
                      match->pairings[side][block] <= PAIRING_FILLER);
                if (pairing_is_mutual(match->pairings[side][block]))
                    CHECK_EQUAL(match->blocks[other][partner], block);
            }
            for (uint32_t function = 0; function < graphs[side]->functions.count; function++)
                if (match->functions[side][function] != NO_ID)
                    CHECK_EQUAL(match->functions[other][match->functions[side][function]],
                                function);
        }
    }
}

/* Diffs of one build whose recordings cut it differently, or could not observe all of it. */
#include "diff/diff.h"

#include <string.h>

#include "unit.h"

/* A letter is a block of four bytes, and each + makes it four longer. */
static struct recording *recording_of(const char *letters)
{
    static const char state_letters[] = "nc?x";
    struct graph *graph;
    struct recording *recording;
    struct function function = {0};
    uint8_t states[8] = {0};
    CHECK_OK(ALLOCATE(graph, 1));
    CHECK_OK(graph_add_text(graph, "f", &function.name));
    CHECK_OK(ARRAY_PUSH(graph->functions, function));
    for (uint64_t at = 0; letters[at]; at += 1 + strspn(letters + at + 1, "+")) {
        uint32_t size = 4 + 4 * strspn(letters + at + 1, "+");
        states[graph->blocks.count] = strchr(state_letters, letters[at]) - state_letters;
        CHECK_OK(ARRAY_PUSH(graph->blocks, (struct block){.address = 4 * at, .size = size}));
    }
    CHECK_OK(recording_new(MODE_HIT, "bpf", &recording));
    CHECK_OK(recording_add_module(recording, "app", &(struct identity){0}, graph));
    memcpy(recording->modules.items[0].states, states, graph->blocks.count);
    return recording;
}

/* The diff has `count` changes, all of that kind. */
static void check_diff(const char *before, const char *after, enum change_kind kind, unsigned count)
{
    AUTO(recording) first = recording_of(before);
    AUTO(recording) second = recording_of(after);
    const struct recording *recordings[] = {first, second};
    const struct diff_input inputs[SIDES] = {{recordings, &before, 1}, {recordings + 1, &after, 1}};
    AUTO(diff) diff = NULL;
    CHECK_OK(diff_recordings(inputs, &(struct source_options){0}, &diff));
    for (enum change_kind each = 0; each < CHANGE_KINDS; each++)
        CHECK_EQUAL(diff->counts[each], each == kind ? count : 0);
    CHECK_EQUAL(diff_has_changes(diff), count && kind != CHANGE_UNKNOWN);
}

TEST(diff_goes_by_address_range)
{
    check_diff("c+n", "ccn", CHANGE_LOST, 0);
    check_diff("c+n", "ncn", CHANGE_LOST, 1);
    check_diff("ncn", "c+n", CHANGE_GAINED, 1);
    check_diff("cc", "n+", CHANGE_LOST, 2);
}

TEST(diff_sees_the_end_of_a_block_that_one_side_lacks)
{
    check_diff("c+", "c", CHANGE_UNKNOWN, 1);
    check_diff("c", "c+", CHANGE_UNKNOWN, 1);
}

TEST(diff_takes_the_cuts_of_all_runs)
{
    static const char *const names[] = {"c+", "cnc", "c+n"};
    AUTO(recording) first = recording_of(names[0]);
    AUTO(recording) second = recording_of(names[1]);
    AUTO(recording) third = recording_of(names[2]);
    const struct recording *recordings[] = {first, second, third};
    const struct diff_input inputs[SIDES] = {{recordings, names, 2}, {recordings + 2, names, 1}};
    AUTO(diff) diff = NULL;
    CHECK_OK(diff_recordings(inputs, &(struct source_options){0}, &diff));
    CHECK_EQUAL(diff->paired_blocks, 3);
    CHECK_EQUAL(diff->counts[CHANGE_FLAKY], 1);
    CHECK_EQUAL(diff->counts[CHANGE_LOST], 1);
}

TEST(diff_never_takes_unknown_for_not_covered)
{
    check_diff("cc?n", "?cc?", CHANGE_UNKNOWN, 2);
    check_diff("c", "cc", CHANGE_UNKNOWN, 1); /* code that only one source found */
    check_diff("cx", "xc", CHANGE_LOST, 0);
}

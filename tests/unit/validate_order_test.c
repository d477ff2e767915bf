/* Reading traces many blocks at a time, and pairing their threads. */
#include "store_fixture.h"
#include "validate/comparison.h"

/* Stack depths may be passed over, and nothing else. */
TEST(blocks_read_at_once_are_those_read_singly)
{
    AUTO(recording) saved = random_recording(MODE_TRACE, 300);
    AUTO_FREE event_array events = random_events(saved, 1, 600000);
    save_trace("trace", saved, &events);
    AUTO(recording) loaded = NULL;
    AUTO(trace_cursor) cursor = NULL;
    CHECK_OK(recording_load("trace", &loaded));
    CHECK_OK(trace_cursor_open("trace", loaded, 0, &cursor));
    uint32_t next = 0, at_once = 0;
    for (const struct event *event; next < events.count;) {
        CHECK_OK(trace_cursor_next(cursor, &event));
        while (event->kind != EVENT_STACK_DEPTH && events.items[next].kind == EVENT_STACK_DEPTH)
            next++;
        CHECK(event->kind == events.items[next].kind && event->block == events.items[next].block);
        next += event->kind != EVENT_STACK_DEPTH;
        uint32_t blocks[9], count = 0;
        if (event->kind == EVENT_BLOCK)
            count = trace_cursor_next_blocks(cursor, blocks, random_below(LENGTH_OF(blocks) + 1));
        for (uint32_t index = 0; index < count; index++, next++) {
            while (events.items[next].kind == EVENT_STACK_DEPTH)
                next++;
            CHECK_EQUAL(events.items[next].module, event->module);
            CHECK_EQUAL(events.items[next].block, blocks[index]);
        }
        at_once += count;
    }
    CHECK(at_once > events.count / 4);
}

/* Compares a run whose first thread starts another with one that lacks some of those events. */
static struct divergence compare_without(uint32_t first_lost, uint32_t lost_count)
{
    static const struct event all[] = {
        {EVENT_THREAD_START, 0, .parent = NO_ID},
        {EVENT_THREAD_START, 1, .parent = 0},
        {EVENT_THREAD_END, 1, .value = 0},
        {EVENT_THREAD_END, 0, .value = 0},
    };
    struct recording *loaded[SIDES];
    FOR_SIDES(side) {
        AUTO(recording) saved = NULL;
        AUTO_FREE event_array events = {0};
        CHECK_OK(recording_new(MODE_TRACE, "bpf", &saved));
        for (uint32_t index = 0; index < LENGTH_OF(all); index++)
            if (side == BEFORE || index - first_lost >= lost_count)
                CHECK_OK(ARRAY_PUSH(events, all[index]));
        save_trace("trace", saved, &events);
        CHECK_OK(recording_load("trace", &loaded[side]));
    }
    static const struct module_pairs none;
    struct comparison comparison = {.pairs = &none, .recordings = {loaded[BEFORE], loaded[AFTER]}};
    struct finding finding = {0};
    CHECK_OK(compare_order(&comparison, &finding));
    FOR_SIDES(side)
        recording_free(loaded[side]);
    return finding.divergence;
}

TEST(thread_whose_start_was_lost_is_a_doubt_and_a_missing_one_a_difference)
{
    CHECK(!compare_without(0, 0).exists);
    CHECK(compare_without(1, 1).doubt);
    CHECK(compare_without(1, 2).exists && !compare_without(1, 2).doubt);
}

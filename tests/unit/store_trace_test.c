/* Traces: their events, their size, and what is left when writing stops early. */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "store_fixture.h"

static event_array events_of_thread(const event_array *events, uint32_t thread)
{
    event_array own = {0};
    ARRAY_FOR(event, *events)
        if (event->thread == thread)
            CHECK_OK(ARRAY_PUSH(own, *event));
    return own;
}

static bool starts_with(const event_array *events, const struct event *start, uint32_t count)
{
    return count <= events->count && memcmp(events->items, start, count * sizeof(*start)) == 0;
}

TEST(each_thread_keeps_its_events_in_order)
{
    static const uint32_t thread_counts[] = {1, 7, 5000};
    for (unsigned round = 0; round < LENGTH_OF(thread_counts); round++) {
        uint32_t thread_count = thread_counts[round];
        AUTO(recording) saved = random_recording(MODE_TRACE, round ? 300 : 40000);
        AUTO_FREE event_array events = random_events(saved, thread_count, 900000);
        save_trace("trace", saved, &events);
        AUTO(recording) loaded = NULL;
        CHECK_OK(recording_load("trace", &loaded));
        CHECK_EQUAL(count_files(), 1);
        CHECK(unlink("trace") == 0);
        CHECK_EQUAL(trace_thread_count(loaded), thread_count);
        AUTO_FREE event_array all = read_events(loaded, ALL_THREADS);
        AUTO_FREE event_array none = read_events(loaded, thread_count);
        CHECK_EQUAL(all.count, events.count);
        CHECK_EQUAL(none.count, 0);
        for (uint32_t thread = 0; thread < thread_count; thread += 1 + thread_count / 8) {
            AUTO_FREE event_array expected = events_of_thread(&events, thread);
            AUTO_FREE event_array among_all = events_of_thread(&all, thread);
            AUTO_FREE event_array alone = read_events(loaded, thread);
            CHECK(alone.count == expected.count && among_all.count == expected.count);
            CHECK(starts_with(&expected, alone.items, alone.count));
            CHECK(starts_with(&expected, among_all.items, among_all.count));
        }
    }
}

static long peak_kibibytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

/* Eight threads take turns at every block, and every other block ends in a coin toss. */
TEST(long_trace_is_small_and_needs_bounded_memory)
{
    enum {
        EVENTS = 20000000,
        THREADS = 8,
        BLOCKS = 3000
    };
    AUTO(recording) recording = random_recording(MODE_TRACE, BLOCKS);
    AUTO(writer) writer = NULL;
    CHECK_OK(writer_open("trace", &writer));
    uint32_t blocks[THREADS] = {0};
    long early_peak = 0;
    for (uint32_t index = 0; index < EVENTS; index++) {
        uint32_t *block = &blocks[index % THREADS];
        *block = (*block * 7 + 1 + (*block % 2 ? unit_random() & 64 : 0)) % BLOCKS;
        struct event event = {EVENT_BLOCK, index % THREADS, .block = *block};
        CHECK_OK(writer_add_event(writer, recording, &event));
        if (index == EVENTS / 10)
            early_peak = peak_kibibytes();
    }
    CHECK_OK(writer_finish(writer, recording));
    struct stat status;
    CHECK(stat("trace", &status) == 0 && status.st_size < EVENTS / 2);

    AUTO(recording) loaded = NULL;
    AUTO(trace_cursor) cursor = NULL;
    CHECK_OK(recording_load("trace", &loaded));
    CHECK_OK(trace_cursor_open("trace", loaded, ALL_THREADS, &cursor));
    uint32_t count = 0;
    for (const struct event *event = &(struct event){0}; event; count += event != NULL)
        CHECK_OK(trace_cursor_next(cursor, &event));
    CHECK_EQUAL(count, EVENTS);
    CHECK(peak_kibibytes() - early_peak < 16 << 10);
}

/* Returns how many of the events, which are one thread's, the file has kept. */
static uint32_t check_cut_short(const char *path, const event_array *written)
{
    AUTO(recording) loaded = NULL;
    CHECK_OK(recording_load(path, &loaded));
    CHECK(!recording_is_complete(loaded));
    AUTO_FREE event_array kept = read_events(loaded, ALL_THREADS);
    if (kept.count && kept.items[kept.count - 1].kind != EVENT_THREAD_END)
        CHECK_EQUAL(kept.items[--kept.count].kind, EVENT_GAP);
    CHECK(!kept.count || starts_with(written, kept.items, kept.count));
    ARRAY_FOR(event, kept) {
        if (event->kind != EVENT_BLOCK)
            continue;
        CHECK_EQUAL(loaded->modules.items[event->module].states[event->block], STATE_AT_LEAST);
        loaded->modules.items[event->module].counts[event->block]--;
    }
    ARRAY_FOR(module, loaded->modules)
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            CHECK(!module->counts[block] && module->states[block] != STATE_NOT_COVERED);
    return kept.count;
}

TEST(trace_cut_anywhere_opens_as_incomplete)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 10);
    AUTO_FREE event_array events = random_events(recording, 1, 3500);
    save_trace("whole", recording, &events);
    AUTO_FREE struct buffer file = bytes_of("whole");
    uint32_t kept = 0;
    for (size_t size = 100; size < file.size; size += 3) {
        replace_file("cut", file.bytes, size);
        uint32_t now_kept = check_cut_short("cut", &events);
        CHECK(now_kept >= kept);
        kept = now_kept;
    }
    CHECK_EQUAL(kept, events.count);
}

TEST(killed_writer_leaves_a_partial_trace_and_the_earlier_file)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 1, 50000);
    CHECK_OK(recording_save(recording, "data"));
    CHECK_OK(recording_save(recording, "earlier"));
    pid_t child = fork();
    if (child == 0) {
        write_events("data", recording, &events);
        raise(SIGKILL);
    }
    CHECK_EQUAL(waitpid(child, NULL, 0), child);
    CHECK(files_are_equal("data", "earlier"));
    CHECK(check_cut_short("data.partial", &events) > events.count / 2);
    CHECK_EQUAL(count_files(), 3);
    save_trace("data", recording, &events);
    CHECK_EQUAL(count_files(), 2);
}

TEST(flushed_events_are_in_the_partial_trace)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 1, 10);
    struct writer *writer = write_events("data", recording, &events);
    CHECK_EQUAL(check_cut_short("data.partial", &events), 0);
    CHECK_FAILS(recording_load("data", &(struct recording *){NULL}), "data.partial");
    CHECK_OK(writer_flush(writer, recording));
    CHECK_EQUAL(check_cut_short("data.partial", &events), events.count);
    writer_free(writer);
    CHECK_EQUAL(count_files(), 0);
}

TEST(full_disk_leaves_a_partial_trace)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 1, 200000);
    signal(SIGXFSZ, SIG_IGN);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){50000, 50000}) == 0);
    struct writer *writer;
    CHECK_OK(writer_open("data", &writer));
    struct error *error = NULL;
    for (uint32_t index = 0; index < events.count && !error; index++)
        error = writer_add_event(writer, recording, &events.items[index]);
    CHECK_FAILS(error, "data.partial");
    CHECK_FAILS(writer_finish(writer, recording), "earlier error");
    writer_free(writer);
    CHECK_EQUAL(count_files(), 1);
    CHECK(check_cut_short("data.partial", &events) > 0);
}

TEST(two_writers_to_one_path_both_finish_whole)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array first_events = random_events(recording, 1, 5000);
    AUTO_FREE event_array second_events = random_events(recording, 1, 9000);
    save_trace("first", recording, &first_events);
    save_trace("second", recording, &second_events);
    AUTO(writer) first = write_events("data", recording, &first_events);
    AUTO(writer) second = write_events("data", recording, &second_events);
    CHECK(check_cut_short("data.partial", &first_events) > 0);
    CHECK_OK(writer_finish(second, recording));
    CHECK(files_are_equal("data", "second"));
    CHECK_OK(writer_finish(first, recording));
    CHECK(files_are_equal("data", "first"));
    CHECK_EQUAL(count_files(), 3);
}

TEST(trace_is_saved_although_its_partial_file_was_replaced)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 100);
    AUTO_FREE event_array events = random_events(recording, 2, 5000);
    save_trace("expected", recording, &events);
    struct writer *writer = write_events("data", recording, &events);
    replace_file("data.partial", "other", 5);
    CHECK_OK(writer_finish(writer, recording));
    writer_free(writer);
    CHECK(files_are_equal("data", "expected"));
    CHECK_EQUAL(count_files(), 3);
}

TEST(writer_refuses_an_event_that_could_not_be_read)
{
    AUTO(recording) recording = random_recording(MODE_TRACE, 10);
    AUTO(writer) writer = NULL;
    CHECK_OK(writer_open("data", &writer));
    const struct event events[] = {{.block = 10}, {.module = 2}, {.thread = TRACE_MAX_THREADS}};
    for (unsigned index = 0; index < LENGTH_OF(events); index++)
        CHECK_FAILS(writer_add_event(writer, recording, &events[index]), "out of range");
}

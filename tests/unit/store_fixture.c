/* Building what store_fixture.h offers. */
#include "store_fixture.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/file.h"
#include "store/pairs.h"

enum {
    BASE = 0x400000,
    GRID = 4, /* blocks start and end on it, and hidden ones start off it */
};

static void add_blocks(struct graph *graph, uint32_t block_count)
{
    for (uint64_t address = BASE; graph->blocks.count < block_count;) {
        uint32_t size = GRID * (1 + random_below(4));
        struct block block = {
            .address = address,
            .size = size,
            .instruction_count = 1 + random_below(GRID - 1),
            .first_safe = random_below(GRID) - 1,
            .first_emulated = random_below(GRID) - 1,
            .flags = random_below(BLOCK_HIDDEN_START),
            .end = random_below(2) ? END_BRANCH : random_below(END_KINDS),
            .last_size = 1 + random_below(GRID - 1),
            .condition = random_below(256),
        };
        address += size;
        if (!random_below(8)) {
            CHECK_OK(ARRAY_PUSH(graph->unexplained, (struct range){block.address, size}));
            continue;
        }
        CHECK_OK(ARRAY_PUSH(graph->blocks, block));
        block.address++;
        block.size--;
        block.flags |= BLOCK_HIDDEN_START;
        if (!random_below(8) && graph->blocks.count < block_count)
            CHECK_OK(ARRAY_PUSH(graph->blocks, block));
    }
}

static void add_function(struct graph *graph, uint32_t entry)
{
    char name[32];
    snprintf(name, sizeof(name), "function_%u", random_below(1000));
    struct function function = {.entry = entry, .flags = random_below(8)};
    CHECK_OK(graph_add_text(graph, name, &function.name));
    CHECK_OK(ARRAY_PUSH(graph->functions, function));
}

struct graph *random_graph(uint32_t block_count)
{
    struct graph *graph;
    CHECK_OK(ALLOCATE(graph, 1));
    *graph = (struct graph){.analyser_version = 1 + random_below(3), .base = BASE, .end = 1 << 30};
    add_blocks(graph, block_count);
    uint32_t files[2];
    CHECK_OK(graph_add_text(graph, "a.c", &files[0]));
    CHECK_OK(graph_add_text(graph, "b.c", &files[1]));
    bool has_details = random_below(4);
    for (uint32_t id = 0; id < block_count; id++) {
        if (!id || !random_below(6))
            add_function(graph, id);
        graph->blocks.items[id].function = graph->functions.count - 1;
        graph->blocks.items[id].first_edge = graph->edges.count;
        for (uint32_t left = random_below(3); left; left--)
            CHECK_OK(ARRAY_PUSH(
                graph->edges, (struct edge){random_below(block_count), random_below(EDGE_KINDS)}));
        if (!has_details)
            continue;
        uint32_t line = random_below(5);
        CHECK_OK(ARRAY_PUSH(graph->lines,
                            (struct source_line){line ? files[random_below(2)] : 0, line}));
        CHECK_OK(ARRAY_PUSH(graph->signatures,
                            (struct signature){unit_random(), unit_random(), unit_random()}));
        if (random_below(2))
            CHECK_OK(ARRAY_PUSH(graph->references,
                                (struct reference){unit_random(), id, unit_random(), id % 2}));
    }
    return graph;
}

void add_random_module(struct recording *recording, uint8_t number, struct graph *graph)
{
    char path[32];
    snprintf(path, sizeof(path), "/machine%u/module%u", random_below(3), number % 2);
    struct identity identity = {number % 3, {number % 3 ? number : 0}, {number}};
    CHECK_OK(recording_add_module(recording, path, &identity, graph));
    struct module *module = &recording->modules.items[recording->modules.count - 1];
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        module->states[block] = random_below(STATE_AT_LEAST + (module->taken != NULL));
        if (!state_is_covered(module->states[block]))
            continue;
        module->counts[block] = module->taken ? 1 + (unit_random() >> (1 + random_below(63))) : 1;
        if (!module->taken || graph->blocks.items[block].end != END_BRANCH)
            continue;
        module->not_taken[block] = module->counts[block] / 3;
        module->taken[block] = random_below(4) ? module->counts[block] / 2 : COUNT_UNKNOWN;
    }
    for (uint32_t left = module->taken ? random_below(6) : 0; left; left--)
        CHECK_OK(
            ARRAY_PUSH(module->pairs, (struct pair){BASE + random_below(3), BASE + random_below(3),
                                                    unit_random() >> random_below(3)}));
    pairs_settle(&module->pairs);
}

struct recording *random_recording(enum mode mode, uint32_t block_count)
{
    struct recording *recording;
    CHECK_OK(recording_new(mode, random_below(2) ? "bpf" : "ptrace", &recording));
    CHECK_OK(recording_add_word(recording, "program"));
    CHECK_OK(recording_add_word(recording, random_below(4) ? "" : "argument"));
    recording->has_wait_status = random_below(4);
    recording->wait_status = recording->has_wait_status && !random_below(4) ? 11 : 0;
    uint8_t first = random_below(4);
    add_random_module(recording, first, random_graph(block_count));
    add_random_module(recording, (first + 1) % 4, random_graph(block_count));
    if (random_below(2))
        CHECK_OK(recording_add_gap(recording, "gap %u", random_below(3)));
    if (random_below(2))
        CHECK_OK(ARRAY_PUSH(recording->crashes,
                            (struct crash){random_below(3), 11, random_below(3) - 1, BASE}));
    return recording;
}

static struct event random_event(const struct recording *recording, uint32_t thread,
                                 struct event *last_block)
{
    struct event event = {.thread = thread};
    if (random_below(50)) {
        if (!random_below(40))
            last_block->module = random_below(recording->modules.count);
        uint32_t step = random_below(10) ? 1 + random_below(2) : random_below(1 << 20);
        last_block->block = (last_block->block + step) %
                            recording->modules.items[last_block->module].graph->blocks.count;
        last_block->thread = thread;
        return *last_block;
    }
    event.kind = EVENT_EXEC + random_below(EVENT_KINDS - EVENT_EXEC);
    if (event.kind == EVENT_MODULE_LOAD || event.kind == EVENT_MODULE_UNLOAD)
        event.module = random_below(recording->modules.count);
    if (event.kind == EVENT_SIGNAL_ENTER)
        event.value = 1 + random_below(64);
    if (event.kind == EVENT_STACK_DEPTH)
        event.value = (int64_t)unit_random();
    return event;
}

event_array random_events(const struct recording *recording, uint32_t thread_count, uint32_t count)
{
    event_array events = {0};
    AUTO_FREE struct event *last_blocks = NULL;
    CHECK_OK(ALLOCATE(last_blocks, thread_count));
    for (uint32_t thread = 0; thread < thread_count; thread++)
        CHECK_OK(
            ARRAY_PUSH(events, (struct event){EVENT_THREAD_START, thread, .process = thread / 2,
                                              .parent = thread - 1, .value = 100 + thread}));
    for (uint32_t index = 0; index < count; index++) {
        uint32_t thread = random_below(thread_count);
        CHECK_OK(ARRAY_PUSH(events, random_event(recording, thread, &last_blocks[thread])));
    }
    for (uint32_t thread = 0; thread < thread_count; thread++)
        CHECK_OK(ARRAY_PUSH(
            events, (struct event){EVENT_THREAD_END, thread, .value = (int64_t)thread - 1}));
    return events;
}

struct writer *write_events(const char *path, const struct recording *recording,
                            const event_array *events)
{
    struct writer *writer;
    CHECK_OK(writer_open(path, &writer));
    ARRAY_FOR(event, *events)
        CHECK_OK(writer_add_event(writer, recording, event));
    return writer;
}

void save_trace(const char *path, const struct recording *recording, const event_array *events)
{
    AUTO(writer) writer = write_events(path, recording, events);
    CHECK_OK(writer_finish(writer, recording));
}

event_array read_events(const struct recording *recording, uint32_t thread)
{
    event_array events = {0};
    AUTO(trace_cursor) cursor = NULL;
    CHECK_OK(trace_cursor_open("trace", recording, thread, &cursor));
    for (;;) {
        const struct event *event;
        CHECK_OK(trace_cursor_next(cursor, &event));
        if (!event)
            return events;
        CHECK_OK(ARRAY_PUSH(events, *event));
    }
}

struct buffer bytes_of(const char *path)
{
    struct buffer bytes = {0};
    CHECK_OK(file_read(path, &bytes));
    return bytes;
}

void replace_file(const char *path, const void *bytes, size_t size)
{
    unlink(path);
    AUTO_CLOSE int descriptor = open(path, O_WRONLY | O_CREAT, 0600);
    CHECK_OK(file_write_all(descriptor, bytes, size, path));
}

bool files_are_equal(const char *left, const char *right)
{
    AUTO_FREE struct buffer first = bytes_of(left), second = bytes_of(right);
    return first.size == second.size && memcmp(first.bytes, second.bytes, first.size) == 0;
}

unsigned count_files(void)
{
    glob_t found = {0};
    glob("*", GLOB_PERIOD, NULL, &found);
    unsigned count = found.gl_pathc - 2;
    globfree(&found);
    return count;
}

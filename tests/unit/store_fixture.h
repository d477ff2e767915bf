/* Random graphs, recordings and traces for the store's tests. */
#pragma once

#include "store/load.h"
#include "store/writer.h"
#include "unit.h"

typedef ARRAY(struct event) event_array;

static inline uint32_t random_below(uint32_t limit)
{
    return (uint32_t)(unit_random() >> 16) % limit;
}

/* Each call cuts the same addresses differently. `block_count` is not 0. */
struct graph *random_graph(uint32_t block_count);

/* Appends a module whose identity follows from `number`, with random results. Takes the graph. */
void add_random_module(struct recording *recording, uint8_t number, struct graph *graph);

/* Two modules, a command, and perhaps a gap and a crash. */
struct recording *random_recording(enum mode mode, uint32_t block_count);

/* Events of every kind, of threads that interleave at random and all end. */
event_array random_events(const struct recording *recording, uint32_t thread_count, uint32_t count);

/* Gives a writer that has taken all the events, and is not finished. */
struct writer *write_events(const char *path, const struct recording *recording,
                            const event_array *events);
void save_trace(const char *path, const struct recording *recording, const event_array *events);
event_array read_events(const struct recording *recording, uint32_t thread);

struct buffer bytes_of(const char *path);
void replace_file(const char *path, const void *bytes, size_t size);
bool files_are_equal(const char *left, const char *right);

/* Of the current folder. */
unsigned count_files(void);

/* The maps through which every instance of the probe program talks to us. */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "shared.h"

struct bpf_object;

/* A BPF ring buffer, mapped for reading. */
struct ring {
    int descriptor;
    size_t size;
    unsigned long *consumed;
    const unsigned long *produced;
};

struct channel {
    int state_map, threads_map;
    struct shared_state *state;
    struct ring ring;
};

/* The first thing that needs privilege: without it the error is ERROR_UNSUPPORTED. */
MUST_CHECK struct error *channel_open(struct channel *channel, size_t ring_bytes,
                                      bool notes_threads);

/* Does nothing to a zeroed channel. */
void channel_close(struct channel *channel);

/* Makes an object that is not loaded yet use the channel's maps. */
MUST_CHECK struct error *channel_share(const struct channel *channel, struct bpf_object *object);

/* Where the ring's writers have got to. */
unsigned long ring_end(const struct ring *ring);

/* The oldest message, or NULL if none lies before `end`. It is valid until ring_pop(). */
const struct message *ring_peek(const struct ring *ring, unsigned long end);
void ring_pop(struct ring *ring);

/* An ERROR_UNSUPPORTED for a BPF operation that failed with errno. */
ERROR_RESULT struct error *bpf_failure(const char *operation);

/* The maps through which all BPF programs of one session talk to us. */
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
    int state_map, threads_map, stopped_map;
    struct shared_state *state;
    struct ring events, requests;
};

/* The first thing that needs privilege: without it the error is ERROR_UNSUPPORTED. */
MUST_CHECK struct error *channel_open(struct channel *channel, size_t event_bytes);

/* Does nothing to a zeroed channel. */
void channel_close(struct channel *channel);

/* Makes an object that is not loaded yet use the channel's maps. */
MUST_CHECK struct error *channel_share(const struct channel *channel, struct bpf_object *object);

/* Sends SIGCONT to processes that were held back, and forgets them if `forgets`. */
void channel_resume(int stopped_map, bool forgets);

/* Where the ring's writers have got to. */
unsigned long ring_end(const struct ring *ring);

/*
 * The oldest message, or NULL if none before `end` is ready. It is valid until ring_pop(), which
 * frees its room.
 */
const void *ring_peek(const struct ring *ring, unsigned long end);
void ring_pop(struct ring *ring);

/* An ERROR_UNSUPPORTED for a BPF operation that failed with errno. */
ERROR_RESULT struct error *bpf_failure(const char *operation);

/* Taking, summing up and forgetting the hits of the calling process. */
#include <inttypes.h>
#include <sched.h>
#include <string.h>

#include "api/tracer.h"

/* A branch has a counter for each direction, and the caller hears of its block once. */
static void list_hit(struct ucov_tracer *tracer, const struct site_message *message, uint64_t count)
{
    struct tracer_module *module = &tracer->modules.items[message->module];
    uint32_t block = module->probes->module->plan->sites.items[message->site].block;
    uint32_t *slot = &module->slots[message->site];
    struct ucov_hit *hits = tracer->hits.items;
    if (*slot >= tracer->hits.count || hits[*slot].module != message->module ||
        hits[*slot].block != block) {
        *slot = tracer->hits.count++;
        hits[*slot] = (struct ucov_hit){message->module, block, 0};
    }
    hits[*slot].count += count;
}

/* A probe that mprotect() has armed again comes here again, and is disarmed again. */
static void take_counter(struct ucov_tracer *tracer, const struct site_message *message)
{
    struct tracer_module *module = &tracer->modules.items[message->module];
    struct tally *tally = &module->probes->module->tally;
    uint64_t *total = tally->own_hits[message->site];
    bool is_new = !total[OUTCOME_PLAIN] && !total[OUTCOME_TAKEN];
    uint64_t count =
        __atomic_exchange_n(&tally->hits[message->site][message->outcome], 0, __ATOMIC_RELAXED);
    total[message->outcome] += count;
    if (!count)
        return;
    if (tally->plan->mode != MODE_HIT) {
        list_hit(tracer, message, count);
        return;
    }
    if (is_new)
        list_hit(tracer, message, 1);
    if (site_is_settled(&tally->plan->sites.items[message->site], total) &&
        memory_restore(&module->memory, message->site) == RESTORE_DONE)
        module->probes->was_restored[message->site] = true;
}

size_t ucov_tracer_take(struct ucov_tracer *tracer, const struct ucov_hit **hits)
{
    *hits = tracer->hits.items;
    tracer->hits.count = 0;
    if (!*tracer->is_ours)
        return 0;
    /* Hits that come meanwhile, ours among them, wait for the next call. */
    struct ring *ring = &tracer->channel.events;
    for (unsigned long end = ring_end(ring); *ring->consumed < end;) {
        const struct site_message *message = ring_peek(ring, end);
        if (message) {
            take_counter(tracer, message);
            ring_pop(ring);
        } else {
            sched_yield(); /* another thread is writing it, and the caller's own may lie behind */
        }
    }
    return tracer->hits.count;
}

static struct error *check_owner(const struct ucov_tracer *tracer)
{
    return *tracer->is_ours
               ? NULL
               : error_new(ERROR_INVALID,
                           "the tracer belongs to the parent process. Start one after fork()");
}

static struct error *derive_module(struct recording *recording, const struct probed_module *traced,
                                   uint32_t other_threads)
{
    AUTO_FREE uint64_t(*sums)[OUTCOMES] = NULL;
    TRY(ALLOCATE(sums, traced->plan->sites.count));
    for (uint32_t site = 0; site < traced->plan->sites.count; site++)
        for (unsigned outcome = 0; outcome < OUTCOMES; outcome++)
            sums[site][outcome] =
                traced->tally.own_hits[site][outcome] +
                __atomic_load_n(&traced->tally.hits[site][outcome], __ATOMIC_RELAXED);
    struct tally tally = traced->tally;
    tally.hits = sums;
    tally.has_unseen_stops = other_threads != 0;

    struct module *module = &recording->modules.items[traced->id];
    uint32_t block;
    TRY(tally_derive(&tally, other_threads, module, &block));
    if (block == NO_ID)
        return NULL;
    return recording_add_gap(recording,
                             "the counts around 0x%" PRIx64 " in %s do not add up: a thread left "
                             "or joined a block midway",
                             module->graph->blocks.items[block].address, module->path);
}

static struct error *snapshot(struct ucov_tracer *tracer)
{
    TRY(check_owner(tracer));
    struct recording *recording = tracer->session.recording;
    ARRAY_FOR(gap, recording->gaps)
        free(gap->description);
    recording->gaps.count = 0;

    char threads[16];
    TRY(own_status_field("Threads", threads, sizeof(threads)));
    long thread_count = strtol(threads, NULL, 10);
    ARRAY_FOR(traced, tracer->session.modules.list)
        TRY(derive_module(recording, *traced, thread_count > 1 ? thread_count - 1 : 0));
    if (error_discard(keeper_synchronise(&tracer->keeper)))
        TRY(recording_add_gap(recording, "the probes went when the process that kept them ended"));
    return NULL;
}

struct ucov_error *ucov_tracer_snapshot(struct ucov_tracer *tracer,
                                        const struct ucov_recording **result)
{
    struct error *error = snapshot(tracer);
    *result = error ? NULL : public_recording(tracer->session.recording);
    return public_error(error);
}

static struct error *rearm(struct tracer_module *module)
{
    const struct probed_module *traced = module->probes->module;
    for (uint32_t site = 0; site < traced->plan->sites.count; site++) {
        if (module->probes->was_restored[site] && !memory_rearm(&module->memory, site))
            return error_errno("cannot arm %s again", traced->path);
        module->probes->was_restored[site] = false;
    }
    return NULL;
}

static struct error *reset(struct ucov_tracer *tracer)
{
    TRY(check_owner(tracer));
    /* Without the keeper's links, a breakpoint that we wrote would be fatal. */
    TRY(keeper_synchronise(&tracer->keeper));
    const struct ucov_hit *hits;
    ucov_tracer_take(tracer, &hits);
    ARRAY_FOR(module, tracer->modules) {
        struct tally *tally = &module->probes->module->tally;
        memset(tally->own_hits, 0, tally->plan->sites.count * sizeof(*tally->own_hits));
        TRY(rearm(module));
    }
    return NULL;
}

struct ucov_error *ucov_tracer_reset(struct ucov_tracer *tracer)
{
    return public_error(reset(tracer));
}

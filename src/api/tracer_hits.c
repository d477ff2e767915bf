/* Taking, summing up and forgetting the hits of the calling process. */
#include "api/tracer.h"

/* A branch has a counter for each direction, and the caller hears of its block once. */
static void list_hit(struct ucov_tracer *tracer, const struct counter_id *counter, uint64_t count)
{
    struct tracer_module *module = &tracer->modules.items[counter->module];
    uint32_t block =
        tracer->session.modules.list.items[counter->module]->plan->sites.items[counter->site].block;
    uint32_t *slot = &module->slots[counter->site];
    struct ucov_hit *hits = tracer->hits.items;
    if (*slot >= tracer->hits.count || hits[*slot].module != counter->module ||
        hits[*slot].block != block) {
        *slot = tracer->hits.count++;
        hits[*slot] = (struct ucov_hit){counter->module, block, 0};
    }
    hits[*slot].count += count;
}

/* A probe that mprotect() has armed again comes here again, and is disarmed again. */
static void take_counter(struct ucov_tracer *tracer, const struct counter_id *counter)
{
    const struct probed_module *module = tracer->session.modules.list.items[counter->module];
    const uint64_t *total = module->totals[counter->site];
    bool is_new = !total[OUTCOME_PLAIN] && !total[OUTCOME_TAKEN];
    uint64_t count = session_take_counter(&tracer->session, *counter);
    bool is_hit_mode = module->plan->mode == MODE_HIT;
    if (count && (is_new || !is_hit_mode))
        list_hit(tracer, counter, is_hit_mode ? 1 : count);
    if (count && tracer->can_disarm &&
        site_is_settled(&module->plan->sites.items[counter->site], total))
        error_discard(tracer_set_armed(tracer, module, counter->site, false));
}

/* Hits that come meanwhile, ours among them, wait for the next call. */
size_t ucov_tracer_take(struct ucov_tracer *tracer, const struct ucov_hit **hits)
{
    *hits = tracer->hits.items;
    tracer->hits.count = 0;
    if (!*tracer->is_ours)
        return 0;
    __auto_type fresh = &tracer->session.collector.fresh;
    error_discard(supervisor_take_hits(&tracer->supervisor));
    ARRAY_FOR(counter, *fresh)
        take_counter(tracer, counter);
    fresh->count = 0;
    return tracer->hits.count;
}

static struct error *check_owner(const struct ucov_tracer *tracer)
{
    return *tracer->is_ours
               ? NULL
               : error_new(ERROR_INVALID,
                           "the tracer belongs to the parent process. Start one after fork()");
}

static struct error *snapshot(struct ucov_tracer *tracer)
{
    TRY(check_owner(tracer));
    recording_clear_gaps(tracer->session.recording);

    struct thread_status status;
    TRY(thread_status_read(getpid(), &status));
    return session_derive(&tracer->session, status.threads - 1, true);
}

struct ucov_error *ucov_tracer_snapshot(struct ucov_tracer *tracer,
                                        const struct ucov_recording **result)
{
    struct error *error = snapshot(tracer);
    *result = error ? NULL : public_recording(tracer->session.recording);
    return public_error(error);
}

static struct error *reset(struct ucov_tracer *tracer)
{
    TRY(check_owner(tracer));
    const struct ucov_hit *hits;
    ucov_tracer_take(tracer, &hits);
    ARRAY_FOR(module, tracer->session.modules.list) {
        for (uint32_t site = 0; site < (*module)->plan->sites.count; site++) {
            uint64_t *total = (*module)->totals[site];
            if (tracer->can_disarm && (total[OUTCOME_PLAIN] || total[OUTCOME_TAKEN]))
                TRY(tracer_set_armed(tracer, *module, site, true));
            total[OUTCOME_PLAIN] = total[OUTCOME_TAKEN] = 0;
        }
    }
    return NULL;
}

struct ucov_error *ucov_tracer_reset(struct ucov_tracer *tracer)
{
    return public_error(reset(tracer));
}

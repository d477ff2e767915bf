/* The BPF engine: loading the program, and linking it to a module's private copy. */
#include "record/engine.h"

#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "process/private_folder.h"
#include "record/bpf/keeper.h"
#include "record/bpf/link.h"
#include "record/bpf/state.h"

_Static_assert(NO_CONDITION == CONDITION_OTHER, "a cookie holds a site's condition");
_Static_assert(sizeof(struct site_hits) == sizeof(uint64_t[OUTCOMES]), "a tally is the counters");

enum {
    /* Half of it holds over a third of a second of hits, before a thread must be held back. */
    TRACE_RING_BYTES = 32 << 20,
    FIRST_HIT_RING_BYTES = 2 << 20,
    REQUEST_RING_BYTES = 1 << 18,
    LEAST_COUNTERS = 1 << 16,
    /* Probes that are planted right after they were attached are still in the cache. */
    LINK_LEAST_PROBES = 4096,
    LINKS_PREFERRED = 64,
};

static struct probe_settings choose_settings(const struct session *session, size_t ring_size)
{
    struct probe_settings settings = {
        .high_water = ring_size / 2,
        .watch_budget = WATCH_BUDGET,
        .sends_hits = session->collector.writer != NULL,
        .lists_first_hits = session->collector.lists_hits,
        .asks_to_disarm = session_disarms(session) && session->use != USE_SELF,
        .notes_last_probe = session->options->mode != MODE_HIT && session->use == USE_RECORDING,
    };
    struct stat pids;
    if (stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != FIRST_PID_NAMESPACE) {
        settings.namespace_device = pids.st_dev;
        settings.namespace_inode = pids.st_ino;
    }
    return settings;
}

static struct error *add_program(struct bpf_state *state, uint32_t capacity)
{
    TRY(ARRAY_RESERVE(state->programs, 1));
    struct program *program = &state->programs.items[state->programs.count];
    struct error *error = program_load(&state->channel, &state->settings, capacity, program);
    if (error)
        program_free(program);
    state->programs.count += !error;
    return error;
}

static struct error *open_engine(struct supervisor *supervisor)
{
    const struct session *session = supervisor->session;
    struct bpf_state *state;
    TRY(ALLOCATE(state, 1));
    *state = (struct bpf_state){.folder = -1, .keeper = -1};
    supervisor->bpf = state;
    /* On Linux 6.12, a probed call leaves the shadow stack out of step, which is fatal. */
    if (session_has_shadow_stacks(session))
        return error_new(ERROR_UNSUPPORTED, "uprobes are not safe under shadow stacks");

    bool is_self = session->use == USE_SELF;
    size_t ring_bytes = session->collector.writer
                            ? session->options->buffer_size ?: TRACE_RING_BYTES
                        : session->collector.lists_hits ? FIRST_HIT_RING_BYTES
                                                        : REQUEST_RING_BYTES;
    TRY(channel_open(&state->channel, ring_bytes, session->options->mode != MODE_HIT && !is_self));
    state->settings = choose_settings(session, state->channel.ring.size);
    TRY(add_program(state, LEAST_COUNTERS));
    TRY(program_check_links(&state->programs.items[0], is_self));
    struct error *error = private_folder_open(&state->folder);
    if (is_self) {
        error_free(error);
        return NULL;
    }
    TRY(error);
    TRY(keeper_start(&state->keeper));
    supervisor->engine_events = state->channel.ring.descriptor;
    return NULL;
}

static struct error *take_counters(struct bpf_state *state, uint32_t count, struct program **result)
{
    ARRAY_FOR(program, state->programs) {
        *result = program;
        if (program->capacity - program->used >= count)
            return NULL;
    }
    TRY(add_program(state, MAX(count, LEAST_COUNTERS)));
    *result = &state->programs.items[state->programs.count - 1];
    return NULL;
}

static struct error *link_sites(const struct supervisor *supervisor,
                                const struct probed_module *module, int program, uint32_t first,
                                uint32_t end)
{
    struct bpf_state *state = supervisor->bpf;
    const struct bpf_module *own = &state->modules.items[module->id];
    AUTO_FREE address_array offsets = {0}, cookies = {0};
    for (uint32_t id = first; id < end; id++) {
        const struct site *site = &module->plan->sites.items[id];
        if (module->site_flags[id] & SITE_HOOKED)
            continue;
        union cookie cookie = {0};
        cookie.counter = own->first_counter + id;
        cookie.module = (uint16_t)module->id;
        cookie.condition = site->condition;
        cookie.awaited = site->awaited;
        cookie.is_emulated = site->is_emulated;
        TRY(ARRAY_PUSH(offsets, module_site_offset(module, id)));
        TRY(ARRAY_PUSH(cookies, cookie.value));
    }
    if (!offsets.count)
        return NULL;
    TRY(ARRAY_RESERVE(state->links, 1));
    /* The children of a process that traces itself are not counted. */
    int link = link_create(program, own->copy.descriptor, offsets.items, cookies.items,
                           offsets.count, state->keeper < 0 ? getpid() : 0);
    if (link < 0)
        return bpf_failure("attach the probes");
    state->links.items[state->links.count++] = (uint32_t)link;
    return state->keeper < 0 ? NULL : keeper_share(state->keeper, link);
}

static struct error *prepare(struct supervisor *supervisor, struct probed_module *module)
{
    struct bpf_state *state = supervisor->bpf;
    uint32_t site_count = module->plan->sites.count;
    if (module->id > UINT16_MAX)
        return error_new(ERROR_LIMIT, "more than %d modules", UINT16_MAX);
    while (state->modules.count <= module->id)
        TRY(ARRAY_PUSH(state->modules, (struct bpf_module){.copy.descriptor = -1}));
    struct bpf_module *own = &state->modules.items[module->id];
    if (own->copy.descriptor >= 0)
        return error_new(ERROR_UNSUPPORTED, "its probes could not be attached earlier");
    TRY(copy_create(state->folder, module, &own->copy));
    if (state->keeper >= 0)
        TRY(keeper_share(state->keeper, own->copy.descriptor));

    struct program *program = NULL;
    TRY(take_counters(state, site_count, &program));
    own->first_counter = program->used;
    program->used += site_count;
    uint32_t step = MIN(MAX(site_count / LINKS_PREFERRED, LINK_LEAST_PROBES), LINK_MAX_PROBES);
    for (uint32_t first = 0; first < site_count; first += step) {
        uint32_t end = MIN(first + step, site_count);
        TRY(link_sites(supervisor, module, program->descriptor, first, end));
        /* Without a keeper, only the kernel's own breakpoints go away with their links. */
        TRY(copy_plant(&own->copy, module, first, end, state->keeper >= 0));
    }
    if (program->counters) {
        memcpy(program->counters + own->first_counter, module->tally.hits,
               site_count * sizeof(struct site_hits));
        module->tally.hits = (void *)(program->counters + own->first_counter);
    }
    own->is_linked = true;
    return NULL;
}

static struct error *finish(struct supervisor *supervisor)
{
    struct bpf_state *state = supervisor->bpf;
    const struct session *session = supervisor->session;
    state->channel.state->is_enabled = false;
    ARRAY_FOR(own, state->modules)
        if (own->is_linked && session->collector.live_threads)
            copy_restore(own->copy.descriptor);
    TRY(bpf_take_messages(supervisor));
    uint64_t lost = state->channel.state->lost_messages;
    if (!lost || !state->settings.sends_hits)
        return NULL;
    return recording_add_gap(session->recording,
                             "%" PRIu64
                             " events were lost because the buffer was full. Use a larger %s",
                             lost, option_names(session->options)->buffer_size);
}

static void close_engine(struct supervisor *supervisor)
{
    struct bpf_state *state = TAKE(supervisor->bpf);
    supervisor->engine_events = -1;
    if (!state)
        return;
    /* While the keeper holds the links, closing ours is quick. If it is gone, we do its work. */
    if (state->keeper >= 0 && error_discard(keeper_share(state->keeper, state->channel.state_map)))
        ARRAY_FOR(own, state->modules)
            copy_restore(own->copy.descriptor);
    if (state->keeper < 0)
        links_close(state->links.items, state->links.count);
    else
        ARRAY_FOR(link, state->links)
            close((int)*link);
    ARRAY_FOR(module, supervisor->session->modules.list)
        (*module)->tally.hits = (*module)->tally.own_hits;
    ARRAY_FOR(own, state->modules)
        copy_free(&own->copy);
    ARRAY_FOR(program, state->programs)
        program_free(program);
    channel_close(&state->channel);
    close_descriptor(&state->folder);
    close_descriptor(&state->keeper);
    free(state->programs.items);
    free(state->modules.items);
    free(state->links.items);
    map_free(&state->strangers);
    free(state);
}

const struct engine bpf_engine = {
    .name = "bpf",
    .open = open_engine,
    .prepare = prepare,
    .arm = bpf_map_copy,
    .owner = bpf_find_owner,
    .take_hits = bpf_take_messages,
    .locate = bpf_has_fired,
    .withdraw = bpf_map_originals,
    .finish = finish,
    .close = close_engine,
};

/* Reads the ring: hits for a trace, counters that have left 0, and requests to disarm. */
#include <bpf/bpf.h>

#include "record/bpf/state.h"
#include "record/family.h"
#include "record/sites.h"
#include "record/space.h"
#include "record/stops.h"

/* A child that was started with CLONE_UNTRACED runs with the probes, but is not ours. */
static struct error *find_stranger(struct supervisor *supervisor, const struct message *message,
                                   uint32_t *thread)
{
    struct bpf_state *state = supervisor->bpf;
    struct collector *collector = &supervisor->session->collector;
    if (message->thread && message->flags & FLAG_HELD_BACK)
        kill((pid_t)message->thread, SIGCONT);
    *thread = map_get(&state->strangers, message->thread);
    if (*thread != NO_ID)
        return NULL;
    if (!message->thread)
        TRY(recording_add_gap(collector->recording,
                              "the threads of a pid namespace within ucov's own could not be told "
                              "apart. Use %s",
                              option_names(supervisor->session->options)->ptrace));
    TRY(collector_start_thread(collector, (pid_t)message->thread, NO_ID, NO_ID, thread));
    collector->unfollowed_threads++;
    return map_put(&state->strangers, message->thread, *thread);
}

static struct error *take_hit(struct supervisor *supervisor, const struct message *message,
                              struct probed_module *module, struct counter_id counter)
{
    struct collector *collector = &supervisor->session->collector;
    const struct thread *followed = family_find(supervisor, (pid_t)message->thread);
    uint32_t thread = followed ? followed->id : NO_ID;
    if (thread == NO_ID)
        TRY(find_stranger(supervisor, message, &thread));
    if (message->flags & FLAG_AFTER_LOSS)
        TRY(collector_mark(collector, thread, EVENT_GAP, NO_ID));
    return collector_hit(collector, thread, module, counter.site, counter.outcome,
                         message->address);
}

/* Where the process has a page of its own, because it was written, the copy's byte is not seen. */
static void disarm_in_process(struct supervisor *supervisor, const struct message *message,
                              const struct probed_module *module, uint32_t site)
{
    pid_t tid = (pid_t)message->thread;
    struct thread *thread = family_find(supervisor, tid);
    AUTO_CLOSE int descriptor = thread || !tid ? -1 : memory_open(tid);
    if (!thread) {
        if (descriptor >= 0)
            sites_disarm_late((struct memory){descriptor, tid}, module, site, message->address);
        return;
    }
    const struct placement *placement = space_placement_at(thread_space(thread), message->address);
    if (!placement || placement->module != module || placement->is_suspect ||
        thread_space(thread)->is_closed ||
        sites_disarm_late(thread_memory(thread), module, site, message->address) ||
        !session_retires(supervisor->session))
        return;
    /* Some kernels let a tracer write to code only through a thread that is stopped. */
    thread->must_disarm = true;
    stops_interrupt(thread);
}

static struct error *take_request(struct supervisor *supervisor, const struct message *message,
                                  struct probed_module *module, uint32_t site)
{
    const struct bpf_state *state = supervisor->bpf;
    if (!site_is_settled(&module->plan->sites.items[site], module->tally.hits[site]))
        return NULL;
    if (!session_retires(supervisor->session) || module->site_flags[site] & SITE_RETIRED)
        disarm_in_process(supervisor, message, module, site);
    if (!session_retires(supervisor->session))
        return NULL;
    size_t offset = module_site_offset(module, site);
    state->modules.items[module->id].copy.bytes[offset] = module->binary->bytes[offset];
    return module_retire_site(module, site);
}

/* After a loss, only the counters themselves tell which have left 0. */
static struct error *list_all_counters(struct session *session)
{
    session->collector.fresh.count = 0;
    ARRAY_FOR(module, session->modules.list)
        for (uint32_t site = 0; site < (*module)->plan->sites.count; site++)
            for (uint32_t outcome = 0; outcome < OUTCOMES; outcome++)
                if ((*module)->tally.hits[site][outcome])
                    TRY(ARRAY_PUSH(session->collector.fresh,
                                   (struct counter_id){(*module)->id, site, outcome}));
    return NULL;
}

struct error *bpf_take_messages(struct supervisor *supervisor)
{
    struct bpf_state *state = supervisor->bpf;
    struct session *session = supervisor->session;
    struct ring *ring = &state->channel.ring;
    unsigned long end = ring_end(ring);
    for (const struct message *message; (message = ring_peek(ring, end)); ring_pop(ring)) {
        struct probed_module *module = session->modules.list.items[message->module];
        struct counter_id counter = {
            .module = message->module,
            .site = message->counter - state->modules.items[message->module].first_counter,
            .outcome = message->flags & FLAG_TAKEN ? OUTCOME_TAKEN : OUTCOME_PLAIN,
        };
        TRY(message->kind == MESSAGE_HIT ? take_hit(supervisor, message, module, counter)
            : message->kind == MESSAGE_REQUEST
                ? take_request(supervisor, message, module, counter.site)
                : ARRAY_PUSH(session->collector.fresh, counter));
    }
    uint64_t losses = __atomic_load_n(&state->channel.state->lost_messages, __ATOMIC_ACQUIRE);
    if (!session->collector.lists_hits || losses == state->known_losses)
        return NULL;
    state->known_losses = losses;
    return list_all_counters(session);
}

/*
 * The kernel puts a thread back on a probed instruction that faults, or whose step a fatal signal
 * cuts short, after the probe has fired.
 */
bool bpf_has_fired(const struct supervisor *supervisor, const struct thread *thread, bool is_fault,
                   struct registers *registers)
{
    const struct bpf_state *state = supervisor->bpf;
    const struct placement *placement =
        space_placement_at(thread_space(thread), registers_pointer(registers));
    if (!state->settings.notes_last_probe || !placement || placement->engine != &bpf_engine)
        return false;
    struct last_probe last;
    if (bpf_map_lookup_elem(state->channel.threads_map, &thread->tid, &last) < 0)
        return is_fault;
    return last.pointer == registers_pointer(registers) &&
           last.digest == DIGEST_REGISTERS(&registers->values) && (is_fault || !last.is_emulated);
}

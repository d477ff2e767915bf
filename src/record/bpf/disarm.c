/* Chooses between a write to the target and a smaller link. */
#include "record/bpf/disarm.h"

void disarmer_release(struct disarmer *disarmer)
{
    for (unsigned slot = 0; slot < OPEN_MEMORIES; slot++)
        memory_close(&disarmer->open[slot].memory);
}

static const struct memory *find_memory(struct disarmer *disarmer, const struct tree *tree,
                                        uint32_t process, const struct probes *probes)
{
    const struct tree_process *target = &tree->processes.items[process];
    __auto_type chosen = disarmer->open;
    for (__auto_type slot = disarmer->open; slot < disarmer->open + OPEN_MEMORIES; slot++) {
        if (slot->memory.probes == probes && slot->process == process &&
            slot->execs == target->execs) {
            slot->last_use = ++disarmer->clock;
            return &slot->memory;
        }
        if (slot->last_use < chosen->last_use)
            chosen = slot;
    }
    memory_close(&chosen->memory);
    memory_open(&chosen->memory, probes, target->pid, false);
    chosen->process = process;
    chosen->execs = target->execs;
    chosen->last_use = ++disarmer->clock;
    return &chosen->memory;
}

/* Children that the ancestors fork later then start without the breakpoint. */
static void restore_in_ancestors(struct disarmer *disarmer, const struct tree *tree,
                                 uint32_t process, const struct probes *probes, uint32_t site)
{
    const struct collector *collector = &tree->session->collector;
    for (unsigned depth = 1; depth < OPEN_MEMORIES / 2; depth++) {
        process = tree->processes.items[process].parent;
        if (process == NO_ID)
            return;
        if (collector->processes.items[process].live_threads &&
            memory_restore(find_memory(disarmer, tree, process, probes), site) != RESTORE_DONE)
            return;
    }
}

static struct error *serve(struct disarmer *disarmer, struct tree *tree,
                           const struct site_message *request)
{
    struct probes *probes = tree->arming->armed.items[request->module].probes;
    const struct probed_module *module = probes->module;
    const struct site *site = &module->plan->sites.items[request->site];
    const uint64_t *hits = module->tally.hits[request->site];
    if (!site_is_settled(site, hits))
        return NULL;

    enum restoration restoration = RESTORE_IMPOSSIBLE;
    uint32_t process = map_get(&tree->process_of_pid, (uint64_t)request->pid);
    if (process != NO_ID) {
        const struct memory *memory = find_memory(disarmer, tree, process, probes);
        if (memory->bias + site->address == request->pointer)
            restoration = memory_restore(memory, request->site);
        if (restoration == RESTORE_DONE)
            restore_in_ancestors(disarmer, tree, process, probes, request->site);
    }
    /* Every exec brings the breakpoint back, and only a smaller link ends that. */
    bool is_again = restoration == RESTORE_DONE && probes->was_restored[request->site];
    probes->was_restored[request->site] |= restoration == RESTORE_DONE;
    if (restoration == RESTORE_IMPOSSIBLE || is_again)
        return probes_note_waste(probes, request->site, REQUEST_INTERVAL);
    return NULL;
}

static void free_unfollowed(struct tree *tree)
{
    ARRAY_FOR(pid, tree->unfollowed) {
        ARRAY_FOR(armed, tree->arming->armed) {
            CLEANUP(memory_close) struct memory memory;
            memory_open(&memory, armed->probes, (pid_t)*pid, false);
            memory_restore_all(&memory);
        }
    }
    tree->unfollowed.count = 0;
}

struct error *disarmer_serve(struct disarmer *disarmer, struct tree *tree)
{
    free_unfollowed(tree);
    struct ring *ring = &tree->channel->requests;
    unsigned long end = ring_end(ring);
    for (const struct site_message *request; (request = ring_peek(ring, end)); ring_pop(ring))
        TRY(serve(disarmer, tree, request));
    return NULL;
}

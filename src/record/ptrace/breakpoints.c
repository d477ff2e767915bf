/*
 * Only the space of a stopped thread is written to, so it cannot exec meanwhile, and a byte is
 * changed only if it is what the file has, or a breakpoint.
 */
#include "record/ptrace/breakpoints.h"

#include <string.h>

enum {
    PAGE = 4096,
    /* More sites than this are removed by rewriting their pages. */
    ONE_BY_ONE_MAX = 128,
};

static const uint8_t *site_bytes(const struct probed_module *module, uint32_t site,
                                 size_t *available)
{
    return binary_bytes_at(module->binary, module->plan->sites.items[site].address, available);
}

const uint8_t *site_decode(const struct probed_module *module, uint32_t site, uint64_t bias,
                           struct instruction *instruction)
{
    size_t available = 0;
    const uint8_t *bytes = site_bytes(module, site, &available);
    uint64_t pointer = module->plan->sites.items[site].address + bias;
    if (!bytes || !instruction_decode(bytes, available, pointer, instruction))
        *instruction = (struct instruction){.address = pointer, .size = 1, .end = END_STOP};
    return bytes;
}

static bool is_covered(const struct probed_module *module, uint32_t site)
{
    return module->tally.hits[site][OUTCOME_PLAIN] || module->tally.hits[site][OUTCOME_TAKEN];
}

static uint32_t covered_count(const struct tracer *tracer, const struct probed_module *module)
{
    return module->id < tracer->covered.count ? tracer->covered.items[module->id].count : 0;
}

/* Writes each run of pages that changed. The others stay shared with the file. */
static struct error *write_pages(pid_t tid, const struct placement *placement, const uint8_t *code,
                                 const bool *has_changed)
{
    uint64_t base = placement->start / PAGE * PAGE;
    for (uint64_t start = placement->start, end; start < placement->end; start = end) {
        bool is_changed = has_changed[(start - base) / PAGE];
        end = start / PAGE * PAGE;
        while (end < placement->end && has_changed[(end - base) / PAGE] == is_changed)
            end += PAGE;
        end = end < placement->end ? end : placement->end;
        if (is_changed)
            TRY(tracee_write(tid, start, code + (start - placement->start), end - start));
    }
    return NULL;
}

/* Makes the placement have exactly the breakpoints that it should; none unless `is_armed`. */
static struct error *rewrite(const struct tracer *tracer, const struct thread *thread,
                             struct placement *placement, bool is_armed)
{
    struct probed_module *module = placement->module;
    size_t size = placement->end - placement->start, available = 0;
    const uint8_t *file =
        binary_bytes_at(module->binary, placement->start - placement->bias, &available);
    AUTO_FREE uint8_t *code = NULL;
    AUTO_FREE bool *has_changed = NULL;
    TRY(ALLOCATE(code, size));
    TRY(ALLOCATE(has_changed, size / PAGE + 2));
    TRY(tracee_read(thread->tid, placement->start, code, size));

    for (uint32_t site = 0; site < module->plan->sites.count; site++) {
        uint64_t pointer = module->plan->sites.items[site].address + placement->bias;
        uint64_t offset = pointer - placement->start;
        if (offset >= size || offset >= available)
            continue;
        bool is_wanted = is_armed && !(tracer_disarms(tracer) && is_covered(module, site));
        bool is_hook = is_armed && pointer == thread_space(thread)->hook;
        uint8_t byte = is_wanted || is_hook ? BREAKPOINT_BYTE : file[offset];
        if (code[offset] != file[offset] && code[offset] != BREAKPOINT_BYTE) {
            module->tally.is_unarmed[site] |= is_wanted;
        } else if (code[offset] != byte) {
            code[offset] = byte;
            has_changed[pointer / PAGE - placement->start / PAGE] = true;
        }
    }
    placement->disarmed = covered_count(tracer, module);
    return write_pages(thread->tid, placement, code, has_changed);
}

struct error *breakpoints_plant(struct tracer *tracer, const struct thread *thread,
                                struct placement *placement)
{
    return rewrite(tracer, thread, placement, true);
}

static struct error *restore(pid_t tid, uint64_t pointer, uint8_t original)
{
    return tracee_replace_byte(tid, pointer, BREAKPOINT_BYTE, original);
}

struct error *breakpoints_remove(const struct thread *thread, const struct placement *placement,
                                 uint32_t site)
{
    uint64_t pointer = placement->module->plan->sites.items[site].address + placement->bias;
    size_t available;
    const uint8_t *bytes = site_bytes(placement->module, site, &available);
    if (!bytes || pointer < placement->start || pointer >= placement->end ||
        pointer == thread_space(thread)->hook)
        return NULL;
    return restore(thread->tid, pointer, *bytes);
}

struct error *breakpoints_retire(struct tracer *tracer, struct placement *placement, uint32_t site)
{
    const struct probed_module *module = placement->module;
    if (is_covered(module, site))
        return NULL;
    while (tracer->covered.count <= module->id)
        TRY(ARRAY_PUSH(tracer->covered, (id_array){0}));
    TRY(ARRAY_PUSH(tracer->covered.items[module->id], site));
    placement->disarmed += placement->disarmed + 1 == covered_count(tracer, module);
    return NULL;
}

struct error *breakpoints_catch_up(struct tracer *tracer, const struct thread *thread)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(placement, space->placements) {
        uint32_t count = covered_count(tracer, placement->module);
        if (placement->is_doomed || space->is_cleared)
            continue;
        if (count - placement->disarmed > ONE_BY_ONE_MAX)
            TRY(rewrite(tracer, thread, placement, true));
        while (placement->disarmed < count)
            TRY(breakpoints_remove(
                thread, placement,
                tracer->covered.items[placement->module->id].items[placement->disarmed++]));
    }
    return NULL;
}

struct error *breakpoints_clear(struct tracer *tracer, const struct thread *thread)
{
    struct space *space = thread_space(thread);
    if (space->is_cleared)
        return NULL;
    if (space->hook)
        error_discard(restore(thread->tid, space->hook, space->hook_byte));
    /* A placement that cannot be read has just been unmapped. The rest must be cleared anyway. */
    ARRAY_FOR(placement, space->placements)
        error_discard(rewrite(tracer, thread, placement, false));
    /* A thread that dies meanwhile leaves the work to the next that stops. */
    siginfo_t information;
    TRY(tracee_get_signal(thread->tid, &information));
    space->is_cleared = true;
    return NULL;
}

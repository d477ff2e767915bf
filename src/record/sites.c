/* Changes single bytes, or rewrites the pages that differ. */
#include "record/sites.h"

#include <string.h>
#include <sys/param.h>

#include "record/engine.h"

enum {
    /* More sites than this are disarmed by rewriting their pages. */
    ONE_BY_ONE_MAX = 128,
    CONTEXT_SIZE = 16,
};

/* Whether the bytes are the file's, but for breakpoints. */
static bool is_original(const uint8_t *code, const uint8_t *file, size_t size)
{
    for (size_t at = 0; at + BREAKPOINT_SIZE <= size; at += BREAKPOINT_SIZE)
        if (code_unit_at(code + at) != code_unit_at(file + at) &&
            !machine_is_trap(code_unit_at(code + at)))
            return false;
    return true;
}

/* A probe runs the instruction as the file has it. */
static bool is_intact(const struct probed_module *module, uint32_t site, const uint8_t *code,
                      const uint8_t *file, size_t size)
{
    if (memcmp(code, file, MIN(size, INSTRUCTION_MAX_SIZE)) == 0)
        return true;
    struct instruction instruction;
    module_decode_site(module, site, 0, &instruction);
    return is_original(code, file, MIN(size, instruction.size));
}

void sites_mark(struct probed_module *module, uint64_t start, uint8_t *code, size_t size,
                bool is_armed)
{
    size_t available = 0;
    const uint8_t *file = binary_bytes_at(module->binary, start, &available);
    size = MIN(size, available);
    for (uint32_t site = 0; site < module->plan->sites.count; site++) {
        uint64_t offset = module->plan->sites.items[site].address - start;
        if (offset >= size || size - offset < BREAKPOINT_SIZE ||
            module->site_flags[site] & SITE_HOOKED)
            continue;
        bool is_wanted = is_armed && !(module->site_flags[site] & SITE_RETIRED) &&
                         !module->tally.is_unarmed[site];
        if (is_wanted && !is_intact(module, site, code + offset, file + offset, size - offset)) {
            module->tally.is_unarmed[site] = true;
            is_wanted = false;
        }
        if (is_wanted || code_unit_at(code + offset) == BREAKPOINT)
            code_unit_put(code + offset, is_wanted ? BREAKPOINT : code_unit_at(file + offset));
    }
}

struct error *sites_update(struct memory memory, uint64_t start, const uint8_t *present,
                           uint8_t *wanted, size_t size)
{
    CLEANUP(mappings_free) struct mappings mappings = {0};
    TRY(mappings_read(memory.tid ?: getpid(), &mappings));
    ARRAY_FOR(mapping, mappings.list) {
        uint64_t first = MAX(mapping->start, start), end = MIN(mapping->end, start + size);
        if (first < end && !mapping->inode && !mapping->is_executable)
            memcpy(wanted + (first - start), present + (first - start), end - first);
    }
    return memory_update(memory, start, present, wanted, size);
}

struct error *sites_write(struct memory memory, struct placement *placement, bool is_armed)
{
    size_t size = placement->end - placement->start;
    AUTO_FREE uint8_t *present = malloc(2 * size);
    if (!present)
        return error_no_memory();
    TRY(memory_read(memory, placement->start, present, size));
    uint8_t *wanted = memcpy(present + size, present, size);
    sites_mark(placement->module, placement->start - placement->bias, wanted, size, is_armed);
    placement->retired = placement->module->retired.count;
    /* The call that mapped such memory may have gone unseen. */
    return placement->may_hold_data || !is_armed
               ? sites_update(memory, placement->start, present, wanted, size)
               : memory_update(memory, placement->start, present, wanted, size);
}

void sites_find_patched(struct memory memory, const struct placement *placement)
{
    size_t size = placement->end - placement->start;
    AUTO_FREE uint8_t *code = malloc(size);
    if (code && !error_discard(memory_read(memory, placement->start, code, size)))
        sites_mark(placement->module, placement->start - placement->bias, code, size, true);
}

bool sites_has_foreign_breakpoint(struct memory memory, const struct placement *placement)
{
    size_t size = placement->end - placement->start, available = 0;
    const uint8_t *file =
        binary_bytes_at(placement->module->binary, placement->start - placement->bias, &available);
    AUTO_FREE uint8_t *code = malloc(size);
    if (!code || error_discard(memory_read(memory, placement->start, code, size)))
        return false;
    /* Relocations and a program's data change several bytes in a row, and a breakpoint one. */
    size = MIN(size, available);
    for (size_t at = BREAKPOINT_SIZE; at + BREAKPOINT_SIZE < size; at += BREAKPOINT_SIZE)
        if (code_unit_at(code + at) != code_unit_at(file + at) &&
            is_original(code + at - BREAKPOINT_SIZE, file + at - BREAKPOINT_SIZE,
                        3 * BREAKPOINT_SIZE))
            return true;
    return false;
}

static struct error *swap_unit(struct memory memory, const struct placement *placement,
                               uint32_t site, bool arms)
{
    const struct probed_module *module = placement->module;
    uint64_t pointer = module->plan->sites.items[site].address + placement->bias;
    size_t available;
    const uint8_t *original = module_site_bytes(module, site, &available);
    if (!original || !placement_overlaps(placement, pointer, pointer + 1) ||
        module->site_flags[site] & SITE_HOOKED || (arms && module->tally.is_unarmed[site]))
        return NULL;
    code_unit present, wanted = arms ? BREAKPOINT : code_unit_at(original);
    TRY(memory_read(memory, pointer, &present, sizeof(present)));
    if (present != (arms ? code_unit_at(original) : BREAKPOINT))
        return NULL;
    return placement->may_hold_data ? sites_update(memory, pointer, (uint8_t *)&present,
                                                   (uint8_t *)&wanted, sizeof(wanted))
                                    : memory_write(memory, pointer, &wanted, sizeof(wanted));
}

struct error *sites_disarm(struct memory memory, const struct placement *placement, uint32_t site)
{
    return swap_unit(memory, placement, site, false);
}

struct error *sites_rearm(struct memory memory, const struct placement *placement, uint32_t site)
{
    return swap_unit(memory, placement, site, true);
}

bool sites_disarm_late(struct memory memory, const struct probed_module *module, uint32_t site,
                       uint64_t pointer)
{
    size_t available, page = (size_t)getpagesize();
    const uint8_t *original = module_site_bytes(module, site, &available);
    uint8_t code[CONTEXT_SIZE];
    size_t size = MIN(MIN(available, sizeof(code)), page - pointer % page);
    if (size < BREAKPOINT_SIZE || error_discard(memory_read(memory, pointer, code, size)))
        return false;
    return code_unit_at(code) != BREAKPOINT ||
           (is_original(code, original, size) &&
            !error_discard(memory_write(memory, pointer, original, BREAKPOINT_SIZE)));
}

struct error *sites_catch_up(const struct thread *thread)
{
    struct space *space = thread_space(thread);
    ARRAY_FOR(placement, space->placements) {
        if (!placement_has_probes(placement) || placement->is_suspect || space->is_cleared)
            continue;
        const id_array *retired = &placement->module->retired;
        if (retired->count - placement->retired > ONE_BY_ONE_MAX)
            TRY(sites_write(thread_memory(thread), placement, true));
        while (placement->retired < retired->count)
            TRY(sites_disarm(thread_memory(thread), placement,
                             retired->items[placement->retired++]));
    }
    return NULL;
}

/* Finds the module, and whether its probes or its detours count the thread. */
#include "record/places.h"

#include "record/detour/detours.h"
#include "record/space.h"

static bool follows_system_instruction(const struct graph *graph, uint64_t address)
{
    uint32_t id = graph_block_containing(graph, address - 1);
    const struct block *block = id == NO_ID ? NULL : &graph->blocks.items[id];
    return block && block->end == END_SYSTEM && block->address + block->size == address;
}

struct place place_of(const struct thread *thread, const struct registers *registers,
                      bool was_in_kernel)
{
    struct place place = {
        .pointer = registers_pointer(registers),
        .stack = registers_stack(registers),
        .is_in_system = was_in_kernel,
    };
    const struct space *space = thread_space(thread);
    const struct placement *placement = space_placement_at(space, place.pointer);
    if (!placement && was_in_kernel)
        placement = space_placement_at(space, place.pointer - 1);
    if (!placement || !(detours_hold(thread, placement) ||
                        (placement_has_probes(placement) && !space->is_closed)))
        return place;
    place.module = placement->module;
    place.address = place.pointer - placement->bias;
    place.is_in_system &= follows_system_instruction(place.module->plan->graph, place.address);
    place.is_detoured = detours_hold(thread, placement);
    return place;
}

bool place_starts_block(const struct place *place)
{
    return place->module && graph_block_at(place->module->plan->graph, place->address) != NO_ID;
}

struct place place_locate(const struct supervisor *supervisor, const struct engine *engine,
                          const struct thread *thread, bool is_fault, bool has_trapped,
                          struct registers *registers)
{
    uint64_t pointer = registers_pointer(registers);
    bool has_fired = false;
    FOR_OPEN_ENGINES(asked, supervisor)
        if (!has_fired && (!engine || asked == engine))
            has_fired = asked->locate(supervisor, thread, is_fault, registers);
    struct place place = place_of(thread, registers, has_trapped || registers_call(registers) >= 0);
    place.is_fault = is_fault;
    place.has_fired = has_fired;
    if (!place.is_detoured || place.is_in_system)
        return place;
    const struct placement *placement = space_placement_at(thread_space(thread), pointer);
    place.is_astray = placement && placement->image && detours_have_moved(placement, pointer);
    place.is_before_block = !is_fault && !has_fired && place_starts_block(&place);
    return place;
}

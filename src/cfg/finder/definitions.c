/* A breadth-first search through the predecessors that the descent has found so far. */
#include "cfg/finder/definitions.h"

#include "base/map.h"

enum {
    GUARD_DISTANCE = 12, /* instructions */
    /* Compilers give a table's base one value, so the search need not go far beyond the first. */
    BUDGET_AFTER_FIND = 1024,
};

/* The place is followed to just before this instruction. */
struct step {
    uint32_t position;
    int32_t stack_shift; /* how much higher the stack pointer is there than at the start */
};

struct search {
    const struct code *code;
    struct operand place;
    struct definitions *found;
    ARRAY(struct step) steps;
    struct map visited;
    uint32_t budget, passed;
};

static bool is_same_place(const struct operand *left, const struct operand *right)
{
    if (left->kind != right->kind || left->base != right->base || !left->size || !right->size)
        return false;
    return left->kind == OPERAND_REGISTER ||
           (left->kind == OPERAND_MEMORY && left->offset == right->offset &&
            left->index == right->index && left->scale == right->scale);
}

static bool writes_second(const struct effect *effect, const struct operand *place)
{
    if (!effect->is_pair)
        return false;
    struct effect second = *effect;
    effect_take_second(&second);
    return is_same_place(&second.destination, place);
}

static bool writes(const struct effect *effect, const struct operand *place)
{
    if (place->kind == OPERAND_REGISTER)
        return effect->written >> place->base & 1;
    return effect->operation != OPERATION_COMPARE &&
           (is_same_place(&effect->destination, place) || writes_second(effect, place));
}

static bool moves_address(const struct effect *effect, const struct operand *place)
{
    return place->kind == OPERAND_MEMORY &&
           (effect->written & (1ULL << place->base | 1ULL << place->index));
}

static bool is_copy(const struct effect *effect)
{
    return (effect->operation == OPERATION_MOVE || effect->operation == OPERATION_MOVE_SIGNED) &&
           !effect->is_pair;
}

static bool step_back(const struct code *code, uint32_t *position, struct effect *effect)
{
    *position = code_falls_from(code, *position);
    return *position != NO_ID && code_plain_effect(code, *position, effect);
}

/* Whether one of the two was copied from the other shortly before `position`. */
static bool are_copies(const struct code *code, uint32_t position, const struct operand *one,
                       const struct operand *other)
{
    struct effect effect;
    for (unsigned count = 0; count < GUARD_DISTANCE && step_back(code, &position, &effect);
         count++) {
        if (writes(&effect, one))
            return is_copy(&effect) && is_same_place(&effect.source, other);
        if (writes(&effect, other))
            return is_copy(&effect) && is_same_place(&effect.source, one);
        if (moves_address(&effect, one) || moves_address(&effect, other))
            break;
    }
    return false;
}

/* The bound that leaving the branch at `position` that way proves for `place`, or 0. */
static uint64_t guard_bound(const struct code *code, uint32_t position, uint8_t condition,
                            bool is_taken, struct operand place)
{
    unsigned slack;
    struct effect effect;
    if (!code->architecture->branch_bounds(condition, is_taken, &slack))
        return 0;
    for (unsigned count = 0;; count++) {
        if (count == GUARD_DISTANCE || !step_back(code, &position, &effect))
            return 0;
        if (!effect.keeps_flags)
            break;
        if (writes(&effect, &place) ? !is_copy(&effect) : moves_address(&effect, &place))
            return 0;
        if (writes(&effect, &place))
            place = effect.source;
    }
    /* Without optimisation, clang subtracts from a copy instead of comparing. */
    bool is_direct = is_same_place(&effect.left, &place);
    if (effect.source.kind != OPERAND_CONSTANT ||
        !(effect.operation == OPERATION_COMPARE || (effect.operation == OPERATION_SUBTRACT &&
                                                    !is_same_place(&effect.destination, &place))) ||
        !(is_direct || are_copies(code, position, &effect.left, &place)))
        return 0;
    uint64_t limit =
        effect.left.size == 1 ? effect.source.offset & UINT8_MAX : effect.source.offset;
    return limit < UINT32_MAX ? limit + slack : 0;
}

static void add_writer(struct search *search, struct definition writer)
{
    struct definitions *found = search->found;
    for (uint32_t index = 0; index < found->writer_count; index++)
        if (found->writers[index].position == writer.position)
            return;
    if (found->writer_count == DEFINITION_LIMIT)
        found->has_unknown = true;
    else
        found->writers[found->writer_count++] = writer;
    if (search->budget > BUDGET_AFTER_FIND)
        search->budget = BUDGET_AFTER_FIND;
}

/*
 * Compilers keep values in any register across calls whose callee they know, so a register that is
 * read after a call is taken to have survived it, unless it is the result.
 */
static bool survives_call(struct search *search, const struct operand *place)
{
    const struct register_roles *roles = &search->code->architecture->registers;
    bool is_register = place->kind == OPERAND_REGISTER;
    bool survives = is_register ? place->base != roles->result : operand_is_on_stack(place);
    search->found->has_unknown |= !survives || (is_register && place->base == roles->second_result);
    return survives;
}

/* Moves `step` back over the instruction at `source`. Returns false if the path ends there. */
static bool cross(struct search *search, uint32_t source, bool is_taken, struct step *step)
{
    const struct code *code = search->code;
    struct operand place = search->place;
    struct instruction instruction;
    struct effect effect;
    if (!search->budget || !code_plain_effect(code, source, &effect)) {
        search->found->has_unknown = true;
        return false;
    }
    search->budget--;
    search->passed++;
    if (place.kind == OPERAND_MEMORY && place.base == REGISTER_STACK)
        place.offset -= (uint64_t)(int64_t)step->stack_shift;
    if ((code->shapes[source] & SHAPE_NOTABLE) && code_decode(code, source, &instruction)) {
        uint64_t bound = instruction.end == END_BRANCH
                             ? guard_bound(code, source, instruction.condition, is_taken, place)
                             : 0;
        if (bound > search->found->bound)
            search->found->bound = bound;
        if (bound || (block_end_resumes(instruction.end) && !survives_call(search, &place)))
            return false;
    }
    if (writes(&effect, &place)) {
        add_writer(search, (struct definition){source, writes_second(&effect, &place)});
        return false;
    }
    if (moves_address(&effect, &place)) {
        search->found->has_unknown = true;
        return false;
    }
    *step = (struct step){source,
                          (int32_t)((uint32_t)step->stack_shift - (uint32_t)effect.stack_change)};
    return true;
}

/* Running out of memory only makes the answer less precise. */
static void queue(struct search *search, uint32_t source, bool is_taken, struct step step)
{
    if (cross(search, source, is_taken, &step) && error_discard(ARRAY_PUSH(search->steps, step)))
        search->found->has_unknown = true;
}

static void follow(struct search *search, struct step step)
{
    const struct code *code = search->code;
    while (!(code->marks[step.position] & MARK_LEADER))
        if (!cross(search, code_falls_from(code, step.position), false, &step))
            return;
    uint32_t leader = step.position;
    unsigned marks = code->marks[leader];
    if (map_get(&search->visited, leader) != NO_ID)
        return;
    if ((marks & MARK_CALLED) || error_discard(map_put(&search->visited, leader, 0))) {
        search->found->has_unknown = true;
        return;
    }
    uint32_t previous = code_falls_from(code, leader), id = code->first_links[leader];
    if ((previous == NO_ID && !id) ||
        (marks & MARK_ENTRY && marks & MARK_POINTED_AT && !(marks & MARK_TABLE_TARGET)))
        search->found->has_unknown = true;
    if (previous != NO_ID)
        queue(search, previous, false, step);
    for (; id && search->budget; id = code->links.items[id].next)
        queue(search, code->links.items[id].source, true, step);
}

void definitions_find(const struct finder *finder, const struct operand *place, uint32_t position,
                      uint32_t *budget, struct definitions *found)
{
    *found = (struct definitions){0};
    struct search search = {&finder->code, *place, found, .budget = *budget};
    follow(&search, (struct step){position, 0});
    for (uint32_t index = 0; index < search.steps.count && search.budget; index++)
        follow(&search, search.steps.items[index]);
    found->has_unknown |= !search.budget || (!found->writer_count && !found->bound);
    *budget -= search.passed;
    free(search.steps.items);
    map_free(&search.visited);
}

/* Addresses of code that instructions and data hold. Some are those of data among the code. */
#include "cfg/finder/trial.h"

enum {
    USE_DISTANCE = 24 /* instructions */
};

struct error *pointers_add(struct finder *finder, uint64_t address, enum pointer_kind kind)
{
    uint32_t position = code_position(&finder->code, address);
    if (position == NO_ID)
        return NULL;
    finder->code.marks[position] |= MARK_POINTED_AT;
    if (finder->code.marks[position] & MARK_REGION)
        return NULL;
    return ARRAY_PUSH(finder->pointers, (struct pointer){position, kind});
}

static bool addresses_memory(const struct operand *operand, unsigned number)
{
    return operand->kind == OPERAND_MEMORY && (operand->base == number || operand->index == number);
}

enum use {
    USE_UNKNOWN,
    USE_AS_DATA,
    USE_SAVED,
    USE_AS_BASE, /* of the distances in a jump table */
};

static bool is_jumped_to(const struct code *code, uint32_t position, unsigned number)
{
    struct instruction instruction;
    struct effect effect;
    for (unsigned count = 0; count < USE_DISTANCE && code_decode(code, position, &instruction) &&
                             code_effect(code, position, &effect);
         count++, position += instruction.size)
        if (instruction.end != END_FALL || effect.written >> number & 1)
            return instruction.end == END_INDIRECT_JUMP && effect.source.base == number;
    return false;
}

/* What the instructions after `position` first do with the address in a register. */
static enum use use_of(struct code *code, uint32_t position, unsigned number)
{
    struct instruction instruction;
    struct effect effect;
    for (unsigned count = 0; count < USE_DISTANCE; count++, position += instruction.size) {
        if (!code_decode(code, position, &instruction) || !code_effect(code, position, &effect))
            break;
        if (effect.operation == OPERATION_ADDRESS && effect.source.index_size &&
            effect.source.base == number &&
            is_jumped_to(code, position + instruction.size, effect.destination.base))
            return USE_AS_BASE;
        if (addresses_memory(&effect.destination, number) ||
            (effect.operation != OPERATION_ADDRESS && addresses_memory(&effect.source, number)))
            return USE_AS_DATA;
        if (effect.operation == OPERATION_MOVE && effect.destination.kind == OPERAND_MEMORY &&
            effect.source.kind == OPERAND_REGISTER && effect.source.base == number)
            return USE_SAVED;
        bool moves_along =
            (effect.operation == OPERATION_ADD || effect.operation == OPERATION_SUBTRACT) &&
            effect.left.base == effect.destination.base;
        if ((effect.written >> number & 1 && !moves_along) ||
            (instruction.end != END_FALL && instruction.end != END_BRANCH))
            break;
    }
    return USE_UNKNOWN;
}

/* Where instructions are aligned, any word of a constant could pass for one. */
static void mark_read(struct code *code, uint64_t address, unsigned size)
{
    code_mark_bytes(code, address, code->unit > 1 && size ? size : 1, MARK_READ);
}

struct error *pointers_note_instruction(struct finder *finder, uint32_t position,
                                        const struct instruction *instruction)
{
    struct code *code = &finder->code;
    struct effect effect;
    if (instruction->exclusive || !code_effect(code, position, &effect))
        return NULL;
    bool is_constant = effect.source.kind == OPERAND_CONSTANT;
    uint64_t address = effect.source.offset;
    if (effect.destination.kind == OPERAND_MEMORY && effect.destination.base == REGISTER_NONE)
        mark_read(code, effect.destination.offset, effect.destination.size);
    if (effect.source.kind == OPERAND_MEMORY && effect.operation != OPERATION_ADDRESS) {
        mark_read(code, address, effect.source.size);
        return NULL;
    }
    if (is_constant ? !code->has_fixed_address : effect.operation != OPERATION_ADDRESS)
        return NULL;
    enum use use = effect.destination.kind == OPERAND_REGISTER
                       ? use_of(code, position + instruction->size, effect.destination.base)
                       : USE_SAVED;
    if (use == USE_AS_BASE)
        return NULL;
    uint32_t target = code_position(code, address);
    if (use == USE_AS_DATA && target != NO_ID) {
        /* A number that only looks like an address must not hide a function. */
        if (!is_constant || !(code->marks[target] & MARK_SWEPT))
            mark_read(code, address, 1);
        return NULL;
    }
    if (effect.destination.kind == OPERAND_REGISTER)
        TRY(callbacks_note_address(finder, position, address, effect.destination.base));
    const struct region *region = region_at(finder, position);
    if (use == USE_SAVED && region && region == region_at(finder, target))
        return pointers_add(finder, address, POINTER_SAVED);
    return pointers_add(finder, address,
                        instruction->has_data && !is_constant ? POINTER_CERTAIN : POINTER_GUESSED);
}

/* Outside regions, a function starts where nothing but padding or a call precedes the place. */
static bool can_start_function(const struct code *code, uint32_t position)
{
    uint32_t previous = code_falls_from(code, position);
    struct instruction instruction;
    return !(code->marks[position] & MARK_TABLE_TARGET) &&
           (previous == NO_ID || (code_decode(code, previous, &instruction) &&
                                  (instruction.is_nop || block_end_resumes(instruction.end))));
}

/* The instruction is known already, but control may also arrive there through the pointer. */
static bool open_known(struct finder *finder, const struct pointer *pointer)
{
    uint16_t *marks = &finder->code.marks[pointer->position];
    const struct region *region = region_at(finder, pointer->position);
    bool is_believed = pointer->kind != POINTER_GUESSED || (region && region->has_pointer_jump);
    if (!region && can_start_function(&finder->code, pointer->position) &&
        (is_believed ||
         code_may_start_function(&finder->code, code_address(&finder->code, pointer->position))))
        *marks |= MARK_LEADER | MARK_OPEN | MARK_ENTRY;
    else if (is_believed || !region)
        *marks |= MARK_LEADER | MARK_OPEN;
    else
        return false;
    return true;
}

/*
 * In an area that also holds constants, code ends with the last that is known. Aligned data hardly
 * ever reads as a call into the area, so there a callee counts as known.
 */
static bool lies_among_code(const struct finder *finder, uint32_t position)
{
    const struct area *area = code_area(&finder->code, position);
    uint32_t count = ARRAY_COUNT_UP_TO(finder->regions, start, position);
    return !area->holds_data || !finder->regions.count ||
           (count && (count < finder->regions.count ||
                      (finder->code.unit > 1 && position <= finder->last_called)));
}

static struct error *try_unknown(struct finder *finder, const struct pointer *pointer,
                                 bool *is_code)
{
    uint32_t position = pointer->position;
    struct region *region = region_at(finder, position);
    enum trial_result verdict = TRIAL_NOT_CODE;
    if (!region || !region->is_clean || (finder->code.marks[position] & MARK_SWEPT))
        TRY(trial_judge(finder, position, &verdict));
    if (verdict == TRIAL_NOT_CODE)
        return NULL;
    if (region) {
        bool is_label = region->has_pointer_jump || pointer->kind == POINTER_SAVED;
        *is_code = verdict == TRIAL_PROVEN ? is_label || pointer->kind != POINTER_GUESSED
                                           : is_label && trial_fills_gap(finder, position);
        region->has_strays |= *is_code;
    } else if (pointer->kind == POINTER_GUESSED && !gaps_is_boundary(finder, position)) {
        return NULL;
    } else {
        *is_code = verdict == TRIAL_PROVEN ||
                   (lies_among_code(finder, position) && trial_fills_gap(finder, position));
    }
    if (!*is_code)
        return NULL;
    TRY(descent_reach(finder, position, region ? MARK_OPEN : MARK_OPEN | MARK_ENTRY));
    return descent_finish(finder);
}

/* What cannot be settled now stays on the list: code that is found later may settle it. */
struct error *pointers_follow(struct finder *finder)
{
    uint32_t kept = 0;
    for (uint32_t index = 0; index < finder->pointers.count; index++) {
        struct pointer pointer = finder->pointers.items[index];
        unsigned marks = finder->code.marks[pointer.position];
        bool is_settled = false;
        if (marks & MARK_INSTRUCTION)
            is_settled = open_known(finder, &pointer);
        else if (marks & (MARK_INSIDE | MARK_DATA))
            is_settled = true;
        else
            TRY(try_unknown(finder, &pointer, &is_settled));
        if (!is_settled)
            finder->pointers.items[kept++] = pointer;
    }
    finder->pointers.count = kept;
    return NULL;
}

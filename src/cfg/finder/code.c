/* Laying out and decoding the executable bytes. */
#include "cfg/finder/code.h"

#include "binary/sections.h"

enum {
    AREA_MARGIN = 32,
    CODE_SIZE_LIMIT = INT32_MAX,
};

struct error *code_init(struct code *code, const struct binary *binary)
{
    AUTO_FREE extent_array extents = {0};
    TRY(sections_of_code(binary, &extents));
    uint64_t position = AREA_MARGIN;
    ARRAY_FOR(extent, extents) {
        if (position + extent->size > CODE_SIZE_LIMIT)
            return error_new(ERROR_LIMIT, "%s has more than 2 GiB of code", binary->path);
        struct area area = {extent->address, binary_reader_at(binary, extent->address).at,
                            (uint32_t)position, (uint32_t)(position + extent->size), false};
        area.holds_data = area.bytes == binary->bytes;
        TRY(ARRAY_PUSH(code->areas, area));
        position += extent->size + AREA_MARGIN;
    }
    code->size = (uint32_t)position;
    code->architecture = architecture_of(binary->architecture);
    code->unit = binary_abi(binary)->instruction_alignment;
    if (code->architecture->pair_addresses)
        TRY(ALLOCATE(code->paired, code->size / code->unit));
    code->has_fixed_address = !binary->is_position_independent;
    TRY(ALLOCATE(code->marks, code->size));
    TRY(ALLOCATE(code->shapes, code->size));
    TRY(ALLOCATE(code->first_links, code->size));
    array_advise_large(code->marks, code->size * sizeof(*code->marks));
    array_advise_large(code->shapes, code->size);
    array_advise_large(code->first_links, code->size * sizeof(*code->first_links));
    return ARRAY_PUSH(code->links, (struct link){0});
}

void code_free(struct code *code)
{
    free(code->areas.items);
    free(code->marks);
    free(code->shapes);
    free(code->paired);
    free(code->first_links);
    free(code->links.items);
}

static uint64_t paired_at(const struct code *code, uint32_t position)
{
    return code->paired ? code->paired[position / code->unit] : 0;
}

bool code_decode(const struct code *code, uint32_t position, struct instruction *instruction)
{
    const struct area *area = code_area(code, position);
    uint32_t offset = position - area->start;
    if (!code->architecture->decode(area->bytes + offset, area->end - position,
                                    area->address + offset, instruction))
        return false;
    uint64_t paired = paired_at(code, position);
    if (paired) {
        instruction->data = paired;
        instruction->has_data = instruction->is_far = true;
    }
    if (code->has_relocations &&
        (code_marks_of(code, position, instruction->size) & MARK_RELOCATED)) {
        instruction->fit = PROBE_UNSAFE;
        instruction->target = UINT64_MAX;
    }
    return true;
}

bool code_plain_effect(const struct code *code, uint32_t position, struct effect *effect)
{
    const struct area *area = code_area(code, position);
    uint32_t offset = position - area->start;
    return code->architecture->effect(area->bytes + offset, area->end - position,
                                      area->address + offset, effect);
}

bool code_effect(const struct code *code, uint32_t position, struct effect *effect)
{
    if (!code_plain_effect(code, position, effect))
        return false;
    uint64_t paired = paired_at(code, position);
    if (!paired)
        return true;
    struct operand *named =
        effect->destination.kind == OPERAND_MEMORY ? &effect->destination : &effect->source;
    if (effect->operation == OPERATION_ADD || effect->operation == OPERATION_INSERT)
        effect->operation = OPERATION_ADDRESS;
    *named = (struct operand){paired, OPERAND_MEMORY, named->size, REGISTER_NONE,
                              .index = REGISTER_NONE};
    return true;
}

uint8_t code_shape_of(const struct code *code, const struct instruction *instruction)
{
    bool is_notable = instruction->end != END_FALL || instruction->exclusive ||
                      (instruction->has_data && code_position(code, instruction->data) != NO_ID) ||
                      (instruction->absolute && code->has_fixed_address &&
                       code_position(code, instruction->absolute) != NO_ID);
    return (uint8_t)(instruction->size | instruction->fit << SHAPE_FIT_SHIFT |
                     (instruction->is_nop ? SHAPE_NOP : 0) | (is_notable ? SHAPE_NOTABLE : 0));
}

uint8_t code_shape(struct code *code, uint32_t position)
{
    struct instruction instruction;
    if (!code->shapes[position] && code_decode(code, position, &instruction))
        code->shapes[position] = code_shape_of(code, &instruction);
    return code->shapes[position];
}

unsigned code_marks_of(const struct code *code, uint32_t position, uint32_t size)
{
    unsigned marks = 0;
    for (uint32_t index = 0; index < size; index++)
        marks |= code->marks[position + index];
    return marks;
}

void code_mark_bytes(struct code *code, uint64_t address, uint64_t size, enum mark mark)
{
    uint32_t position = code_position(code, address);
    if (position == NO_ID)
        return;
    code->has_relocations |= mark == MARK_RELOCATED;
    for (uint32_t end = code_area(code, position)->end; size && position < end; size--)
        code->marks[position++] |= mark;
}

struct error *code_link(struct code *code, uint32_t source, uint32_t target, enum link_kind kind)
{
    TRY(ARRAY_PUSH(code->links, (struct link){source, code->first_links[target], kind}));
    code->first_links[target] = code->links.count - 1;
    return NULL;
}

static unsigned fill_size(const struct code *code, const struct area *area, uint32_t position)
{
    const uint8_t *bytes = area->bytes + (position - area->start);
    if (*bytes && *bytes != code->architecture->abi->trap_fill)
        return 0;
    uint64_t address = area->address + (position - area->start);
    if (address & (code->unit - 1U) || area->end - position < code->unit)
        return 1;
    for (unsigned index = 1; index < code->unit; index++)
        if (bytes[index] != *bytes)
            return 0;
    return code->unit;
}

unsigned code_fill_size(const struct code *code, uint32_t position)
{
    return fill_size(code, code_area(code, position), position);
}

uint32_t code_skip_padding(const struct code *code, uint32_t position, uint32_t limit)
{
    const struct area *area = code_area(code, position);
    limit = limit < area->end ? limit : area->end;
    while (position < limit &&
           !(code->marks[position] & (MARK_INSTRUCTION | MARK_INSIDE | MARK_REGION))) {
        unsigned fill = fill_size(code, area, position);
        struct instruction instruction;
        if (fill)
            position += fill;
        else if (code->shapes[position] & SHAPE_NOP)
            position = code_next(code, position);
        else if (!code->shapes[position] && code_decode(code, position, &instruction) &&
                 instruction.is_nop)
            position += instruction.size;
        else
            break;
    }
    return position < limit ? position : limit;
}

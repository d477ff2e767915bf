/* Evaluating operands on demand, backwards, in terms of constants, indexes and table entries. */
#include "cfg/finder/slice.h"

#include "binary/sections.h"
#include "cfg/finder/definitions.h"

/* Limits, in instructions passed, keep the cost of a jump constant in a function of any size. */
enum {
    JUMP_BUDGET = 1 << 17,
    BASE_BUDGET = 1 << 15, /* a base may be loaded once, at the top of the function */
    INDEX_BUDGET = 256,    /* a range check is close to its jump */
    EVALUATION_LIMIT = 256,
    DEPTH_LIMIT = 10,
    COUNT_LIMIT = 1 << 24,
};

struct slice {
    const struct finder *finder;
    uint32_t budget, evaluations;
    unsigned depth;
    bool wants_index;
};

static const struct value unknown = {.kind = VALUE_UNKNOWN}, computed = {.kind = VALUE_COMPUTED};

static struct value constant(uint64_t number)
{
    return (struct value){.kind = VALUE_CONSTANT, .base = number};
}

static struct value index_below(uint64_t count, bool is_tested)
{
    return (struct value){.kind = VALUE_INDEX,
                          .stride = 1,
                          .count = count <= COUNT_LIMIT ? (uint32_t)count : 0,
                          .is_tested = is_tested && count <= COUNT_LIMIT};
}

static void widen(struct value *value, const struct value *other)
{
    value->count = !value->count || !other->count ? 0
                   : value->count > other->count  ? value->count
                                                  : other->count;
    value->is_tested &= other->is_tested;
}

static void include(struct values *values, struct value value)
{
    for (struct value *old = values->items; old < values->items + values->count; old++) {
        if (old->kind == value.kind && old->base == value.base && old->table == value.table &&
            old->stride == value.stride && old->entry_size == value.entry_size &&
            old->entry_shift == value.entry_shift && old->is_signed == value.is_signed) {
            widen(old, &value);
            return;
        }
    }
    if (values->count < VALUE_LIMIT)
        values->items[values->count++] = value;
    else
        values->items[VALUE_LIMIT - 1] = unknown;
}

static bool is_constant_memory(const struct binary *binary, uint64_t address)
{
    const struct segment *segment = binary_segment_at(binary, address);
    return segment && (!segment->is_writable || extent_holds(binary->relocated_constants, address));
}

bool slice_read_constant(const struct finder *finder, uint64_t address, uint64_t *result)
{
    const struct relocation *relocation = relocations_at(&finder->relocations, address);
    return is_constant_memory(finder->binary, address) &&
           (relocation ? !relocation->name : finder->code.has_fixed_address) &&
           relocations_read_pointer(&finder->relocations, finder->binary, address, result);
}

bool slice_read_entry(const struct finder *finder, const struct value *value, uint32_t index,
                      uint64_t *result)
{
    uint64_t offset = (uint64_t)value->stride * index, entry = offset;
    if (value->kind == VALUE_ENTRY && value->entry_size == sizeof(entry)) {
        if (!relocations_read_pointer(&finder->relocations, finder->binary, value->table + offset,
                                      &entry))
            return false;
    } else if (value->kind == VALUE_ENTRY) {
        struct reader reader = binary_reader_at(finder->binary, value->table + offset);
        unsigned spare = 64 - 8U * value->entry_size;
        entry = read_unsigned(&reader, value->entry_size);
        if (reader.failed)
            return false;
        if (value->is_signed)
            entry = (uint64_t)((int64_t)(entry << spare) >> spare);
    }
    *result = value->base + (entry << value->entry_shift);
    return true;
}

/* The first of two levels of tables holds indexes into the second. */
static struct value index_from_entries(const struct finder *finder, const struct value *entry)
{
    uint64_t largest = 0, number;
    if (!entry->is_tested || entry->count > UINT16_MAX ||
        !is_constant_memory(finder->binary, entry->table))
        return index_below(entry->entry_size < 4 && !entry->base && !entry->entry_shift
                               ? 1U << 8 * entry->entry_size
                               : 0,
                           false);
    for (uint32_t index = 0; index < entry->count; index++) {
        if (!slice_read_entry(finder, entry, index, &number) || number > COUNT_LIMIT)
            return index_below(0, false);
        largest = number > largest ? number : largest;
    }
    return index_below(largest + 1, true);
}

/* An index that starts at 0 and takes in the value. */
static struct value as_index(const struct finder *finder, const struct value *value)
{
    if (value->kind == VALUE_ENTRY)
        return index_from_entries(finder, value);
    if (value->kind == VALUE_CONSTANT)
        return index_below(value->base + 1, true);
    if (value->kind == VALUE_INDEX && value->count)
        return index_below(value->base + (uint64_t)value->stride * (value->count - 1) + 1,
                           value->is_tested);
    return index_below(0, false);
}

static struct value scaled(const struct finder *finder, struct value value, uint64_t factor)
{
    if (factor == 1)
        return value;
    if (value.kind == VALUE_ENTRY && finder->code.architecture->scales_table_entries &&
        factor == finder->code.unit && !value.base && !value.entry_shift) {
        value.entry_shift = (uint8_t)__builtin_ctzll(factor);
        return value;
    }
    if (value.kind != VALUE_CONSTANT && value.kind != VALUE_INDEX)
        value = as_index(finder, &value);
    if (factor > COUNT_LIMIT || value.stride * factor > COUNT_LIMIT)
        return computed;
    value.base *= factor;
    value.stride *= (uint32_t)factor;
    return value;
}

static struct value sum(struct value left, struct value right)
{
    if (left.kind != VALUE_CONSTANT && right.kind != VALUE_CONSTANT)
        return computed;
    struct value result = left.kind == VALUE_CONSTANT ? right : left;
    if (result.kind == VALUE_COMPUTED || !(left.kind == VALUE_CONSTANT ? left : right).base)
        return result;
    if (result.kind == VALUE_UNKNOWN)
        result = index_below(0, false);
    result.base = left.base + right.base;
    return result;
}

static void add_all(const struct values *left, const struct values *right, struct values *result)
{
    for (uint32_t one = 0; one < left->count; one++)
        for (uint32_t other = 0; other < right->count; other++)
            include(result, sum(left->items[one], right->items[other]));
}

/* The low `size` bytes, extended. */
static struct value narrowed(struct value value, unsigned size, bool is_signed)
{
    if (size == 8)
        return value;
    uint64_t range = 1ULL << 8 * size;
    if (value.kind == VALUE_CONSTANT)
        return constant(value.base % range - (is_signed && (value.base & range / 2) ? range : 0));
    if (value.kind == VALUE_ENTRY && value.entry_size <= size) {
        value.is_signed |= is_signed && value.entry_size == size;
        return value;
    }
    /* Compilers let bytes wrap around to make an index. A word that wrapped would be no index. */
    uint64_t limit = is_signed ? range / 2 : range;
    bool fits = value.count && value.base < limit &&
                value.base + (uint64_t)value.stride * (value.count - 1) < limit;
    if (value.kind == VALUE_INDEX && (size == 4 || fits))
        return value;
    return index_below(is_signed ? 0 : range, false);
}

static void evaluate(struct slice *slice, const struct operand *operand, uint32_t position,
                     struct values *result);

static void evaluate_register(struct slice *slice, unsigned number, uint32_t position,
                              struct values *result)
{
    struct operand operand = {0, OPERAND_REGISTER, 8, number, .index = REGISTER_NONE};
    if (number == REGISTER_NONE)
        include(result, constant(0));
    else if (number == REGISTER_THREAD || number == REGISTER_STACK)
        include(result, unknown);
    else
        evaluate(slice, &operand, position, result);
}

/* Constants alone say too little: more paths to the jump may be found through the jump itself. */
static struct value evaluate_index(struct slice *slice, unsigned number, uint32_t position)
{
    struct values values = {.count = 0};
    bool wanted_index = slice->wants_index, varies = false;
    slice->wants_index = true;
    evaluate_register(slice, number, position, &values);
    slice->wants_index = wanted_index;
    struct value index = index_below(1, true);
    for (uint32_t item = 0; item < values.count; item++) {
        struct value one = as_index(slice->finder, &values.items[item]);
        widen(&index, &one);
        varies |= values.items[item].kind != VALUE_CONSTANT;
    }
    if (values.count == 1 && values.items[0].kind == VALUE_INDEX && !values.items[0].base)
        return values.items[0];
    return varies ? index : index_below(0, false);
}

/* A sum of two registers, of which the second may hold an entry of a table. */
static void evaluate_addend(struct slice *slice, const struct operand *memory, uint32_t position,
                            struct values *result)
{
    struct values values = {.count = 0};
    evaluate_register(slice, memory->index, position, &values);
    for (uint32_t index = 0; index < values.count; index++)
        include(result,
                scaled(slice->finder,
                       narrowed(values.items[index], memory->index_size, memory->is_index_signed),
                       memory->scale));
}

static void evaluate_address(struct slice *slice, const struct operand *memory, bool is_load,
                             uint32_t position, struct values *result)
{
    struct values bases = {.count = 0}, offsets = {.count = 0};
    bool is_multiple = memory->base == memory->index && memory->scale;
    evaluate_register(slice, is_multiple ? REGISTER_NONE : memory->base, position, &bases);
    if (memory->index_size && !is_load && !is_multiple)
        evaluate_addend(slice, memory, position, &offsets);
    else if (memory->scale + is_multiple > 1 || (memory->index_size && memory->size == 1))
        include(&offsets, scaled(slice->finder, evaluate_index(slice, memory->index, position),
                                 memory->scale + is_multiple));
    else
        evaluate_register(slice, memory->index, position, &offsets);
    for (uint32_t index = 0; index < offsets.count; index++)
        offsets.items[index] = sum(offsets.items[index], constant(memory->offset));
    add_all(&bases, &offsets, result);
}

/* A veneer has the distance to its target among the instructions. */
static bool is_plain_literal(const struct finder *finder, uint64_t address)
{
    return finder->code.unit > 1 && code_position(&finder->code, address) != NO_ID &&
           !relocations_at(&finder->relocations, address);
}

static struct value loaded(const struct finder *finder, const struct value *address, unsigned size)
{
    uint64_t pointer;
    if (address->kind == VALUE_CONSTANT && size == sizeof(pointer) &&
        slice_read_constant(finder, address->base, &pointer))
        return constant(pointer);
    if (address->kind == VALUE_CONSTANT &&
        (size < sizeof(pointer) || is_plain_literal(finder, address->base)) &&
        is_constant_memory(finder->binary, address->base)) {
        struct reader reader = binary_reader_at(finder->binary, address->base);
        return constant(read_unsigned(&reader, size));
    }
    if (address->kind != VALUE_INDEX || address->stride < size || !address->base ||
        !binary_segment_at(finder->binary, address->base))
        return unknown;
    struct value entry = *address;
    entry.kind = VALUE_ENTRY;
    entry.table = address->base;
    entry.base = 0;
    entry.entry_size = (uint8_t)size;
    return entry;
}

static void evaluate_load(struct slice *slice, const struct operand *memory, uint32_t position,
                          struct values *result)
{
    struct values addresses = {.count = 0};
    bool wanted_index = slice->wants_index;
    slice->wants_index = memory->index == REGISTER_NONE && wanted_index;
    evaluate_address(slice, memory, true, position, &addresses);
    slice->wants_index = wanted_index;
    for (uint32_t index = 0; index < addresses.count; index++)
        include(result, loaded(slice->finder, &addresses.items[index], memory->size));
}

static struct value masked(const struct value *value, uint64_t mask)
{
    if (value->kind == VALUE_CONSTANT)
        return constant(value->base & mask);
    if (!mask || mask > COUNT_LIMIT)
        return unknown;
    struct value index = index_below(mask / (mask & -mask) + 1, false);
    index.stride = (uint32_t)(mask & -mask);
    return index;
}

static struct value shifted_right(const struct finder *finder, const struct value *value,
                                  unsigned size, unsigned distance)
{
    struct value index = as_index(finder, value);
    uint64_t largest = index.count ? index.count - 1 : UINT64_MAX >> (64 - 8 * size);
    return index_below((largest >> distance) + 1, false);
}

static struct value apply_constant(const struct finder *finder, const struct effect *effect,
                                   const struct value *value)
{
    uint64_t number = effect->source.offset;
    switch (effect->operation) {
    case OPERATION_SUBTRACT:
        return sum(*value, constant(-number));
    case OPERATION_AND:
        return masked(value, number);
    case OPERATION_INSERT:
        return value->kind == VALUE_CONSTANT
                   ? constant((value->base & ~(0xffffULL << effect->shift)) | number
                                                                                  << effect->shift)
                   : computed;
    case OPERATION_SHIFT_LEFT:
        return scaled(finder, *value, 1ULL << number % 64);
    default:
        return shifted_right(finder, value, effect->left.size, number % 64);
    }
}

static void evaluate_arithmetic(struct slice *slice, const struct effect *effect, uint32_t position,
                                struct values *result)
{
    const struct operand *source = &effect->source;
    struct values left = {.count = 0}, right = {.count = 0};
    bool doubles = source->kind == OPERAND_REGISTER && effect->left.kind == OPERAND_REGISTER &&
                   source->base == effect->left.base;
    if (effect->operation != OPERATION_ADD && source->kind != OPERAND_CONSTANT) {
        include(result, computed);
        return;
    }
    if (effect->operation == OPERATION_AND)
        include(&left, unknown);
    else
        evaluate(slice, &effect->left, position, &left);
    if (effect->operation == OPERATION_ADD && !doubles) {
        evaluate(slice, source, position, &right);
        add_all(&left, &right, result);
        return;
    }
    for (uint32_t index = 0; index < left.count; index++)
        include(result, doubles ? scaled(slice->finder, left.items[index], 2)
                                : apply_constant(slice->finder, effect, &left.items[index]));
}

static void evaluate_writer(struct slice *slice, struct definition writer,
                            const struct operand *place, struct values *result)
{
    uint32_t position = writer.position;
    const struct code *code = &slice->finder->code;
    struct effect effect;
    struct values values = {.count = 0};
    if (!code_plain_effect(code, position, &effect) || effect.operation == OPERATION_OTHER ||
        !effect.destination.size || !effect.source.size ||
        (code_marks_of(code, position, code_next(code, position) - position) & MARK_RELOCATED)) {
        include(result, unknown);
        return;
    }
    if (writer.is_second)
        effect_take_second(&effect);
    /* An instruction that moves its own base register along says nothing of that one's value. */
    if (place->kind == OPERAND_REGISTER &&
        (effect.destination.kind != OPERAND_REGISTER || effect.destination.base != place->base)) {
        include(result, unknown);
        return;
    }
    bool is_signed = effect.operation == OPERATION_MOVE_SIGNED;
    bool is_move = is_signed || effect.operation == OPERATION_MOVE;
    if (effect.operation == OPERATION_MOVE_IF)
        evaluate(slice, &effect.left, position, &values);
    if (is_move || effect.operation == OPERATION_MOVE_IF)
        evaluate(slice, &effect.source, position, &values);
    else if (effect.operation == OPERATION_ADDRESS)
        evaluate_address(slice, &effect.source, false, position, &values);
    else
        evaluate_arithmetic(slice, &effect, position, &values);
    for (uint32_t index = 0; index < values.count; index++) {
        struct value value =
            narrowed(values.items[index], is_move ? effect.source.size : 8, is_signed);
        include(result, narrowed(value, effect.destination.size, false));
    }
}

static void find_definitions(struct slice *slice, const struct operand *operand, uint32_t position,
                             struct definitions *found)
{
    bool is_near =
        slice->wants_index || (operand->kind == OPERAND_MEMORY && !operand_is_on_stack(operand));
    uint32_t allowed = is_near ? INDEX_BUDGET : BASE_BUDGET;
    allowed = allowed < slice->budget ? allowed : slice->budget;
    slice->budget -= allowed;
    definitions_find(slice->finder, operand, position, &allowed, found);
    slice->budget += allowed;
}

/* The values that the operand can have just before the instruction at `position`. */
static void evaluate(struct slice *slice, const struct operand *operand, uint32_t position,
                     struct values *result)
{
    if (operand->kind == OPERAND_CONSTANT || slice->depth == DEPTH_LIMIT ||
        ++slice->evaluations > EVALUATION_LIMIT) {
        include(result, operand->kind == OPERAND_CONSTANT ? constant(operand->offset) : unknown);
        return;
    }
    slice->depth++;
    struct definitions found;
    find_definitions(slice, operand, position, &found);
    if (found.bound)
        include(result, index_below(found.bound, true));
    /* Other memory can change through pointers, so a store to it proves nothing. */
    bool is_private = operand->kind == OPERAND_REGISTER || operand_is_on_stack(operand);
    for (uint32_t index = 0; is_private && index < found.writer_count; index++)
        evaluate_writer(slice, found.writers[index], operand, result);
    if (operand->kind == OPERAND_MEMORY &&
        (found.has_unknown || (!is_private && found.writer_count)))
        evaluate_load(slice, operand, position, result);
    else if (found.has_unknown)
        include(result, unknown);
    slice->depth--;
}

void slice_jump(const struct finder *finder, uint32_t position, struct values *targets)
{
    struct slice slice = {finder, .budget = JUMP_BUDGET};
    struct effect effect;
    targets->count = 0;
    if (code_plain_effect(&finder->code, position, &effect) &&
        effect.operation == OPERATION_TRANSFER)
        evaluate(&slice, &effect.source, position, targets);
    else
        include(targets, computed);
}

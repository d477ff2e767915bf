/*
 * Reading jump tables. A bound is only ever an upper limit: every entry is checked against what is
 * known of the code, and a table ends where other data starts.
 */
#include "base/parallel.h"
#include "cfg/finder/slice.h"
#include "cfg/finder/trial.h"

enum {
    JUMPS_IN_PIECE = 32,
    JUMPS_IN_BATCH = 1 << 14,
    ENTRY_LIMIT = 1 << 24,
    EPILOGUE_DISTANCE = 8, /* instructions */
    SMALLEST_TABLE = 3,
    BIAS_LIMIT = 8,
};

struct batch {
    const struct finder *finder;
    uint32_t first, count;
    struct values *values;
};

enum fitness {
    TARGET_BAD,
    TARGET_HOLE,     /* stands for a case that cannot happen */
    TARGET_FUNCTION, /* the start of another function */
    TARGET_LABEL,
};

struct table {
    struct finder *finder;
    const struct value *value;
    const struct region *region; /* of the jump, or NULL */
    id_array *targets;
    uint32_t jump;
    uint32_t bias;        /* entries at the start that are none of its own */
    uint32_t length;      /* entries read, up to the last that is kept */
    uint32_t first, kept; /* in `targets` */
};

static bool lies_between(const struct table *table, uint32_t target)
{
    uint32_t position = code_position(&table->finder->code, table->value->table);
    return position != NO_ID && (position < target) != (position < table->jump);
}

static enum fitness fitness_outside_regions(const struct table *table, uint32_t position)
{
    const struct finder *finder = table->finder;
    const struct code *code = &finder->code;
    if (region_at(finder, position - 1) &&
        !(code->marks[position] & (MARK_INSTRUCTION | MARK_ENTRY)) &&
        code_skip_padding(code, position, position + 1) != position)
        return TARGET_HOLE;
    /* Compilers keep their tables apart from the code, which then reads straight through. */
    bool is_out_of_step = !code->shapes[position] && !table->value->is_tested &&
                          table->value->kind == VALUE_ENTRY && !lies_between(table, position);
    if (is_out_of_step || !trial_starts_well(finder, position))
        return TARGET_BAD;
    if (table->region || (code->marks[position] & MARK_CALLED))
        return TARGET_FUNCTION;
    return TARGET_LABEL;
}

static enum fitness fitness_of(const struct table *table, uint64_t target, uint32_t *position)
{
    const struct finder *finder = table->finder;
    const struct code *code = &finder->code;
    *position = code_position(code, target);
    if (*position == NO_ID)
        return !target || code_position(code, target - 1) != NO_ID ? TARGET_HOLE : TARGET_BAD;
    const struct region *region = region_at(finder, *position);
    if (!region)
        return fitness_outside_regions(table, *position);
    if ((code->marks[*position] & (MARK_DATA | MARK_READ)) &&
        !(code->marks[*position] & MARK_INSTRUCTION))
        return TARGET_BAD;
    /* A table among the instructions can throw the sweep out of step. */
    bool is_sweep_sound =
        region->is_clean && region != region_at(finder, code_position(code, table->value->table));
    if (is_sweep_sound ? !(code->marks[*position] & MARK_SWEPT)
                       : !trial_starts_well(finder, *position))
        return TARGET_BAD;
    return *position == region->start && !region->starts_inside ? TARGET_FUNCTION : TARGET_LABEL;
}

static bool is_named(const struct table *table, uint32_t index)
{
    return table->value->kind == VALUE_ENTRY &&
           sweep_names(table->finder, table->value->table + (uint64_t)table->value->stride * index);
}

/*
 * Assembly whose index never is small names a place a few entries before its table. The table then
 * starts after the last of those that is bad, with two entries that lead to where code can start.
 */
static uint32_t find_bias(const struct table *table)
{
    const struct value *value = table->value;
    if (value->kind != VALUE_ENTRY || !value->base || value->is_tested)
        return 0;
    bool has_bad = false, follows_boundary = false;
    for (uint32_t index = 0, position; index < BIAS_LIMIT; index++) {
        uint64_t target;
        if (!slice_read_entry(table->finder, value, index, &target))
            break;
        enum fitness fitness = fitness_of(table, target, &position);
        bool is_boundary = fitness == TARGET_LABEL && gaps_is_boundary(table->finder, position);
        if (!index && (is_boundary || (table->region && fitness != TARGET_BAD)))
            break;
        if (is_boundary && follows_boundary)
            return has_bad ? index - 1 : 0;
        has_bad |= fitness == TARGET_BAD;
        follows_boundary = is_boundary;
    }
    return 0;
}

/*
 * A name just before the next may be one with a bias, such as that of `array[i - 1]`. That is
 * believed only of an entry that leads to an instruction of the jump's own function.
 */
static bool starts_other_data(const struct table *table, uint32_t index, uint64_t target)
{
    if (!is_named(table, index))
        return false;
    const struct finder *finder = table->finder;
    uint32_t position = code_position(&finder->code, target);
    if (position == NO_ID || region_at(finder, position) != table->region)
        return true;
    if (!table->region)
        return !table->bias || !gaps_is_boundary(finder, position);
    if (!table->region->is_clean)
        return true;
    for (uint32_t ahead = 1; ahead < SMALLEST_TABLE; ahead++)
        if (is_named(table, index + ahead))
            return false;
    return true;
}

static bool overlaps_code(const struct table *table, uint32_t index)
{
    const struct code *code = &table->finder->code;
    uint32_t position =
        code_position(code, table->value->table + (uint64_t)table->value->stride * index);
    if (table->value->kind != VALUE_ENTRY || position == NO_ID)
        return false;
    if (code->marks[position] & (MARK_INSTRUCTION | MARK_INSIDE | MARK_REGION))
        return true;
    /* A table that precedes its cases ends at the first of them. */
    for (uint32_t seen = table->first; seen < table->targets->count && seen - table->first < 256;
         seen++)
        if (table->targets->items[seen] - position < table->value->entry_size)
            return true;
    return false;
}

/* A distance in instructions always hits one, so only its function tells a wrong entry. */
static bool leaves_function(const struct table *table, uint32_t target)
{
    return table->value->entry_shift &&
           (target == NO_ID || region_at(table->finder, target) != table->region);
}

/*
 * With `is_exact`, succeeds only if all the entries that the range check allows are good. Otherwise
 * it takes the good ones at the start, but no pointers to functions that follow the last label.
 */
static struct error *read_entries(struct table *table, bool is_exact)
{
    const struct value *value = table->value;
    bool holds_pointers = value->kind == VALUE_ENTRY && !value->base;
    uint32_t count = value->count ?: ENTRY_LIMIT, index = table->bias, position;
    table->targets->count = table->kept = table->first;
    table->length = 0;
    for (uint64_t target; index < count; index++) {
        table->finder->entries_read++;
        if (overlaps_code(table, index) ||
            !slice_read_entry(table->finder, value, index, &target) ||
            (!is_exact && index > table->bias && starts_other_data(table, index, target)))
            break;
        enum fitness fitness = fitness_of(table, target, &position);
        if (fitness == TARGET_BAD || (!is_exact && leaves_function(table, position)) ||
            (fitness == TARGET_HOLE && !value->count && index > table->length + UINT8_MAX))
            break;
        if (fitness != TARGET_HOLE)
            TRY(ARRAY_PUSH(*table->targets, position));
        if (is_exact || fitness == TARGET_LABEL ||
            (fitness == TARGET_FUNCTION && !holds_pointers)) {
            table->kept = table->targets->count;
            table->length = index + 1;
        }
    }
    table->targets->count = is_exact && index < count ? table->first : table->kept;
    return NULL;
}

static struct error *read_table(struct finder *finder, const struct indirect_jump *jump,
                                const struct value *value, id_array *targets)
{
    struct table table = {finder,  value,          region_at(finder, jump->position),
                          targets, jump->position, .first = targets->count};
    table.bias = find_bias(&table);
    if (value->is_tested)
        TRY(read_entries(&table, true));
    if (targets->count == table.first)
        TRY(read_entries(&table, false));
    if (targets->count > table.first && value->kind == VALUE_ENTRY &&
        value->stride == value->entry_size && !table.bias)
        code_mark_bytes(&finder->code, value->table, (uint64_t)table.length * value->stride,
                        MARK_DATA);
    return NULL;
}

/*
 * Where jumps with different tables share their tail, one's base does not go with another's
 * entries.
 */
static bool is_mismatched(const struct values *values, const struct value *value)
{
    for (const struct value *other = values->items; other < values->items + values->count; other++)
        if (other->kind == VALUE_ENTRY && other->table == value->table &&
            other->base == other->table)
            return value->base != value->table;
    return false;
}

/* Many jumps through one huge table would give edges without end. No real program comes close. */
static bool has_read_too_much(const struct finder *finder)
{
    return finder->entries_read > ENTRY_LIMIT + finder->binary->size;
}

/*
 * Without a bound, nothing tells where evenly spaced pieces of code end. Where entries count in
 * instructions, an index that fills a byte or more is the entry of a table that was not found.
 */
static bool is_evenly_spaced(const struct finder *finder, const struct value *value)
{
    return value->count && value->stride > 1 &&
           (value->is_tested || value->count <= INT8_MAX ||
            !finder->code.architecture->scales_table_entries);
}

/* Adds the targets that one way of making the value gives, and says how complete they are. */
static struct error *collect(struct finder *finder, const struct indirect_jump *jump,
                             struct value value, id_array *targets, enum jump_state *state)
{
    uint32_t before = targets->count;
    bool is_pointer = value.kind == VALUE_UNKNOWN || value.kind == VALUE_CONSTANT ||
                      (value.kind == VALUE_ENTRY && !value.base);
    if (value.kind == VALUE_CONSTANT) {
        value.count = 1;
        value.is_tested = true;
    }
    bool is_readable = value.kind == VALUE_ENTRY || value.kind == VALUE_CONSTANT ||
                       is_evenly_spaced(finder, &value);
    if (is_readable && has_read_too_much(finder))
        is_pointer = false;
    else if (is_readable)
        TRY(read_table(finder, jump, &value, targets));
    *state = targets->count > before ? JUMP_RESOLVED : is_pointer ? JUMP_POINTER : JUMP_UNRESOLVED;
    return NULL;
}

/* A function that has given up its frame does not jump within itself. */
static bool follows_epilogue(const struct code *code, uint32_t position)
{
    struct effect effect;
    for (unsigned count = 0; count < EPILOGUE_DISTANCE && !(code->marks[position] & MARK_LEADER);
         count++) {
        position = code_falls_from(code, position);
        if (position == NO_ID || !code_effect(code, position, &effect))
            break;
        if (effect.stack_change || (effect.written >> REGISTER_STACK & 1))
            return effect.stack_change >= 0;
    }
    return false;
}

/* Appends the targets that the jump lacks. The trial marks, which are free now, tell which. */
static struct error *add_targets(struct finder *finder, struct indirect_jump *jump,
                                 const id_array *targets)
{
    TRY(ARRAY_RESERVE(jump->targets, targets->count));
    uint32_t known = jump->targets.count;
    ARRAY_FOR(target, jump->targets)
        finder->trial_marks[*target] = true;
    ARRAY_FOR(target, *targets) {
        if (!finder->trial_marks[*target])
            jump->targets.items[jump->targets.count++] = *target;
        finder->trial_marks[*target] = true;
    }
    ARRAY_FOR(target, jump->targets)
        finder->trial_marks[*target] = false;
    for (; known < jump->targets.count; known++)
        TRY(descent_jump(finder, jump->position, jump->targets.items[known],
                         MARK_OPEN | MARK_TABLE_TARGET));
    return NULL;
}

static struct error *settle(struct finder *finder, struct indirect_jump *jump,
                            const struct values *values)
{
    AUTO_FREE id_array targets = {0};
    enum jump_state worst = JUMP_RESOLVED, state;
    bool has_table = false;
    for (const struct value *value = values->items; value < values->items + values->count;
         value++) {
        if (is_mismatched(values, value))
            continue;
        TRY(collect(finder, jump, *value, &targets, &state));
        worst = state > worst ? state : worst;
        has_table |= state == JUMP_RESOLVED && value->kind == VALUE_ENTRY;
        if (value->kind != VALUE_CONSTANT && !value->is_tested && worst == JUMP_RESOLVED)
            worst = JUMP_ESTIMATED;
    }
    TRY(add_targets(finder, jump, &targets));
    /*
     * Beside a good table, a path on which its base is unknown is most likely one that never runs.
     */
    if (worst == JUMP_UNRESOLVED && (has_table || jump->has_table))
        worst = JUMP_POINTER;
    jump->has_table |= has_table;
    if (worst == JUMP_POINTER && follows_epilogue(&finder->code, jump->position))
        worst = JUMP_TAIL_CALL;
    jump->state = worst;
    struct region *region = region_at(finder, jump->position);
    if (region && worst >= JUMP_POINTER && !jump->has_table)
        region->has_pointer_jump = true;
    return worst <= JUMP_ESTIMATED || jump->has_table
               ? NULL
               : descent_mark_returning(finder, jump->position);
}

static struct error *slice_piece(void *context, uint32_t piece)
{
    const struct batch *batch = context;
    for (uint32_t index = piece * JUMPS_IN_PIECE;
         index < batch->count && index / JUMPS_IN_PIECE == piece; index++)
        slice_jump(batch->finder, batch->finder->jumps.items[batch->first + index].position,
                   &batch->values[index]);
    return NULL;
}

struct error *tables_resolve(struct finder *finder, uint32_t first)
{
    uint32_t total = finder->jumps.count - first;
    AUTO_FREE struct values *values = NULL;
    TRY(ALLOCATE(values, total < JUMPS_IN_BATCH ? total : JUMPS_IN_BATCH));
    for (struct batch batch = {finder, first, 0, values}; total;
         batch.first += batch.count, total -= batch.count) {
        batch.count = total < JUMPS_IN_BATCH ? total : JUMPS_IN_BATCH;
        TRY(parallel_for((batch.count + JUMPS_IN_PIECE - 1) / JUMPS_IN_PIECE, slice_piece, &batch,
                         NULL, NULL));
        for (uint32_t index = 0; index < batch.count; index++)
            TRY(settle(finder, &finder->jumps.items[batch.first + index], &values[index]));
    }
    return NULL;
}

const struct indirect_jump *tables_jump_at(const struct finder *finder, uint32_t position)
{
    uint32_t count = ARRAY_COUNT_UP_TO(finder->jumps, position, position);
    const struct indirect_jump *jump = count ? &finder->jumps.items[count - 1] : NULL;
    return jump && jump->position == position ? jump : NULL;
}

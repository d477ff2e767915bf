/* Data as evidence: equal functions differ in the variables they use and the tables they are in. */
#include "match/matcher.h"

/* How far a table's first pointer to code may lie from its start, and each from the one before. */
enum {
    LONGEST_SLOT_STEP = 128
};

static int compare_slots(const void *left, const void *right)
{
    const struct reference *first = left, *second = right;
    return COMPARE(first->address, second->address) ?: COMPARE(first->block, second->block);
}

struct error *data_map_create(struct matcher *matcher)
{
    FOR_SIDES(side) {
        ARRAY_FOR(reference, matcher->builds[side].graph->references)
            if (reference->kind == REFERENCE_SLOT)
                TRY(ARRAY_PUSH(matcher->data.slots[side], *reference));
        ARRAY_SORT(matcher->data.slots[side], compare_slots);
    }
    return ALLOCATE(matcher->data.is_walked, matcher->data.slots[BEFORE].count);
}

void data_map_free(struct data_map *data)
{
    FOR_SIDES(side) {
        map_free(&data->addresses[side]);
        ARRAY_FREE(data->slots[side]);
    }
    ARRAY_FREE(data->data);
    ARRAY_FREE(data->stalled);
    free(data->is_walked);
}

/* Takes note that the same pointer leads to each of the blocks. */
static void learn_from_pointers(struct matcher *matcher, struct id_pair blocks,
                                unsigned least_similarity)
{
    if (starts_function(&matcher->builds[BEFORE], blocks.of[BEFORE]) &&
        starts_function(&matcher->builds[AFTER], blocks.of[AFTER]))
        propose_functions(matcher, functions_of(matcher, blocks), least_similarity);
}

static void learn_from_addresses(struct matcher *matcher, struct datum datum,
                                 unsigned least_similarity)
{
    struct data_map *data = &matcher->data;
    struct id_pair blocks;
    FOR_SIDES(side) {
        if (map_get(&data->addresses[side], datum.address[side]) != NO_ID)
            return;
        blocks.of[side] = graph_block_at(matcher->builds[side].graph, datum.address[side]);
    }
    if (blocks.of[BEFORE] != NO_ID && blocks.of[AFTER] != NO_ID) {
        learn_from_pointers(matcher, blocks, least_similarity);
        return;
    }
    FOR_SIDES(side)
        matcher_note(matcher,
                     map_put(&data->addresses[side], datum.address[side], data->data.count));
    matcher_note(matcher, ARRAY_PUSH(data->data, datum));
}

/* Equal blocks name the same things in the same order. */
void learn_from_operands(struct matcher *matcher, struct id_pair blocks, unsigned least_similarity)
{
    const struct build *after = &matcher->builds[AFTER];
    uint32_t index = after->blocks[blocks.of[AFTER]].first_reference;
    uint32_t end = after->blocks[blocks.of[AFTER] + 1].first_reference;
    FOR_REFERENCES(reference, &matcher->builds[BEFORE], blocks.of[BEFORE]) {
        if (index == end)
            return;
        const struct reference *other = &after->graph->references.items[index++];
        if (reference->kind == REFERENCE_OPERAND && other->kind == REFERENCE_OPERAND &&
            !reference->hash && !other->hash)
            learn_from_addresses(matcher, (struct datum){{reference->address, other->address}},
                                 least_similarity);
    }
}

static uint64_t reference_identity(const struct matcher *matcher, enum side side,
                                   const struct reference *reference)
{
    const struct build *build = &matcher->builds[side];
    if (reference->hash)
        return reference->hash;
    uint32_t datum = map_get(&matcher->data.addresses[side], reference->address);
    if (datum != NO_ID)
        return hash_mix(1, datum);
    uint32_t block = build_named_block(build, reference);
    return block == NO_ID ? 0 : function_identity(matcher, side, block_of(build, block)->function);
}

/* A hash of the paired functions and data that a function uses, and of the slots that hold it. */
uint64_t function_surroundings(const struct matcher *matcher, enum side side, uint32_t function)
{
    const struct build *build = &matcher->builds[side];
    uint64_t sum = 0;
    FOR_GROUP(block, build->members, function) {
        if (is_filler(build, *block))
            continue;
        uint64_t hash = hash_mix(signature_of(build, *block, LOOSE),
                                 function_identity(matcher, side, build->blocks[*block].callee));
        FOR_REFERENCES(reference, build, *block) {
            uint64_t identity = reference_identity(matcher, side, reference);
            if (reference->kind == REFERENCE_OPERAND)
                hash = hash_mix(hash, identity);
            else
                sum += identity;
        }
        sum += hash;
    }
    return sum;
}

static struct id_pair held_blocks(const struct matcher *matcher, struct id_pair slots)
{
    struct id_pair blocks;
    FOR_SIDES(side) {
        uint32_t block = matcher->data.slots[side].items[slots.of[side]].block;
        blocks.of[side] = matcher->builds[side].blocks[block].destination;
    }
    return blocks;
}

/* A rewriter may leave the old code behind, so it matters which of two copies is in use. */
void pair_entry_points(struct matcher *matcher)
{
    FOR_SIDES(side)
        if (!matcher->data.slots[side].count ||
            matcher->data.slots[side].items[0].address != matcher->builds[side].graph->base)
            return;
    learn_from_pointers(matcher, held_blocks(matcher, (struct id_pair){{0, 0}}),
                        SIMILARITY_IN_UNCHANGED_PLACE);
}

/* Returns whether the slots hold the same code, so that those beside them may as well. */
static bool pair_slots(struct matcher *matcher, struct id_pair slots)
{
    struct id_pair blocks = held_blocks(matcher, slots);
    struct id_pair functions = functions_of(matcher, blocks);
    if (matcher->data.is_walked[slots.of[BEFORE]] ||
        matcher->data.slots[BEFORE].items[slots.of[BEFORE]].hash !=
            matcher->data.slots[AFTER].items[slots.of[AFTER]].hash)
        return false;
    bool is_sure = functions_are_alike(matcher, functions, EXACT) ||
                   matcher->data.slots[BEFORE].items[slots.of[BEFORE]].hash;
    learn_from_pointers(matcher, blocks,
                        is_sure ? SIMILARITY_IN_UNCHANGED_PLACE : SIMILARITY_IN_EDITED_PLACE);
    if (matcher->builds[BEFORE].function_partners[functions.of[BEFORE]] != functions.of[AFTER]) {
        matcher_note(matcher, ARRAY_PUSH(matcher->data.stalled, slots));
        return false;
    }
    if (!starts_function(&matcher->builds[BEFORE], blocks.of[BEFORE]))
        pair_if_alike(matcher, blocks, NULL);
    matcher->data.is_walked[slots.of[BEFORE]] = true;
    return true;
}

/* Moves to the next slots if they lie equally far away, and no known object starts between. */
static bool step_slots(const struct matcher *matcher, struct id_pair *slots, int step)
{
    uint64_t distances[SIDES];
    FOR_SIDES(side) {
        uint32_t next = slots->of[side] + (uint32_t)step;
        if (next >= matcher->data.slots[side].count)
            return false;
        const struct reference *upper =
            &matcher->data.slots[side].items[step > 0 ? next : slots->of[side]];
        distances[side] = upper->address - upper[-1].address;
        if (map_get(&matcher->data.addresses[side], upper->address) != NO_ID)
            return false;
        slots->of[side] = next;
    }
    return distances[BEFORE] == distances[AFTER] && distances[BEFORE] <= LONGEST_SLOT_STEP;
}

static void walk_table(struct matcher *matcher, struct id_pair start)
{
    if (!pair_slots(matcher, start))
        return;
    for (int step = -1; step <= 1; step += 2) {
        struct id_pair slots = start;
        while (step_slots(matcher, &slots, step) && pair_slots(matcher, slots))
            continue;
    }
}

static void walk_from_datum(struct matcher *matcher, struct datum datum)
{
    struct id_pair slots;
    uint64_t offsets[SIDES];
    FOR_SIDES(side) {
        slots.of[side] = ARRAY_COUNT_BELOW(matcher->data.slots[side], address, datum.address[side]);
        if (slots.of[side] == matcher->data.slots[side].count)
            return;
        offsets[side] =
            matcher->data.slots[side].items[slots.of[side]].address - datum.address[side];
    }
    /* A known object that starts at the slot, after this one, has its own turn. */
    uint64_t slot = datum.address[BEFORE] + offsets[BEFORE];
    if (offsets[BEFORE] == offsets[AFTER] && offsets[BEFORE] <= LONGEST_SLOT_STEP &&
        (!offsets[BEFORE] || map_get(&matcher->data.addresses[BEFORE], slot) == NO_ID))
        walk_table(matcher, slots);
}

/* Counts slots by the paired block that they hold, or else by the strings beside them. */
static void count_slots(struct matcher *matcher)
{
    match_keys_reset(&matcher->key_table, matcher->data.slots[BEFORE].count);
    FOR_SIDES(side) {
        const struct build *build = &matcher->builds[side];
        for (uint32_t index = 0; index < matcher->data.slots[side].count; index++) {
            const struct reference *slot = &matcher->data.slots[side].items[index];
            uint32_t partner = build->block_partners[slot->block];
            if (partner != NO_ID)
                match_keys_add(&matcher->key_table, side, side == BEFORE ? slot->block : partner,
                               index);
            else if (slot->hash)
                match_keys_add(&matcher->key_table, side, (uint64_t)slot->hash << 32, index);
        }
    }
}

/* Walks tables of pointers in step, from each place that is known to be the same in both. */
void pair_through_slots(struct matcher *matcher)
{
    struct data_map *data = &matcher->data;
    AUTO_FREE id_pair_array stalled = data->stalled;
    data->stalled = (id_pair_array){0};
    ARRAY_FOR(slots, stalled)
        walk_table(matcher, *slots);
    while (data->walked_data < data->data.count)
        walk_from_datum(matcher, data->data.items[data->walked_data++]);
    count_slots(matcher);
    ARRAY_FOR(entry, matcher->key_table.entries)
        if (match_key_is_unique(entry))
            walk_table(matcher, entry_pair(entry));
    spread_pairs(matcher);
    pair_blocks_of_new_functions(matcher);
}

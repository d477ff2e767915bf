/*
 * Checks patched code by reading it. e9patch's jumps overlap the instructions after them, so no
 * breakpoint is safe there, and the rewritten run shows no path. Instead, each instruction that the
 * original ran is looked for where the real mapping leads: in its place, or in a trampoline among
 * added ones. Every way that the original took must lead to the same instruction.
 */
#include "arch/normalise.h"
#include "base/hash.h"
#include "validate/comparison.h"

#define DOUBT "the patched code has other instructions than the original"

enum {
    SHORT_BRANCH_SIZE = 2,
    MOST_PASSED = 256,
    MOST_STEPS = 1 << 12,
};

/* The rewritten code at `theirs` must do what the original does at `ours`. */
struct junction {
    uint64_t ours, theirs;
    uint32_t from;   /* the original block that leads there */
    bool is_certain; /* the rewritten run has come this way, if it has come so far */
};

struct code_reading {
    const struct real_mapping *codes[SIDES];
    const struct module *module; /* the original's */
    ARRAY(struct junction) junctions;
    struct map seen;
    bool *has_additions; /* for each original block */
    struct divergence *divergence;
    const struct graph *rewritten;
};

/* A way from a junction to the next transfer, or back to the original's addresses. */
struct stretch {
    struct junction at;
    uint64_t passed[MOST_PASSED]; /* the original's addresses since the junction */
    uint32_t passed_count;
    bool is_calling; /* the return address of the original's indirect call has been named */
    bool is_over;
};

struct decoded {
    struct instruction instruction;
    struct normal_instruction normal;
};

static void code_reading_free(struct code_reading *reading)
{
    ARRAY_FREE(reading->junctions);
    map_free(&reading->seen);
    free(reading->has_additions);
}

/* `named` is a constant that counts as an address, or 0. */
static bool decode(const struct real_mapping *code, uint64_t address, uint64_t named,
                   struct decoded *decoded)
{
    uint8_t bytes[INSTRUCTION_MAX_SIZE];
    size_t size = real_mapping_read(code, address, bytes);
    return instruction_decode(bytes, size, address, &decoded->instruction) &&
           instruction_normalise(bytes, size, address, (struct range){named, named != 0},
                                 &decoded->normal);
}

static uint32_t block_at(const struct code_reading *reading, uint64_t address)
{
    return graph_block_containing(reading->module->graph, address);
}

static bool has_run(const struct code_reading *reading, uint64_t address)
{
    uint32_t block = block_at(reading, address);
    return block != NO_ID && state_is_covered(reading->module->states[block]);
}

static struct error *add_junction(struct code_reading *reading, struct junction junction)
{
    uint64_t key = hash_mix(hash_mix(junction.is_certain, junction.ours), junction.theirs);
    if (!has_run(reading, junction.ours) || map_get(&reading->seen, key) != NO_ID)
        return NULL;
    TRY(map_put(&reading->seen, key, 0));
    return ARRAY_PUSH(reading->junctions, junction);
}

/* Only a way that ends in another block of the original proves a fault. */
static void note_mismatch(struct code_reading *reading, struct stretch *stretch)
{
    const struct junction *at = &stretch->at;
    uint32_t ours = block_at(reading, at->ours), theirs = block_at(reading, at->theirs);
    bool is_proven = at->is_certain && theirs != NO_ID && theirs != ours;
    stretch->is_over = true;
    if (reading->divergence->exists && (!is_proven || !reading->divergence->doubt))
        return;
    uint32_t rewritten = graph_block_containing(reading->rewritten, at->theirs);
    *reading->divergence = (struct divergence){
        .exists = true,
        .doubt = is_proven ? NULL : DOUBT,
        .cause = is_proven ? CAUSE_CODE : CAUSE_UNKNOWN,
        .common = {{.blocks = {at->from, NO_ID}}},
        .common_count = 1,
        .next = {{.kind = STEP_BLOCK, .block = ours},
                 {.kind = rewritten == NO_ID ? STEP_TRAMPOLINE : STEP_BLOCK,
                  .block = rewritten,
                  .origin = theirs,
                  .value = (int64_t)at->theirs}},
    };
}

static bool is_layout_instruction(const struct decoded *decoded)
{
    return !decoded->normal.signature.exact;
}

static uint64_t go_past(const struct instruction *instruction)
{
    return instruction->end == END_JUMP ? instruction->target
                                        : instruction->address + instruction->size;
}

/* Moves to the original's next instruction that does something, if that ran. */
static bool find_original(const struct code_reading *reading, struct stretch *stretch,
                          struct decoded *decoded)
{
    for (uint64_t *ours = &stretch->at.ours;
         stretch->passed_count < MOST_PASSED && has_run(reading, *ours) &&
         decode(reading->codes[BEFORE], *ours, 0, decoded);
         *ours = go_past(&decoded->instruction)) {
        stretch->passed[stretch->passed_count++] = *ours;
        if (!is_layout_instruction(decoded))
            return true;
    }
    return false;
}

/* An added instruction may have passed for the original's, so any address since the junction will
 * do. */
static bool is_back(const struct stretch *stretch)
{
    for (uint32_t index = 0; index < stretch->passed_count; index++)
        if (stretch->passed[index] == stretch->at.theirs)
            return true;
    return false;
}

static bool are_alike(const struct code_reading *reading, const struct stretch *stretch,
                      const struct decoded *ours, const struct decoded *theirs)
{
    const struct instruction *other = &theirs->instruction;
    /* A trampoline's call of code that the original lacks is that of a hook. */
    if (other->end == END_CALL && block_at(reading, other->address) == NO_ID &&
        block_at(reading, other->target) == NO_ID)
        return false;
    /* A hook's arguments may depend on the flags. The real branch leads out of the trampoline. */
    if (other->end == END_BRANCH && other->condition != CONDITION_OTHER &&
        other->size == SHORT_BRANCH_SIZE && block_at(reading, other->address) == NO_ID)
        return false;
    return (ours->instruction.data == other->data || !ours->instruction.data_offset) &&
           (ours->normal.signature.exact == theirs->normal.signature.exact ||
            (stretch->is_calling && other->end == END_INDIRECT_JUMP));
}

static struct error *follow_transfer(struct code_reading *reading, const struct junction *at,
                                     const struct instruction *ours,
                                     const struct instruction *theirs)
{
    const struct module *module = reading->module;
    struct junction next = {go_past(ours), go_past(theirs), at->from, at->is_certain};
    struct junction target = {ours->target, theirs->target, at->from, at->is_certain};
    if (ours->end == END_CALL)
        TRY(add_junction(reading, target));
    if (ours->end != END_BRANCH)
        return theirs->end == END_CALL || theirs->end == END_INDIRECT_CALL ||
                       theirs->end == END_SYSTEM
                   ? add_junction(reading, next)
                   : NULL;
    if (ours->condition != theirs->condition) {
        next.theirs = theirs->target;
        target.theirs = go_past(theirs);
    }
    uint64_t taken = module->taken ? module->taken[at->from] : COUNT_UNKNOWN;
    uint64_t not_taken = module->taken ? module->not_taken[at->from] : COUNT_UNKNOWN;
    target.is_certain &= taken != COUNT_UNKNOWN || !has_run(reading, next.ours);
    next.is_certain &= not_taken != COUNT_UNKNOWN || !has_run(reading, target.ours);
    if (taken)
        TRY(add_junction(reading, target));
    return not_taken ? add_junction(reading, next) : NULL;
}

/* A trampoline makes a call by pushing the original return address, and jumping. */
static bool names_return_address(const struct code_reading *reading, const struct instruction *call,
                                 uint64_t address)
{
    struct decoded decoded;
    return (call->end == END_CALL || call->end == END_INDIRECT_CALL) &&
           decode(reading->codes[AFTER], address, go_past(call), &decoded) &&
           decoded.normal.address_count && decoded.normal.addresses[0].address == go_past(call);
}

/* Takes an instruction of a trampoline that is not the original's next. Tells whether that moved.
 */
static struct error *pass_added(struct code_reading *reading, struct stretch *stretch,
                                const struct instruction *ours, const struct instruction *theirs,
                                bool *has_moved)
{
    struct junction *at = &stretch->at;
    if (block_at(reading, at->theirs) != NO_ID || theirs->end == END_INDIRECT_JUMP ||
        theirs->end == END_RETURN || theirs->end == END_STOP) {
        note_mismatch(reading, stretch);
        return NULL;
    }
    if (names_return_address(reading, ours, at->theirs)) {
        at->from = block_at(reading, at->ours);
        stretch->is_calling = ours->end == END_INDIRECT_CALL;
        *has_moved = ours->end == END_CALL;
        at->ours = *has_moved ? ours->target : at->ours;
    }
    reading->has_additions[block_at(reading, ours->address)] = true;
    at->theirs = go_past(theirs);
    if (theirs->end != END_BRANCH)
        return NULL;
    at->is_certain = false;
    return add_junction(reading, (struct junction){at->ours, theirs->target, at->from, false});
}

/* Takes the rewritten code's next instruction. Sets `has_moved` if the original goes on too. */
static struct error *take_instruction(struct code_reading *reading, struct stretch *stretch,
                                      const struct decoded *ours, bool *has_moved)
{
    struct junction *at = &stretch->at;
    struct decoded theirs;
    if (!decode(reading->codes[AFTER], at->theirs, 0, &theirs)) {
        note_mismatch(reading, stretch);
        return NULL;
    }
    if (is_layout_instruction(&theirs)) {
        at->theirs = go_past(&theirs.instruction);
        return NULL;
    }
    bool is_astray = at->theirs != at->ours && block_at(reading, at->theirs) != NO_ID;
    if (is_astray || !are_alike(reading, stretch, ours, &theirs))
        return pass_added(reading, stretch, &ours->instruction, &theirs.instruction, has_moved);
    at->from = block_at(reading, at->ours);
    stretch->is_over = ours->instruction.end != END_FALL;
    if (stretch->is_over)
        return follow_transfer(reading, at, &ours->instruction, &theirs.instruction);
    at->ours = go_past(&ours->instruction);
    at->theirs = go_past(&theirs.instruction);
    *has_moved = true;
    return NULL;
}

static struct error *follow_junction(struct code_reading *reading, struct junction junction)
{
    struct stretch stretch = {.at = junction};
    struct decoded ours;
    bool has_moved = true;
    for (unsigned steps = 0; !stretch.is_over; steps++) {
        if (has_moved && !find_original(reading, &stretch, &ours))
            return NULL;
        uint64_t theirs = stretch.at.theirs;
        if ((steps || junction.ours != junction.theirs) && is_back(&stretch))
            return add_junction(reading,
                                (struct junction){theirs, theirs, block_at(reading, theirs), true});
        has_moved = false;
        if (steps == MOST_STEPS)
            note_mismatch(reading, &stretch);
        else
            TRY(take_instruction(reading, &stretch, &ours, &has_moved));
    }
    return NULL;
}

struct error *compare_trampolines(const struct comparison *comparison, struct finding *finding)
{
    const struct module *module = comparison->recordings[BEFORE]->modules.items;
    const struct graph *graph = module->graph;
    CLEANUP(code_reading_free)
    struct code_reading reading = {
        .codes = {&comparison->real_mappings[BEFORE], &comparison->real_mappings[AFTER]},
        .module = module,
        .divergence = &finding->divergence,
        .rewritten = comparison->recordings[AFTER]->modules.items[0].graph,
    };
    TRY(ALLOCATE(reading.has_additions, graph->blocks.count));
    uint32_t block_count = comparison->pairs->list.items[0].translation->block_counts[BEFORE];
    for (uint32_t id = 0; id < block_count; id++) {
        uint64_t address = graph->blocks.items[id].address;
        if (graph->blocks.items[id].flags & BLOCK_OPEN)
            TRY(add_junction(&reading, (struct junction){address, address, id, true}));
    }
    while (reading.junctions.count)
        TRY(follow_junction(&reading, reading.junctions.items[--reading.junctions.count]));
    finding->was_read = true;
    for (uint32_t id = 0; id < block_count; id++) {
        finding->compared_blocks += module->counts[id];
        finding->blocks_with_additions += reading.has_additions[id];
    }
    return NULL;
}

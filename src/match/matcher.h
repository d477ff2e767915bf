/* The state that the steps of the matcher share, and the steps, by file. */
#pragma once

#include "base/hash.h"
#include "base/map.h"
#include "match/build.h"
#include "match/keys.h"
#include "match/match.h"

/* One block, function or slot of each side. */
struct id_pair {
    uint32_t of[SIDES];
};

typedef ARRAY(struct id_pair) id_pair_array;

/* Two functions that hold the same place, and how alike they must be for that to settle it. */
struct proposal {
    struct id_pair functions;
    uint32_t least_similarity;
};

/* One variable or table, and where each side has it. */
struct datum {
    uint64_t address[SIDES];
};

/* What the pairs so far tell about data. */
struct data_map {
    ARRAY(struct datum) data;
    struct map addresses[SIDES];          /* to the index of a datum */
    ARRAY(struct reference) slots[SIDES]; /* by address */
    bool *is_walked;                      /* for each slot of BEFORE, whether it has a partner */
    id_pair_array stalled; /* slots in the same place, whose functions were no partners yet */
    uint32_t walked_data;
};

struct matcher {
    struct build builds[SIDES];
    struct match *match;
    struct match_keys key_table;
    struct data_map data;
    id_pair_array new_functions; /* paired, and their blocks not yet */
    id_pair_array frontier;      /* blocks that end at the same place, whose neighbours are next */
    ARRAY(struct proposal) proposals;
    struct map similarities; /* of the pairs of functions that were measured */
    uint8_t *measurements;   /* how often each function of BEFORE was */
    uint32_t *table_places;  /* for a block of AFTER, the last table edge seen that leads to it */
    uint32_t *lines[SIDES];  /* NULL, or for each block a key of its source line, or 0 */
    uint32_t paired_functions;
    bool may_cross_functions; /* set once every block has had its chance in its own function */
    /* The first failure. The steps go on without what they could not store. */
    struct error *error;
};

static inline void matcher_note(struct matcher *matcher, struct error *error)
{
    if (matcher->error)
        error_discard(error);
    else
        matcher->error = error;
}

static inline struct id_pair pair_from(enum side side, uint32_t own, uint32_t other)
{
    return side == BEFORE ? (struct id_pair){{own, other}} : (struct id_pair){{other, own}};
}

static inline uint64_t pair_key(struct id_pair pair)
{
    return (uint64_t)pair.of[BEFORE] << 32 | pair.of[AFTER];
}

static inline struct id_pair entry_pair(const struct match_key *entry)
{
    return (struct id_pair){{entry->ids[BEFORE], entry->ids[AFTER]}};
}

/* A number that a function shares with its partner alone; 0 for none and without a partner. */
static inline uint32_t function_identity(const struct matcher *matcher, enum side side,
                                         uint32_t function)
{
    if (function == NO_ID || matcher->builds[side].function_partners[function] == NO_ID)
        return 0;
    return 1 + (side == BEFORE ? function : matcher->builds[side].function_partners[function]);
}

static inline void set_partners(struct matcher *matcher, struct id_pair blocks,
                                enum pairing pairing)
{
    FOR_SIDES(side) {
        matcher->builds[side].block_partners[blocks.of[side]] = blocks.of[other_side(side)];
        matcher->builds[side].pairings[blocks.of[side]] = (uint8_t)pairing;
    }
}

static inline bool are_partners(const struct matcher *matcher, struct id_pair blocks)
{
    return matcher->builds[BEFORE].block_partners[blocks.of[BEFORE]] == blocks.of[AFTER];
}

static inline bool are_single(const struct matcher *matcher, struct id_pair blocks)
{
    return is_single(&matcher->builds[BEFORE], blocks.of[BEFORE]) &&
           is_single(&matcher->builds[AFTER], blocks.of[AFTER]);
}

static inline bool functions_are_single(const struct matcher *matcher, struct id_pair functions)
{
    return matcher->builds[BEFORE].function_partners[functions.of[BEFORE]] == NO_ID &&
           matcher->builds[AFTER].function_partners[functions.of[AFTER]] == NO_ID;
}

static inline struct id_pair functions_of(const struct matcher *matcher, struct id_pair blocks)
{
    return (struct id_pair){{block_of(&matcher->builds[BEFORE], blocks.of[BEFORE])->function,
                             block_of(&matcher->builds[AFTER], blocks.of[AFTER])->function}};
}

/* likeness.c. Similarities are percentages. */
uint64_t block_content(const struct matcher *matcher, enum side side, uint32_t block,
                       enum strictness strictness);
uint64_t block_context(const struct matcher *matcher, enum side side, uint32_t block,
                       enum strictness strictness);
bool blocks_are_alike(const struct matcher *matcher, struct id_pair blocks);
bool blocks_end_alike(const struct matcher *matcher, struct id_pair blocks);
unsigned block_similarity(const struct matcher *matcher, struct id_pair blocks);
bool functions_are_alike(const struct matcher *matcher, struct id_pair functions,
                         enum strictness strictness);
unsigned function_similarity(struct matcher *matcher, struct id_pair functions);

/* neighbours.c. Each visits the blocks that hold the same place beside `blocks`. */
typedef void pair_visitor(struct matcher *matcher, struct id_pair blocks, void *context);
void visit_successors(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                      void *context);
void visit_predecessors(struct matcher *matcher, struct id_pair blocks, pair_visitor *visit,
                        void *context);
void queue_borders(struct matcher *matcher);

/* blocks.c */
bool may_pair_blocks(const struct matcher *matcher, struct id_pair blocks);
void pair_blocks(struct matcher *matcher, struct id_pair blocks);
void pair_if_alike(struct matcher *matcher, struct id_pair blocks, void *unused);
void spread_pairs(struct matcher *matcher);
void pair_blocks_of_new_functions(struct matcher *matcher);

/* joined.c */
bool pair_if_joined(struct matcher *matcher, struct id_pair blocks);
void add_holding(struct matcher *matcher, enum side side, uint32_t block, uint32_t holder);
void find_copies(struct matcher *matcher);
void settle_holdings(struct matcher *matcher, enum side side);

/* fillers.c */
void settle_fillers(struct matcher *matcher);

/* edited.c */
void pair_import_stubs(struct matcher *matcher);
void pair_edited_blocks(struct matcher *matcher);

/* inlined.c */
void pair_moved_blocks(struct matcher *matcher);
void find_inlined_copies(struct matcher *matcher, enum side side);

/* lines.c */
void map_lines(struct matcher *matcher);
void pair_blocks_by_line(struct matcher *matcher);

/* functions.c */
bool have_other_names(const struct matcher *matcher, struct id_pair functions);
void pair_functions(struct matcher *matcher, struct id_pair functions);
void propose_functions(struct matcher *matcher, struct id_pair functions,
                       unsigned least_similarity);
void settle_proposals(struct matcher *matcher);
void pair_functions_by_name(struct matcher *matcher);
void pair_functions_by_content(struct matcher *matcher);

/* twins.c */
void pair_functions_by_kinship(struct matcher *matcher);
bool have_closer_twins(const struct matcher *matcher, struct id_pair functions);
void pair_interchangeable_functions(struct matcher *matcher);

/* hints.c */
void propose_by_rare_features(struct matcher *matcher);
void propose_by_outline(struct matcher *matcher);
void propose_by_address_order(struct matcher *matcher);

/* data.c */
MUST_CHECK struct error *data_map_create(struct matcher *matcher);
void data_map_free(struct data_map *data);
void learn_from_operands(struct matcher *matcher, struct id_pair blocks, unsigned least_similarity);
uint64_t function_surroundings(const struct matcher *matcher, enum side side, uint32_t function);
void pair_entry_points(struct matcher *matcher);
void pair_through_slots(struct matcher *matcher);

/* How alike two functions must be when unchanged code uses them in the same place; and edited. */
enum {
    SIMILARITY_IN_UNCHANGED_PLACE = 0,
    SIMILARITY_IN_EDITED_PLACE = 40,
};

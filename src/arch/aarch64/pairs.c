/*
 * Pairing each adrp with the instructions that add the rest of the address. A compiler may put the
 * two far apart, so pages are carried along branches. Each instruction is visited once: where a
 * register is used as a page, it holds that page on every path.
 */
#include "arch/aarch64/aarch64.h"
#include "base/array.h"

enum {
    PAGE_OFFSET_MASK = 0xfff,
    KEPT_BY_CALLS = 0x3ff80000, /* x19 to x29 */
    ARGUMENTS = 0x1ff,          /* x0 to x8 */
};

enum pairing_mark {
    VISITED = 1,
    JOINED = 2, /* a branch leads here */
};

/* What the registers hold before instruction `at`. The three masks say which have what. */
struct pairing_state {
    uint32_t at;
    uint32_t pages;
    uint32_t numbers;  /* that movz began, as it does an address in the large code model */
    uint32_t pointers; /* just loaded from a known address, which is then the value here */
    uint64_t values[32];
};

typedef ARRAY(struct pairing_state) state_array;

struct pairing {
    const uint8_t *bytes;
    uint64_t address, *paired;
    uint32_t count;
    uint8_t *marks;
    /* What follows a call waits longest: the callee may not return, and a branch then knows better.
     */
    state_array branches, returns;
    struct pairing_state
        at_table; /* at the latest jump that may lead to code which no branch does */
};

static uint32_t word_at(const struct pairing *pairing, uint32_t at)
{
    uint32_t word;
    memcpy(&word, pairing->bytes + (size_t)at * A64_SIZE, sizeof(word));
    return word;
}

static uint64_t named_by(const struct pairing *pairing, uint32_t at, enum a64_form form)
{
    return a64_named_address(word_at(pairing, at), form,
                             pairing->address + (uint64_t)at * A64_SIZE);
}

static bool is_jump_or_branch(enum a64_form form)
{
    return form == A64_JUMP || (form >= A64_BRANCH_FLAGS && form <= A64_BRANCH_BIT);
}

/* NO_ID if it lies outside. */
static uint32_t target_of(const struct pairing *pairing, uint32_t at, enum a64_form form)
{
    uint64_t target = (named_by(pairing, at, form) - pairing->address) / A64_SIZE;
    return target < pairing->count ? (uint32_t)target : NO_ID;
}

static uint64_t completed_address(const struct pairing_state *state, uint32_t word,
                                  enum a64_form form)
{
    unsigned base = a64_base(word);
    if (form == A64_JUMP_REGISTER || form == A64_CALL_REGISTER)
        return state->pointers >> base & 1 ? state->values[base] : 0;
    if (word - a64_first(word) == 0xf2e00000) /* movk #0, lsl #48, which no plain number needs */
        return state->numbers >> a64_first(word) & 1 ? state->values[a64_first(word)] : 0;
    bool is_sum = word >> 22 == 0x244;
    if (!(state->pages >> base & 1) || (!is_sum && form != A64_MEMORY_UNSIGNED))
        return 0;
    uint64_t offset = (uint64_t)a64_bits(word, 10, 12) * (is_sum ? 1 : a64_access_size(word, form));
    return offset > PAGE_OFFSET_MASK ? 0 : state->values[base] + offset;
}

static void apply(struct pairing *pairing, struct pairing_state *state, uint32_t word,
                  enum a64_form form)
{
    uint32_t at = state->at, written = a64_written(word, form), pages = state->pages,
             numbers = state->numbers;
    uint64_t *value = &state->values[a64_first(word)];
    pairing->paired[at] = completed_address(state, word, form);
    state->pages &= ~written;
    state->numbers &= ~written;
    state->pointers &= form == A64_HINT ? UINT32_MAX : ~written; /* authenticating keeps one */
    /* Linkers turn an adrp into an adr to avoid an erratum of the Cortex-A53. */
    if (form == A64_PAGE ||
        (form == A64_ADDRESS && !(named_by(pairing, at, form) & PAGE_OFFSET_MASK))) {
        state->pages |= written;
        *value = named_by(pairing, at, form);
    } else if ((word & 0xffe0ffe0) == 0xaa0003e0) { /* mov */
        state->pages |= pages >> a64_index(word) & 1 ? written : 0;
        *value = state->values[a64_index(word)];
    } else if (word >> 23 == 0x1a5 || (word >> 23 == 0x1e5 && numbers & written)) { /* movz, movk */
        state->numbers |= written;
        *value = (a64_bit(word, 29) ? *value : 0) | (uint64_t)a64_bits(word, 5, 16)
                                                        << 16 * a64_bits(word, 21, 2);
    } else if (pairing->paired[at] && word >> 22 == 0x3e5) { /* ldr of 64 bits */
        state->pointers |= written;
        *value = pairing->paired[at];
    }
}

static struct error *postpone(const struct pairing *pairing, state_array *list,
                              const struct pairing_state *state, uint32_t at)
{
    if (at >= pairing->count || pairing->marks[at] & VISITED)
        return NULL;
    TRY(ARRAY_PUSH(*list, *state));
    list->items[list->count - 1].at = at;
    return NULL;
}

static struct error *walk(struct pairing *pairing, struct pairing_state state)
{
    for (; state.at < pairing->count && !(pairing->marks[state.at] & VISITED); state.at++) {
        uint32_t word = word_at(pairing, state.at);
        enum a64_form form = a64_form_of(word);
        if (pairing->marks[state.at] & JOINED)
            state.pointers = state.numbers = 0;
        pairing->marks[state.at] |= VISITED;
        apply(pairing, &state, word, form);
        if (is_jump_or_branch(form))
            TRY(postpone(pairing, &pairing->branches, &state, target_of(pairing, state.at, form)));
        if (form == A64_CALL || form == A64_CALL_REGISTER) {
            state.pages &= KEPT_BY_CALLS;
            state.pointers = 0;
            return postpone(pairing, &pairing->returns, &state, state.at + 1);
        }
        if (form == A64_JUMP_REGISTER && !pairing->paired[state.at] && state.pages & ~ARGUMENTS)
            pairing->at_table = state;
        if (form == A64_JUMP || form == A64_JUMP_REGISTER || form == A64_RETURN_REGISTER ||
            form <= A64_UNDEFINED)
            break;
    }
    return NULL;
}

static struct error *walk_all(struct pairing *pairing)
{
    for (uint32_t at = 0; at < pairing->count; at++) {
        enum a64_form form = a64_form_of(word_at(pairing, at));
        uint32_t target = is_jump_or_branch(form) ? target_of(pairing, at, form) : NO_ID;
        if (target != NO_ID)
            pairing->marks[target] = JOINED;
    }
    for (uint32_t at = 0; at < pairing->count; at++) {
        if (pairing->marks[at] & VISITED)
            continue;
        /* It is a case of a table, or another function with arguments of its own. */
        struct pairing_state state = pairing->at_table;
        state.at = at;
        state.pages &= ~ARGUMENTS;
        state.pointers = state.numbers = 0;
        TRY(walk(pairing, state));
        while (pairing->branches.count || pairing->returns.count) {
            state_array *list = pairing->branches.count ? &pairing->branches : &pairing->returns;
            TRY(walk(pairing, list->items[--list->count]));
        }
    }
    return NULL;
}

struct error *aarch64_pair_addresses(const uint8_t *bytes, uint32_t size, uint64_t address,
                                     uint64_t *paired)
{
    struct pairing pairing = {bytes, address, paired, .count = size / A64_SIZE};
    TRY(ALLOCATE(pairing.marks, pairing.count));
    struct error *error = walk_all(&pairing);
    free(pairing.marks);
    free(pairing.branches.items);
    free(pairing.returns.items);
    return error;
}

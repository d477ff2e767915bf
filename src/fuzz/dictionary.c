/* A fuzzer tries each token at each place, so those that chance finds as well are left out. */
#include "fuzz/dictionary.h"

#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "plan/comparisons.h"

enum {
    TOKEN_SIZE_MIN = 2,
    TOKEN_SIZE_MAX = 32,
    TOKENS_MAX = 2048,
};

struct tokens {
    struct buffer *dictionary;
    struct map known;
};

static struct error *add_token(struct tokens *tokens, const void *bytes, size_t size)
{
    uint64_t key = XXH3_64bits(bytes, size);
    if (size < TOKEN_SIZE_MIN || tokens->known.count == TOKENS_MAX ||
        map_get(&tokens->known, key) != NO_ID)
        return NULL;
    put_unsigned(tokens->dictionary, size, 1);
    put_bytes(tokens->dictionary, bytes, size);
    return map_put(&tokens->known, key, 0);
}

static struct error *add_constant(struct tokens *tokens, const struct block_comparison *found)
{
    unsigned telling = 0;
    for (unsigned at = 0; at < found->comparison.size; at++)
        telling += (uint8_t)((found->constant >> 8 * at) + 1) > 1;
    bool is_limit = found->comparison.relation != RELATION_EQUAL && !found->comparison.excess;
    return telling < TOKEN_SIZE_MIN || is_limit
               ? NULL
               : add_token(tokens, &found->constant, found->comparison.size);
}

/* Takes the constant data that the block of a call names. */
static struct error *add_strings(struct tokens *tokens, const struct binary *binary,
                                 const struct block *block)
{
    size_t available;
    const uint8_t *code = binary_bytes_at(binary, block->address, &available);
    struct instruction instruction;
    for (uint32_t at = 0; at < block->size && instruction_decode(code + at, block->size - at,
                                                                 block->address + at, &instruction);
         at += instruction.size) {
        uint64_t address = instruction.data_offset           ? instruction.data
                           : binary->is_position_independent ? 0
                                                             : instruction.absolute;
        const struct segment *segment = address ? binary_segment_at(binary, address) : NULL;
        const char *text = (const char *)binary_bytes_at(binary, address, &available);
        if (segment && !segment->is_writable)
            TRY(add_token(tokens, text, strnlen(text, MIN(available, TOKEN_SIZE_MAX))));
    }
    return NULL;
}

static struct error *add_module(struct tokens *tokens, const struct probed_module *module)
{
    AUTO_FREE comparison_array comparisons = {0};
    TRY(comparisons_list(module->plan, module->binary, &comparisons));
    ARRAY_FOR(comparison, comparisons) {
        enum comparison_kind kind = comparison->found.comparison.kind;
        if (kind == COMPARISON_MEMORY || kind == COMPARISON_STRINGS)
            TRY(add_strings(tokens, module->binary,
                            &module->plan->graph->blocks.items[comparison->block]));
        else if (kind == COMPARISON_KEYWORD)
            TRY(add_token(tokens, comparison->found.comparison.keyword,
                          comparison->found.comparison.size));
        else
            TRY(add_constant(tokens, &comparison->found));
    }
    return NULL;
}

struct error *dictionary_make(const struct modules *modules, struct buffer *dictionary)
{
    struct tokens tokens = {.dictionary = dictionary};
    struct error *error = NULL;
    ARRAY_FOR(module, modules->list)
        error = error ?: add_module(&tokens, *module);
    map_free(&tokens.known);
    return error ?: buffer_check(dictionary);
}

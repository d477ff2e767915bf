/* Pairs name addresses and not blocks, so they outlast a merge that cuts the blocks anew. */
#include "store/pairs.h"

#include "store/source_codec.h"
#include "store/table.h"

static int compare_pairs(const void *left_item, const void *right_item)
{
    const struct pair *left = left_item, *right = right_item;
    return COMPARE(left->from, right->from) ?: COMPARE(left->to, right->to);
}

void pairs_settle(pair_array *pairs)
{
    ARRAY_SORT(*pairs, compare_pairs);
    uint32_t kept = 0;
    ARRAY_FOR(pair, *pairs) {
        struct pair *last = kept ? &pairs->items[kept - 1] : NULL;
        if (!last || compare_pairs(pair, last) != 0)
            pairs->items[kept++] = *pair;
        else if (__builtin_add_overflow(last->count, pair->count, &last->count))
            last->count = UINT64_MAX;
    }
    pairs->count = kept;
}

struct error *pairs_add(pair_array *sum, const pair_array *input)
{
    ARRAY_FOR(pair, *input)
        TRY(ARRAY_PUSH(*sum, *pair));
    pairs_settle(sum);
    return NULL;
}

struct error *pairs_write(struct chunk_writer *writer, const struct recording *recording)
{
    AUTO_FREE struct buffer bytes = {0};
    bool has_any = false;
    ARRAY_FOR(module, recording->modules) {
        struct pair last = {0};
        has_any |= module->pairs.count != 0;
        put_uleb(&bytes, module->pairs.count);
        ARRAY_FOR(pair, module->pairs) {
            put_delta(&bytes, &last.from, pair->from);
            put_delta(&bytes, &last.to, pair->to);
            put_uleb(&bytes, pair->count);
        }
    }
    return has_any && recording->mode != MODE_HIT ? optional_bytes_write(writer, TAG_PAIRS, &bytes)
                                                  : NULL;
}

static struct error *read_module(struct reader *contents, pair_array *pairs)
{
    struct pair pair = {0};
    for (uint64_t left = read_uleb(contents); left && !contents->failed; left--) {
        pair.from += (uint64_t)read_sleb(contents);
        pair.to += (uint64_t)read_sleb(contents);
        pair.count = read_uleb(contents);
        if (pairs->count && compare_pairs(&pairs->items[pairs->count - 1], &pair) >= 0)
            reader_fail(contents);
        TRY(ARRAY_PUSH(*pairs, pair));
    }
    return NULL;
}

struct error *pairs_read(struct chunk_reader *reader, struct recording *recording)
{
    AUTO_FREE struct buffer bytes = {0};
    TRY(optional_bytes_read(reader, TAG_PAIRS, &bytes));
    if (!bytes.size)
        return NULL;
    struct reader contents = reader_of(bytes.bytes, bytes.size);
    ARRAY_FOR(module, recording->modules)
        TRY(read_module(&contents, &module->pairs));
    return contents.failed ? chunk_damaged(reader, "has a value out of range") : NULL;
}

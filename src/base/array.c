/* Growing and ordering arrays. */
#include "base/array.h"

#include <string.h>
#include <sys/mman.h>

#include "base/format.h"

struct error *array_grow(void *items, uint32_t *capacity, uint64_t wanted, size_t item_size)
{
    if (wanted >= NO_ID)
        return error_new(ERROR_LIMIT, "more than %u items in one table", NO_ID - 1);
    uint64_t grown = (uint64_t)*capacity + *capacity / 2 + 8;
    if (grown < wanted || grown >= NO_ID)
        grown = wanted;
    void *memory;
    memcpy(&memory, items, sizeof(memory));
    memory = reallocarray(memory, grown, item_size);
    if (!memory)
        return error_no_memory();
    memcpy(items, &memory, sizeof(memory));
    *capacity = (uint32_t)grown;
    return NULL;
}

void array_advise_large(void *memory, size_t size)
{
    size_t page = (size_t)getpagesize(), skipped = -(uintptr_t)memory % page;
    if (size >= skipped + page)
        madvise((char *)memory + skipped, (size - skipped) / page * page, MADV_HUGEPAGE);
}

struct error *string_array_add(string_array *strings, const char *string)
{
    TRY(ARRAY_RESERVE(*strings, 1));
    char *copy = strdup(string);
    if (!copy)
        return error_no_memory();
    strings->items[strings->count++] = copy;
    return NULL;
}

struct error *string_array_format(string_array *strings, const char *format, ...)
{
    AUTO_FREE char *string = FORMAT_ARGUMENTS(format);
    return string ? string_array_add(strings, string) : error_no_memory();
}

void string_array_free(string_array *strings)
{
    ARRAY_FOR(string, *strings)
        free(*string);
    ARRAY_FREE(*strings);
}

int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

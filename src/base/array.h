/* Flat, growable arrays indexed by 32-bit ids. A zeroed array is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The id of nothing. No array grows large enough to use it. */
#define NO_ID UINT32_MAX

#define LENGTH_OF(fixed_array) (sizeof(fixed_array) / sizeof((fixed_array)[0]))

/* `items` comes first, so AUTO_FREE works on an array variable. */
#define ARRAY(type)                                                                                \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        uint32_t count, capacity;                                                                  \
    }

typedef ARRAY(uint32_t) id_array;
typedef ARRAY(uint64_t) address_array;

/* Borrows its strings. */
typedef ARRAY(const char *) word_array;

/* Owns its strings, of which any may be NULL. */
typedef ARRAY(char *) string_array;

/* Append a copy, or what printf would write. */
MUST_CHECK struct error *string_array_add(string_array *strings, const char *string);
MUST_CHECK struct error *string_array_format(string_array *strings, const char *format, ...)
    PRINTF_LIKE(2);
void string_array_free(string_array *strings);

MUST_CHECK struct error *array_grow(void *items, uint32_t *capacity, uint64_t wanted,
                                    size_t item_size);

/* Asks for huge pages, without which faults take half of the time to fill a large array. */
void array_advise_large(void *memory, size_t size);

/* Makes room for `extra` more items. */
#define ARRAY_RESERVE(array, extra)                                                                \
    ((uint64_t)(array).count + (extra) <= (array).capacity                                         \
         ? NULL                                                                                    \
         : array_grow(&(array).items, &(array).capacity, (uint64_t)(array).count + (extra),        \
                      sizeof(*(array).items)))

/* Appends a value; evaluates to an error or NULL. */
#define ARRAY_PUSH(array, ...)                                                                     \
    ({                                                                                             \
        __typeof__(*(array).items) pushed_ = (__VA_ARGS__);                                        \
        struct error *push_error_ = ARRAY_RESERVE(array, 1);                                       \
        if (!push_error_)                                                                          \
            (array).items[(array).count++] = pushed_;                                              \
        push_error_;                                                                               \
    })

#define ARRAY_FOR(item, array)                                                                     \
    for (__typeof__(*(array).items) *(item) = (array).items;                                       \
         (item) && (item) < (array).items + (array).count; (item)++)

#define ARRAY_SORT(array, compare)                                                                 \
    do {                                                                                           \
        if ((array).count > 1)                                                                     \
            qsort((array).items, (array).count, sizeof(*(array).items), compare);                  \
    } while (0)

/*
 * A binary search. `test` is an expression in `index` that holds for the first of `count` indices
 * and then for no more. Evaluates to how many those are.
 */
#define COUNT_LEADING(index, count, test)                                                          \
    ({                                                                                             \
        uint32_t low_ = 0, high_ = (count);                                                        \
        while (low_ < high_) {                                                                     \
            uint32_t(index) = low_ + (high_ - low_) / 2;                                           \
            if (test)                                                                              \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = (index);                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

/* In an array sorted by `field`, how many items have it at most `key`, or below `key`. */
#define ARRAY_COUNT_UP_TO(array, field, key)                                                       \
    COUNT_LEADING(middle_, (array).count, (array).items[middle_].field <= (key))
#define ARRAY_COUNT_BELOW(array, field, key)                                                       \
    COUNT_LEADING(middle_, (array).count, (array).items[middle_].field < (key))

#define ARRAY_FREE(array)                                                                          \
    do {                                                                                           \
        free((array).items);                                                                       \
        (array).items = NULL;                                                                      \
        (array).count = (array).capacity = 0;                                                      \
    } while (0)

/* Points `pointer` at `count` zeroed items; evaluates to an error or NULL. */
#define ALLOCATE(pointer, count)                                                                   \
    (((pointer) = calloc((size_t)(count) ?: 1, sizeof(*(pointer)))) ? NULL : error_no_memory())

/* The result of a comparison function for two numbers. */
#define COMPARE(left, right) (((left) > (right)) - ((left) < (right)))

int compare_ids(const void *left, const void *right);
int compare_addresses(const void *left, const void *right);

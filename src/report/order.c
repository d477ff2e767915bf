/* Sorting rows. */
#include "report/order.h"

#include <string.h>

#include "binary/demangle.h"

struct sorter {
    const summary_rows *rows;
    const struct order *order;
    char **demangled; /* for each row, when sorting by name */
};

static int compare_by_key(const struct sorter *sorter, uint32_t left_id, uint32_t right_id)
{
    const struct summary_row *rows = sorter->rows->items;
    const struct sums *left = &rows[left_id].sums, *right = &rows[right_id].sums;
    switch (sorter->order->key) {
    case SORT_MISSED:
        return COMPARE(right->missed, left->missed) ?: COMPARE(right->unknown, left->unknown);
    case SORT_COVERAGE:
        return COMPARE(sums_percent(left), sums_percent(right))
                   ?: COMPARE(right->missed, left->missed);
    case SORT_SIZE:
        return COMPARE(right->bytes, left->bytes);
    case SORT_COUNT:
        return COMPARE(right->executions, left->executions);
    case SORT_NAME:
        return strcmp(sorter->demangled[left_id] ?: rows[left_id].name,
                      sorter->demangled[right_id] ?: rows[right_id].name);
    case SORT_ADDRESS:
        break;
    }
    return 0;
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct sorter *sorter = context;
    int sign = compare_by_key(sorter, *(const uint32_t *)left, *(const uint32_t *)right)
                   ?: compare_ids(left, right);
    return sorter->order->is_reversed ? -sign : sign;
}

struct error *order_rows(const summary_rows *rows, const struct order *order, id_array *sorted)
{
    uint32_t name_count = order->key == SORT_NAME ? rows->count : 0;
    AUTO_FREE char **demangled = NULL;
    TRY(ALLOCATE(demangled, name_count));
    TRY(ARRAY_RESERVE(*sorted, rows->count + 1UL));
    for (uint32_t row = 0; row < rows->count; row++)
        sorted->items[sorted->count++] = row;
    for (uint32_t row = 0; row < name_count; row++)
        demangled[row] = demangle(rows->items[row].name);
    qsort_r(sorted->items, sorted->count, sizeof(*sorted->items), compare_rows,
            &(struct sorter){rows, order, demangled});
    for (uint32_t row = 0; row < name_count; row++)
        free(demangled[row]);
    if (order->limit && order->limit < sorted->count)
        sorted->count = order->limit;
    return NULL;
}

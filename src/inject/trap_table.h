/*
 * Moved code leaves breakpoints behind. Where no supervisor follows the process, a handler of
 * SIGTRAP looks them up here, and sends the thread on to the copy.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    TRAP_TABLES_MAX = 128
};

struct trap_entry {
    uint32_t original, copy; /* offsets from the table's `code` and `copies` */
};

/* All are addresses in the process. */
struct trap_table {
    uint64_t code, code_size, copies;
    uint64_t entries, entry_count; /* by `original` */
};

struct trap_tables {
    uint32_t count;
    struct trap_table items[TRAP_TABLES_MAX];
};

/* Where the instruction at `pointer` has its copy, or 0. */
static inline uint64_t trap_tables_find(const struct trap_tables *tables, uint64_t pointer)
{
    for (const struct trap_table *table = tables->items; table < tables->items + tables->count;
         table++) {
        const struct trap_entry *entries = (const struct trap_entry *)table->entries;
        uint64_t offset = pointer - table->code;
        for (uint64_t low = 0, high = table->entry_count; low < high;) {
            uint64_t middle = low + (high - low) / 2;
            if (entries[middle].original == offset)
                return table->copies + entries[middle].copy;
            if (entries[middle].original < offset)
                low = middle + 1;
            else
                high = middle;
        }
    }
    return 0;
}

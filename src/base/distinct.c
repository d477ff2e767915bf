/* Dropping repeats after a sort. */
#include "base/distinct.h"

#include <string.h>

uint32_t sort_distinct(void *items, uint32_t count, size_t size,
                       int (*compare)(const void *, const void *))
{
    if (count < 2)
        return count;
    qsort(items, count, size, compare);
    char *bytes = items;
    uint32_t kept = 1;
    for (size_t index = 1; index < count; index++)
        if (compare(bytes + (kept - 1) * size, bytes + index * size) != 0)
            memmove(bytes + kept++ * size, bytes + index * size, size);
    return kept;
}

/* Compares the pattern's first two bytes at sixteen places at once. */
#include "base/search.h"

#include <string.h>

typedef uint8_t lanes __attribute__((vector_size(16)));

const uint8_t *search_bytes(const uint8_t *bytes, size_t size, const uint8_t *pattern,
                            size_t length)
{
    size_t at = 0;
    for (; at + sizeof(lanes) + length <= size; at += sizeof(lanes)) {
        lanes first, second;
        uint64_t halves[2];
        memcpy(&first, bytes + at, sizeof(first));
        memcpy(&second, bytes + at + 1, sizeof(second));
        lanes matches = (lanes)((first == pattern[0]) & (second == pattern[1]));
        memcpy(halves, &matches, sizeof(halves));
        const uint8_t *found = halves[0] | halves[1]
                                   ? memmem(bytes + at, sizeof(lanes) + length - 1, pattern, length)
                                   : NULL;
        if (found)
            return found;
    }
    return memmem(bytes + at, size - at, pattern, length);
}

/* Stands for a library without source. It crashes behind six comparisons and a magic number. */
#include "parser.h"

#include <stdlib.h>
#include <string.h>

int parse(const uint8_t *data, size_t size)
{
    if (size < 14 || data[0] != 'u')
        return 0;
    if (data[1] != 'p')
        return 1;
    if (data[2] != 'r')
        return 2;
    if (data[3] != 'o')
        return 3;
    if (data[4] != 'b')
        return 4;
    if (data[5] != 'e')
        return 5;
    uint64_t magic;
    memcpy(&magic, data + 6, sizeof(magic));
    if (magic != 0x2164656e65706f2d)
        return 6;
    abort();
}

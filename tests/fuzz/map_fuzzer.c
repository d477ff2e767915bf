/* The file of `ucov validate --map`. */
#include "fuzz.h"
#include "validate/address_map.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct block blocks[] = {{.address = 0x1139, .size = 7, .flags = BLOCK_ENTRY},
                                    {.address = 0x1140, .size = 1}};
    static const struct graph graph = {
        .base = 0x1000, .end = 0x500000, .blocks = {.items = blocks, .count = LENGTH_OF(blocks)}};
    struct map_file file = {.path = "input"};
    if (!error_discard(address_map_parse(reader_of(bytes, size), file.path, &file.pairs))) {
        fuzz_require(file.pairs.count, "a map that is accepted has a pair");
        error_free(map_file_check(&file, (const struct graph *const[SIDES]){&graph, &graph}));
    }
    ARRAY_FREE(file.pairs);
    return 0;
}

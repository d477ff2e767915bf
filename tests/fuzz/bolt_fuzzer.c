/* BOLT's address map, as the note of programs/rewritten. */
#include "binary/bolt_map.h"
#include "cfg/analyse.h"
#include "fuzz.h"
#include "validate/address_map.h"

static struct binary *binaries[SIDES];
static struct graph *original;
static struct reader input;

bool __wrap_bolt_map_find(const struct binary *binary, struct reader *note);

bool __wrap_bolt_map_find(const struct binary *binary, struct reader *note)
{
    *note = input;
    return binary == binaries[AFTER];
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!original) {
        fuzz_require_ok(binary_open("programs/original", &binaries[BEFORE]));
        fuzz_require_ok(binary_open("programs/rewritten", &binaries[AFTER]));
        fuzz_require_ok(analyse_binary(binaries[BEFORE], NULL, &original));
    }
    input = reader_of(bytes, size);
    const struct binary *const pair[SIDES] = {binaries[BEFORE], binaries[AFTER]};
    AUTO_FREE address_map map = {0};
    error_free(address_map_from_bolt(pair, original, &map));
    return 0;
}

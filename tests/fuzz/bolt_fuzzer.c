/*
 * What `ucov validate` reads of a rewrite. An input is BOLT's address map, as the note of
 * programs/rewritten, or an ELF file that takes the place of that or of programs/original.
 */
#include <elf.h>

#include "binary/bolt_map.h"
#include "cfg/analyse.h"
#include "cfg/details.h"
#include "fuzz.h"
#include "validate/layout_copy.h"

static struct binary *known_binaries[SIDES];
static struct graph *known_graphs[SIDES];
static const struct reader *note_input;

bool __real_bolt_map_find(const struct binary *binary, struct reader *note);
bool __wrap_bolt_map_find(const struct binary *binary, struct reader *note);

bool __wrap_bolt_map_find(const struct binary *binary, struct reader *note)
{
    if (!note_input)
        return __real_bolt_map_find(binary, note);
    *note = *note_input;
    return binary == known_binaries[AFTER];
}

static struct error *analyse(const struct binary *binary, struct graph **graph)
{
    TRY(binary_check_native(binary));
    TRY(analyse_binary(binary, NULL, graph));
    return graph_add_details(*graph, binary);
}

static struct error *compare(enum side side, const struct binary *binary, const struct graph *graph)
{
    const struct binary *binaries[SIDES] = {known_binaries[BEFORE], known_binaries[AFTER]};
    const struct graph *graphs[SIDES] = {known_graphs[BEFORE], known_graphs[AFTER]};
    binaries[side] = binary;
    graphs[side] = graph;
    AUTO_FREE address_map map = {0};
    if (error_discard(address_map_from_bolt(binaries, graphs[BEFORE], &map)) && note_input)
        return NULL;
    AUTO(translation) translation = NULL;
    TRY(translation_new(graphs, binaries, &map, MEANS_BOLT, &translation));
    AUTO_FREE struct layout_copy copy = {0};
    return layout_copy_make(binaries, graphs, translation, &copy);
}

static struct error *compare_file(enum side side, int descriptor)
{
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    TRY(binary_open_descriptor(descriptor, "input", &binary));
    TRY(analyse(binary, &graph));
    return compare(side, binary, graph);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const char *const paths[SIDES] = {"programs/original", "programs/rewritten"};
    FOR_SIDES(side) {
        if (known_binaries[side])
            continue;
        fuzz_require_ok(binary_open(paths[side], &known_binaries[side]));
        fuzz_require_ok(analyse(known_binaries[side], &known_graphs[side]));
    }
    const struct reader note = reader_of(bytes, size);
    note_input = size && bytes[0] == ELFMAG0 ? NULL : &note;
    error_free(note_input ? compare(AFTER, known_binaries[AFTER], known_graphs[AFTER])
                          : compare_file(size % 2 ? AFTER : BEFORE, fuzz_file(bytes, size)));
    return 0;
}

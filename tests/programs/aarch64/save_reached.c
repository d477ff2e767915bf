/*
 * save_reached FILE RECORDING: makes a recording in which the blocks of FILE are covered that start
 * at the addresses on standard input. It stands in for a machine that could run the file.
 */
#include <stdio.h>

#include "store/cache.h"
#include "store/writer.h"

static struct error *save(const char *path, const char *output)
{
    AUTO(binary) binary = NULL;
    AUTO(recording) recording = NULL;
    struct graph *graph;
    TRY(binary_open(path, &binary));
    TRY(recording_new(MODE_HIT, "step", &recording));
    TRY(cache_analyse(binary, ANALYSIS_DETAILED, NULL, &graph));
    TRY(recording_add_module(recording, path, &binary->identity, graph));
    struct module *module = recording->modules.items;
    for (char line[32]; fgets(line, sizeof(line), stdin);) {
        uint32_t block = graph_block_at(graph, strtoull(line, NULL, 0));
        if (block != NO_ID) {
            module->states[block] = STATE_COVERED;
            module->counts[block] = 1;
        }
    }
    return recording_save(recording, output);
}

int main(int count, char **arguments)
{
    struct error *error = count == 3 ? save(arguments[1], arguments[2]) : NULL;
    if (error)
        fprintf(stderr, "%s\n", error->message);
    return error || count != 3;
}

/* Naming, loading and saving cached analyses. */
#include "store/cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "binary/debug_file.h"
#include "cfg/analyse.h"
#include "cfg/details.h"
#include "store/cache_folder.h"
#include "store/graph_codec.h"

enum {
    ENTRY_NAME_SIZE = 96
};

struct key {
    XXH128_hash_t content;
    uint64_t debug_file;
};

static void name_entry(char name[ENTRY_NAME_SIZE], const struct key *key, enum analysis_depth depth)
{
    snprintf(name, ENTRY_NAME_SIZE, "%016" PRIx64 "%016" PRIx64 "-%" PRIx64 "-v%d-%s%s",
             key->content.high64, key->content.low64, key->debug_file, ANALYSER_VERSION,
             depth == ANALYSIS_BARE ? "bare" : "detailed", CACHE_ENTRY_SUFFIX);
}

/* NULL if there is no sound entry. */
static struct graph *load(int folder, const struct key *key, enum analysis_depth depth)
{
    char name[ENTRY_NAME_SIZE];
    name_entry(name, key, depth);
    AUTO_CLOSE int entry = cache_folder_open_entry(folder, name);
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    struct graph *graph = NULL;
    if (entry < 0 || error_discard(chunk_reader_open(&reader, entry, ANALYSIS_MAGIC)))
        return NULL;
    /* Only a detailed analysis goes on into a recording. */
    AUTO_FREE struct buffer chunks = {0};
    if (depth == ANALYSIS_DETAILED)
        reader.copy = &chunks;
    if (error_discard(graph_read(&reader, &graph)))
        return NULL;
    if (reader.copy)
        graph_keep_chunks(graph, &chunks);
    return graph;
}

static void save(int folder, const struct key *key, enum analysis_depth depth, struct graph *graph)
{
    char name[ENTRY_NAME_SIZE];
    name_entry(name, key, depth);
    CLEANUP(chunk_writer_free) struct chunk_writer writer = {0};
    put_file_header(&writer.out, ANALYSIS_MAGIC);
    if (error_discard(graph_write(&writer, graph)))
        return;
    cache_folder_store(folder, name, &writer.out);
    if (depth == ANALYSIS_BARE)
        return;
    writer.out.size -= FILE_HEADER_SIZE;
    memmove(writer.out.bytes, writer.out.bytes + FILE_HEADER_SIZE, writer.out.size);
    graph_keep_chunks(graph, &writer.out);
}

struct error *cache_analyse(const struct binary *binary, enum analysis_depth depth,
                            const struct observer *observer, struct graph **result)
{
    AUTO_CLOSE int folder = cache_folder_open();
    struct key key = {0};
    AUTO(graph) graph = NULL;
    if (folder >= 0) {
        key.content = XXH3_128bits(binary->bytes, binary->size);
        key.debug_file = debug_files_fingerprint(binary);
        *result = load(folder, &key, depth);
        if (*result)
            return NULL;
        if (depth == ANALYSIS_DETAILED)
            graph = load(folder, &key, ANALYSIS_BARE);
    }
    if (!graph)
        TRY(analyse_binary(binary, observer, &graph));
    if (depth == ANALYSIS_DETAILED)
        TRY(graph_add_details(graph, binary));
    if (folder >= 0)
        save(folder, &key, depth, graph);
    *result = TAKE(graph);
    return NULL;
}

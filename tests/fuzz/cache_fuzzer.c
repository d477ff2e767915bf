/* An entry of the cache, and the plans that are made from it. */
#include "fuzz.h"
#include "store/graph_codec.h"

static struct error *load(int descriptor)
{
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    AUTO_FREE struct buffer chunks = {0};
    AUTO(graph) graph = NULL;
    TRY(chunk_reader_open(&reader, descriptor, ANALYSIS_MAGIC));
    reader.copy = &chunks;
    TRY(graph_read(&reader, &graph));
    fuzz_use_graph(graph);
    graph_keep_chunks(graph, &chunks);
    fuzz_use_graph(graph);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    error_free(load(fuzz_chunk_file(ANALYSIS_MAGIC, bytes, size)));
    return 0;
}

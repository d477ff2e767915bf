/* An ELF file: headers, symbols, relocations, unwind tables, the analysis, signatures and lines. */
#include "cfg/analyse.h"
#include "cfg/details.h"
#include "fuzz.h"

static struct error *analyse(int descriptor)
{
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    TRY(binary_open_descriptor(descriptor, "input", &binary));
    TRY(analyse_binary(binary, NULL, &graph));
    TRY(graph_add_details(graph, binary));
    fuzz_use_graph(graph);
    return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    error_free(analyse(fuzz_file(bytes, size)));
    return 0;
}

/* The text of `ucov blocks`. */
#include "report/analysis_text.h"

#include <inttypes.h>

#include "base/escape.h"
#include "binary/demangle.h"

struct sums {
    uint64_t bytes;
    uint32_t blocks, unresolved;
};

static void tally_block(struct sums *sums, const struct block *block)
{
    sums->bytes += block->size;
    sums->blocks++;
    sums->unresolved += (block->flags & BLOCK_UNRESOLVED) != 0;
}

void analysis_write_summary(FILE *out, const struct binary *binary, const struct graph *graph)
{
    struct sums total = {0}, guessed = {0};
    uint32_t indirect_jumps = 0, without_probe = 0;
    ARRAY_FOR(block, graph->blocks) {
        tally_block(&total, block);
        indirect_jumps += block->end == END_INDIRECT_JUMP;
        if (block->flags & BLOCK_GUESSED)
            tally_block(&guessed, block);
        else
            without_probe += block->first_safe == NO_ID;
    }
    uint64_t unexplained = 0;
    ARRAY_FOR(range, graph->unexplained)
        unexplained += range->size;
    char build_id[2 * BUILD_ID_MAX_SIZE + 1];
    format_hex(build_id, binary->identity.build_id, binary->identity.build_id_size);

    escape_terminal(out, binary->path);
    fprintf(out, "\n  build id        %s\n", *build_id ? build_id : "none");
    fprintf(out, "  functions       %u\n", graph->functions.count);
    fprintf(out, "  blocks          %u, %u with no instruction that is safe to probe\n",
            total.blocks, without_probe);
    fprintf(out, "  edges           %u\n", graph->edges.count);
    fprintf(out, "  code bytes      %" PRIu64 " in blocks, %" PRIu64 " unexplained\n", total.bytes,
            unexplained);
    fprintf(out, "  indirect jumps  %u, %u unresolved\n", indirect_jumps, total.unresolved);
    fprintf(out, "  guessed blocks  %u, with %" PRIu64 " bytes that may be data\n", guessed.blocks,
            guessed.bytes);
}

static void print_name(FILE *out, const struct graph *graph, uint32_t function)
{
    const char *name = graph_function_name(graph, function);
    AUTO_FREE char *demangled = demangle(name);
    escape_terminal(out, demangled ?: name);
    putc('\n', out);
}

static void print_doubts(FILE *out, const struct graph *graph)
{
    if (graph->unexplained.count)
        fprintf(out, "\nUnexplained bytes, which are not probed:\n%12s %8s\n", "ADDRESS", "BYTES");
    ARRAY_FOR(range, graph->unexplained)
        fprintf(out, "%#12" PRIx64 " %8" PRIu64 "\n", range->address, range->size);
    bool has_heading = false;
    ARRAY_FOR(block, graph->blocks) {
        if (!(block->flags & BLOCK_UNRESOLVED))
            continue;
        if (!has_heading)
            fprintf(out, "\nUnresolved indirect jumps:\n%12s  FUNCTION\n", "ADDRESS");
        has_heading = true;
        fprintf(out, "%#12" PRIx64 "  ", block->address + block->size - block->last_size);
        print_name(out, graph, block->function);
    }
}

struct error *analysis_write_tables(FILE *out, const struct graph *graph)
{
    AUTO_FREE struct sums *tallies = NULL;
    TRY(ALLOCATE(tallies, graph->functions.count));
    ARRAY_FOR(block, graph->blocks)
        tally_block(&tallies[block->function], block);
    fprintf(out, "\n%12s %8s %7s  FUNCTION\n", "ADDRESS", "BYTES", "BLOCKS");
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        fprintf(out, "%#12" PRIx64 " %8" PRIu64 " %7u  ",
                graph->blocks.items[graph->functions.items[function].entry].address,
                tallies[function].bytes, tallies[function].blocks);
        print_name(out, graph, function);
    }
    print_doubts(out, graph);
    return NULL;
}

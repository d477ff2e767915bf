/* Choosing a function and drawing it. */
#include "report/dot.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "binary/demangle.h"
#include "cfg/listing.h"

/* Graphviz's parser refuses a token of more than 16 KiB. */
enum {
    TEXT_MAX_SHOWN = 300
};

static uint64_t entry_address(const struct graph *graph, uint32_t function)
{
    return graph->blocks.items[graph->functions.items[function].entry].address;
}

static struct error *find_function(const struct graph *graph, const char *path, const char *wanted,
                                   uint32_t *found)
{
    char *end = NULL;
    uint64_t address = strncmp(wanted, "0x", 2) == 0 ? strtoull(wanted, &end, 16) : 0;
    if (end && !*end) {
        uint32_t block = graph_block_containing(graph, address);
        if (block == NO_ID)
            return error_new(ERROR_NOT_FOUND, "no block of %s holds %s", path, wanted);
        *found = graph->blocks.items[block].function;
        return NULL;
    }
    *found = NO_ID;
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        if (!symbol_matches(wanted, graph_function_name(graph, function)))
            continue;
        if (*found != NO_ID)
            return error_new(ERROR_INVALID,
                             "'%s' fits several functions, such as %s at %#" PRIx64
                             " and %s at %#" PRIx64 ". Give an address",
                             wanted, graph_function_name(graph, *found),
                             entry_address(graph, *found), graph_function_name(graph, function),
                             entry_address(graph, function));
        *found = function;
    }
    if (*found == NO_ID)
        return error_new(ERROR_NOT_FOUND, "%s has no function '%s'. 'ucov blocks' lists them", path,
                         wanted);
    return NULL;
}

/* Labels are HTML-like. Graphviz still expands \N in them, and halves a doubled backslash. */
static void write_text(FILE *out, const char *text)
{
    char shown[TEXT_MAX_SHOWN + 1];
    bool is_cut = snprintf(shown, sizeof(shown), "%s", text) > TEXT_MAX_SHOWN;
    for (char *rest = shown; rest;) {
        escape_markup(out, strsep(&rest, "\\"));
        fputs(rest ? "\\\\" : is_cut ? "..." : "", out);
    }
}

static void write_name(FILE *out, const struct graph *graph, uint32_t function)
{
    const char *symbol = graph_function_name(graph, function);
    AUTO_FREE char *demangled = demangle(symbol);
    write_text(out, demangled ?: symbol);
}

static struct error *write_block(FILE *out, struct listing *listing, uint32_t id)
{
    const struct block *block = &listing->graph->blocks.items[id];
    TRY(listing_read_block(listing, id));
    fprintf(out, "  \"%#" PRIx64 "\" [%slabel=<<b>%#" PRIx64 "</b><br align=\"left\"/>\n",
            block->address, block->flags & BLOCK_ENTRY ? "penwidth=2 " : "", block->address);
    ARRAY_FOR(listed, listing->instructions) {
        write_text(out, listed->text);
        if (listed->function != NO_ID) {
            fputs(" &lt;", out);
            write_name(out, listing->graph, listed->function);
            fputs("&gt;", out);
        }
        fputs("<br align=\"left\"/>\n", out);
    }
    if (block->flags & BLOCK_UNRESOLVED)
        fputs("<i>targets not resolved</i><br align=\"left\"/>\n", out);
    fputs("  >]\n", out);
    return NULL;
}

static const char *edge_style(const struct block *block, enum edge_kind kind)
{
    if (block->end == END_BRANCH)
        return kind == EDGE_JUMP ? " [label=taken color=\"#2166ac\"]" : " [color=\"#b35806\"]";
    if (kind == EDGE_UNWIND)
        return " [label=unwind style=dotted]";
    return kind == EDGE_TABLE ? " [style=dashed]" : "";
}

static void write_edges(FILE *out, const struct graph *graph, uint32_t id)
{
    const struct block *block = &graph->blocks.items[id];
    FOR_EDGES(edge, graph, id) {
        const struct block *target = &graph->blocks.items[edge->to];
        if (edge->kind == EDGE_CALL)
            continue;
        if (target->function != block->function) {
            fprintf(out, "  \"%#" PRIx64 "\" [style=\"rounded,dashed\" label=<%#" PRIx64 " ",
                    target->address, target->address);
            write_name(out, graph, target->function);
            fputs(">]\n", out);
        }
        fprintf(out, "  \"%#" PRIx64 "\" -> \"%#" PRIx64 "\"%s\n", block->address, target->address,
                edge_style(block, edge->kind));
    }
}

struct error *dot_write(FILE *out, const struct graph *graph, const struct binary *binary,
                        const char *wanted)
{
    uint32_t function = 0;
    TRY(find_function(graph, binary->path, wanted, &function));
    AUTO(listing) listing = NULL;
    TRY(listing_new(graph, binary, &listing));
    fputs("digraph function {\n  graph [labelloc=t fontname=monospace label=< ", out);
    write_name(out, graph, function);
    fputs(" >]\n  node [shape=box fontname=monospace fontsize=10]\n"
          "  edge [fontname=monospace fontsize=9]\n",
          out);
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        if (graph->blocks.items[block].function != function)
            continue;
        TRY(write_block(out, listing, block));
        write_edges(out, graph, block);
    }
    fputs("}\n", out);
    return NULL;
}

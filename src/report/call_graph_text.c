/* Writes a call graph as a tree or as folded stacks. */
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/format.h"
#include "base/map.h"
#include "binary/demangle.h"
#include "report/call_graph.h"

/* Deeper calls are numbered instead of indented, so that a recursion does not fill the screen. */
enum {
    INDENT_LIMIT = 40
};

struct name {
    char *text;
    bool is_wanted;
};

struct printer {
    const struct call_graph *graph;
    enum call_graph_format format;
    const char *const *globs;
    uint32_t glob_count;
    FILE *out;
    ARRAY(struct name) names;
    struct map name_of_function;
    uint32_t *first_child, *next_sibling; /* 0 for none */
    id_array shown;                       /* the current node and its ancestors that were printed */
};

static void printer_free(struct printer *printer)
{
    ARRAY_FOR(name, printer->names)
        free(name->text);
    ARRAY_FREE(printer->names);
    map_free(&printer->name_of_function);
    free(printer->first_child);
    free(printer->next_sibling);
    ARRAY_FREE(printer->shown);
}

static int compare_costs(const void *left, const void *right, void *nodes)
{
    uint32_t left_id = *(const uint32_t *)left, right_id = *(const uint32_t *)right;
    const struct call_node *node = nodes;
    return COMPARE(node[left_id].inclusive_blocks, node[right_id].inclusive_blocks)
               ?: COMPARE(right_id, left_id);
}

static struct error *link_children(struct printer *printer)
{
    uint32_t count = printer->graph->nodes.count;
    struct call_node *nodes = printer->graph->nodes.items;
    AUTO_FREE uint32_t *order = NULL;
    TRY(ALLOCATE(order, count));
    TRY(ALLOCATE(printer->first_child, count));
    TRY(ALLOCATE(printer->next_sibling, count));
    for (uint32_t id = 0; id < count; id++)
        order[id] = id;
    qsort_r(order, count, sizeof(*order), compare_costs, nodes);
    for (uint32_t *id = order; id < order + count; id++)
        if (*id && nodes[*id].inclusive_blocks) {
            printer->next_sibling[*id] = printer->first_child[nodes[*id].parent];
            printer->first_child[nodes[*id].parent] = *id;
        }
    return NULL;
}

static struct error *make_name(const struct printer *printer, const struct call_node *node,
                               struct name *name)
{
    const struct recording *recording = printer->graph->recording;
    const struct module *module = &recording->modules.items[node->module];
    const char *symbol = graph_function_name(module->graph, node->function);
    for (uint32_t glob = 0; glob < printer->glob_count; glob++)
        name->is_wanted |= symbol_matches(printer->globs[glob], symbol);
    AUTO_FREE char *demangled = demangle(symbol);
    bool has_several = recording->modules.count > 1;
    TRY(format_text(&name->text, "%s%s%s", has_several ? path_file_name(module->path) : "",
                    has_several ? "`" : "", demangled ?: symbol));
    /* A semicolon, as in Rust's [u8; 4], would split a folded frame in two. */
    for (char *at = name->text; printer->format == CALL_GRAPH_FOLDED && (at = strchr(at, ';'));)
        *at = ':';
    return NULL;
}

static struct error *find_name(struct printer *printer, const struct call_node *node,
                               const struct name **result)
{
    uint64_t key = (uint64_t)node->module << 32 | node->function;
    uint32_t id = map_get(&printer->name_of_function, key);
    if (id == NO_ID) {
        id = printer->names.count;
        TRY(ARRAY_RESERVE(printer->names, 1));
        struct name name = {0};
        TRY(make_name(printer, node, &name));
        printer->names.items[printer->names.count++] = name;
        TRY(map_put(&printer->name_of_function, key, id));
    }
    *result = &printer->names.items[id];
    return NULL;
}

static struct error *write_name(struct printer *printer, uint32_t id)
{
    const struct call_node *node = &printer->graph->nodes.items[id];
    const struct name *name;
    if (node->kind == CALL_FUNCTION) {
        TRY(find_name(printer, node, &name));
        escape_terminal(printer->out, name->text);
    } else if (node->kind == CALL_GAP) {
        fputs("[after a gap]", printer->out);
    } else if (node->kind == CALL_OTHERS) {
        fputs("[other stacks]", printer->out);
    } else if (node->function) {
        fprintf(printer->out, "[signal %" PRIu32 "]", node->function);
    } else {
        fputs("[interrupted]", printer->out);
    }
    return NULL;
}

static struct error *write_tree_line(struct printer *printer, uint32_t id)
{
    const struct call_node *node = &printer->graph->nodes.items[id];
    uint32_t level = printer->shown.count - 1;
    fprintf(printer->out, "%12" PRIu64 " %12" PRIu64 " %10" PRIu64 "  %*s", node->inclusive_blocks,
            node->exclusive_blocks, node->calls,
            2 * (int)(level < INDENT_LIMIT ? level : INDENT_LIMIT), "");
    if (level > INDENT_LIMIT)
        fprintf(printer->out, "(%" PRIu32 ") ", level);
    TRY(write_name(printer, id));
    fputc('\n', printer->out);
    return NULL;
}

static struct error *write_folded_line(struct printer *printer, uint32_t id)
{
    uint64_t blocks = printer->graph->nodes.items[id].exclusive_blocks;
    if (!blocks)
        return NULL;
    ARRAY_FOR(frame, printer->shown) {
        TRY(write_name(printer, *frame));
        fputc(*frame == id ? ' ' : ';', printer->out);
    }
    fprintf(printer->out, "%" PRIu64 "\n", blocks);
    return NULL;
}

static struct error *visit(struct printer *printer, uint32_t id, bool *has_written)
{
    const struct call_node *node = &printer->graph->nodes.items[id];
    if (printer->glob_count && !printer->shown.count) {
        const struct name *name;
        if (node->kind != CALL_FUNCTION)
            return NULL;
        TRY(find_name(printer, node, &name));
        if (!name->is_wanted)
            return NULL;
    }
    if (printer->format == CALL_GRAPH_TREE && !*has_written)
        fprintf(printer->out, "%12s %12s %10s  %s\n", "Inclusive", "Exclusive", "Calls",
                "Function");
    *has_written = true;
    TRY(ARRAY_PUSH(printer->shown, id));
    return printer->format == CALL_GRAPH_TREE ? write_tree_line(printer, id)
                                              : write_folded_line(printer, id);
}

/* The next node in depth-first order, or 0. No recursion: the tree is as deep as the target's. */
static uint32_t advance(struct printer *printer, uint32_t id)
{
    if (printer->first_child[id])
        return printer->first_child[id];
    for (; id; id = printer->graph->nodes.items[id].parent) {
        printer->shown.count -= printer->shown.count > 0;
        if (printer->next_sibling[id])
            return printer->next_sibling[id];
    }
    return 0;
}

struct error *call_graph_write(const struct call_graph *graph, enum call_graph_format format,
                               const char *const *function_globs, uint32_t glob_count, FILE *out)
{
    CLEANUP(printer_free)
    struct printer printer = {.graph = graph,
                              .format = format,
                              .globs = function_globs,
                              .glob_count = glob_count,
                              .out = out};
    TRY(link_children(&printer));
    bool has_written = false;
    for (uint32_t id = advance(&printer, 0); id; id = advance(&printer, id))
        TRY(visit(&printer, id, &has_written));
    if (glob_count && !has_written)
        return error_new(ERROR_NOT_FOUND, "no function that ran matches '%s'", function_globs[0]);
    if (format == CALL_GRAPH_TREE && graph->gap_count)
        fprintf(out,
                "\nThe trace has %" PRIu64
                " gap%s. The stack starts afresh after each, under [after a gap].\n",
                graph->gap_count, graph->gap_count == 1 ? "" : "s");
    return NULL;
}

/* Which page each function has, and who calls it, also through the PLT of another module. */
#include <string.h>

#include "report/html/site.h"

/* The rows of the named functions, by symbol. */
struct definitions {
    struct name_set names;
    id_array rows;
};

static void definitions_free(struct definitions *definitions)
{
    name_set_free(&definitions->names);
    ARRAY_FREE(definitions->rows);
}

static const struct module *module_of(const struct html_site *site, uint32_t id)
{
    return &site->summary->recording->modules.items[id];
}

static bool is_in_library(const struct html_site *site, uint32_t row)
{
    uint32_t module = site->summary->functions.items[row].module;
    return strstr(path_file_name(module_of(site, module)->path), ".so") != NULL;
}

/* Of several functions of one name, a stub most likely leads to the first in a library. */
static struct error *define(const struct html_site *site, struct definitions *definitions,
                            uint32_t id)
{
    const struct summary_row *row = &site->summary->functions.items[id];
    uint32_t flags = module_of(site, row->module)->graph->functions.items[row->function].flags,
             name;
    if (!(flags & FUNCTION_NAMED) || (flags & FUNCTION_IMPORT))
        return NULL;
    AUTO_FREE char *symbol = strndup(row->name, strcspn(row->name, "@"));
    if (!symbol)
        return error_no_memory();
    TRY(name_set_add(&definitions->names, symbol, &name));
    if (name == definitions->rows.count)
        return ARRAY_PUSH(definitions->rows, id);
    if (!is_in_library(site, definitions->rows.items[name]) && is_in_library(site, id))
        definitions->rows.items[name] = id;
    return NULL;
}

static struct error *resolve_stubs(struct html_site *site, const struct definitions *definitions,
                                   uint32_t module)
{
    const struct graph *graph = module_of(site, module)->graph;
    uint32_t *rows = site->modules[module].rows;
    for (uint32_t function = 0; function < graph->functions.count; function++) {
        if (!(graph->functions.items[function].flags & FUNCTION_IMPORT) || rows[function] != NO_ID)
            continue;
        const char *stub = graph_function_name(graph, function);
        AUTO_FREE char *symbol = strndup(stub, strcspn(stub, "@"));
        if (!symbol)
            return error_no_memory();
        uint32_t name = name_set_find(&definitions->names, symbol);
        /* One program does not call into another. */
        uint32_t row = name == NO_ID ? NO_ID : definitions->rows.items[name];
        if (row != NO_ID &&
            (is_in_library(site, row) || strstr(module_of(site, module)->path, ".so")))
            rows[function] = row;
    }
    return NULL;
}

static struct error *add_callers(struct html_site *site, uint32_t module)
{
    const struct graph *graph = module_of(site, module)->graph;
    for (uint32_t block = 0; block < graph->blocks.count; block++) {
        uint32_t own = graph->blocks.items[block].function;
        FOR_EDGES(edge, graph, block) {
            uint32_t function = graph->blocks.items[edge->to].function;
            uint32_t row = site->modules[module].rows[function];
            if ((edge->kind == EDGE_CALL || edge->kind == EDGE_JUMP) && function != own &&
                row != NO_ID && graph->functions.items[function].entry == edge->to)
                TRY(ARRAY_PUSH(site->callers, (struct site_caller){row, module, block}));
        }
    }
    return NULL;
}

static int compare_callers(const void *left_item, const void *right_item)
{
    const struct site_caller *left = left_item, *right = right_item;
    return COMPARE(left->row, right->row)
               ?: COMPARE(left->module, right->module) ?: COMPARE(left->block, right->block);
}

static struct error *start_modules(struct html_site *site)
{
    uint32_t module_count = site->summary->recording->modules.count;
    site->modules = calloc(module_count + 1UL, sizeof(*site->modules));
    if (!site->modules)
        return error_no_memory();
    for (uint32_t module = 0; module < module_count; module++) {
        size_t size = (module_of(site, module)->graph->functions.count + 1UL) * sizeof(uint32_t);
        site->modules[module].rows = malloc(size);
        if (!site->modules[module].rows)
            return error_no_memory();
        memset(site->modules[module].rows, 0xff, size); /* NO_ID */
    }
    return NULL;
}

struct error *site_link_functions(struct html_site *site)
{
    const struct summary *summary = site->summary;
    TRY(start_modules(site));
    CLEANUP(definitions_free) struct definitions definitions = {0};
    for (uint32_t id = 0; id < summary->functions.count; id++) {
        const struct summary_row *row = &summary->functions.items[id];
        site->modules[row->module].rows[row->function] = id;
        TRY(define(site, &definitions, id));
    }
    for (uint32_t module = 0; module < summary->recording->modules.count; module++) {
        TRY(resolve_stubs(site, &definitions, module));
        TRY(add_callers(site, module));
    }
    ARRAY_SORT(site->callers, compare_callers);
    return NULL;
}

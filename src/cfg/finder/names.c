/* Names from symbols, Go's table and the relocations of PLT slots. */
#include "cfg/finder/names.h"

#include <inttypes.h>
#include <stdio.h>

struct error *names_open(struct names *names, const struct finder *finder)
{
    names->finder = finder;
    TRY(debug_files_open(finder->binary, &names->debug_files));
    TRY(symbols_read_table(names->debug_files->mini, &names->debug_symbols));
    return symbols_read_table(names->debug_files->separate, &names->debug_symbols);
}

void names_close(struct names *names)
{
    ARRAY_FREE(names->debug_symbols);
    if (names->debug_files)
        debug_files_free(names->debug_files);
}

const struct symbol *names_symbol(const symbol_array *symbols, uint64_t address)
{
    const struct symbol *symbol = symbols_at(symbols, address);
    return symbol && symbol->kind != SYMBOL_OBJECT ? symbol : NULL;
}

bool names_is_cold(const char *name)
{
    const char *suffix = strstr(name, ".cold") ?: strstr(name, ".warm");
    return (suffix && (!suffix[5] || suffix[5] == '.')) || strstr(name, ".__part.");
}

static const char *name_at(const struct names *names, uint64_t address)
{
    const struct symbol *symbol = names_symbol(&names->finder->symbols, address)
        ?: names_symbol(&names->debug_symbols, address) ?: names_symbol(&names->finder->go_functions, address);
    return symbol && *symbol->name ? symbol->name : NULL;
}

static struct error *add_import_name(struct graph *graph, const char *name, uint32_t *text)
{
    AUTO_FREE char *full = NULL;
    if (asprintf(&full, "%s@plt", name) < 0) {
        full = NULL;
        return error_no_memory();
    }
    return graph_add_text(graph, full, text);
}

struct error *names_assign(const struct names *names, struct graph *graph,
                           struct function *function)
{
    const struct finder *finder = names->finder;
    uint64_t address = graph->blocks.items[function->entry].address;
    const char *name = name_at(names, address);
    const struct relocation *slot =
        name ? NULL : calls_stub_slot(finder, code_position(&finder->code, address));
    if (slot) {
        function->flags |= FUNCTION_IMPORT;
        name = slot->name ?: name_at(names, slot->target);
    }
    function->flags |= name ? FUNCTION_NAMED : 0;
    char made_up[32];
    snprintf(made_up, sizeof(made_up), "sub_%" PRIx64, slot && !name ? slot->target : address);
    return slot ? add_import_name(graph, name ?: made_up, &function->name)
                : graph_add_text(graph, name ?: made_up, &function->name);
}

/* Naming functions. Debug files only ever add names: they change no block and no function. */
#pragma once

#include "binary/debug_file.h"
#include "cfg/finder/finder.h"

struct names {
    const struct finder *finder;
    struct debug_files *debug_files;
    symbol_array debug_symbols;
};

MUST_CHECK struct error *names_open(struct names *names, const struct finder *finder);
void names_close(struct names *names);

/* Sets the name, and the flags that say where it came from. */
MUST_CHECK struct error *names_assign(const struct names *names, struct graph *graph,
                                      struct function *function);

/* The symbol that can name a function at `address`, or NULL. */
const struct symbol *names_symbol(const symbol_array *symbols, uint64_t address);

/* Whether compilers or BOLT give such a name to a part that they split off. */
bool names_is_cold(const char *name);

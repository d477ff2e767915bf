/* The symbols that a file defines, from .symtab and the dynamic section. */
#pragma once

#include "binary/binary.h"

/* In the order in which they make a better name for an address. */
enum symbol_kind {
    SYMBOL_FUNCTION,
    SYMBOL_RESOLVER, /* an ifunc: the address is that of the code that picks the function */
    SYMBOL_OBJECT,
    SYMBOL_LABEL, /* no type, as is usual in assembly */
};

struct symbol {
    uint64_t address, size;
    const char *name; /* lives as long as the file that it came from */
    uint8_t kind;     /* enum symbol_kind */
    bool is_global;
};

/* By address; of several at one address, the one with the best name comes first. */
typedef ARRAY(struct symbol) symbol_array;

/* Adds the binary's own symbols. A damaged table counts as missing. */
MUST_CHECK struct error *symbols_read(const struct binary *binary, symbol_array *symbols);

/* Adds those in the .symtab of another file, such as a debug file. `elf` may be NULL. */
MUST_CHECK struct error *symbols_read_table(struct Elf *elf, symbol_array *symbols);

/* The best symbol that starts at `address`, or NULL. */
const struct symbol *symbols_at(const symbol_array *symbols, uint64_t address);

/* The best of the nearest symbols at or before `address`, if it holds the address; or NULL. */
const struct symbol *symbols_containing(const symbol_array *symbols, uint64_t address);

/* A linear search. NULL if there is none. */
const struct symbol *symbols_named(const symbol_array *symbols, const char *name);

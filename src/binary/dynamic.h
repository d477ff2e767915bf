/* What the dynamic section tells the loader. It needs no section headers. */
#pragma once

#include <elf.h>

#include "binary/binary.h"

/* The value of the first entry with that DT_ tag, or 0. */
uint64_t dynamic_value(const struct binary *binary, int64_t tag);

/* The table whose address and size in bytes two tags give; empty if it is missing or cut short. */
struct reader dynamic_table(const struct binary *binary, int64_t address_tag, int64_t size_tag);

/* The name by which programs ask for a library (DT_SONAME), or NULL. */
const char *binary_library_name(const struct binary *binary);

/*
 * Whether the file is a shared library and not a program. libc and the loader are libraries,
 * although they can be run. A position-independent program is none, even from a linker too old to
 * flag it.
 */
bool binary_is_library(const struct binary *binary);

/* Whether an undefined symbol starts with one of `prefixes`, which ends with NULL. */
bool dynamic_imports_any(const struct binary *binary, const char *const *prefixes);

/* Whether the loader applies relocations to code, or to other memory that is not writable. */
bool dynamic_relocates_code(const struct binary *binary);

/* The name of the library that it needs in this place, or NULL. */
const char *dynamic_needed(const struct binary *binary, unsigned index);

/* A symbol table with its names. */
struct symbol_table {
    struct reader entries, names;
};

/* The dynamic symbols. Their number is not stated, so `entries` runs to the end of the segment. */
struct symbol_table dynamic_symbols(const struct binary *binary);

/* How many dynamic symbols the hash table covers: all that the file defines for others. */
uint32_t dynamic_symbol_count(const struct binary *binary);

/* Returns the symbol's name, or NULL if there is no such entry. */
const char *symbol_table_get(const struct symbol_table *table, uint64_t index, Elf64_Sym *symbol);

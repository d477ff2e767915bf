/* The source names of C++ and Rust symbols. All functions are thread-safe. */
#pragma once

#include <stdbool.h>

/*
 * The caller frees the result. NULL if the name is not mangled, so show `demangled ?: name`. A
 * suffix such as @plt is kept.
 */
char *demangle(const char *name);

/* The same without the parameters. */
char *demangle_bare(const char *name);

/* Whether `glob` is, or matches, the symbol or its source name with or without parameters. */
bool symbol_matches(const char *glob, const char *name);

/* The same for a list that ends with NULL. A NULL list is empty. */
bool symbol_matches_any(char *const *globs, const char *name);

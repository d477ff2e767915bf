/* The name of main in a program that has no symbol for it. */
#pragma once

#include "binary/relocations.h"
#include "cfg/graph.h"

/* Names the function that the start-up code hands to the C library as its first argument. */
MUST_CHECK struct error *main_function_name(const struct binary *binary,
                                            const relocation_array *relocations,
                                            struct graph *graph);

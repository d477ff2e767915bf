/* The name of main in a program that has no symbol for it. */
#pragma once

#include "cfg/finder/finder.h"

/* Names the function that the start-up code hands to the C library as its first argument. */
MUST_CHECK struct error *main_function_name(const struct finder *finder, struct graph *graph);

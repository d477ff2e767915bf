/* A recorded module together with its file, for the reports that show code. */
#pragma once

#include "binary/locate.h"
#include "binary/source.h"
#include "cfg/listing.h"
#include "source/module_lines.h"

/* Where the user says that files are now. */
struct whereabouts {
    binary_places binaries;
    source_map sources;
};

/* A zeroed one is closed. */
struct module_view {
    const struct module *module;
    struct groups blocks; /* of each function */
    struct module_lines lines;
    /* NULL if the file was not found. */
    struct binary *binary;
    struct listing *listing;
};

/* After ERROR_NOT_FOUND the view is open, but without the file. */
MUST_CHECK struct error *module_view_open(const struct module *module, const binary_places *places,
                                          struct module_view *view);
void module_view_close(struct module_view *view);

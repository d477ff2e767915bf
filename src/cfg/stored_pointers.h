/* The addresses that a file holds in its data. */
#pragma once

#include "binary/binary.h"
#include "cfg/graph.h"

struct stored_pointer {
    uint64_t address;
    uint64_t target;    /* 0 if it lies in another file */
    const char *symbol; /* that the loader looks up, or NULL */
};

/* By address. */
typedef ARRAY(struct stored_pointer) stored_pointers;

/* A file at a fixed address has no relocations for its own, so any word that fits counts as one. */
MUST_CHECK struct error *stored_pointers_find(const struct binary *binary, struct range absolute,
                                              stored_pointers *pointers);

const struct stored_pointer *stored_pointer_at(const stored_pointers *pointers, uint64_t address);

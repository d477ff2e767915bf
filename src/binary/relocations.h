/* What the loader, or a static program's start-up code, writes into the loaded file. */
#pragma once

#include "binary/binary.h"

enum relocation_kind {
    RELOCATION_POINTER,  /* an address in this file, or that of a symbol */
    RELOCATION_PLT_SLOT, /* a symbol's address, perhaps only after the first call */
    RELOCATION_RESOLVED, /* what the ifunc resolver at `target` returns */
    RELOCATION_OTHER,
};

struct relocation {
    uint64_t address;
    uint64_t target;  /* 0 unless it lies in this file; a symbol may still be interposed */
    const char *name; /* of the symbol, or NULL */
    uint8_t kind;     /* enum relocation_kind */
    uint8_t size;
};

typedef ARRAY(struct relocation) relocation_array; /* by address */

/* Damaged tables count as missing. */
MUST_CHECK struct error *relocations_read(const struct binary *binary,
                                          relocation_array *relocations);

/* The relocation that starts at `address`, or NULL. */
const struct relocation *relocations_at(const relocation_array *relocations, uint64_t address);

/* The pointer that `address` holds once the file is loaded, if it is known. */
bool relocations_read_pointer(const relocation_array *relocations, const struct binary *binary,
                              uint64_t address, uint64_t *pointer);

/* The descriptors by which a program tells the kernel of its restartable sequences. */
#pragma once

#include "binary/relocations.h"

enum {
    RSEQ_SIGNATURE_SIZE = 4 /* the kernel checks these bytes before it enters a handler */
};

/* A thread that is interrupted in these bytes goes on at `handler`. */
struct rseq_descriptor {
    uint64_t start, size, handler;
    uint64_t address;        /* of the descriptor itself */
    bool has_libc_signature; /* before the handler */
};

typedef ARRAY(struct rseq_descriptor) rseq_descriptor_array;

/*
 * Adds all data that the kernel would accept as a `struct rseq_cs`. It needs neither symbols nor
 * section headers, so other data of that shape is among the results.
 */
MUST_CHECK struct error *rseq_descriptors_read(const struct binary *binary,
                                               const relocation_array *relocations,
                                               rseq_descriptor_array *descriptors);

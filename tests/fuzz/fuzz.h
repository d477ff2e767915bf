/* What the libFuzzer harnesses, NAME_fuzzer.c, share. docs/testing.md tells how to run them. */
#pragma once

#include "cfg/graph.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Stops with a finding. For what must hold whatever the input was. */
void fuzz_require(bool condition, const char *what);
void fuzz_require_ok(struct error *error);

/* A file with these bytes. The descriptor is borrowed, and the next call reuses it. */
int fuzz_file(const void *bytes, size_t size);

/*
 * The same for a recording or a cached analysis. Checksums and compression would stop nearly every
 * mutation, so an input may be in plain form: each chunk is "<chunk>", its tag and its contents,
 * and is compressed and sealed here. An input that starts with `magic` is used as it is.
 */
int fuzz_chunk_file(const char *magic, const uint8_t *bytes, size_t size);

/* Plans probes on the graph, and requires that it is the same once written and read back. */
void fuzz_use_graph(const struct graph *graph);

/* Finding the functions, blocks and edges of a binary. */
#pragma once

#include "base/observer.h"
#include "binary/binary.h"
#include "cfg/graph.h"

/* Raise it whenever the same file would give another graph: cached analyses depend on it. */
#define ANALYSER_VERSION 10

/* The graph has no details. */
MUST_CHECK struct error *analyse_binary(const struct binary *binary,
                                        const struct observer *observer, struct graph **result);

/* The same, given addresses that control was seen to jump to: each starts an open block. */
MUST_CHECK struct error *analyse_binary_with_starts(const struct binary *binary,
                                                    const address_array *starts,
                                                    const struct observer *observer,
                                                    struct graph **result);

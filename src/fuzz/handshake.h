/* The words that ucov exchanges with AFL++ on its two pipes, and the tables that its versions use.
 */
#pragma once

#include "base/buffer.h"
#include "inject/comparison_protocol.h"

enum {
    REQUEST_PIPE = 198,
    REPLY_PIPE = 199,
};

/* A version of CmpLog. Nothing but the size of its shared memory tells which one a fuzzer has. */
struct cmplog_version {
    struct log_layout layout;
    bool has_new_handshake;
};

MUST_CHECK struct error *cmplog_find_version(size_t size, const struct cmplog_version **version);

struct offer {
    size_t map_size;
    bool wants_shared_input;
    struct buffer dictionary;
    const struct cmplog_version *cmplog; /* for the server that logs comparisons */
};

/* Sets `has_request` if the fuzzer has asked for the first run in place of an answer. */
MUST_CHECK struct error *handshake_offer(const struct offer *offer, bool *has_request);

/* Returns false once the fuzzer has hung up. */
bool fuzzer_read(uint32_t *word);

/* A fuzzer that is gone shows at the next read. */
void fuzzer_write(uint32_t word);

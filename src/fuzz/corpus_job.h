/* One of the processes that run a corpus. Each takes the next input that no other has taken. */
#pragma once

#include "fuzz/corpus.h"

enum {
    JOB_MESSAGE_SIZE = 2048,
    JOB_RULES_MAX = 1024,
};

/* Memory that all jobs share. */
struct job_board {
    _Atomic uint32_t next, done;        /* inputs */
    _Atomic uint32_t started, finished; /* jobs */
    _Atomic uint32_t error_code;        /* of the first job that failed, or 0 */
    char message[JOB_MESSAGE_SIZE];
    bool has_matched[JOB_RULES_MAX];
};

/* What a job writes for each input. A key for each block follows, and then the stack. */
struct job_result {
    uint64_t size;
    uint32_t input, key_count, stack_size, place;
    int32_t wait_status, hangs;
};

struct job {
    const struct corpus_options *options;
    const struct corpus *corpus;
    struct job_board *board;
    uint32_t job_count;
    int results, recording; /* files to write */
};

/* A job takes inputs in their order, so without minimizing it lists only blocks that are new to it.
 */
MUST_CHECK struct error *job_run(const struct job *job);

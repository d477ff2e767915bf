/* Checking the analysis and the probes against an independent witness of what ran. */
#pragma once

#include "hwtrace/decode.h"
#include "validate/run.h"

enum witness_source {
    SOURCE_AUTO,
    SOURCE_PT, /* without return compression, so that unknown code hides nothing of the rest */
    SOURCE_BTS,
    SOURCE_STEP,
    SOURCE_PT_COMPRESSED,
};

/* Whether the kernel offers PT or BTS. */
bool witness_hardware_exists(enum witness_source source);

enum discrepancy_kind {
    DISCREPANCY_UNKNOWN_CODE, /* it ran, and lies in no block */
    DISCREPANCY_TARGET,       /* control was transferred into the middle of a block */
    DISCREPANCY_ONLY_WITNESS,
    DISCREPANCY_ONLY_PROBES,
    DISCREPANCY_KINDS,
};

struct discrepancy {
    uint64_t address;
    uint32_t size;
    uint32_t module;   /* of the probes' recording */
    uint32_t function; /* or NO_ID */
    uint8_t kind;      /* enum discrepancy_kind */
};

enum crosscheck_verdict {
    CROSSCHECK_SAME,
    CROSSCHECK_DIFFERS,
    CROSSCHECK_INCONCLUSIVE,
};

struct crosscheck {
    struct recording *probes;
    struct recording *witnessed; /* has the same modules, and borrows their graphs */
    struct witness witness;
    ARRAY(struct discrepancy) discrepancies;
    ARRAY(struct gap) doubts; /* why the two cannot be held against each other */
    uint64_t blocks_compared, blocks_in_both;
    uint64_t blocks_skipped; /* unknown or excluded on one side */
};

/* Takes the recording, even on failure. `witnessed` is ready for step_into() or decode_into(). */
MUST_CHECK struct error *crosscheck_new(struct recording *probes, struct crosscheck **result);
void crosscheck_free(struct crosscheck *check);
DEFINE_AUTO(crosscheck, crosscheck_free)

/* Lists the discrepancies and doubts, once `witnessed` is filled in. */
MUST_CHECK struct error *crosscheck_compare(struct crosscheck *check);

MUST_CHECK struct error *crosscheck_add_doubt(struct crosscheck *check, const char *format, ...)
    PRINTF_LIKE(2);

enum crosscheck_verdict crosscheck_verdict(const struct crosscheck *check);
const char *crosscheck_verdict_name(enum crosscheck_verdict verdict);

/* A recording made earlier, against the perf.data of `options`. */
MUST_CHECK struct error *crosscheck_files(const char *recording_path,
                                          const struct decode_options *options,
                                          struct crosscheck **result);

/* Runs the command under probes and under a witness, which is not SOURCE_AUTO. */
MUST_CHECK struct error *crosscheck_once(const struct runner *runner,
                                         const struct record_options *options,
                                         enum witness_source source, struct crosscheck **result);

/* The same with any source, and again if the two differ. */
MUST_CHECK struct error *crosscheck_command(const struct runner *runner,
                                            const struct record_options *options,
                                            enum witness_source source, struct crosscheck **result);

/*
 * What ucov and the fork server in a target agree on.
 *
 * The server speaks the run protocol of AFL++ on two pipes: it reads a word, answers with a pid,
 * and then with a wait status. A followed server speaks it to ucov, which reads the coverage
 * itself. A direct one speaks it to the fuzzer, and asks ucov on a socket for what it cannot do
 * alone.
 */
#pragma once

#include <linux/limits.h>

#include "inject/trap_table.h"

enum {
    /* Descriptors from here on are the server's. Programs expect the low ones to be their own. */
    FORK_FIRST_DESCRIPTOR = 190,
    FORK_REGIONS_MAX = 256,
    FORK_MAP_ALIGNMENT = 64,
};

enum fork_style {
    FORK_PLAIN,      /* a run is a process */
    FORK_PERSISTENT, /* a run is a pass, after which memory and descriptors are put back */
    FORK_HARNESS,    /* a run is a call with the input's address and length */
};

/* An input in shared memory, as AFL++ lays it out. */
struct fork_input {
    uint32_t size;
    uint8_t bytes[1 << 20];
};

struct fork_region {
    uint64_t start, size;
};

struct fork_settings {
    uint64_t resume; /* where a run starts. Assembly expects it first */
    int32_t request, reply;
    uint8_t style;             /* enum fork_style */
    bool ends_at_return;       /* of the function that starts at `resume` */
    uint64_t input;            /* a struct fork_input, or 0 */
    char input_path[PATH_MAX]; /* FORK_PERSISTENT: where it is written; "" for standard input */

    /* The rest is for a direct server. */
    uint64_t shared; /* a struct fork_shared; 0 for a followed server */
    uint64_t map, map_size;
    uint64_t marks, mark_count; /* see plan/map_slots.h */
    int32_t socket;
    bool repeats;       /* one process serves many runs */
    bool is_guarded;    /* a run that does what the copies cannot serve is given to ucov */
    bool watches_loads; /* mapping a file as code is such a thing */
    struct trap_tables traps;
    uint32_t region_count; /* FORK_PERSISTENT: the memory to put back */
    struct fork_region regions[FORK_REGIONS_MAX];
};

enum fork_phase {
    PHASE_IDLE,
    PHASE_RUNNING, /* the fuzzer waits for a status */
    PHASE_KILLED,  /* and has sent its signal for a hang */
};

/* Why a run was abandoned, unless it is the number of a system call. */
enum {
    OBSTACLE_NONE = -1,
    OBSTACLE_THREAD = -2,
    /* Less the number of a signal that the copies cannot show as the program expects it. */
    OBSTACLE_SIGNAL = -3,
};

struct fork_shared {
    _Atomic uint32_t phase;
    _Atomic int32_t child; /* that runs the input, or 0 */
    int32_t decoy;         /* the pid that the fuzzer is told */
    int32_t obstacle;
    uint32_t passes;      /* that the child has finished */
    uint32_t has_unsaved; /* bytes of `unseen` were cleared */
    /* For each byte of the map: 0xff until a run has set it. */
    _Alignas(FORK_MAP_ALIGNMENT) uint8_t unseen[];
};

/* ucov answers each with one word. */
enum fork_question {
    ASK_TO_START,   /* `value` is 0 or an error number. The answer: whether a request was read */
    ASK_TO_SAVE,    /* the recording, before the fuzzer can end */
    ASK_NEW_DECOY,  /* the last run timed out */
    ASK_TO_FOLLOW,  /* this input, because of the obstacle `value`. The answer is its status */
    TELL_OF_FORK,   /* the obstacle `value` keeps a run from being a pass */
    TELL_OF_RESIDUE /* a pass ended with the signal `value`, and a fresh process did not */
};

struct fork_message {
    int32_t question, value;
};

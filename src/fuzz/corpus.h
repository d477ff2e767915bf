/* Measuring a folder of inputs through the fork servers. */
#pragma once

#include "fuzz/executor.h"

struct corpus_options {
    struct executor_options executor; /* @@ in its command stands for the input */
    const char *folder;
    double seconds; /* after which an input counts as a hang */
    bool minimizes;
};

struct corpus_input {
    char *path;
    uint64_t size;
    uint32_t added; /* blocks that no input before it reached */
    int wait_status;
    bool hangs;
    bool is_chosen;    /* for the minimized corpus */
    id_array features; /* all that it reached; only when minimizing */
};

struct corpus {
    ARRAY(struct corpus_input) inputs; /* by path */
    struct executor *executor;
    struct recording *recording; /* belongs to the executor */
    string_array command;
    int streams[3];
    int input_file;   /* standard input, unless the command has @@ */
    int input_folder; /* holds the file that @@ names, or is -1 */
};

/* Runs every file in the folder and below it, but for hidden ones. */
MUST_CHECK struct error *corpus_measure(const struct corpus_options *options,
                                        struct corpus **result);
void corpus_free(struct corpus *corpus);
DEFINE_AUTO(corpus, corpus_free)

/* Chooses few inputs that reach all that the corpus does, and copies them into `folder`. */
MUST_CHECK struct error *corpus_minimize(struct corpus *corpus, const char *folder);

/* Creates the folder for corpus_minimize(), which must not hold anything yet. */
MUST_CHECK struct error *corpus_prepare_folder(const char *folder, const struct launch_user *user);

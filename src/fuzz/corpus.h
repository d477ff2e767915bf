/* Measuring a folder of inputs through followed fork servers, one for each core. */
#pragma once

#include <sys/wait.h>

#include "fuzz/startup.h"

struct corpus_options {
    struct target_options target; /* @@ in its command stands for the input */
    const char *folder;
    double seconds; /* after which an input counts as a hang */
    uint32_t jobs;
    bool minimizes;
};

struct corpus_input {
    char *path;
    uint64_t size;
    uint32_t added; /* blocks that no input before it reached */
    int wait_status;
    bool hangs;
    bool is_chosen;      /* for the minimized corpus */
    id_array features;   /* the blocks that it reached; all of them only when minimizing */
    struct buffer stack; /* of a crash; it and `place` are as crash_stack_read() gives them */
    uint32_t place;
};

static inline bool corpus_input_crashes(const struct corpus_input *input)
{
    return !input->hangs && WIFSIGNALED(input->wait_status);
}

struct corpus {
    ARRAY(struct corpus_input) inputs; /* by path */
    uint32_t feature_count;
    struct recording *recording;
};

/* Runs every file in the folder and below it, but for hidden ones and afl-fuzz's README.txt. */
MUST_CHECK struct error *corpus_measure(const struct corpus_options *options,
                                        struct corpus **result);
void corpus_free(struct corpus *corpus);
DEFINE_AUTO(corpus, corpus_free)

/* Chooses few inputs that reach all that the corpus does, and copies them into `folder`. */
MUST_CHECK struct error *corpus_minimize(struct corpus *corpus, const char *folder,
                                         const struct launch_user *user);

/* Creates the folder for corpus_minimize(), which must not hold anything yet. */
MUST_CHECK struct error *corpus_prepare_folder(const char *folder, const struct launch_user *user);

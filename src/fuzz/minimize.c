/* A greedy set cover of the corpus's features. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "base/file.h"
#include "fuzz/corpus.h"

struct error *corpus_prepare_folder(const char *folder, const struct launch_user *user)
{
    bool is_new = mkdir(folder, 0777) == 0;
    if (!is_new && errno != EEXIST)
        return error_errno("cannot create %s", folder);
    AUTO_CLOSE int made = is_new ? open(folder, O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC) : -1;
    if (made >= 0)
        TRY(launch_user_give(made, user, "a file"));
    if (access(folder, W_OK) < 0)
        return error_errno("cannot write %s", folder);
    if (!folder_is_empty(folder))
        return error_new(ERROR_INVALID, "%s is not an empty folder. Give --minimize a new one",
                         folder);
    return NULL;
}

static uint32_t count_missing(const struct corpus_input *input, const uint32_t *holders)
{
    uint32_t missing = 0;
    ARRAY_FOR(feature, input->features)
        missing += !holders[*feature];
    return missing;
}

static bool is_well_behaved(const struct corpus_input *input)
{
    return !WIFSIGNALED(input->wait_status);
}

/* `gains` holds upper bounds, which fall as inputs are chosen; few need counting again. */
static struct corpus_input *choose_next(struct corpus *corpus, uint32_t *gains,
                                        const uint32_t *holders, bool well_behaved)
{
    struct corpus_input *best = NULL;
    uint32_t best_gain = 1;
    for (uint32_t index = 0; index < corpus->inputs.count; index++) {
        struct corpus_input *input = &corpus->inputs.items[index];
        if (gains[index] < best_gain || is_well_behaved(input) != well_behaved)
            continue;
        gains[index] = count_missing(input, holders);
        if (gains[index] > best_gain ||
            (gains[index] == best_gain && (!best || input->size < best->size))) {
            best = input;
            best_gain = gains[index];
        }
    }
    return best;
}

static void set_chosen(struct corpus_input *input, uint32_t *holders, bool is_chosen)
{
    input->is_chosen = is_chosen;
    ARRAY_FOR(feature, input->features)
        holders[*feature] += is_chosen ? 1 : UINT32_MAX;
}

/* Later choices may have made an earlier one needless. */
static void drop_needless(struct corpus *corpus, uint32_t *holders)
{
    ARRAY_FOR(input, corpus->inputs) {
        if (!input->is_chosen)
            continue;
        set_chosen(input, holders, false);
        if (count_missing(input, holders))
            set_chosen(input, holders, true);
    }
}

/* Inputs from different subfolders may have one name. */
static struct error *copy_input(const struct corpus_input *input, const char *folder,
                                const struct launch_user *user)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/%s", folder, path_file_name(input->path));
    for (unsigned copy = 2; access(path, F_OK) == 0; copy++)
        snprintf(path, sizeof(path), "%s/%u-%.240s", folder, copy, path_file_name(input->path));
    AUTO_FREE struct buffer contents = {0};
    CLEANUP(output_file_close) struct output_file file = {0};
    TRY(file_read(input->path, &contents));
    TRY(output_file_create(path, &file));
    TRY(launch_user_give(file.descriptor, user, "a file"));
    TRY(file_write_all(file.descriptor, contents.bytes, contents.size, path));
    return output_file_publish(&file);
}

struct error *corpus_minimize(struct corpus *corpus, const char *folder,
                              const struct launch_user *user)
{
    AUTO_FREE uint32_t *holders = NULL; /* for each feature: how many chosen inputs reach it */
    AUTO_FREE uint32_t *gains = NULL;
    TRY(ALLOCATE(holders, corpus->feature_count));
    TRY(ALLOCATE(gains, corpus->inputs.count));
    for (uint32_t index = 0; index < corpus->inputs.count; index++)
        gains[index] = corpus->inputs.items[index].features.count;
    /* An input that crashes or hangs is taken only for what no other reaches. */
    for (int well_behaved = 1; well_behaved >= 0; well_behaved--) {
        for (struct corpus_input *next; (next = choose_next(corpus, gains, holders, well_behaved));)
            set_chosen(next, holders, true);
        if (well_behaved)
            drop_needless(corpus, holders);
    }
    ARRAY_FOR(input, corpus->inputs)
        if (input->is_chosen)
            TRY(copy_input(input, folder, user));
    return NULL;
}

/* Listing inputs, and putting one into a command. */
#include "base/inputs.h"

#include <errno.h>
#include <fts.h>
#include <string.h>

#include "base/buffer.h"

#define INPUT_MARK "@@"

static void close_walk(FTS **walk)
{
    if (*walk)
        fts_close(*walk);
}

static int compare_names(const FTSENT **left, const FTSENT **right)
{
    return strcmp((*left)->fts_name, (*right)->fts_name);
}

struct error *inputs_list(const char *folder, string_array *paths)
{
    char *roots[] = {(char *)folder, NULL};
    CLEANUP(close_walk) FTS *walk = fts_open(roots, FTS_LOGICAL, compare_names);
    if (!walk)
        return error_errno("cannot read the folder %s", folder);
    uint32_t count_before = paths->count;
    for (FTSENT *entry; (entry = fts_read(walk));) {
        if (entry->fts_level > 0 && entry->fts_name[0] == '.') {
            fts_set(walk, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
                   entry->fts_info == FTS_ERR) {
            errno = entry->fts_errno;
            return error_errno("cannot read %s%s", entry->fts_level ? "" : "the folder ",
                               entry->fts_path);
        } else if (entry->fts_info == FTS_F) {
            TRY(string_array_add(paths, entry->fts_path));
        }
    }
    return paths->count > count_before ? NULL
                                       : error_new(ERROR_INVALID, "%s holds no input", folder);
}

bool inputs_are_named(char *const *words)
{
    for (; words && *words; words++)
        if (strstr(*words, INPUT_MARK))
            return true;
    return false;
}

static struct error *add_word(const char *word, const char *input, string_array *command)
{
    AUTO_FREE struct buffer text = {0};
    for (const char *mark; input && (mark = strstr(word, INPUT_MARK));
         word = mark + strlen(INPUT_MARK)) {
        put_bytes(&text, word, (size_t)(mark - word));
        put_bytes(&text, input, strlen(input));
    }
    put_string(&text, word);
    TRY(buffer_check(&text));
    return string_array_add(command, (const char *)text.bytes);
}

struct error *inputs_fill_command(char *const *words, const char *input, string_array *command)
{
    for (; words && *words; words++)
        TRY(add_word(*words, input, command));
    return ARRAY_PUSH(*command, NULL);
}

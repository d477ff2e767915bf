/* Reading source files as they are needed, and checking each line against its recorded hash. */
#include "report/diff/source_shelf.h"

static struct error *find_file(struct source_shelf *shelf, const char *path,
                               const struct shelved_file **result)
{
    uint32_t id;
    TRY(name_set_add(&shelf->paths, path, &id));
    if (id == shelf->files.count) {
        TRY(ARRAY_PUSH(shelf->files, (struct shelved_file){0}));
        TRY(source_file_read(NULL, path, &shelf->files.items[id].file));
        TRY(source_lines_hash(path, &shelf->files.items[id].hashes));
    }
    *result = &shelf->files.items[id];
    return NULL;
}

/* Without a recorded text, a file is taken to be that of the new build. */
static struct error *read_line(struct source_shelf *shelf, enum side side,
                               const struct file_version *version, uint32_t number,
                               const char **text)
{
    const struct shelved_file *shelved = NULL;
    TRY(find_file(shelf, version->path, &shelved));
    bool is_current =
        version->text
            ? source_text_hash(version->text, number) ==
                  source_text_hash(&(struct source_text){.lines = shelved->hashes}, number)
            : !version->is_in_doubt && (side == AFTER || shelf->diff->is_one_build);
    *text = (is_current ? source_file_line(&shelved->file, number) : NULL) ?: "";
    return NULL;
}

struct error *source_shelf_line(struct source_shelf *shelf, enum side side,
                                const struct file_version *version, uint32_t number,
                                const char **text)
{
    *text = "";
    if (!version)
        return NULL;
    /* The old file is mostly gone, but a line that was kept is in the new one. */
    const struct diff_file *file = &shelf->diff->files.items[version->file];
    uint32_t kept =
        side == BEFORE && file->is_compared ? diff_partner_number(file, side, number) : 0;
    if (kept)
        TRY(read_line(shelf, AFTER, file->versions[AFTER], kept, text));
    return **text ? NULL : read_line(shelf, side, version, number, text);
}

struct error *source_shelf_recorded_line(struct source_shelf *shelf, enum side side,
                                         const char *path, uint32_t number, const char **text)
{
    AUTO_FREE char *mapped = NULL;
    TRY(source_map_apply(shelf->diff->sources.map, path, &mapped));
    return source_shelf_line(shelf, side, diff_version_at(&shelf->diff->sides[side], mapped),
                             number, text);
}

void source_shelf_free(struct source_shelf *shelf)
{
    ARRAY_FOR(shelved, shelf->files) {
        source_file_free(&shelved->file);
        ARRAY_FREE(shelved->hashes);
    }
    ARRAY_FREE(shelf->files);
    name_set_free(&shelf->paths);
}

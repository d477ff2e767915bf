/* What each side's runs say of each source file, and which file of one side is which of the other.
 */
#include <string.h>

#include "diff/steps.h"

enum {
    MOST_RENAME_TRIALS = 2500
};

static struct error *find_version(struct diff_side *side, const char *path,
                                  struct file_version **version)
{
    uint32_t id;
    TRY(name_set_add(&side->paths, path, &id));
    if (id == side->versions.count)
        TRY(ARRAY_PUSH(side->versions,
                       (struct file_version){.path = side->paths.names.items[id], .file = NO_ID}));
    *version = &side->versions.items[id];
    return NULL;
}

static struct error *add_lines(struct diff_side *side, const struct coverage_file *file)
{
    struct file_version *version = NULL;
    TRY(find_version(side, file->path, &version));
    ARRAY_FOR(line, file->lines) {
        struct diff_line own = {
            .number = line->number,
            .function_line = line->function_line,
            .covered_runs = line->runs.count != 0,
            .statements = line->statements,
            .missed_statements = line->missed_statements,
            .is_unsure = runs_are_unknown(line->runs),
            .is_shared = line->is_shared,
            .is_inferred = line->is_inferred,
            .may_be_optimised_out =
                !line->has_running_copy && coverage_function_has_run(file, line->function_line),
            .kind = CHANGE_KINDS,
        };
        uint32_t name;
        if (line->function && *line->function) {
            TRY(name_set_add(&side->names, line->function, &name));
            own.function = side->names.names.items[name];
        }
        TRY(ARRAY_PUSH(version->lines, own));
    }
    return NULL;
}

/* A file may have text and no lines, and still show that the other side's lines are not new. */
static struct error *add_texts(struct diff_side *side, const struct recording *recording,
                               const source_map *map)
{
    ARRAY_FOR(text, recording->texts) {
        AUTO_FREE char *path = NULL;
        struct file_version *version = NULL;
        TRY(source_map_apply(map, text->path, &path));
        TRY(find_version(side, path, &version));
        version->is_in_doubt |=
            !text->lines.count ||
            (version->text && !source_lines_equal(&version->text->lines, &text->lines));
        version->text = version->is_in_doubt ? NULL : text;
    }
    return NULL;
}

/* Leaves one entry for each line. A run that lacks a line did not load the module that has it. */
static void join_runs(struct file_version *version, uint32_t run_count)
{
    /* The first field of a line is its number, so it sorts as an id does. */
    ARRAY_SORT(version->lines, compare_ids);
    uint32_t kept = 0;
    ARRAY_FOR(line, version->lines) {
        if (!kept || version->lines.items[kept - 1].number != line->number) {
            version->lines.items[kept++] = *line;
            continue;
        }
        struct diff_line *sum = &version->lines.items[kept - 1];
        sum->covered_runs += line->covered_runs;
        sum->is_unsure |= line->is_unsure;
        sum->is_inferred |= line->is_inferred;
        sum->is_shared |= line->is_shared;
        sum->may_be_optimised_out |= line->may_be_optimised_out;
    }
    version->lines.count = kept;
    ARRAY_FOR(line, version->lines)
        line->verdict = line->covered_runs == run_count ? VERDICT_COVERED
                        : line->covered_runs ? (line->is_unsure ? VERDICT_COVERED : VERDICT_FLAKY)
                        : line->is_unsure    ? VERDICT_UNKNOWN
                                             : VERDICT_NOT_COVERED;
}

/* The filter is applied later, to pairs of files: the sides may have been built in two folders. */
static struct error *gather_side(struct diff *diff, enum side side)
{
    const struct diff_input *input = &diff->inputs[side];
    struct source_options options = diff->sources;
    options.filter = NULL;
    for (uint32_t run = 0; run < input->count; run++) {
        AUTO(source_coverage) coverage = NULL;
        TRY(source_coverage_new(input->recordings[run], &options, &coverage));
        if (options.wants_lines)
            TRY(source_coverage_require(coverage, NULL, input->names[run]));
        diff->sides[side].has_lines |= coverage->has_lines;
        ARRAY_FOR(file, coverage->files)
            TRY(add_lines(&diff->sides[side], file));
        TRY(add_texts(&diff->sides[side], input->recordings[run], options.map));
    }
    ARRAY_FOR(version, diff->sides[side].versions)
        join_runs(version, input->count);
    return NULL;
}

static struct error *add_file(struct diff *diff, struct file_version *before,
                              struct file_version *after)
{
    struct diff_file file = {.versions = {before, after}};
    FOR_SIDES(side)
        if (file.versions[side])
            file.versions[side]->file = diff->files.count;
    return ARRAY_PUSH(diff->files, file);
}

/* How many folders and file names the two paths end with alike. */
static uint32_t common_ending(const struct file_version *left, const struct file_version *right)
{
    size_t first = strlen(left->path), second = strlen(right->path);
    uint32_t parts = 0;
    while (first && second && left->path[first - 1] == right->path[second - 1]) {
        parts += left->path[--first] == '/';
        second--;
    }
    return parts + ((!first && second && right->path[second - 1] == '/') ||
                    (!second && first && left->path[first - 1] == '/'));
}

/* How many lines a renamed file has kept; 0 unless that is most of both. */
static uint32_t common_lines(const struct file_version *left, const struct file_version *right)
{
    CLEANUP(line_pairs_free) struct line_pairs pairs = {0};
    if (!left->text || !right->text ||
        error_discard(
            line_pairs_find((const struct source_text *[]){left->text, right->text}, &pairs)))
        return 0;
    uint32_t paired = 0, all = 0;
    for (uint32_t line = 1; line <= left->text->lines.count; line++) {
        all += source_text_hash(left->text, line) != 0;
        paired += source_text_hash(left->text, line) && line_partner(&pairs, BEFORE, line);
    }
    for (uint32_t line = 1; line <= right->text->lines.count; line++)
        all += source_text_hash(right->text, line) != 0;
    return 3 * paired > all ? paired : 0;
}

typedef uint32_t likeness_of(const struct file_version *left, const struct file_version *right);

/* The one unpaired version of `side` that is most like `version`, or NULL. */
static struct file_version *most_like(const struct diff_side *side,
                                      const struct file_version *version, likeness_of *likeness)
{
    struct file_version *best = NULL;
    uint32_t most = 0;
    ARRAY_FOR(other, side->versions) {
        uint32_t score = other->file == NO_ID ? likeness(version, other) : 0;
        if (score >= most)
            best = score > most ? other : NULL;
        most = score > most ? score : most;
    }
    return best;
}

static struct error *pair_by(struct diff *diff, likeness_of *likeness)
{
    ARRAY_FOR(after, diff->sides[AFTER].versions) {
        struct file_version *before =
            after->file == NO_ID ? most_like(&diff->sides[BEFORE], after, likeness) : NULL;
        if (before && most_like(&diff->sides[AFTER], before, likeness) == after)
            TRY(add_file(diff, before, after));
    }
    return NULL;
}

static struct error *pair_files(struct diff *diff)
{
    struct diff_side *sides = diff->sides;
    ARRAY_FOR(after, sides[AFTER].versions) {
        struct file_version *before = diff_version_at(&sides[BEFORE], after->path);
        if (before)
            TRY(add_file(diff, before, after));
    }
    TRY(pair_by(diff, common_ending));
    if ((uint64_t)(sides[BEFORE].versions.count - diff->files.count) *
            (sides[AFTER].versions.count - diff->files.count) <=
        MOST_RENAME_TRIALS)
        TRY(pair_by(diff, common_lines));
    FOR_SIDES(side)
        ARRAY_FOR(version, sides[side].versions)
            if (version->file == NO_ID)
                TRY(add_file(diff, side == BEFORE ? version : NULL,
                             side == AFTER ? version : NULL));
    return NULL;
}

struct file_version *diff_version_at(const struct diff_side *side, const char *path)
{
    uint32_t id = name_set_find(&side->paths, path);
    return id == NO_ID ? NULL : &side->versions.items[id];
}

struct error *diff_pair_files(struct diff *diff)
{
    FOR_SIDES(side)
        TRY(gather_side(diff, side));
    TRY(pair_files(diff));
    bool have_lines = diff->sides[BEFORE].has_lines && diff->sides[AFTER].has_lines,
         has_choice = false;
    ARRAY_FOR(file, diff->files) {
        const struct file_version *before = file->versions[BEFORE], *after = file->versions[AFTER];
        file->is_chosen = source_filter_chooses(diff->sources.filter, (after ?: before)->path);
        has_choice |= file->is_chosen;
        file->is_compared =
            have_lines && file->is_chosen &&
            (diff->is_one_build || !before || !after || (before->text && after->text));
        if (file->is_compared && before && after && !diff->is_one_build)
            TRY(line_pairs_find((const struct source_text *[]){before->text, after->text},
                                &file->pairs));
    }
    TRY(source_filter_check(diff->sources.filter));
    if (!has_choice && source_filter_applies(diff->sources.filter))
        return error_new(ERROR_NOT_FOUND, "no line is left by --source and --exclude-source");
    return NULL;
}

/* Whether a source file is still the one that was built, and what its LCOV_EXCL comments take out.
 */
#include "source/builder.h"

enum exclusion {
    EXCLUDES_LINE = 1 << 0,
    EXCLUDES_BRANCHES = 1 << 1,
};

struct marker_set {
    enum line_marker line, start, stop;
    enum exclusion exclusion;
    const char *start_name;
};

static const struct marker_set marker_sets[] = {
    {MARKER_LINE, MARKER_START, MARKER_STOP, EXCLUDES_LINE, "START"},
    {MARKER_BRANCH_LINE, MARKER_BRANCH_START, MARKER_BRANCH_STOP, EXCLUDES_BRANCHES, "BR_START"},
};

/* As in lcov, a region takes in its first line and not its last. Returns the line of an open one.
 */
static uint32_t mark_lines(const id_array *lines, const struct marker_set *set, uint8_t *exclusions)
{
    uint32_t start = 0;
    for (uint32_t number = 1; number <= lines->count; number++) {
        enum line_marker marker = lines->items[number - 1] & ((1U << MARKER_BITS) - 1);
        if (marker == set->line)
            exclusions[number] |= set->exclusion;
        if (marker == set->start && !start)
            start = number;
        if (marker != set->stop)
            continue;
        for (; start && start < number; start++)
            exclusions[start] |= set->exclusion;
        start = 0;
    }
    return start;
}

struct error *source_lines_find_excluded(const id_array *lines, uint8_t **is_excluded)
{
    TRY(ALLOCATE(*is_excluded, lines->count + 1UL));
    mark_lines(lines, &marker_sets[0], *is_excluded);
    return NULL;
}

static struct error *apply_markers(struct source_coverage *coverage, struct coverage_file *file,
                                   const id_array *lines)
{
    AUTO_FREE uint8_t *exclusions = NULL;
    TRY(ALLOCATE(exclusions, lines->count + 1UL));
    for (unsigned set = 0; set < LENGTH_OF(marker_sets); set++) {
        uint32_t open = mark_lines(lines, &marker_sets[set], exclusions);
        if (open)
            TRY(string_array_format(&coverage->notes,
                                    "the LCOV_EXCL_%s at %s:%u has no STOP, and is ignored",
                                    marker_sets[set].start_name, file->path, open));
    }
    uint32_t kept = 0;
    ARRAY_FOR(line, file->lines) {
        unsigned exclusion = line->number <= lines->count ? exclusions[line->number] : 0;
        if (exclusion & EXCLUDES_BRANCHES)
            line->first_branch = NO_ID;
        if (!(exclusion & EXCLUDES_LINE))
            file->lines.items[kept++] = *line;
    }
    coverage->marked_lines += file->lines.count - kept;
    file->lines.count = kept;
    kept = 0;
    ARRAY_FOR(function, file->functions)
        if (coverage_line_at(file, function->line))
            file->functions.items[kept++] = *function;
    file->functions.count = kept;
    return NULL;
}

struct error *coverage_apply_text(struct coverage_builder *builder, struct coverage_file *file)
{
    AUTO_FREE id_array on_disk = {0};
    if (file->state != TEXT_CHANGED)
        TRY(source_lines_hash(file->path, &on_disk));
    if (on_disk.count && file->text)
        file->state = source_lines_equal(&on_disk, &file->text->lines) ? TEXT_SAME : TEXT_CHANGED;
    else if (on_disk.count)
        file->state = file->lines.items[file->lines.count - 1].number <= on_disk.count
                          ? TEXT_UNCHECKED
                          : TEXT_CHANGED;
    /* Comments are no change, so a marker that was added after the run counts at once. */
    const id_array *lines = file->state >= TEXT_UNCHECKED ? &on_disk
                            : file->text                  ? &file->text->lines
                                                          : NULL;
    return lines && !builder->options->ignores_markers
               ? apply_markers(builder->coverage, file, lines)
               : NULL;
}

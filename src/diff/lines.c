/* Going through the lines of each pair of source files, and noting each whose coverage differs. */
#include <string.h>

#include "base/hash.h"
#include "diff/steps.h"

struct diff_line *diff_line_at(const struct file_version *version, uint32_t number)
{
    uint32_t before = version ? ARRAY_COUNT_UP_TO(version->lines, number, number) : 0;
    return before && version->lines.items[before - 1].number == number
               ? &version->lines.items[before - 1]
               : NULL;
}

uint32_t diff_partner_number(const struct diff_file *file, enum side side, uint32_t number)
{
    return file->versions[other_side(side)] ? line_partner(&file->pairs, side, number) : 0;
}

/*
 * That a line did not run proves nothing if its function is now inlined and the copy that ran has
 * no instruction for it, or if all that is left of it is a part that never ran, such as the failure
 * of an assertion whose test the compiler has worked out. Nor does it if the other side
 * knows of the line only by a stray instruction, which another build need not have.
 */
static bool may_have_run(const struct diff_line *missed, const struct diff_line *covered)
{
    return missed->may_be_optimised_out || covered->is_inferred ||
           (missed->statements && missed->statements <= covered->missed_statements);
}

static enum change_kind kind_of_pair(const struct diff *diff, const struct diff_line *before,
                                     const struct diff_line *after)
{
    enum change_kind kind = change_kind_of_pair(before->verdict, after->verdict);
    if (diff->is_one_build)
        return kind;
    if (kind == CHANGE_LOST && may_have_run(after, before))
        return CHANGE_UNKNOWN;
    return kind == CHANGE_GAINED && may_have_run(before, after) ? CHANGE_KINDS : kind;
}

/* Of two equal lines in a function, one of which is new, nothing tells which is the old one. */
static void prefer_covered_twin(const struct file_version *version, struct diff_line *lost)
{
    uint32_t first = ARRAY_COUNT_UP_TO(version->lines, number, lost->function_line);
    for (uint32_t at = first; at < version->lines.count; at++) {
        struct diff_line *twin = &version->lines.items[at];
        if (twin > lost && twin->function_line != lost->function_line)
            return;
        if (twin->kind == CHANGE_ADDED_COVERED &&
            source_text_hash(version->text, twin->number) ==
                source_text_hash(version->text, lost->number)) {
            twin->kind = CHANGE_KINDS;
            lost->kind = CHANGE_ADDED_NOT_COVERED;
            return;
        }
    }
}

static void judge_side(struct diff *diff, const struct diff_file *file, enum side side)
{
    const struct file_version *version = file->versions[side];
    ARRAY_FOR(line, version->lines) {
        uint32_t number = diff_partner_number(file, side, line->number);
        const struct diff_line *partner = diff_line_at(file->versions[other_side(side)], number);
        line->had_no_code = number && !partner && !file->pairs.partners[side];
        /* Generated code may be put on a comment, as rustc puts a test's main on line 1. */
        bool is_blank =
            file->pairs.partners[side] && !source_text_hash(version->text, line->number);
        if (line->has_vanished)
            line->kind = change_kind_of_pair(line->verdict, VERDICT_NOT_COVERED);
        else if (!number && !is_blank)
            line->kind = change_kind_of_unpaired(side, line->verdict);
        else if (partner && side == AFTER)
            line->kind = kind_of_pair(diff, partner, line);
        diff->paired_lines += partner && side == AFTER;
    }
    /* Optimisers make single lines come and go. */
    struct diff_line *lines = version->lines.items;
    for (uint32_t at = 0; at < version->lines.count; at++)
        lines[at].had_no_code &= (at && lines[at - 1].had_no_code) ||
                                 (at + 1 < version->lines.count && lines[at + 1].had_no_code);
    ARRAY_FOR(line, version->lines)
        if (side == AFTER && line->kind == CHANGE_LOST && file->pairs.partners[side])
            prefer_covered_twin(version, line);
}

/* `passages` maps a function's name in this file to its passage. */
static struct error *add_change(struct diff *diff, const struct diff_file *file, enum side side,
                                const struct diff_line *line, struct map *passages)
{
    const char *name = line->function ?: "";
    uint64_t key = hash_text(name);
    if (map_get(passages, key) == NO_ID) {
        TRY(map_put(passages, key, diff->passages.count));
        TRY(ARRAY_PUSH(diff->passages,
                       (struct changed_passage){.file = file, .function = line->function}));
    }
    struct changed_passage *passage = &diff->passages.items[map_get(passages, key)];
    passage->counts[line->kind]++;
    diff->line_counts[line->kind]++;
    return ARRAY_PUSH(passage->changes, (struct line_change){line->kind, side, line->number});
}

static struct error *compare_file(struct diff *diff, const struct diff_file *file)
{
    AUTO_FREE struct map passages = {0};
    FOR_SIDES(side) {
        if (!file->versions[side])
            continue;
        judge_side(diff, file, side);
        ARRAY_FOR(line, file->versions[side]->lines)
            if (line->kind != CHANGE_KINDS)
                TRY(add_change(diff, file, side, line, &passages));
    }
    return NULL;
}

static int compare_changes(const void *left, const void *right)
{
    const struct line_change *first = left, *second = right;
    return COMPARE(first->kind, second->kind) ?: COMPARE(first->number, second->number);
}

static int compare_importance(const void *left, const void *right)
{
    const struct changed_passage *first = left, *second = right;
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        if (first->counts[kind] != second->counts[kind])
            return COMPARE(second->counts[kind], first->counts[kind]);
    return strcmp(diff_file_path(first->file), diff_file_path(second->file))
               ?: compare_changes(first->changes.items, second->changes.items);
}

struct error *diff_find_line_changes(struct diff *diff)
{
    ARRAY_FOR(file, diff->files)
        if (file->is_compared)
            TRY(compare_file(diff, file));
    ARRAY_FOR(passage, diff->passages)
        ARRAY_SORT(passage->changes, compare_changes);
    ARRAY_SORT(diff->passages, compare_importance);
    return NULL;
}

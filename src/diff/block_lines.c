/*
 * A compiler cuts, copies and inlines the same source differently from build to build, so where the
 * lines can be compared they decide which blocks are new and which were lost.
 */
#include "diff/block_lines.h"

#include "diff/steps.h"

/* What holds for the lines of one block. */
struct line_facts {
    unsigned kinds;               /* a mask of their changes */
    uint32_t count, without_code; /* of those that count, and that have no code on the other side */
    bool is_chosen, is_compared, is_shared;
    struct diff_file *uncompared;
};

struct error *block_lines_open(const struct diff *diff, const struct module *module, enum side side,
                               struct block_lines *lines)
{
    if (!module || !diff->sides[side].has_lines)
        return NULL;
    TRY(module_lines_open(module, diff->sources.binaries, diff->sources.wants_lines,
                          &lines->lines));
    const struct line_table *table = lines->lines.table;
    TRY(ALLOCATE(lines->versions, table ? table->files.count : 0));
    for (uint32_t file = 0; table && file < table->files.count; file++) {
        AUTO_FREE char *path = NULL;
        TRY(source_map_apply(diff->sources.map, line_table_file(table, file), &path));
        lines->versions[file] = diff_version_at(&diff->sides[side], path);
    }
    return NULL;
}

void block_lines_close(struct block_lines *lines)
{
    module_lines_close(&lines->lines);
    free(TAKE(lines->versions));
}

/* Only the lines of AFTER carry the change of a pair. A vanished line's blocks are removed. */
static enum change_kind kind_of_line(const struct diff_file *file, enum side side,
                                     const struct diff_line *line)
{
    if (line->has_vanished)
        return change_kind_of_unpaired(side, line->verdict);
    const struct diff_line *partner =
        side == BEFORE
            ? diff_line_at(file->versions[AFTER], diff_partner_number(file, side, line->number))
            : NULL;
    return (partner ?: line)->kind;
}

static struct line_facts facts_of(const struct diff *diff, const struct block_lines *lines,
                                  enum side side, const struct block *block)
{
    struct line_facts facts = {0};
    const struct line_table *table = lines->lines.table;
    struct row_span span = table ? block_rows(table, block) : (struct row_span){0};
    for (uint32_t at = span.first; at < span.end; at++) {
        const struct line_row *row = &table->rows.items[at];
        const struct file_version *version = row->line ? lines->versions[row->file] : NULL;
        struct diff_file *file = version ? &diff->files.items[version->file] : NULL;
        if (!file || !file->is_chosen)
            continue;
        facts.is_chosen = true;
        facts.is_compared |= file->is_compared;
        facts.uncompared = file->is_compared ? facts.uncompared : file;
        const struct diff_line *line = file->is_compared ? diff_line_at(version, row->line) : NULL;
        if (!line)
            continue;
        facts.count++;
        facts.without_code += line->had_no_code;
        facts.is_shared |= line->is_shared;
        facts.kinds |= 1U << kind_of_line(file, side, line);
    }
    return facts;
}

/* For a change that none of the block's lines shows. */
static bool stands_alone(const struct diff *diff, const struct line_facts *facts,
                         enum change_kind kind)
{
    if (!facts->count)
        return false;
    /* The same text can become code, as under #ifdef. */
    if (1U << kind & (ADDED_KINDS | REMOVED_KINDS))
        return facts->without_code == facts->count;
    /* In one build, part of a line is compared exactly, unless another module may have run it. */
    return kind == CHANGE_COUNT || (diff->is_one_build && !facts->is_shared);
}

/*
 * Blocks also pair if an edit changed only a callee or a variable. That must do for files that may
 * be the system's, such as those of Rust's library, but not for the user's own.
 */
static bool lacks_own_sources(const struct diff *diff)
{
    if (diff->sources.filter)
        ARRAY_FOR(pattern, diff->sources.filter->patterns)
            if (!pattern->excludes)
                return true;
    return !diff->paired_lines;
}

void block_lines_judge(struct diff *diff, const struct diff_module *module,
                       const struct block_lines *lines, struct change *change)
{
    enum side side = change->side;
    const struct graph *graph = module->modules[side]->graph;
    const struct block *block = &graph->blocks.items[change->blocks[side]];
    if (change->kind == CHANGE_KINDS && module->is_same_build)
        return;
    struct line_facts facts = facts_of(diff, lines, side, block);
    bool is_exact = side == AFTER && module->match &&
                    module->match->pairings[side][change->blocks[side]] >= PAIRING_LOOSE;
    if (facts.uncompared && side == AFTER && (!is_exact || lacks_own_sources(diff)))
        facts.uncompared->may_have_new_lines = true;

    bool is_stub = graph->functions.items[block->function].flags & FUNCTION_IMPORT;
    unsigned told = side == AFTER                        ? ADDED_KINDS
                    : 1U << change->kind & REMOVED_KINDS ? REMOVED_KINDS
                                                         : 0;
    if (!facts.is_chosen && source_filter_applies(diff->sources.filter)) {
        change->kind = CHANGE_KINDS;
    } else if (is_stub && lines->lines.table && diff->paired_lines && !diff->is_one_build) {
        /* The lines that call through a stub say all that there is to say. */
        change->is_told_by_lines = true;
        if (!(1U << change->kind & (ADDED_KINDS | REMOVED_KINDS)))
            change->kind = CHANGE_KINDS;
    } else if (facts.kinds & told && !module->is_same_build) {
        change->kind = change_kind_of_unpaired(side, change->observations[side].verdict);
        change->is_told_by_lines = true;
    } else if (facts.is_compared && change->kind != CHANGE_KINDS) {
        change->is_told_by_lines = facts.kinds >> change->kind & 1;
        if (!change->is_told_by_lines && !stands_alone(diff, &facts, change->kind))
            change->kind = CHANGE_KINDS;
    }
}

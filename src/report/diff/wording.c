/* Labels, sentences and rows for the forms of a diff. */
#include "report/diff/wording.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "binary/demangle.h"

const char *change_label(enum change_kind kind)
{
    static const char *const labels[CHANGE_KINDS] = {
        [CHANGE_LOST] = "lost",
        [CHANGE_ADDED_NOT_COVERED] = "added and not covered",
        [CHANGE_GAINED] = "gained",
        [CHANGE_ADDED_COVERED] = "added and covered",
        [CHANGE_REMOVED_COVERED] = "removed and covered",
        [CHANGE_COUNT] = "with another count",
        [CHANGE_REMOVED_NOT_COVERED] = "removed and not covered",
        [CHANGE_ADDED_UNKNOWN] = "added and unknown",
        [CHANGE_REMOVED_UNKNOWN] = "removed and unknown",
        [CHANGE_FLAKY] = "flaky",
        [CHANGE_UNKNOWN] = "unknown on one side",
    };
    return labels[kind];
}

const char *diff_verdict_name(enum diff_verdict verdict)
{
    static const char *const labels[] = {
        [VERDICT_ABSENT] = "absent",
        [VERDICT_EXCLUDED] = "excluded",
        [VERDICT_NOT_COVERED] = "not_covered",
        [VERDICT_UNKNOWN] = "unknown",
        [VERDICT_FLAKY] = "flaky",
        [VERDICT_COVERED] = "covered",
    };
    return labels[verdict];
}

const char *format_span(const struct observation *observation, char text[SPAN_TEXT_SIZE])
{
    int length = snprintf(text, SPAN_TEXT_SIZE, "%" PRIu64, observation->least);
    if (observation->most == COUNT_UNKNOWN)
        snprintf(text + length, SPAN_TEXT_SIZE - length, "+");
    else if (observation->most != observation->least)
        snprintf(text + length, SPAN_TEXT_SIZE - length, "-%" PRIu64, observation->most);
    return text;
}

const char *changed_function_name(const struct diff *diff, const struct changed_function *function)
{
    const char *name = NULL;
    bool is_named = false;
    FOR_SIDES(side) {
        if (function->functions[side] == NO_ID)
            continue;
        const struct graph *graph = diff->modules.items[function->module].modules[side]->graph;
        bool has_symbol = graph->functions.items[function->functions[side]].flags & FUNCTION_NAMED;
        if (has_symbol || !is_named)
            name = graph_function_name(graph, function->functions[side]);
        is_named = has_symbol;
    }
    return name;
}

void changed_function_write_name(FILE *out, const struct diff *diff,
                                 const struct changed_function *function,
                                 void (*escape)(FILE *, const char *))
{
    const char *name = changed_function_name(diff, function);
    AUTO_FREE char *demangled = demangle(name);
    escape(out, demangled ?: name);
}

const char *diff_module_path(const struct diff_module *module)
{
    return (module->modules[AFTER] ?: module->modules[BEFORE])->path;
}

void changed_passage_write_name(FILE *out, const struct changed_passage *passage,
                                void (*escape)(FILE *, const char *))
{
    AUTO_FREE char *demangled = passage->function ? demangle(passage->function) : NULL;
    escape(out, demangled ?: passage->function ?: path_file_name(diff_file_path(passage->file)));
}

void change_counts_write(FILE *out, const uint64_t counts[CHANGE_KINDS])
{
    const char *separator = "";
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++) {
        if (!counts[kind])
            continue;
        fprintf(out, "%s%" PRIu64 " %s", separator, counts[kind], change_label(kind));
        separator = ", ";
    }
}

static void write_total(FILE *out, const char *unit, uint32_t functions,
                        const uint64_t counts[CHANGE_KINDS], bool *needs_space)
{
    if (!functions)
        return;
    fprintf(out, "%s%s in %u function%s: ", *needs_space ? " " : "", unit, functions,
            functions == 1 ? "" : "s");
    change_counts_write(out, counts);
    fputc('.', out);
    *needs_space = true;
}

void diff_write_totals(FILE *out, const struct diff *diff)
{
    if (!diff->is_complete)
        fputs("Inconclusive: a recording is incomplete. ", out);
    if (diff_compared_nothing(diff))
        fputs("Nothing was compared.", out);
    else if (!diff_has_changes(diff))
        fputs(diff->is_complete ? "No change in coverage." : "No change was seen.", out);
    bool needs_space = !diff_has_changes(diff);
    write_total(out, "Lines", diff->passages.count, diff->line_counts, &needs_space);
    uint64_t counts[CHANGE_KINDS] = {0};
    uint32_t functions = 0;
    ARRAY_FOR(function, diff->functions) {
        bool is_listed = false;
        ARRAY_FOR(change, function->changes) {
            bool is_told = change->is_told_by_lines && diff->passages.count;
            counts[change->kind] += !is_told;
            is_listed |= !is_told;
        }
        functions += is_listed;
    }
    write_total(out, diff->passages.count ? "Other blocks" : "Blocks", functions, counts,
                &needs_space);
}

bool diff_write_new_code(FILE *out, const struct diff *diff)
{
    bool has_lines = changes_added(diff->line_counts);
    const uint64_t *counts = has_lines ? diff->line_counts : diff->counts;
    if (!changes_added(counts))
        return false;
    /* Rounded down, so that a share below a threshold never looks like it. */
    uint64_t tenths = counts[CHANGE_ADDED_COVERED] * 1000 / changes_added(counts);
    fprintf(out, "New code: %" PRIu64 " of %" PRIu64 " %s covered (%" PRIu64 ".%" PRIu64 "%%).",
            counts[CHANGE_ADDED_COVERED], changes_added(counts), has_lines ? "lines" : "blocks",
            tenths / 10, tenths % 10);
    return true;
}

uint32_t line_row_length(const struct changed_passage *passage, uint32_t first)
{
    const struct line_change *changes = passage->changes.items;
    uint32_t end = first + 1;
    while (!change_needs_a_look(changes[first].kind) && end < passage->changes.count &&
           changes[end].kind == changes[first].kind)
        end++;
    return end - first;
}

void line_row_write_numbers(FILE *out, const struct changed_passage *passage, uint32_t first,
                            uint32_t most)
{
    const struct line_change *changes = passage->changes.items;
    const struct file_version *version = passage->file->versions[changes[first].side];
    uint32_t end = first + line_row_length(passage, first);
    for (uint32_t written = 0, last; first < end; first = last + 1) {
        if (written == most) {
            fputs(",...", out);
            return;
        }
        /* A range takes in the lines without code. */
        last = first;
        while (last + 1 < end && diff_line_at(version, changes[last].number) + 1 ==
                                     diff_line_at(version, changes[last + 1].number))
            last++;
        fprintf(out, "%s%u", written++ ? "," : "", changes[first].number);
        if (last > first)
            fprintf(out, "-%u", changes[last].number);
    }
}

void diff_write_pairing(FILE *out, const struct diff *diff)
{
    bool is_one_build = true;
    ARRAY_FOR(module, diff->modules)
        is_one_build = is_one_build && (module->is_same_build || !module->match);
    if (diff->paired_lines && !diff->is_one_build)
        fprintf(out, "Two builds: %" PRIu64 " lines and %" PRIu64 " blocks paired.",
                diff->paired_lines, diff->paired_blocks);
    else if (!diff->paired_blocks)
        fputs("The sides have no block in common.", out);
    else if (is_one_build)
        fprintf(out, "One build: %" PRIu64 " blocks compared by address.", diff->paired_blocks);
    else
        fprintf(out, "Two builds: %" PRIu64 " blocks paired, %" PRIu64 " of them edited.",
                diff->paired_blocks, diff->edited_blocks);
}

struct diff_place place_of_block(const struct module *module, uint32_t block)
{
    const struct graph *graph = module->graph;
    struct diff_place place = {.address = graph->blocks.items[block].address};
    if (graph->lines.count && graph->lines.items[block].line) {
        place.file = graph_text(graph, graph->lines.items[block].file);
        place.line = graph->lines.items[block].line;
    }
    return place;
}

static int compare_lines(const struct change_row *first, const struct change_row *second)
{
    return COMPARE(first->change->kind, second->change->kind)
               ?: strcmp(first->place.file ?: "", second->place.file ?: "")
                      ?: COMPARE(first->place.line, second->place.line);
}

static int compare_rows(const void *left, const void *right)
{
    const struct change_row *first = left, *second = right;
    return compare_lines(first, second) ?: COMPARE(first->place.address, second->place.address);
}

struct error *list_block_rows(const struct diff *diff, const struct changed_function *function,
                              struct block_rows *rows)
{
    const struct diff_module *module = &diff->modules.items[function->module];
    rows->rows.count = 0;
    memset(rows->counts, 0, sizeof(rows->counts));
    ARRAY_FOR(change, function->changes) {
        if (change->is_told_by_lines && diff->passages.count)
            continue;
        struct diff_place place =
            place_of_block(module->modules[change->side], change->blocks[change->side]);
        TRY(ARRAY_PUSH(rows->rows, (struct change_row){change, place, 0}));
        rows->counts[change->kind]++;
    }
    ARRAY_SORT(rows->rows, compare_rows);
    struct change_row *first = NULL;
    ARRAY_FOR(row, rows->rows) {
        if (!first || row->change->kind == CHANGE_COUNT || compare_lines(first, row) != 0)
            first = row;
        first->count++;
    }
    return NULL;
}

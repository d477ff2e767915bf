/* Labels, sentences and rows for the forms of a diff. */
#include "report/diff/wording.h"

#include <inttypes.h>
#include <string.h>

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

const char *diff_verdict_name(enum verdict verdict)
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

static void write_counts(FILE *out, const uint64_t counts[CHANGE_KINDS])
{
    const char *separator = "";
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++) {
        if (!counts[kind])
            continue;
        fprintf(out, "%s%" PRIu64 " %s", separator, counts[kind], change_label(kind));
        separator = ", ";
    }
}

void changed_function_write_counts(FILE *out, const struct changed_function *function)
{
    uint64_t counts[CHANGE_KINDS];
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++)
        counts[kind] = function->counts[kind];
    write_counts(out, counts);
}

void diff_write_totals(FILE *out, const struct diff *diff)
{
    if (!diff->is_complete)
        fputs("Inconclusive: a recording is incomplete. ", out);
    if (diff_compared_nothing(diff))
        fputs("Nothing was compared.", out);
    else if (!diff_has_changes(diff))
        fputs(diff->is_complete ? "No change in coverage." : "No change was seen.", out);
    if (!diff->functions.count)
        return;
    if (!diff_has_changes(diff))
        fputc(' ', out);
    fprintf(out, "Blocks in %u function%s: ", diff->functions.count,
            diff->functions.count == 1 ? "" : "s");
    write_counts(out, diff->counts);
    fputc('.', out);
}

void diff_write_new_code(FILE *out, const struct diff *diff)
{
    /* Rounded down, so that a share below a threshold never looks like it. */
    uint64_t tenths = diff->counts[CHANGE_ADDED_COVERED] * 1000 / diff_new_blocks(diff);
    fprintf(out, "New code: %" PRIu64 " of %" PRIu64 " blocks covered (%" PRIu64 ".%" PRIu64 "%%).",
            diff->counts[CHANGE_ADDED_COVERED], diff_new_blocks(diff), tenths / 10, tenths % 10);
}

void diff_write_pairing(FILE *out, const struct diff *diff)
{
    bool is_one_build = true;
    ARRAY_FOR(module, diff->modules)
        is_one_build = is_one_build && (module->is_same_build || !module->match);
    if (!diff->paired_blocks)
        fputs("The sides have no block in common.", out);
    else if (is_one_build)
        fprintf(out, "One build: %" PRIu64 " blocks compared by address.", diff->paired_blocks);
    else
        fprintf(out, "Two builds: %" PRIu64 " blocks paired, %" PRIu64 " of them edited.",
                diff->paired_blocks, diff->edited_blocks);
}

struct place place_of_block(const struct module *module, uint32_t block)
{
    const struct graph *graph = module->graph;
    struct place place = {.address = graph->blocks.items[block].address};
    if (graph->lines.count && graph->lines.items[block].line) {
        place.file = graph_text(graph, graph->lines.items[block].file);
        place.line = graph->lines.items[block].line;
    }
    return place;
}

bool has_current_source(const struct diff_module *module, enum side side, uint32_t function_after,
                        const char *file)
{
    if (!file || side == AFTER || module->is_same_build)
        return file != NULL;
    if (function_after == NO_ID || !module->match ||
        module->match->functions[AFTER][function_after] == NO_ID)
        return false;
    /* The builds were made in two folders if the function's file has another path in each. */
    uint32_t function = module->match->functions[AFTER][function_after];
    const struct module *before = module->modules[BEFORE], *after = module->modules[AFTER];
    const char *old = place_of_block(before, before->graph->functions.items[function].entry).file;
    const char *now =
        place_of_block(after, after->graph->functions.items[function_after].entry).file;
    return old && now && strcmp(old, file) == 0 && strcmp(old, now) != 0;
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

struct error *list_change_rows(const struct diff *diff, const struct changed_function *function,
                               change_rows *rows)
{
    const struct diff_module *module = &diff->modules.items[function->module];
    rows->count = 0;
    ARRAY_FOR(change, function->changes) {
        enum side side = change->side;
        struct place place = place_of_block(module->modules[side], change->blocks[side]);
        bool is_current = has_current_source(module, side, function->functions[AFTER], place.file);
        TRY(ARRAY_PUSH(*rows, (struct change_row){change, place, 0, is_current}));
    }
    ARRAY_SORT(*rows, compare_rows);
    struct change_row *first = NULL;
    ARRAY_FOR(row, *rows) {
        if (!first || row->change->kind == CHANGE_COUNT || compare_lines(first, row) != 0)
            first = row;
        first->count++;
    }
    return NULL;
}

struct error *source_shelf_line(struct source_shelf *shelf, struct place place, const char **text)
{
    uint32_t index = map_get(&shelf->indexes, (uintptr_t)place.file);
    if (index == NO_ID) {
        index = shelf->files.count;
        TRY(ARRAY_PUSH(shelf->files, (struct source_file){0}));
        TRY(source_file_read(shelf->map, place.file, &shelf->files.items[index]));
        TRY(map_put(&shelf->indexes, (uintptr_t)place.file, index));
    }
    const char *line = source_file_line(&shelf->files.items[index], place.line) ?: "";
    *text = line + strspn(line, " ");
    return NULL;
}

void source_shelf_free(struct source_shelf *shelf)
{
    ARRAY_FOR(file, shelf->files)
        source_file_free(file);
    ARRAY_FREE(shelf->files);
    map_free(&shelf->indexes);
}

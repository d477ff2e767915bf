/*
 * Functions that ran before, whose text is still there, and that no binary has any more. If their
 * tests went away, a linker dropped them or nothing runs their module, and their coverage is lost.
 * If an edit took out their last call, or the compiler worked them out, it is not. The calls of the
 * old build tell which.
 */
#include <string.h>

#include "base/hash.h"
#include "binary/demangle.h"
#include "diff/block_lines.h"
#include "diff/steps.h"

/* The last two pass from a caller without code to what it called. */
enum fact {
    FACT_RAN = 1 << 0,
    FACT_EDITED = 1 << 1,    /* or its text is not known */
    FACT_HAS_CODE = 1 << 2,  /* in the new build */
    FACT_EXCUSED = 1 << 3,   /* an edit of the chosen files or the compiler may have taken a call */
    FACT_ABANDONED = 1 << 4, /* a test or a program that called it is gone */
};

struct old_function {
    uint32_t file;
    const char *name;
    unsigned facts;
};

/* What has become of a file of BEFORE, by the new recording or else by the disk. */
struct present_text {
    struct source_text on_disk;
    const struct source_text *text; /* NULL if it is gone or not known */
    struct line_pairs pairs;
};

struct old_call {
    uint32_t caller, callee; /* the callee is NO_ID for an import */
    uint64_t import;         /* a hash of its name */
};

struct vanished_search {
    struct diff *diff;
    ARRAY(struct present_text) texts; /* for each file of the diff */
    ARRAY(struct old_function) functions;
    ARRAY(struct old_call) calls;
    struct map function_of_place, function_of_symbol;
    bool has_edits; /* of chosen files */
};

static void search_free(struct vanished_search *search)
{
    ARRAY_FOR(text, search->texts) {
        ARRAY_FREE(text->on_disk.lines);
        line_pairs_free(&text->pairs);
    }
    ARRAY_FREE(search->texts);
    ARRAY_FREE(search->functions);
    ARRAY_FREE(search->calls);
    map_free(&search->function_of_place);
    map_free(&search->function_of_symbol);
}

/* In the old checkout, a file that the change deletes is still there. */
static struct error *check_disk(const struct diff *diff, bool *is_old)
{
    ARRAY_FOR(file, diff->files) {
        const struct file_version *before = file->versions[BEFORE], *after = file->versions[AFTER];
        if (!file->is_chosen || !before || !after || !before->text || !after->text)
            continue;
        AUTO_FREE id_array on_disk = {0};
        if (strcmp(before->path, after->path) != 0 ||
            !source_lines_equal(&before->text->lines, &after->text->lines))
            TRY(source_lines_hash(before->path, &on_disk));
        *is_old |= on_disk.count && source_lines_equal(&on_disk, &before->text->lines);
    }
    return NULL;
}

static struct error *find_texts(struct vanished_search *search)
{
    bool is_disk_old = false;
    TRY(check_disk(search->diff, &is_disk_old));
    TRY(ARRAY_RESERVE(search->texts, search->diff->files.count));
    ARRAY_FOR(file, search->diff->files) {
        const struct file_version *before = file->versions[BEFORE], *after = file->versions[AFTER];
        struct present_text *now = &search->texts.items[search->texts.count++];
        *now = (struct present_text){.text = after ? after->text : NULL};
        if (!before || !before->text)
            continue;
        if (!after && !(is_disk_old && file->is_chosen))
            TRY(source_lines_hash(before->path, &now->on_disk.lines));
        if (now->on_disk.lines.count)
            now->text = &now->on_disk;
        if (now->text && source_lines_equal(&before->text->lines, &now->text->lines))
            continue;
        search->has_edits |= file->is_chosen;
        if (now->text)
            TRY(line_pairs_find((const struct source_text *[]){before->text, now->text},
                                &now->pairs));
    }
    return NULL;
}

/* 0 if the line of BEFORE is gone. */
static uint32_t present_number(const struct vanished_search *search,
                               const struct file_version *version, uint32_t number)
{
    const struct present_text *now = &search->texts.items[version->file];
    return version->text && now->text ? line_partner(&now->pairs, BEFORE, number) : 0;
}

static uint64_t place_of(const struct file_version *version, uint32_t function_line)
{
    return (uint64_t)version->file << 32 | function_line;
}

/* The function of the nearest line with code at or above that line of BEFORE, or NO_ID. */
static uint32_t function_around(const struct vanished_search *search,
                                const struct file_version *version, uint32_t number)
{
    uint32_t before = version ? ARRAY_COUNT_UP_TO(version->lines, number, number) : 0;
    return before ? map_get(&search->function_of_place,
                            place_of(version, version->lines.items[before - 1].function_line))
                  : NO_ID;
}

static struct error *list_functions(struct vanished_search *search,
                                    const struct file_version *version)
{
    const struct diff_file *file = &search->diff->files.items[version->file];
    ARRAY_FOR(line, version->lines) {
        uint64_t place = place_of(version, line->function_line);
        if (!line->function)
            continue;
        if (map_get(&search->function_of_place, place) == NO_ID) {
            TRY(map_put(&search->function_of_place, place, search->functions.count));
            TRY(ARRAY_PUSH(search->functions,
                           (struct old_function){.file = version->file, .name = line->function}));
        }
        uint32_t number = present_number(search, version, line->number);
        bool is_main =
            strcmp(line->function, "main") == 0 || strcmp(line->function, "main.main") == 0;
        search->functions.items[map_get(&search->function_of_place, place)].facts |=
            (line->verdict == VERDICT_COVERED ? FACT_RAN : 0) | (number ? 0 : FACT_EDITED) |
            (diff_line_at(file->versions[AFTER], number) ? FACT_HAS_CODE : 0) |
            (is_main ? FACT_ABANDONED : 0);
    }
    return NULL;
}

static bool has_vanished(const struct vanished_search *search, const struct old_function *function)
{
    return (function->facts & (FACT_RAN | FACT_EDITED | FACT_HAS_CODE)) == FACT_RAN &&
           search->diff->files.items[function->file].is_compared;
}

static bool has_any_vanished(const struct vanished_search *search)
{
    ARRAY_FOR(function, search->functions)
        if (has_vanished(search, function))
            return true;
    return false;
}

static void note_code(struct vanished_search *search, const struct file_version *after,
                      uint32_t number)
{
    const struct file_version *before =
        after ? search->diff->files.items[after->file].versions[BEFORE] : NULL;
    uint32_t old =
        before ? line_partner(&search->texts.items[after->file].pairs, AFTER, number) : 0;
    uint32_t id = diff_line_at(before, old) ? function_around(search, before, old) : NO_ID;
    if (id != NO_ID)
        search->functions.items[id].facts |= FACT_HAS_CODE;
}

/* Code may be there without being listed: a filter excluded it, or it starts no statement. */
static struct error *find_unlisted_code(struct vanished_search *search,
                                        const struct diff_module *module)
{
    CLEANUP(block_lines_close) struct block_lines now = {0}, old = {0};
    TRY(block_lines_open(search->diff, module->modules[AFTER], AFTER, &now));
    const struct line_table *table = now.lines.table;
    if (table) {
        ARRAY_FOR(row, table->rows)
            if (row->line)
                note_code(search, now.versions[row->file], row->line);
        return NULL;
    }
    /* A module that has been stripped may hold anything. */
    if (module->modules[AFTER])
        TRY(block_lines_open(search->diff, module->modules[BEFORE], BEFORE, &old));
    for (uint32_t id = 0; old.lines.table && id < search->functions.count; id++)
        search->functions.items[id].facts |= FACT_HAS_CODE;
    return NULL;
}

/* Whether new text stands where a line of BEFORE was. */
static bool is_replaced(const struct present_text *now, uint32_t number)
{
    while (number && !line_partner(&now->pairs, BEFORE, number))
        number--;
    uint32_t next = (number ? line_partner(&now->pairs, BEFORE, number) : 0) + 1;
    while (next <= now->text->lines.count && !source_text_hash(now->text, next))
        next++;
    return next <= now->text->lines.count && !line_partner(&now->pairs, AFTER, next);
}

/* For a call whose line is gone, adds a caller that stands for the edit. */
static struct error *add_call(struct vanished_search *search, const struct file_version *version,
                              uint32_t number, struct old_call call)
{
    call.caller = function_around(search, version, number);
    if (call.caller == NO_ID)
        return NULL;
    if (version->text && !present_number(search, version, number)) {
        const struct present_text *now = &search->texts.items[version->file];
        bool is_excused = search->diff->files.items[version->file].is_chosen ||
                          (search->functions.items[call.caller].facts & FACT_HAS_CODE &&
                           now->text && is_replaced(now, number));
        call.caller = search->functions.count;
        TRY(ARRAY_PUSH(search->functions,
                       (struct old_function){.facts = is_excused ? FACT_EXCUSED : FACT_ABANDONED}));
    }
    return ARRAY_PUSH(search->calls, call);
}

static uint64_t hash_symbol(const struct graph *graph, uint32_t function)
{
    const char *name = graph_function_name(graph, function);
    return hash_bytes(name, strcspn(name, "@"));
}

/* Adds the inlined calls, and maps the graph's functions that are copies of ours to those. */
static struct error *add_instances(struct vanished_search *search, const struct graph *graph,
                                   const struct block_lines *lines, struct map *copies)
{
    const struct line_table *table = lines->lines.table;
    ARRAY_FOR(instance, table->instances) {
        const struct source_function *function = &table->functions.items[instance->function];
        const struct file_version *version =
            function->file == NO_ID ? NULL : lines->versions[function->file];
        uint32_t id = version
                          ? map_get(&search->function_of_place, place_of(version, function->line))
                          : NO_ID;
        uint32_t block = graph_block_at(graph, instance->entry);
        if (id != NO_ID && instance->call_file != NO_ID)
            TRY(add_call(search, lines->versions[instance->call_file], instance->call_line,
                         (struct old_call){.callee = id}));
        if (id == NO_ID || instance->parent != NO_ID || block == NO_ID)
            continue;
        uint32_t copy = graph->blocks.items[block].function;
        TRY(map_put(copies, copy, id));
        TRY(map_put(&search->function_of_symbol, hash_symbol(graph, copy), id));
    }
    return NULL;
}

static struct error *add_calls(struct vanished_search *search, const struct module *module)
{
    CLEANUP(block_lines_close) struct block_lines lines = {0};
    AUTO_FREE struct map copies = {0};
    TRY(block_lines_open(search->diff, module, BEFORE, &lines));
    if (!lines.lines.table)
        return NULL;
    const struct graph *graph = module->graph;
    TRY(add_instances(search, graph, &lines, &copies));
    for (uint32_t id = 0; id < graph->blocks.count; id++) {
        const struct block *block = &graph->blocks.items[id];
        uint32_t target = graph_successor(graph, id, EDGE_CALL);
        if (target == NO_ID)
            target = graph_successor(graph, id, EDGE_JUMP);
        uint32_t callee = target == NO_ID ? block->function : graph->blocks.items[target].function;
        const struct line_row *row =
            callee == block->function
                ? NULL
                : line_table_find(lines.lines.table, block->address + block->size - 1);
        if (row)
            TRY(add_call(search, lines.versions[row->file], row->line,
                         (struct old_call){.callee = map_get(&copies, callee),
                                           .import = hash_symbol(graph, callee)}));
    }
    return NULL;
}

static void pass_facts_on(struct vanished_search *search)
{
    ARRAY_FOR(call, search->calls)
        if (call->callee == NO_ID)
            call->callee = map_get(&search->function_of_symbol, call->import);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        ARRAY_FOR(call, search->calls) {
            if (call->callee == NO_ID)
                continue;
            unsigned facts = search->functions.items[call->caller].facts;
            facts = facts & FACT_HAS_CODE ? FACT_EXCUSED : facts & (FACT_EXCUSED | FACT_ABANDONED);
            has_changed |= (facts & ~search->functions.items[call->callee].facts) != 0;
            search->functions.items[call->callee].facts |= facts;
        }
    }
}

/* Calls through pointers are not known, so any edit may have taken the last of those. */
static bool is_lost(const struct vanished_search *search, const struct old_function *function)
{
    return has_vanished(search, function) && !(function->facts & FACT_EXCUSED) &&
           (function->facts & FACT_ABANDONED || !search->has_edits);
}

/* Nor was a function that never ran removed, if its text is still there. */
static bool is_only_unbuilt(const struct vanished_search *search,
                            const struct old_function *function)
{
    return is_lost(search, function) ||
           !(function->facts & (FACT_RAN | FACT_EDITED | FACT_HAS_CODE));
}

static struct error *mark_lines(const struct vanished_search *search,
                                const struct file_version *version)
{
    const struct source_text *text = search->texts.items[version->file].text;
    AUTO_FREE uint8_t *is_marked = NULL;
    ARRAY_FOR(line, version->lines) {
        uint32_t id = function_around(search, version, line->number);
        if (id == NO_ID || !is_only_unbuilt(search, &search->functions.items[id]))
            continue;
        if (!is_marked)
            TRY(source_lines_find_excluded(&text->lines, &is_marked));
        uint32_t number = present_number(search, version, line->number);
        line->has_vanished = number <= text->lines.count && !is_marked[number];
    }
    return NULL;
}

static struct error *note_vanished(const struct vanished_search *search, bool are_lost,
                                   const char *result)
{
    const char *first = NULL;
    uint32_t count = 0;
    ARRAY_FOR(function, search->functions)
        if (has_vanished(search, function) && is_lost(search, function) == are_lost && !count++)
            first = function->name;
    if (!count)
        return NULL;
    AUTO_FREE char *name = demangle_bare(first);
    return string_array_format(&search->diff->notes,
                               "no binary has %u unchanged function%s any more, such as %s: %s",
                               count, count == 1 ? "" : "s", name ?: first, result);
}

struct error *diff_find_vanished(struct diff *diff)
{
    CLEANUP(search_free) struct vanished_search search = {.diff = diff};
    if (diff->is_one_build)
        return NULL;
    TRY(find_texts(&search));
    ARRAY_FOR(version, diff->sides[BEFORE].versions)
        TRY(list_functions(&search, version));
    if (!has_any_vanished(&search))
        return NULL;
    ARRAY_FOR(module, diff->modules)
        TRY(find_unlisted_code(&search, module));
    ARRAY_FOR(module, diff->modules)
        TRY(add_calls(&search, module->modules[BEFORE]));
    pass_facts_on(&search);
    ARRAY_FOR(version, diff->sides[BEFORE].versions)
        TRY(mark_lines(&search, version));
    TRY(note_vanished(&search, true, "the tests or programs that ran them are gone"));
    return note_vanished(&search, false, "unused after an edit, or optimised away");
}

/* A diff as JSON, one block or source line a line. */
#include "base/json.h"

#include "report/diff/wording.h"

static const char *const side_names[SIDES] = {"before", "after"};

struct change_list {
    const char *name;
    unsigned kinds;
};

static const struct change_list lists[] = {
    {"gained", 1U << CHANGE_GAINED},
    {"lost", 1U << CHANGE_LOST},
    {"added", ADDED_KINDS},
    {"removed", REMOVED_KINDS},
    {"counts", 1U << CHANGE_COUNT},
    {"flaky", 1U << CHANGE_FLAKY},
    {"unknown", 1U << CHANGE_UNKNOWN},
};

static void write_place(struct json *json, struct diff_place place)
{
    json_address(json, "addr", place.address);
    if (!place.file)
        return;
    json_string(json, "file", place.file);
    json_unsigned(json, "line", place.line);
}

static void write_side(struct json *json, const struct diff *diff, const struct diff_module *module,
                       const struct change *change, enum side side)
{
    const struct observation *observation = &change->observations[side];
    if (observation->verdict == VERDICT_ABSENT) {
        json_null(json, side_names[side]);
        return;
    }
    json_begin_object(json, side_names[side]);
    write_place(json, place_of_block(module->modules[side], change->blocks[side]));
    json_string(json, "state", diff_verdict_name(observation->verdict));
    if (diff->has_counts && observation->verdict != VERDICT_UNKNOWN &&
        observation->verdict != VERDICT_EXCLUDED) {
        json_unsigned(json, "count", observation->least);
        if (observation->most == COUNT_UNKNOWN)
            json_bool(json, "at_least", true);
        else if (observation->most != observation->least)
            json_unsigned(json, "highest_count", observation->most);
    }
    json_end(json);
}

static void write_change(struct json *json, const struct diff *diff,
                         const struct changed_function *function, const struct change *change)
{
    const struct diff_module *module = &diff->modules.items[function->module];
    enum side side = change->side;
    const struct module *own = module->modules[side];
    json_begin_object(json, NULL);
    json_string(json, "function", changed_function_name(diff, function));
    write_place(json, place_of_block(own, change->blocks[side]));
    json_unsigned(json, "size", own->graph->blocks.items[change->blocks[side]].size);
    json_string(json, "module", own->path);
    FOR_SIDES(each)
        write_side(json, diff, module, change, each);
    json_end(json);
}

static void write_blocks(struct json *json, const struct diff *diff, const struct change_list *list)
{
    json_begin_array(json, list->name);
    ARRAY_FOR(function, diff->functions)
        ARRAY_FOR(change, function->changes)
            if (list->kinds >> change->kind & 1)
                write_change(json, diff, function, change);
    json_end(json);
}

static void write_line(struct json *json, const struct changed_passage *passage,
                       const struct line_change *change)
{
    const struct file_version *version = passage->file->versions[change->side];
    json_begin_object(json, NULL);
    json_string(json, "function", passage->function);
    json_string(json, "file", version->path);
    json_unsigned(json, "line", change->number);
    json_string(json, "state",
                diff_verdict_name(diff_line_verdict(diff_line_at(version, change->number))));
    if (!(1U << change->kind & (ADDED_KINDS | REMOVED_KINDS)))
        json_unsigned(json, "line_before",
                      change->side == BEFORE
                          ? change->number
                          : diff_partner_number(passage->file, AFTER, change->number));
    json_end(json);
}

static void write_lines(struct json *json, const struct diff *diff, const struct change_list *list)
{
    json_begin_array(json, list->name);
    ARRAY_FOR(passage, diff->passages)
        ARRAY_FOR(change, passage->changes)
            if (list->kinds >> change->kind & 1)
                write_line(json, passage, change);
    json_end(json);
}

/* The address before, the address after, and how the two pair. */
static void write_pairs(struct json *json, const struct diff_module *module)
{
    static const char *const names[] = {
        [PAIRING_FILLER] = "filler", [PAIRING_JOINED] = "joined", [PAIRING_COPY] = "copy",
        [PAIRING_EDITED] = "edited", [PAIRING_LOOSE] = "loose",   [PAIRING_EXACT] = "exact",
    };
    json_begin_array(json, "pairs");
    FOR_SIDES(side) {
        uint32_t count = module->match ? module->modules[side]->graph->blocks.count : 0;
        for (uint32_t block = 0; block < count; block++) {
            uint32_t blocks[SIDES];
            enum pairing pairing = module->match->pairings[side][block];
            blocks[side] = block;
            blocks[other_side(side)] = module->match->blocks[side][block];
            if (blocks[other_side(side)] == NO_ID || (side == AFTER && pairing_is_mutual(pairing)))
                continue;
            json_begin_array(json, NULL);
            FOR_SIDES(each)
                json_address(json, NULL,
                             module->modules[each]->graph->blocks.items[blocks[each]].address);
            json_string(json, NULL, names[pairing]);
            json_end(json);
        }
    }
    json_end(json);
}

static void write_modules(struct json *json, const struct diff *diff, bool has_pairs)
{
    json_begin_array(json, "modules");
    ARRAY_FOR(module, diff->modules) {
        json_begin_object(json, NULL);
        FOR_SIDES(side)
            json_string(json, side_names[side],
                        module->modules[side] ? module->modules[side]->path : NULL);
        json_bool(json, "same_build", module->is_same_build);
        if (has_pairs)
            write_pairs(json, module);
        json_end(json);
    }
    json_end(json);
}

static void write_summary(struct json *json, const struct diff *diff)
{
    json_bool(json, "same",
              diff->is_complete && !diff_has_changes(diff) && !diff_compared_nothing(diff));
    json_bool(json, "complete", diff->is_complete);
    json_unsigned(json, "paired", diff->paired_blocks);
    json_unsigned(json, "edited", diff->edited_blocks);
    json_begin_object(json, "new_code");
    json_unsigned(json, "blocks", changes_added(diff->counts));
    json_unsigned(json, "covered", diff->counts[CHANGE_ADDED_COVERED]);
    json_unsigned(json, "lines", changes_added(diff->line_counts));
    json_unsigned(json, "covered_lines", diff->line_counts[CHANGE_ADDED_COVERED]);
    json_end(json);
    json_begin_array(json, "notes");
    ARRAY_FOR(note, diff->notes)
        json_string(json, NULL, *note);
    json_end(json);
}

void diff_write_json(FILE *out, const struct diff *diff, bool has_pairs)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    write_summary(&json, diff);
    write_modules(&json, diff, has_pairs);
    for (unsigned list = 0; list < LENGTH_OF(lists); list++)
        write_blocks(&json, diff, &lists[list]);
    json_begin_object(&json, "lines");
    for (unsigned list = 0; list < LENGTH_OF(lists); list++)
        if (lists[list].kinds != 1U << CHANGE_COUNT)
            write_lines(&json, diff, &lists[list]);
    json_end(&json);
    json_end(&json);
}

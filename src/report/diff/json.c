/* A diff as JSON, one block a line. */
#include <inttypes.h>

#include "base/escape.h"
#include "report/diff/wording.h"

static const char *const side_names[SIDES] = {"before", "after"};

static const struct {
    const char *name;
    unsigned kinds;
} lists[] = {
    {"gained", 1U << CHANGE_GAINED},
    {"lost", 1U << CHANGE_LOST},
    {"added",
     1U << CHANGE_ADDED_COVERED | 1U << CHANGE_ADDED_NOT_COVERED | 1U << CHANGE_ADDED_UNKNOWN},
    {"removed", 1U << CHANGE_REMOVED_COVERED | 1U << CHANGE_REMOVED_NOT_COVERED |
                    1U << CHANGE_REMOVED_UNKNOWN},
    {"counts", 1U << CHANGE_COUNT},
    {"flaky", 1U << CHANGE_FLAKY},
    {"unknown", 1U << CHANGE_UNKNOWN},
};

static const char *boolean(bool value)
{
    return value ? "true" : "false";
}

static void write_place(FILE *out, struct place place)
{
    fprintf(out, "\"addr\": \"0x%" PRIx64 "\"", place.address);
    if (!place.file)
        return;
    fputs(", \"file\": ", out);
    escape_json(out, place.file);
    fprintf(out, ", \"line\": %u", place.line);
}

static void write_side(FILE *out, const struct diff *diff, const struct diff_module *module,
                       const struct change *change, enum side side)
{
    const struct observation *observation = &change->observations[side];
    fprintf(out, ", \"%s\": ", side_names[side]);
    if (observation->verdict == VERDICT_ABSENT) {
        fputs("null", out);
        return;
    }
    fputc('{', out);
    write_place(out, place_of_block(module->modules[side], change->blocks[side]));
    fprintf(out, ", \"state\": \"%s\"", diff_verdict_name(observation->verdict));
    if (diff->has_counts && observation->verdict != VERDICT_UNKNOWN &&
        observation->verdict != VERDICT_EXCLUDED) {
        fprintf(out, ", \"count\": %" PRIu64, observation->least);
        if (observation->most == COUNT_UNKNOWN)
            fputs(", \"at_least\": true", out);
        else if (observation->most != observation->least)
            fprintf(out, ", \"highest_count\": %" PRIu64, observation->most);
    }
    fputc('}', out);
}

static void write_change(FILE *out, const struct diff *diff,
                         const struct changed_function *function, const struct change *change)
{
    const struct diff_module *module = &diff->modules.items[function->module];
    enum side side = change->side;
    const struct module *own = module->modules[side];
    fputs("{\"function\": ", out);
    escape_json(out, changed_function_name(diff, function));
    fputs(", ", out);
    write_place(out, place_of_block(own, change->blocks[side]));
    fprintf(out,
            ", \"size\": %u, \"module\": ", own->graph->blocks.items[change->blocks[side]].size);
    escape_json(out, own->path);
    FOR_SIDES(each)
        write_side(out, diff, module, change, each);
    fputc('}', out);
}

static void write_list(FILE *out, const struct diff *diff, const char *name, unsigned kinds)
{
    const char *separator = "";
    fprintf(out, ",\n \"%s\": [", name);
    ARRAY_FOR(function, diff->functions) {
        ARRAY_FOR(change, function->changes) {
            if (!(kinds >> change->kind & 1))
                continue;
            fprintf(out, "%s\n  ", separator);
            write_change(out, diff, function, change);
            separator = ",";
        }
    }
    fputc(']', out);
}

/* The address before, the address after, and how the two pair. */
static void write_pairs(FILE *out, const struct diff_module *module)
{
    static const char *const names[] = {
        [PAIRING_FILLER] = "filler", [PAIRING_JOINED] = "joined", [PAIRING_COPY] = "copy",
        [PAIRING_EDITED] = "edited", [PAIRING_LOOSE] = "loose",   [PAIRING_EXACT] = "exact",
    };
    const char *separator = "";
    fputs(", \"pairs\": [", out);
    FOR_SIDES(side) {
        uint32_t count = module->match ? module->modules[side]->graph->blocks.count : 0;
        for (uint32_t block = 0; block < count; block++) {
            uint32_t blocks[SIDES];
            enum pairing pairing = module->match->pairings[side][block];
            blocks[side] = block;
            blocks[other_side(side)] = module->match->blocks[side][block];
            if (blocks[other_side(side)] == NO_ID || (side == AFTER && pairing_is_mutual(pairing)))
                continue;
            fprintf(out, "%s\n   [\"0x%" PRIx64 "\", \"0x%" PRIx64 "\", \"%s\"]", separator,
                    module->modules[BEFORE]->graph->blocks.items[blocks[BEFORE]].address,
                    module->modules[AFTER]->graph->blocks.items[blocks[AFTER]].address,
                    names[pairing]);
            separator = ",";
        }
    }
    fputc(']', out);
}

static void write_module(FILE *out, const struct diff_module *module, bool has_pairs)
{
    FOR_SIDES(side) {
        fprintf(out, "%s\"%s\": ", side == BEFORE ? "{" : ", ", side_names[side]);
        if (module->modules[side])
            escape_json(out, module->modules[side]->path);
        else
            fputs("null", out);
    }
    fprintf(out, ", \"same_build\": %s", boolean(module->is_same_build));
    if (has_pairs)
        write_pairs(out, module);
    fputc('}', out);
}

void diff_write_json(FILE *out, const struct diff *diff, bool has_pairs)
{
    bool is_same = diff->is_complete && !diff_has_changes(diff) && !diff_compared_nothing(diff);
    fprintf(out,
            "{\"same\": %s, \"complete\": %s, \"paired\": %" PRIu64 ", \"edited\": %" PRIu64
            ",\n \"new_code\": {\"blocks\": %" PRIu64 ", \"covered\": %" PRIu64 "},\n \"notes\": [",
            boolean(is_same), boolean(diff->is_complete), diff->paired_blocks, diff->edited_blocks,
            diff_new_blocks(diff), diff->counts[CHANGE_ADDED_COVERED]);
    ARRAY_FOR(note, diff->notes) {
        fputs(note == diff->notes.items ? "" : ", ", out);
        escape_json(out, *note);
    }
    fputs("],\n \"modules\": [", out);
    ARRAY_FOR(module, diff->modules) {
        fputs(module == diff->modules.items ? "\n  " : ",\n  ", out);
        write_module(out, module, has_pairs);
    }
    fputc(']', out);
    for (unsigned list = 0; list < LENGTH_OF(lists); list++)
        write_list(out, diff, lists[list].name, lists[list].kinds);
    fputs("}\n", out);
}

/* A cross-check as text and as JSON. */
#include "report/crosscheck.h"

#include <inttypes.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/json.h"
#include "binary/demangle.h"

enum {
    LINES_PER_KIND = 40
};

static const struct {
    const char *key, *heading;
} kinds[DISCREPANCY_KINDS] = {
    [DISCREPANCY_UNKNOWN_CODE] = {"unknown_code",
                                  "Code that ran and that the analysis does not know"},
    [DISCREPANCY_TARGET] = {"targets_inside_blocks", "Branch targets that start no block"},
    [DISCREPANCY_ONLY_WITNESS] = {"only_witness", "Blocks that only the witness saw"},
    [DISCREPANCY_ONLY_PROBES] = {"only_probes", "Blocks that only the probes saw"},
};

static const char *function_of(const struct crosscheck *check, const struct discrepancy *found)
{
    const struct graph *graph = check->probes->modules.items[found->module].graph;
    return found->function == NO_ID ? NULL : graph_function_name(graph, found->function);
}

static void write_line(const struct crosscheck *check, const struct discrepancy *found, FILE *out)
{
    fputs("  ", out);
    escape_terminal(out, path_file_name(check->probes->modules.items[found->module].path));
    fprintf(out, " 0x%" PRIx64 ", %" PRIu32 " byte%s", found->address, found->size,
            found->size == 1 ? "" : "s");
    const char *function = function_of(check, found);
    if (function) {
        AUTO_FREE char *demangled = demangle(function);
        fputs(found->kind == DISCREPANCY_UNKNOWN_CODE ? ", after a block of " : ", in ", out);
        escape_terminal(out, demangled ?: function);
    }
    fputc('\n', out);
}

static void write_kind(const struct crosscheck *check, enum discrepancy_kind kind, FILE *out)
{
    uint32_t count = 0;
    ARRAY_FOR(found, check->discrepancies) {
        if (found->kind != kind)
            continue;
        if (!count)
            fprintf(out, "\n%s:\n", kinds[kind].heading);
        if (count++ < LINES_PER_KIND)
            write_line(check, found, out);
    }
    if (count > LINES_PER_KIND)
        fprintf(out, "  and %" PRIu32 " more, which --json lists\n", count - LINES_PER_KIND);
}

void crosscheck_write_text(const struct crosscheck *check, FILE *out)
{
    fprintf(out, "%s: %" PRIu64 " blocks compared, %" PRIu64 " covered both by the probes (",
            crosscheck_verdict_name(crosscheck_verdict(check)), check->blocks_compared,
            check->blocks_in_both);
    escape_terminal(out, check->probes->engine);
    fprintf(out, ") and by the witness (%s)\n", check->witnessed->engine);
    if (check->blocks_skipped)
        fprintf(out, "Not compared, as unknown or excluded on one side: %" PRIu64 "\n",
                check->blocks_skipped);
    ARRAY_FOR(doubt, check->doubts) {
        fputs(doubt == check->doubts.items ? "\nNo verdict, because:\n  " : "  ", out);
        escape_terminal(out, doubt->description);
        fputc('\n', out);
    }
    for (unsigned kind = 0; kind < DISCREPANCY_KINDS; kind++)
        write_kind(check, kind, out);
}

static void write_json_kind(const struct crosscheck *check, enum discrepancy_kind kind,
                            struct json *json)
{
    json_begin_array(json, kinds[kind].key);
    ARRAY_FOR(found, check->discrepancies) {
        if (found->kind != kind)
            continue;
        json_begin_object(json, NULL);
        json_string(json, "module", check->probes->modules.items[found->module].path);
        json_address(json, "addr", found->address);
        json_unsigned(json, "size", found->size);
        json_string(json, "function", function_of(check, found));
        json_end(json);
    }
    json_end(json);
}

void crosscheck_write_json(const struct crosscheck *check, FILE *out)
{
    struct json json = {.out = out};
    json_begin_object(&json, NULL);
    json_string(&json, "verdict", crosscheck_verdict_name(crosscheck_verdict(check)));
    json_string(&json, "source", check->witnessed->engine);
    json_string(&json, "engine", check->probes->engine);
    json_unsigned(&json, "blocks_compared", check->blocks_compared);
    json_unsigned(&json, "blocks_in_both", check->blocks_in_both);
    json_unsigned(&json, "blocks_skipped", check->blocks_skipped);
    json_begin_array(&json, "reasons");
    ARRAY_FOR(doubt, check->doubts)
        json_string(&json, NULL, doubt->description);
    json_end(&json);
    for (unsigned kind = 0; kind < DISCREPANCY_KINDS; kind++)
        write_json_kind(check, kind, &json);
    json_end(&json);
}

/* lcov's tracefile, in the records that both lcov 1 and lcov 2 take. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "base/escape.h"
#include "binary/demangle.h"
#include "report/export/export.h"

/*
 * genhtml takes a function to reach up to the next one, and from 2.3 on refuses one that did not
 * run if a line in that reach did. It lets off only those whose name says that they are lambdas.
 */
enum treatment {
    PLAIN,
    AS_LAMBDA,
    REFUSED,
    UNKNOWN,
};

static bool is_lambda(const char *symbol)
{
    AUTO_FREE char *name = demangle(symbol);
    return strstr(name ?: symbol, "operator()") || strstr(name ?: symbol, "_FUN") ||
           strstr(name ?: symbol, "__invoke") || strstr(name ?: symbol, "{lambda(");
}

/* Goes backwards, since what is let off does not end the reach of the function before it. */
static void choose_treatments(const struct coverage_file *file, uint8_t *treatments)
{
    const struct coverage_function *functions = file->functions.items;
    uint32_t line = file->lines.count;
    bool reach_has_run = false;
    for (uint32_t end = file->functions.count, first; end; end = first) {
        bool has_run = false, are_lambdas = true;
        for (first = end; first && functions[first - 1].line == functions[end - 1].line; first--)
            has_run |= functions[first - 1].runs.count != 0;
        for (; line && file->lines.items[line - 1].number >= functions[first].line; line--)
            reach_has_run |= file->lines.items[line - 1].runs.count != 0;
        bool is_refused = reach_has_run && !has_run, is_listed = false;
        for (uint32_t at = first; is_refused && at < end; at++)
            are_lambdas &= is_lambda(functions[at].name);
        for (uint32_t at = first; at < end; at++) {
            bool is_unknown = runs_are_unknown(functions[at].runs) ||
                              runs_are_unknown(file->lines.items[line].runs);
            treatments[at] = is_unknown    ? UNKNOWN
                             : !is_refused ? PLAIN
                             : are_lambdas ? AS_LAMBDA
                                           : REFUSED;
            is_listed |= treatments[at] == PLAIN;
        }
        reach_has_run &= !is_listed;
    }
}

static void print_function(FILE *out, const char *key, uint64_t value, const char *name,
                           enum treatment treatment)
{
    if (treatment >= REFUSED)
        return;
    fprintf(out, "%s:%" PRIu64 ",", key, value);
    export_print_field(out, name, ",");
    fputs(treatment == AS_LAMBDA ? " {lambda()}\n" : "\n", out);
}

static struct error *print_functions(FILE *out, const struct coverage_file *file, uint32_t *refused)
{
    AUTO_FREE uint8_t *treatments = NULL;
    TRY(ALLOCATE(treatments, file->functions.count));
    choose_treatments(file, treatments);
    const struct coverage_function *functions = file->functions.items;
    for (uint32_t at = 0; at < file->functions.count; at++) {
        print_function(out, "FN", functions[at].line, functions[at].name, treatments[at]);
        *refused += treatments[at] == REFUSED;
    }
    for (uint32_t at = 0; at < file->functions.count; at++)
        print_function(out, "FNDA", functions[at].runs.count, functions[at].name, treatments[at]);
    return NULL;
}

static void print_branch(FILE *out, const struct coverage_branch *branch)
{
    for (unsigned way = 0; way < 2 && coverage_branch_is_known(branch); way++) {
        fprintf(out, "BRDA:%u,%u,%u,", branch->line, branch->number, way);
        if (branch->ways[0].count || branch->ways[1].count)
            fprintf(out, "%" PRIu64 "\n", branch->ways[way].count);
        else
            fputs("-\n", out);
    }
}

static void print_share(FILE *out, const char *kind, struct share share)
{
    fprintf(out, "%sF:%" PRIu64 "\n%sH:%" PRIu64 "\n", kind, share_known(share), kind,
            share.covered);
}

static struct error *print_file(FILE *out, const struct coverage_file *file, const char *label,
                                uint32_t *refused)
{
    /* lcov allows only letters, digits and underscores in the name of a test. */
    fputs("TN:", out);
    for (const char *at = label; at && *at; at++)
        putc(isascii(*at) && isalnum((unsigned char)*at) ? *at : '_', out);
    fputs("\nSF:", out);
    escape_terminal(out, file->path);
    putc('\n', out);
    TRY(print_functions(out, file, refused));
    print_share(out, "FN", file->totals.functions);
    ARRAY_FOR(branch, file->branches)
        print_branch(out, branch);
    print_share(out, "BR", file->totals.ways);
    ARRAY_FOR(line, file->lines)
        if (!runs_are_unknown(line->runs))
            fprintf(out, "DA:%u,%" PRIu64 "\n", line->number, line->runs.count);
    print_share(out, "L", file->totals.lines);
    fputs("end_of_record\n", out);
    return NULL;
}

struct error *export_lcov(FILE *out, const struct export_job *job)
{
    uint32_t refused = 0;
    export_warn_of_lines(job);
    ARRAY_FOR(file, job->coverage->files)
        if (share_known(file->totals.lines))
            TRY(print_file(out, file, job->recording->label, &refused));
    if (refused)
        observer_notice(job->observer,
                        "left out the names of %u uncalled function%s amid lines that ran, which "
                        "genhtml would refuse",
                        refused, refused == 1 ? "" : "s");
    return NULL;
}

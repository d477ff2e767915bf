/* What all export formats share: the choice of modules, and warnings. */
#include "report/export/export.h"

#include <inttypes.h>
#include <string.h>

#include "base/escape.h"

struct error *export_choose_modules(struct export_job *job, const word_array *globs)
{
    const char *unmatched;
    TRY(recording_choose_modules(job->recording, globs, &job->modules, &unmatched));
    return unmatched ? error_new(ERROR_NOT_FOUND, "%s has no module '%s'. 'ucov report' lists them",
                                 job->path, unmatched)
                     : NULL;
}

void export_warn_of_doubt(const struct export_job *job, const char *treatment)
{
    ARRAY_FOR(gap, job->recording->gaps)
        observer_notice(job->observer, "warning: %s is incomplete: %s", job->path,
                        gap->description);
    uint64_t unknown = 0;
    for (uint32_t index = 0; index < job->modules.count; index++) {
        const struct module *module = export_module(job, index);
        for (uint32_t block = 0; block < module->graph->blocks.count; block++)
            unknown += module->states[block] == STATE_UNKNOWN;
    }
    if (unknown)
        observer_notice(job->observer, "warning: %" PRIu64 " %s unknown: %s", unknown,
                        unknown == 1 ? "block is" : "blocks are", treatment);
}

void export_warn_of_lines(const struct export_job *job)
{
    export_warn_of_doubt(job, "lines, functions and branches that depend on them are left out");
    const struct source_totals *totals = &job->coverage->totals;
    if (totals->unknown_branches)
        observer_notice(job->observer,
                        "left out %" PRIu64 " of %" PRIu64 " branches, whose directions %s",
                        totals->unknown_branches, totals->unknown_branches + totals->ways.all / 2,
                        job->recording->mode != MODE_HIT
                            ? "are not known"
                            : "hit mode does not show. Record with --mode count for all");
}

void export_print_field(FILE *out, const char *text, const char *separators)
{
    while (*text) {
        char part[256];
        size_t length = strcspn(text, separators);
        if (!length) {
            fprintf(out, "\\x%02x", (unsigned char)*text++);
            continue;
        }
        if (length >= sizeof(part)) {
            /* A part ends before a character, which has up to three continuation bytes. */
            length = sizeof(part) - 1;
            for (unsigned back = 0; back < 3 && (text[length] & 0xc0) == 0x80; back++)
                length--;
        }
        *(char *)mempcpy(part, text, length) = 0;
        escape_terminal(out, part);
        text += length;
    }
}

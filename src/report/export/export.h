/* Writing a recording in other tools' formats. docs/formats.md describes each. */
#pragma once

#include <stdio.h>

#include "base/observer.h"
#include "source/coverage.h"

struct export_job {
    const struct recording *recording;
    const char *path; /* that the recording was loaded from */
    id_array modules; /* the ones to write, in the recording's order */
    const struct observer *observer;

    binary_places places;                   /* for the formats that read the binary */
    const struct source_coverage *coverage; /* of these modules, for lcov and Cobertura */

    /* For traces. */
    uint32_t thread; /* or ALL_THREADS */
    bool shows_events, shows_system_ids;
};

/* Chooses the modules whose path or file name fits one of the globs; without globs, all. */
MUST_CHECK struct error *export_choose_modules(struct export_job *job, const word_array *globs);

/* Warns of gaps and of unknown blocks, for a format that has no place for them. */
void export_warn_of_doubt(const struct export_job *job, const char *treatment);

/* The same for the formats of source lines, with all else that they leave out. */
void export_warn_of_lines(const struct export_job *job);

/* Writes a name as escape_terminal() does, and spells out the `separators` of a format too. */
void export_print_field(FILE *out, const char *text, const char *separators);

/* An error of the stream is left for the caller to find. */
MUST_CHECK struct error *export_json(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_trace(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_drcov(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_modoff(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_lcov(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_cobertura(FILE *out, const struct export_job *job);
MUST_CHECK struct error *export_bolt(FILE *out, const struct export_job *job);

static inline const struct module *export_module(const struct export_job *job, uint32_t index)
{
    return &job->recording->modules.items[job->modules.items[index]];
}

/* Messages and progress on standard error. */
#include <stdlib.h>
#include <unistd.h>

#include "base/escape.h"
#include "base/format.h"
#include "cli/cli.h"

static bool progress_is_shown;

static void clear_progress(void)
{
    if (progress_is_shown)
        fputs("\r\033[K", stderr);
    progress_is_shown = false;
}

void cli_message(const char *format, ...)
{
    char *text = FORMAT_ARGUMENTS(format);
    clear_progress();
    fputs("ucov: ", stderr);
    escape_terminal(stderr, text ?: "out of memory");
    fputc('\n', stderr);
    free(text);
}

void cli_show_gaps(const struct recording *recording)
{
    ARRAY_FOR(gap, recording->gaps)
        cli_message("the recording is incomplete: %s", gap->description);
}

int cli_fail(struct error *error)
{
    cli_message("%s", error->message);
    error_free(error);
    return cli_command && cli_command->failure_status ? cli_command->failure_status : EXIT_TROUBLE;
}

static void show_notice(void *context, const char *message)
{
    (void)context;
    cli_message("%s", message);
}

static void show_progress(void *context, const char *step, uint64_t done, uint64_t total)
{
    (void)context;
    if (!isatty(STDERR_FILENO))
        return;
    clear_progress();
    if (done < total) {
        fputs("ucov: ", stderr);
        escape_terminal(stderr, step);
        fprintf(stderr, " %.0f%%", 100.0 * (double)done / (double)total);
        progress_is_shown = true;
    }
    fflush(stderr);
}

const struct observer cli_observer = {.notice = show_notice, .progress = show_progress};

bool cli_wants_colour(FILE *stream)
{
    const char *refusal = getenv("NO_COLOR");
    return isatty(fileno(stream)) && !(refusal && *refusal);
}

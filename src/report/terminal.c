/* The heading and the totals of a report, and how figures are written. */
#include "report/terminal.h"

#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/demangle.h"

enum {
    CRASHES_MAX_SHOWN = 20
};

void terminal_ink(const struct terminal *terminal, enum ink ink)
{
    static const char *const codes[] = {
        [INK_PLAIN] = "\033[0m",      [INK_BOLD] = "\033[0;1m",    [INK_FAINT] = "\033[0;2m",
        [INK_COVERED] = "\033[0;94m", [INK_MISSED] = "\033[0;33m", [INK_WARNING] = "\033[0;1;7m",
    };
    if (terminal->has_colour)
        fputs(codes[ink], terminal->out);
}

void terminal_name(const struct terminal *terminal, const char *symbol)
{
    AUTO_FREE char *demangled = demangle(symbol);
    escape_terminal(terminal->out, demangled ?: symbol);
}

void format_share(char text[FIGURE_SIZE], const struct sums *sums)
{
    uint64_t blocks = sums_blocks(sums);
    unsigned tenths = blocks ? (unsigned)(sums->covered * 1000 / blocks) : 0;
    if (blocks)
        snprintf(text, FIGURE_SIZE, "%s%u.%u%%", sums->unknown ? ">=" : "", tenths / 10,
                 tenths % 10);
    else
        snprintf(text, FIGURE_SIZE, "-");
}

void format_count(char text[FIGURE_SIZE], const struct module *module, uint32_t block)
{
    enum block_state state = module->states[block];
    if (!state_is_observed(state))
        snprintf(text, FIGURE_SIZE, state == STATE_UNKNOWN ? "?" : "-");
    else
        snprintf(text, FIGURE_SIZE, "%s%" PRIu64, state == STATE_AT_LEAST ? ">=" : "",
                 module->counts[block]);
}

void format_signal(char text[FIGURE_SIZE], unsigned signal)
{
    const char *name = sigabbrev_np((int)signal);
    if (name)
        snprintf(text, FIGURE_SIZE, "SIG%s", name);
    else
        snprintf(text, FIGURE_SIZE, "signal %u", signal);
}

void format_ending(char text[FIGURE_SIZE], const struct recording *recording)
{
    *text = 0;
    if (!recording->has_wait_status)
        return;
    char signal[FIGURE_SIZE];
    format_signal(signal, WTERMSIG(recording->wait_status));
    if (WIFSIGNALED(recording->wait_status))
        snprintf(text, FIGURE_SIZE, "killed by %.20s", signal);
    else
        snprintf(text, FIGURE_SIZE, "exit status %d", WEXITSTATUS(recording->wait_status));
}

void terminal_heading(const struct terminal *terminal, const struct recording *recording)
{
    FILE *out = terminal->out;
    ARRAY_FOR(word, recording->command) {
        fputs(word == recording->command.items ? "Command:   " : " ", out);
        escape_terminal(out, *word);
    }
    fputs(recording->command.count ? "\n" : "", out);
    if (recording->label) {
        fputs("Label:     ", out);
        escape_terminal(out, recording->label);
        fputc('\n', out);
    }
    fprintf(out, "Recorded:  %s mode, ", mode_name(recording->mode));
    escape_terminal(out, recording->engine);
    char ending[FIGURE_SIZE];
    format_ending(ending, recording);
    fprintf(out, "%s%s", *ending ? ", " : "", ending);
    fputs(recording_is_complete(recording) ? "\n" : ", incomplete\n", out);
}

static void write_label(const struct terminal *terminal, enum ink ink, const char *label)
{
    terminal_ink(terminal, ink);
    fputs(label, terminal->out);
    terminal_ink(terminal, INK_PLAIN);
    fprintf(terminal->out, "%*s", 13 - (int)strlen(label), "");
}

static void write_crash_place(const struct terminal *terminal, const struct module *module,
                              uint64_t address)
{
    const struct graph *graph = module->graph;
    fprintf(terminal->out, " at %#" PRIx64 " in ", address);
    uint32_t block = graph_block_containing(graph, address);
    if (block != NO_ID) {
        terminal_name(terminal, graph_function_name(graph, graph->blocks.items[block].function));
        fputs(" of ", terminal->out);
    }
    escape_terminal(terminal->out, path_file_name(module->path));
}

bool crashes_are_expected(const struct recording *recording)
{
    return recording->crashes.count && recording->has_wait_status && !recording->wait_status;
}

static void write_expected_crashes(FILE *out, const struct recording *recording)
{
    uint32_t counts[SIGNAL_LIMIT] = {0};
    ARRAY_FOR(crash, recording->crashes)
        counts[crash->signal % SIGNAL_LIMIT]++;
    fputs("the command passed, and some of its processes ended by a signal", out);
    const char *separator = ": ";
    for (unsigned number = 0; number < SIGNAL_LIMIT; number++) {
        char signal[FIGURE_SIZE];
        if (!counts[number])
            continue;
        format_signal(signal, number);
        fprintf(out, "%s%u by %s", separator, counts[number], signal);
        separator = ", ";
    }
}

static void write_crashes(const struct terminal *terminal, const struct recording *recording)
{
    if (crashes_are_expected(recording)) {
        write_label(terminal, INK_BOLD, "Signals:");
        write_expected_crashes(terminal->out, recording);
        fputc('\n', terminal->out);
        return;
    }
    for (uint32_t index = 0; index < recording->crashes.count; index++) {
        const struct crash *crash = &recording->crashes.items[index];
        write_label(terminal, INK_WARNING, "Crash:");
        if (index == CRASHES_MAX_SHOWN) {
            fprintf(terminal->out, "%u more, which 'ucov export --format json' lists\n",
                    recording->crashes.count - index);
            return;
        }
        char signal[FIGURE_SIZE];
        format_signal(signal, crash->signal);
        fprintf(terminal->out, "process %u was killed by %s", crash->process, signal);
        if (crash->module == NO_ID)
            fputs(" outside the recorded modules", terminal->out);
        else
            write_crash_place(terminal, &recording->modules.items[crash->module], crash->address);
        fputc('\n', terminal->out);
    }
}

static void write_caveat(const struct terminal *terminal, const char *label, uint64_t count,
                         const char *noun, const char *rest)
{
    if (!count)
        return;
    write_label(terminal, INK_BOLD, label);
    fprintf(terminal->out, "%" PRIu64 " %s%s %s\n", count, noun, count == 1 ? "" : "s", rest);
}

static void write_line_totals(const struct terminal *terminal, const struct summary *summary)
{
    const struct source_totals *totals = summary_lines(summary);
    char share[FIGURE_SIZE];
    struct sums lines = sums_of_share(totals->lines);
    format_share(share, &lines);
    write_label(terminal, INK_BOLD, "Source:");
    fprintf(terminal->out,
            "%" PRIu64 " of %" PRIu64 " lines covered (%s), in %" PRIu64 " of %" PRIu64
            " functions of %u file%s\n",
            lines.covered, totals->lines.all, share, totals->functions.covered,
            totals->functions.all, summary->files.count, summary->files.count == 1 ? "" : "s");
}

static void write_ways(const struct terminal *terminal, const struct summary *summary)
{
    struct sums sums = summary_ways(summary);
    if (!sums.ways)
        return;
    write_label(terminal, INK_BOLD, "Branches:");
    fprintf(terminal->out, "%" PRIu64 " of %" PRIu64 " ways seen taken", sums.ways_taken,
            sums.ways);
    if (sums.ways_unknown)
        fprintf(terminal->out, ", and %" PRIu64 " unknown", sums.ways_unknown);
    fputs(summary_lines(summary) ? ", on source lines\n" : "\n", terminal->out);
}

static void write_block_totals(const struct terminal *terminal, const struct summary *summary)
{
    const struct sums *total = &summary->total;
    char share[FIGURE_SIZE];
    format_share(share, total);
    write_label(terminal, INK_BOLD, "Total:");
    fprintf(terminal->out,
            "%" PRIu64 " of %" PRIu64 " blocks covered (%s), in %u of %u functions\n",
            total->covered, sums_blocks(total), share, summary->functions_entered,
            summary->functions.count);
}

void terminal_totals(const struct terminal *terminal, const struct summary *summary)
{
    const struct sums *total = &summary->total;
    /* Each program's copy of a source has blocks of its own, so their share would mislead. */
    bool is_about_lines = summary->source_functions.count;
    if (summary_lines(summary))
        write_line_totals(terminal, summary);
    if (!is_about_lines)
        write_block_totals(terminal, summary);
    write_ways(terminal, summary);
    write_caveat(terminal, "Unknown:",
                 is_about_lines ? summary_lines(summary)->lines.unknown : total->unknown,
                 is_about_lines ? "line" : "block", "could not be observed, and may have run");
    write_caveat(terminal, "Excluded:", is_about_lines ? 0 : total->excluded, "block",
                 "left out by a filter");
    if (summary->selection.lines)
        write_caveat(terminal, "Excluded:", summary->selection.lines->marked_lines, "line",
                     "left out by LCOV_EXCL comments");
    write_caveat(terminal, "Unexplained:", summary->unexplained_bytes, "executable byte",
                 "not proven to be code, and not probed");
    write_caveat(terminal, "Unresolved:", total->unresolved, "indirect jump",
                 "whose targets are not known");
    write_crashes(terminal, summary->recording);
    ARRAY_FOR(gap, summary->recording->gaps) {
        write_label(terminal, INK_WARNING, "Incomplete:");
        escape_terminal(terminal->out, gap->description);
        fputc('\n', terminal->out);
    }
}

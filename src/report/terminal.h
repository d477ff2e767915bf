/* The words and colours that reports on a terminal share. */
#pragma once

#include <stdio.h>

#include "report/summary.h"

struct terminal {
    FILE *out;
    bool has_colour;
};

/* Blue and yellow stay apart for readers who cannot tell red from green. */
enum ink {
    INK_PLAIN,
    INK_BOLD,
    INK_FAINT,
    INK_COVERED,
    INK_MISSED,
    INK_WARNING,
};

/* Holds until the next call. */
void terminal_ink(const struct terminal *terminal, enum ink ink);

/* Demangled and escaped. */
void terminal_name(const struct terminal *terminal, const char *symbol);

enum {
    FIGURE_SIZE = 48
};

/* Rounded down, so that 100.0% means all. Starts with >= if blocks are unknown. */
void format_share(char text[FIGURE_SIZE], const struct sums *sums);

/* A block's count: ? if unknown, - if excluded, and after >= if it is a lower bound. */
void format_count(char text[FIGURE_SIZE], const struct module *module, uint32_t block);

/* Such as SIGSEGV. */
void format_signal(char text[FIGURE_SIZE], unsigned signal);

/* How the command ended; empty if that is not known. */
void format_ending(char text[FIGURE_SIZE], const struct recording *recording);

/* Whether there are crashes although the command passed, as when tests expect them. */
bool crashes_are_expected(const struct recording *recording);

/* What was recorded and how. */
void terminal_heading(const struct terminal *terminal, const struct recording *recording);

/* The totals, and all that qualifies them: unknown blocks, doubts of the analysis, crashes, gaps.
 */
void terminal_totals(const struct terminal *terminal, const struct summary *summary);

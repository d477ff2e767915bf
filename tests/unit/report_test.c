/* How states add up and are shown, on a recording that has every one of them. */
#include <signal.h>
#include <string.h>

#include "report/tables.h"
#include "unit.h"

static struct recording *sample_recording(void)
{
    static const uint8_t states[] = {STATE_AT_LEAST, STATE_COVERED, STATE_NOT_COVERED,
                                     STATE_UNKNOWN, STATE_EXCLUDED};
    struct graph *graph;
    CHECK_OK(ALLOCATE(graph, 1));
    for (uint32_t id = 0; id < LENGTH_OF(states); id++)
        CHECK_OK(ARRAY_PUSH(graph->blocks, (struct block){.address = 0x1000 + id,
                                                          .size = 1,
                                                          .function = states[id] == STATE_EXCLUDED,
                                                          .flags = id ? 0 : BLOCK_UNRESOLVED}));
    uint32_t kept, filtered;
    CHECK_OK(graph_add_text(graph, "kept", &kept));
    CHECK_OK(graph_add_text(graph, "filtered", &filtered));
    CHECK_OK(ARRAY_PUSH(graph->functions, (struct function){.entry = 0, .name = kept}));
    CHECK_OK(ARRAY_PUSH(graph->functions, (struct function){.entry = 4, .name = filtered}));
    CHECK_OK(ARRAY_PUSH(graph->unexplained, (struct range){0x2000, 24}));

    struct recording *recording;
    CHECK_OK(recording_new(MODE_COUNT, "bpf", &recording));
    CHECK_OK(recording_add_module(recording, "/bin/sample", &(struct identity){0}, graph));
    memcpy(recording->modules.items[0].states, states, sizeof(states));
    recording->modules.items[0].counts[0] = 7;
    recording->modules.items[0].counts[1] = 5;
    CHECK_OK(recording_add_gap(recording, "thread 3 lost events"));
    CHECK_OK(ARRAY_PUSH(recording->crashes, (struct crash){1, SIGSEGV, 0, 0x1001}));
    CHECK_OK(ARRAY_PUSH(recording->crashes, (struct crash){2, SIGABRT, NO_ID, 0}));
    return recording;
}

TEST(report_shows_all_that_qualifies_a_result)
{
    AUTO(recording) recording = sample_recording();
    AUTO(summary) summary = NULL;
    CHECK_OK(summary_new(recording, &(struct selection){0}, &summary));
    AUTO_FREE char *text = NULL;
    size_t size;
    struct terminal terminal = {open_memstream(&text, &size), false};
    CHECK_OK(coverage_table_write(&terminal, summary, TABLE_FUNCTIONS, &(struct order){0}));
    terminal_totals(&terminal, summary);
    fclose(terminal.out);
    CHECK(
        strcmp(text,
               "COVERAGE  COVERED  BLOCKS  MISSED  UNKNOWN  BRANCHES  ENTERED  EXECUTED  ADDRESS  "
               "FUNCTION\n"
               " >=50.0%        2       4       1        1       0/0      >=7      >=12   0x1000  "
               "kept\n\n"
               "Total:       2 of 4 blocks covered (>=50.0%), in 1 of 1 functions\n"
               "Unknown:     1 block could not be observed, and may have run\n"
               "Excluded:    1 block left out by a filter\n"
               "Unexplained: 24 executable bytes not proven to be code, and not probed\n"
               "Unresolved:  1 indirect jump whose targets are not known\n"
               "Crash:       process 1 was killed by SIGSEGV at 0x1001 in kept of sample\n"
               "Crash:       process 2 was killed by SIGABRT outside the recorded modules\n"
               "Incomplete:  thread 3 lost events\n") == 0);
}

TEST(report_never_rounds_a_share_up)
{
    char share[FIGURE_SIZE];
    format_share(share, &(struct sums){.covered = 99999, .missed = 1});
    CHECK(strcmp(share, "99.9%") == 0);
    format_share(share, &(struct sums){.covered = 3, .excluded = 5});
    CHECK(strcmp(share, "100.0%") == 0);
    format_share(share, &(struct sums){.excluded = 5});
    CHECK(strcmp(share, "-") == 0);
}

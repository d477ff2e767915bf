/*
 * For each file named, prints what ucov would touch and how sure it is:
 *   file PATH
 *   sites ADDRESS...      of every plan style in every mode
 *   EVIDENCE ADDRESS SIZE for each block, and with "unexplained" for the other bytes
 */
#include <inttypes.h>
#include <stdio.h>

#include "cfg/analyse.h"
#include "plan/plan.h"

static struct error *print_sites(const struct graph *graph)
{
    AUTO_FREE bool *is_site = NULL;
    TRY(ALLOCATE(is_site, graph->end - graph->base));
    fputs("sites", stdout);
    for (enum mode mode = MODE_HIT; mode <= MODE_TRACE; mode++) {
        for (enum plan_style style = PLAN_SPARSE; style <= PLAN_FIRST; style++) {
            AUTO(plan) plan = NULL;
            TRY(plan_new(graph, mode, style, NULL, &plan));
            ARRAY_FOR(site, plan->sites) {
                if (!is_site[site->address - graph->base])
                    printf(" %" PRIu64, site->address);
                is_site[site->address - graph->base] = true;
            }
        }
    }
    putchar('\n');
    return NULL;
}

static struct error *print_file(const char *path)
{
    AUTO(binary) binary = NULL;
    AUTO(graph) graph = NULL;
    TRY(binary_open(path, &binary));
    TRY(analyse_binary(binary, NULL, &graph));
    printf("file %s\n", path);
    ARRAY_FOR(block, graph->blocks)
        printf("%s %" PRIu64 " %u\n", evidence_name(block_evidence(block)), block->address,
               block->size);
    ARRAY_FOR(range, graph->unexplained)
        printf("unexplained %" PRIu64 " %" PRIu64 "\n", range->address, range->size);
    return print_sites(graph);
}

int main(int count, char **arguments)
{
    for (int index = 1; index < count; index++) {
        struct error *error = print_file(arguments[index]);
        if (error) {
            fprintf(stderr, "%s\n", error->message);
            return 1;
        }
    }
    return 0;
}

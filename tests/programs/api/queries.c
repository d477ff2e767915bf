/* Usage: queries off|hit|count RUNS. Prints the CPU time of one run of a query, after a warm-up. */
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <ucov.h>

enum {
    WARM_UP_RUNS = 5,
};

int main(int argc, char **argv)
{
    sqlite3 *database;
    if (argc != 3 || sqlite3_open(":memory:", &database) != SQLITE_OK)
        return 2;
    struct ucov_options options = {
        .struct_size = sizeof(options),
        .mode = strcmp(argv[1], "hit") == 0 ? UCOV_MODE_HIT : UCOV_MODE_COUNT,
        .modules = (const char *[]){"libsqlite3.so", NULL},
    };
    struct ucov_tracer *tracer = NULL;
    struct ucov_error *error = strcmp(argv[1], "off") ? ucov_tracer_start(&options, &tracer) : NULL;
    if (error) {
        fprintf(stderr, "%s\n", ucov_error_message(error));
        return 2;
    }
    long runs = atol(argv[2]);
    clock_t start = 0;
    for (long run = -WARM_UP_RUNS; run < runs; run++) {
        if (run == 0)
            start = clock();
        sqlite3_exec(database, "select upper('a' || 6 * 7) where 1 in (1, 2)", NULL, NULL, NULL);
        const struct ucov_hit *hits;
        if (tracer)
            ucov_tracer_take(tracer, &hits);
    }
    printf("%g\n", (double)(clock() - start) / CLOCKS_PER_SEC / (double)runs);
    ucov_tracer_stop(tracer);
    return 0;
}

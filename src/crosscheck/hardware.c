/* A cross-check of the known program that also compares counts. */
#include "crosscheck/hardware.h"

#include <limits.h>
#include <stdio.h>

#include "inject/known_program.h"

const struct hardware_test hardware_tests[HARDWARE_TESTS] = {
    {"PT", SOURCE_PT_COMPRESSED},
    {"PT without return compression", SOURCE_PT},
    {"BTS", SOURCE_BTS},
};

static void compare_counts(struct hardware_result *result)
{
    const struct crosscheck *check = result->check;
    for (uint32_t id = 0; id < check->probes->modules.count; id++) {
        const struct module *probed = &check->probes->modules.items[id];
        const struct module *witnessed = &check->witnessed->modules.items[id];
        for (uint32_t block = 0; block < probed->graph->blocks.count; block++) {
            if (probed->states[block] != STATE_COVERED)
                continue;
            result->executions += probed->counts[block];
            result->differing_counts += probed->counts[block] != witnessed->counts[block];
        }
    }
    result->verdict = crosscheck_verdict(check);
    if (result->verdict == CROSSCHECK_SAME && result->differing_counts)
        result->verdict = CROSSCHECK_DIFFERS;
}

struct error *hardware_test_run(const struct hardware_test *test, const struct runner *runner,
                                const struct observer *observer, struct hardware_result *result)
{
    char path[PATH_MAX], *command[] = {path, NULL};
    snprintf(path, sizeof(path), "%s/known-program", runner_folder(runner));
    TRY(known_program_write(path));
    struct record_options options = {.launch.command = command,
                                     .launch.has_fixed_addresses = true,
                                     .mode = MODE_COUNT,
                                     .observer = observer};
    *result = (struct hardware_result){0};
    struct error *error = crosscheck_once(runner, &options, test->source, &result->check);
    unlink(path);
    if (!error)
        compare_counts(result);
    return error;
}

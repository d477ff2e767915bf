/* ucov doctor */
#include "base/escape.h"
#include "cli/cli.h"
#include "cli/doctor_hardware.h"
#include "record/diagnose.h"

static struct error *run(int argc, char **argv, int *status)
{
    bool checks_hardware = false;
    const struct cli_option options[] = {
        {"hardware", NULL,
         "instead, check Intel PT and BTS against the probes on a known program, and print a "
         "result for a bug report. The exit status is 0 if all that the machine offers agrees, 1 "
         "if something differs, and 2 otherwise",
         .is_given = &checks_hardware},
        {0},
    };
    TRY(cli_take_options(argc, argv, OPTIONS_ANYWHERE, options));
    if (optind < argc)
        return cli_usage_error("doctor takes no arguments");
    if (checks_hardware)
        return doctor_check_hardware(status);
    *status = EXIT_TROUBLE;
    for (const struct ability *ability = abilities; ability < abilities + ability_count;
         ability++) {
        struct error *reason = ability->try();
        printf("%-4s %-19s to %s\n", reason ? "no" : "yes", ability->name, ability->use);
        if (reason) {
            fputs("       ", stdout);
            escape_terminal(stdout, reason->message);
            printf(".\n       %s\n", ability->remedy);
        } else if (ability->is_engine) {
            *status = 0;
        }
        error_free(reason);
    }
    return NULL;
}

COMMAND(.name = "doctor", .summary = "check what this machine allows",
        .usage = "Usage: ucov doctor [--hardware]\n"
                 "Tries what this machine and this user allow, and says how to get the rest.\n"
                 "The exit status is 0 if some engine works, and 2 if none does.\n",
        .example = "  ucov doctor\n", .run = run);

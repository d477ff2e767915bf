/* ucov doctor */
#include "base/escape.h"
#include "cli/cli.h"
#include "cli/doctor_hardware.h"
#include "record/diagnose.h"

static const char help[] =
    "Usage: ucov doctor [--hardware]\n"
    "Tries what this machine and this user allow, and says how to get the rest.\n"
    "The exit status is 0 if some engine works, and 2 if none does.\n"
    "\n"
    "Options:\n"
    "  --hardware  instead, check Intel PT and BTS against the probes on a known program,\n"
    "              and print a result for a bug report. The exit status is 0 if all that\n"
    "              the machine offers agrees, 1 if something differs, and 2 otherwise\n"
    "\n"
    "Example:\n"
    "  ucov doctor\n";

static struct error *run(int argc, char **argv, int *status)
{
    static const struct option options[] = {{"hardware", no_argument, NULL, 'H'}, {0}};
    bool checks_hardware = false;
    while (cli_next_option(argc, argv, "", options) != -1)
        checks_hardware = true;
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

COMMAND(.name = "doctor", .summary = "check what this machine allows", .help = help, .run = run);

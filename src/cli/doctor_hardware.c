/* Runs the hardware tests, and prints what a bug report needs. */
#include "cli/doctor_hardware.h"

#include <inttypes.h>
#include <string.h>
#include <sys/utsname.h>

#include "base/escape.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/guard.h"
#include "crosscheck/hardware.h"
#include "report/crosscheck.h"

/* Errata go by these. */
static void print_processor(void)
{
    static const char *const keys[] = {"model name\t", "cpu family\t", "model\t", "stepping\t",
                                       "microcode\t"};
    AUTO_FREE struct buffer text = {0};
    error_discard(file_read("/proc/cpuinfo", &text));
    put_string(&text, "");
    for (unsigned index = 0; index < LENGTH_OF(keys) && !text.failed; index++) {
        const char *line = strstr((const char *)text.bytes, keys[index]);
        if (line)
            printf("%.*s\n", (int)strcspn(line, "\n"), line);
    }
}

static void print_machine(void)
{
    struct utsname system = {0};
    uname(&system);
    printf("ucov " UCOV_VERSION " on Linux %s, %s root\n", system.release,
           geteuid() ? "without" : "as");
    print_processor();
    putchar('\n');
}

static void print_refusal(const struct hardware_test *test, const struct error *error)
{
    printf("%-13s %s\n    ", "not run", test->name);
    if (witness_hardware_exists(test->source))
        escape_terminal(stdout, error->message);
    else
        fputs("this processor or virtual machine does not offer it", stdout);
    puts(".");
}

static void print_result(const struct hardware_test *test, const struct hardware_result *result)
{
    const struct crosscheck *check = result->check;
    printf("%-13s %s\n    %" PRIu64 " blocks ran %" PRIu64 " times in %" PRIu64
           " bytes of trace; %" PRIu32 " counts differ from those of the probes (%s).\n",
           crosscheck_verdict_name(result->verdict), test->name, check->blocks_in_both,
           result->executions, check->witness.packets.bytes, result->differing_counts,
           check->probes->engine);
    if (crosscheck_verdict(check) != CROSSCHECK_SAME)
        crosscheck_write_text(check, stdout);
}

struct error *doctor_check_hardware(int *status)
{
    AUTO(runner) runner = NULL;
    TRY(runner_new(NULL, NULL, &cli_observer, &runner));
    guard_runner(runner);
    print_machine();
    bool has_verdict[CROSSCHECK_INCONCLUSIVE + 1] = {0};
    for (const struct hardware_test *test = hardware_tests; test < hardware_tests + HARDWARE_TESTS;
         test++) {
        fflush(stdout);
        struct hardware_result result;
        struct error *error = hardware_test_run(test, runner, &cli_observer, &result);
        if (error) {
            print_refusal(test, error);
            has_verdict[CROSSCHECK_INCONCLUSIVE] |= witness_hardware_exists(test->source);
            error_free(error);
            continue;
        }
        print_result(test, &result);
        has_verdict[result.verdict] = true;
        crosscheck_free(result.check);
    }
    guard_runner(NULL);
    if (has_verdict[CROSSCHECK_DIFFERS])
        *status = EXIT_DIFFERENT;
    else if (has_verdict[CROSSCHECK_INCONCLUSIVE] || !has_verdict[CROSSCHECK_SAME])
        *status = EXIT_TROUBLE;
    return NULL;
}

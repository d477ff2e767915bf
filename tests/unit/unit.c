/* Lists the unit tests, or runs the one named. Tests write their files to the current folder. */
#include "unit.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern const struct unit_test *const __start_unit_tests[], *const __stop_unit_tests[];

void unit_fail(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s:%d: ", file, line);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    _Exit(1);
}

void unit_check_equal(const char *file, int line, const char *text, uint64_t actual,
                      uint64_t expected)
{
    if (actual != expected)
        unit_fail(file, line, "%s is %#" PRIx64 ", not %#" PRIx64, text, actual, expected);
}

void unit_check_fails(const char *file, int line, struct error *error, const char *part)
{
    if (!error || !strstr(error->message, part))
        unit_fail(file, line, "expected '%s', got: %s", part, error ? error->message : "success");
    error_free(error);
}

uint64_t unit_random(void)
{
    static uint64_t state = 0x2545f4914f6cdd1d;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

int main(int argc, char **argv)
{
    for (const struct unit_test *const *at = __start_unit_tests; at < __stop_unit_tests; at++) {
        if (argc < 2) {
            puts((*at)->name);
        } else if (strcmp(argv[1], (*at)->name) == 0) {
            (*at)->run();
            return 0;
        }
    }
    return argc < 2 ? 0 : 2;
}

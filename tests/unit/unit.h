/* The unit tests' harness. Each TEST registers itself, and runs in a process of its own. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct unit_test {
    const char *name;
    void (*run)(void);
};

#define TEST(name)                                                                                 \
    static void test_##name(void);                                                                 \
    static const struct unit_test entry_##name = {#name, test_##name};                             \
    __attribute__((                                                                                \
        used, section("unit_tests"))) static const struct unit_test *const registered_##name =     \
        &entry_##name;                                                                             \
    static void test_##name(void)

_Noreturn void unit_fail(const char *file, int line, const char *format, ...) PRINTF_LIKE(3);

#define CHECK(condition) ((condition) ? (void)0 : unit_fail(__FILE__, __LINE__, "%s", #condition))

#define CHECK_EQUAL(actual, expected)                                                              \
    unit_check_equal(__FILE__, __LINE__, #actual, (uint64_t)(actual), (uint64_t)(expected))

/* The call succeeds; or it fails with a message that holds `part`. */
#define CHECK_OK(call)                                                                             \
    do {                                                                                           \
        struct error *checked_ = (call);                                                           \
        if (checked_)                                                                              \
            unit_fail(__FILE__, __LINE__, "%s", checked_->message);                                \
    } while (0)
#define CHECK_FAILS(call, part) unit_check_fails(__FILE__, __LINE__, call, part)

void unit_check_equal(const char *file, int line, const char *text, uint64_t actual,
                      uint64_t expected);
void unit_check_fails(const char *file, int line, struct error *error, const char *part);

/* The same sequence in every run, for property tests. */
uint64_t unit_random(void);

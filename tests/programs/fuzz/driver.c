/*
 * Hands a file to fuzz_one(), which a stripped build exports so that it keeps its name. With
 * PERSISTENT, it is the loop that the documents of AFL++ advise for a build with afl-clang-fast.
 */
#include <stdio.h>
#include <unistd.h>

#include "driver.h"

#ifdef PERSISTENT
__AFL_FUZZ_INIT();

int main(void)
{
    __AFL_INIT();
    const unsigned char *input = __AFL_FUZZ_TESTCASE_BUF;
    while (__AFL_LOOP(10000))
        fuzz_one(input, __AFL_FUZZ_TESTCASE_LEN);
    return 0;
}
#else
int main(int argc, char **argv)
{
    static unsigned char input[1 << 12];
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
    return file ? fuzz_one(input, fread(input, 1, sizeof(input), file)) : 9;
}
#endif

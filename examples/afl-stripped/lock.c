/* Crashes on one six-byte prefix, which blind fuzzing finds once in 2^48 tries. */
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    FILE *file = argc > 1 ? fopen(argv[1], "rb") : stdin;
    volatile char input[8] = {0};
    if (!file || fread((char *)input, 1, sizeof(input), file) < sizeof(input))
        return 1;
    if (input[0] == 'u')
        if (input[1] == 'n')
            if (input[2] == 'l')
                if (input[3] == 'o')
                    if (input[4] == 'c')
                        if (input[5] == 'k')
                            abort();
    return 0;
}

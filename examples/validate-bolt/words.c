/* Counts the lines and words of a file. It also counts long words, but never prints that. */
#include <ctype.h>
#include <stdio.h>

static volatile unsigned long_words;

__attribute__((noinline)) static void count_long_word(unsigned length)
{
    if (length > 7)
        long_words++;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "r") : NULL;
    if (!file) {
        fprintf(stderr, "usage: %s FILE\n", argv[0]);
        return 2;
    }
    unsigned lines = 0, words = 0, length = 0;
    for (int letter; (letter = fgetc(file)) != EOF;) {
        lines += letter == '\n';
        if (!isspace(letter)) {
            length++;
        } else if (length) {
            count_long_word(length);
            words++;
            length = 0;
        }
    }
    printf("%u lines, %u words\n", lines, words);
    return fclose(file) != 0;
}

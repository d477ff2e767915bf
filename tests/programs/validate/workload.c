/* Gives each BOLT pass something to do. Its path depends on its input alone. */
#include <ctype.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef __clang__
#define APART __attribute__((noinline))
#else
#define APART __attribute__((noipa))
#endif

static unsigned statistics[16];
static jmp_buf recovery;

/* Small enough to inline. */
APART static int twice(int value)
{
    return 2 * value;
}

APART static int magnitude(int value)
{
    return value < 0 ? -value : value;
}

APART static void nothing(void)
{
}

/* Identical, to be folded. */
#define SCRAMBLE(name)                                                                             \
    APART static unsigned name(unsigned value)                                                     \
    {                                                                                              \
        for (int round = 0; round < 3 && value > 9; round++)                                       \
            value = value % 3 ? value * 7 + 1 : value / 3;                                         \
        return value;                                                                              \
    }
SCRAMBLE(scramble)
SCRAMBLE(scramble_too)

APART static int add(int left, int right)
{
    return left + right;
}

APART static int subtract(int left, int right)
{
    return left - right;
}

APART static int divide(int left, int right)
{
    if (!right)
        longjmp(recovery, 1);
    return left / right;
}

/* Called through pointers, to be promoted. */
static int (*volatile operations[])(int, int) = {add, add, subtract, add, add, divide, add, add};

/* Has a conditional tail call. */
APART static unsigned settle(unsigned value)
{
    if (value & 4)
        return scramble(value);
    if (value & 8)
        return scramble_too(value);
    return value + 1;
}

/* What it counts is never printed, so a fault here leaves the output unchanged. */
APART static void classify(int letter)
{
    switch (letter % 9) {
    case 0:
        statistics[0] += twice(letter);
        break;
    case 1:
        statistics[1] ^= letter;
        break;
    case 2:
        statistics[2] += statistics[1] > 40 ? settle(letter) : 3;
        break;
    case 3:
        statistics[3] -= letter;
        break;
    case 4:
        statistics[4] |= letter;
        break;
    case 5:
        statistics[5] = statistics[4] * 3;
        break;
    case 7:
        statistics[7]++;
        nothing();
        break;
    default:
        statistics[8] += 5;
    }
    if (isdigit(letter))
        statistics[9] += magnitude(letter - '5');
    else if (letter == ' ')
        statistics[10]++;
}

APART static int interpret(const char *text)
{
    int value = 1;
    for (unsigned index = 0; text[index]; index++) {
        int letter = (unsigned char)text[index];
        switch (letter & 7) {
        case 0:
            value = twice(value) % 1009;
            break;
        case 1:
            value = operations[index % 8](value, letter);
            break;
        case 2:
            value = magnitude(value - 300);
            break;
        case 3:
            value = (int)settle(value & 1023);
            break;
        case 4:
            value = value > 200 ? value / 5 : add(value, 77);
            break;
        case 5:
            value = operations[letter >> 3 & 7](value, 3);
            break;
        default:
            value ^= letter;
        }
        classify(letter);
    }
    return value;
}

APART static unsigned distance(const char *left, const char *right)
{
    unsigned row[16], width = strnlen(right, 15);
    for (unsigned column = 0; column <= width; column++)
        row[column] = column;
    for (; *left; left++) {
        unsigned diagonal = row[0]++;
        for (unsigned column = 1; column <= width; column++) {
            unsigned above = row[column];
            if (*left == right[column - 1])
                row[column] = diagonal;
            else
                row[column] = 1 + (above < row[column - 1] ? above : row[column - 1]);
            diagonal = above;
        }
    }
    return row[width];
}

struct node {
    const char *word;
    unsigned children[2], count;
};
static struct node nodes[64];
static unsigned node_count;

APART static unsigned insert(unsigned root, const char *word)
{
    if (!root) {
        if (node_count == 63)
            return 0;
        nodes[++node_count] = (struct node){.word = word, .count = 1};
        return node_count;
    }
    int order = strcmp(word, nodes[root].word);
    if (order)
        nodes[root].children[order > 0] = insert(nodes[root].children[order > 0], word);
    else
        nodes[root].count++;
    return root;
}

APART static void print_tree(unsigned root, const char *parent)
{
    if (!root)
        return;
    print_tree(nodes[root].children[0], nodes[root].word);
    if (nodes[root].count > 1)
        printf("%s x%u\n", nodes[root].word, nodes[root].count);
    else if (distance(parent, nodes[root].word) < 5)
        puts(nodes[root].word);
    print_tree(nodes[root].children[1], nodes[root].word);
}

static int by_count(const void *left, const void *right)
{
    const struct node *first = left, *second = right;
    if (first->count != second->count)
        return first->count < second->count ? 1 : -1;
    return strcmp(first->word, second->word);
}

int main(int argc, char **argv)
{
    static char text[4096];
    FILE *input = argc > 1 ? fopen(argv[1], "r") : stdin;
    if (!input || !fread(text, 1, sizeof(text) - 1, input)) {
        fprintf(stderr, "%s: no input\n", argv[0]);
        return 1;
    }
    printf("%d\n", interpret(text));
    if (!setjmp(recovery))
        printf("%d\n", operations[5](1, 0));
    unsigned root = 0;
    for (char *word = strtok(text, " \n"); word; word = strtok(NULL, " \n"))
        root = insert(root, word);
    print_tree(root, "");
    qsort(nodes + 1, node_count, sizeof(*nodes), by_count);
    puts(node_count ? nodes[1].word : "none");
    return 0;
}

/* Prints what the feedback says of riddle.c: the counters that are set, and the comparisons. */
#include <stdio.h>

#include <ucov.h>

int riddle(const char *text, uint64_t number);

int main(int argc, char **argv)
{
    struct ucov_options options = {.struct_size = sizeof(options),
                                   .modules = (const char *[]){"libriddle.so", NULL},
                                   .flags = UCOV_FLAG_COMPARISONS};
    struct ucov_feedback *feedback, *second;
    if (argc != 2 || ucov_feedback_start(&options, &feedback) ||
        !ucov_feedback_start(&options, &second))
        return 1;
    printf("result %d\n", riddle(argv[1], 7));
    size_t count;
    const uint8_t *counters = ucov_feedback_counters(feedback, &count);
    for (size_t index = 0; index < count; index++)
        if (counters[index])
            printf("counter %d\n", counters[index]);
    const struct ucov_comparison *list;
    count = ucov_feedback_take(feedback, &list);
    for (const struct ucov_comparison *its = list; its < list + count; its++)
        if (its->is_number)
            printf("%d bytes: %lx %lx\n", its->sizes[0], its->operands.numbers[0],
                   its->operands.numbers[1]);
        else
            printf("%s %s\n", its->operands.buffers[0], its->operands.buffers[1]);
    return ucov_feedback_take(feedback, &list) != 0;
}

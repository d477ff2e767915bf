/* Groups come in the order of their first inputs. */
#include "cli/crash_groups.h"

#include <string.h>

#include "base/escape.h"
#include "report/terminal.h"

static bool are_alike(const struct corpus_input *left, const struct corpus_input *right)
{
    return corpus_input_crashes(right) &&
           WTERMSIG(left->wait_status) == WTERMSIG(right->wait_status) &&
           left->stack.size == right->stack.size &&
           (!left->stack.size ||
            memcmp(left->stack.bytes, right->stack.bytes, left->stack.size) == 0);
}

/* NULL past the last. */
static const char *frame_of(const struct corpus_input *input, uint32_t index)
{
    size_t at = 0;
    for (; index && at < input->stack.size; index--)
        at += strlen((const char *)input->stack.bytes + at) + 1;
    return at < input->stack.size ? (const char *)input->stack.bytes + at : NULL;
}

static void show_stack(const struct corpus_input *input, uint32_t number)
{
    char signal[FIGURE_SIZE];
    format_signal(signal, (unsigned)WTERMSIG(input->wait_status));
    printf("\nCrash %u: %s in ", number, signal);
    escape_terminal(stdout, frame_of(input, input->place) ?: "a place that is not known");
    putchar('\n');
    for (uint32_t index = 0; frame_of(input, index); index++) {
        printf("  #%-2u    ", index);
        escape_terminal(stdout, frame_of(input, index));
        putchar('\n');
    }
}

struct error *crash_groups_show(const struct corpus *corpus)
{
    const struct corpus_input *inputs = corpus->inputs.items;
    AUTO_FREE bool *is_shown = NULL;
    TRY(ALLOCATE(is_shown, corpus->inputs.count));
    for (uint32_t first = 0, groups = 0; first < corpus->inputs.count; first++) {
        if (is_shown[first] || !corpus_input_crashes(&inputs[first]))
            continue;
        show_stack(&inputs[first], ++groups);
        for (uint32_t other = first; other < corpus->inputs.count; other++) {
            if (!are_alike(&inputs[first], &inputs[other]))
                continue;
            is_shown[other] = true;
            fputs("  input  ", stdout);
            escape_terminal(stdout, inputs[other].path);
            putchar('\n');
        }
    }
    return NULL;
}

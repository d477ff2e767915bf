/* The words that the text and the JSON of a validation share. */
#include <sys/wait.h>

#include "report/validation/validation.h"
#include "store/event.h"

const char *const validation_verdict_names[VALIDATION_VERDICTS] = {"same", "inconclusive",
                                                                   "differs"};
const char *const level_names[] = {"set", "count", "order", NULL};

const char *side_name(const struct finding *finding, enum side side)
{
    return side == BEFORE ? "original" : finding->is_repeat ? "repeat" : "rewritten";
}

void format_step(char text[2 * FIGURE_SIZE], const struct validation_step *step)
{
    static const char *const phrases[] = {
        [STEP_NONE] = "has no such thread",
        [STEP_BLOCK] = "",
        [STEP_SIGNAL] = "entered the handler of ",
        [STEP_SIGNAL_RETURN] = "returned from a signal handler",
        [STEP_EXEC] = "started another program",
        [STEP_END] = "ended",
        [STEP_GAP] = "has a gap in its trace",
        [STEP_TRAMPOLINE] = "went to patched code at ",
    };
    const char *phrase = phrases[step->kind];
    char detail[FIGURE_SIZE] = "";
    int status = (int)step->value;
    if (step->kind == STEP_SIGNAL) {
        format_signal(detail, (unsigned)status);
    } else if (step->kind == STEP_TRAMPOLINE) {
        snprintf(detail, sizeof(detail), "%s0x%llx", step->value < 0 ? "-" : "",
                 (unsigned long long)llabs(step->value));
    } else if (step->kind == STEP_END && status == THREAD_STILL_RUNNING) {
        phrase = "was running";
    } else if (step->kind == STEP_END && WIFSIGNALED(status)) {
        phrase = "was killed by ";
        format_signal(detail, WTERMSIG(status));
    } else if (step->kind == STEP_END) {
        snprintf(detail, sizeof(detail), " with status %d", WEXITSTATUS(status));
    }
    snprintf(text, 2 * FIGURE_SIZE, "%s%s", phrase, detail);
}

/* A layout copy reaches functions through jumps that the original lacks. */
static bool is_thunk(const struct finding *finding, const struct call_frame *frame)
{
    if (frame->block == NO_ID)
        return false;
    const struct graph *graph = finding_module(finding, BEFORE, frame->module)->graph;
    const struct block *block = &graph->blocks.items[frame->block];
    return block->end == END_JUMP && block->instruction_count == 1 && block->flags & BLOCK_ENTRY &&
           !(graph->functions.items[block->function].flags & FUNCTION_NAMED);
}

struct error *finding_call_stack(const struct finding *finding, call_frame_array *frames)
{
    const struct divergence *divergence = &finding->divergence;
    if (!divergence->position)
        return NULL;
    TRY(call_stack_at("a recording", finding->recordings[BEFORE], divergence->thread,
                      divergence->position, frames));
    uint32_t kept = 0;
    ARRAY_FOR(frame, *frames)
        if (!finding->is_of_copies || !is_thunk(finding, frame))
            frames->items[kept++] = *frame;
    frames->count = kept;
    return NULL;
}

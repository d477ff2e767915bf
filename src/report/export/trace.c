/* A trace as text, one event a line. */
#include <inttypes.h>
#include <string.h>
#include <sys/wait.h>

#include "base/digits.h"
#include "base/file.h"
#include "base/map.h"
#include "report/export/export.h"
#include "store/trace_walk.h"

enum {
    PIECE_SIZE = 16,
    DEPTH_LINE_MAX = 64,
    FLUSH_SIZE = 1 << 17,
};

/* A block's address and a newline, once the block has come up. */
struct line_end {
    char text[PIECE_SIZE + 7];
    uint8_t size;
};

struct shown_module {
    char *label; /* " NAME 0x" and a piece of padding, or NULL if the module is not chosen */
    size_t label_size;
    struct line_end *ends;
};

struct printer {
    FILE *out;
    const struct export_job *job;
    struct shown_module *modules;
    struct map system_ids;
    struct buffer lines; /* that `out` has yet to get */
    bool has_failed;
};

static void printer_free(struct printer *printer)
{
    for (uint32_t module = 0; printer->modules && module < printer->job->recording->modules.count;
         module++) {
        free(printer->modules[module].label);
        free(printer->modules[module].ends);
    }
    free(printer->modules);
    map_free(&printer->system_ids);
    buffer_free(&printer->lines);
}

static void print_module_name(FILE *out, const struct export_job *job, uint32_t module)
{
    export_print_field(out, path_file_name(job->recording->modules.items[module].path), " ");
}

static struct error *make_labels(struct printer *printer)
{
    const struct recording *recording = printer->job->recording;
    printer->modules = calloc(recording->modules.count ?: 1, sizeof(*printer->modules));
    if (!printer->modules)
        return error_no_memory();
    ARRAY_FOR(module, printer->job->modules) {
        struct shown_module *shown = &printer->modules[*module];
        TRY(ALLOCATE(shown->ends, recording->modules.items[*module].graph->blocks.count));
        FILE *memory = open_memstream(&shown->label, &shown->label_size);
        if (!memory)
            return error_no_memory();
        putc(' ', memory);
        print_module_name(memory, printer->job, *module);
        fprintf(memory, " 0x%*s", PIECE_SIZE, "");
        if (fclose(memory) || !shown->label)
            return error_no_memory();
        shown->label_size -= PIECE_SIZE;
    }
    return NULL;
}

static uint32_t shown_id(const struct printer *printer, uint32_t thread)
{
    uint32_t system_id = map_get(&printer->system_ids, thread);
    return system_id == NO_ID ? thread : system_id;
}

static void print_end(FILE *out, int64_t status)
{
    if (status == THREAD_STILL_RUNNING)
        fputs("end running", out);
    else if (WIFSIGNALED((int)status))
        fprintf(out, "end signal %d", WTERMSIG((int)status));
    else
        fprintf(out, "end exit %d", WEXITSTATUS((int)status));
}

static void print_other(const struct printer *printer, const struct event *event)
{
    FILE *out = printer->out;
    fprintf(out, "# %u ", shown_id(printer, event->thread));
    switch (event->kind) {
    case EVENT_THREAD_START:
        fprintf(out, "start process %u", event->process);
        if (event->parent != NO_ID)
            fprintf(out, " parent %u", shown_id(printer, event->parent));
        break;
    case EVENT_THREAD_END:
        print_end(out, event->value);
        break;
    case EVENT_MODULE_LOAD:
    case EVENT_MODULE_UNLOAD:
        fputs(event->kind == EVENT_MODULE_LOAD ? "load " : "unload ", out);
        print_module_name(out, printer->job, event->module);
        break;
    case EVENT_SIGNAL_ENTER:
        fprintf(out, "signal %" PRId64, event->value);
        break;
    case EVENT_SIGNAL_RETURN:
        fputs("signal-return", out);
        break;
    case EVENT_EXEC:
        fputs("exec", out);
        break;
    default:
        fputs("gap", out);
    }
    putc('\n', out);
}

static void flush(struct printer *printer)
{
    if (printer->lines.size)
        fwrite_unlocked(printer->lines.bytes, 1, printer->lines.size, printer->out);
    printer->lines.size = 0;
    printer->has_failed = ferror_unlocked(printer->out);
}

static struct error *take_other(void *context, const struct event *event)
{
    struct printer *printer = context;
    if (event->kind == EVENT_THREAD_START && printer->job->shows_system_ids)
        TRY(map_put(&printer->system_ids, event->thread, (uint32_t)event->value & INT32_MAX));
    if (!printer->job->shows_events)
        return NULL;
    if (event->kind != EVENT_STACK_DEPTH) {
        flush(printer);
        print_other(printer, event);
        return NULL;
    }
    /* Depths are nearly as many as calls. */
    uint8_t *at = buffer_reserve(&printer->lines, DEPTH_LINE_MAX);
    if (!at)
        return error_no_memory();
    at = put_decimal(mempcpy(at, "# ", 2), shown_id(printer, event->thread));
    at = mempcpy(at, " stack -", 7 + (event->value < 0));
    at = put_decimal(at, event->value < 0 ? -(uint64_t)event->value : (uint64_t)event->value);
    *at++ = '\n';
    printer->lines.size = (size_t)(at - printer->lines.bytes);
    if (printer->lines.size >= FLUSH_SIZE)
        flush(printer);
    return NULL;
}

/* Copies whole pieces, since that is much faster than a copy of any size. */
static struct error *put_lines(struct printer *printer, const struct block_run *run, uint32_t first,
                               uint32_t end)
{
    const struct shown_module *shown = &printer->modules[run->module];
    if (!shown->label || first == end)
        return NULL;
    uint8_t number[PIECE_SIZE] = {0};
    size_t number_size = (size_t)(put_decimal(number, shown_id(printer, run->thread)) - number);
    size_t label_size = shown->label_size, most = label_size + 3UL * PIECE_SIZE;
    uint8_t *at = buffer_reserve(&printer->lines, (end - first) * most);
    if (!at)
        return error_no_memory();
    const struct graph *graph = printer->job->recording->modules.items[run->module].graph;
    const char *label = shown->label;
    struct line_end *ends = shown->ends;
    for (const uint32_t *block = run->blocks + first, *last = run->blocks + end; block < last;
         block++) {
        struct line_end *line = &ends[*block];
        if (!line->size)
            line->size = (uint8_t)snprintf(line->text, sizeof(line->text), "%" PRIx64 "\n",
                                           graph->blocks.items[*block].address);
        memcpy(at, number, PIECE_SIZE);
        at += number_size;
        for (size_t done = 0; done < label_size; done += PIECE_SIZE)
            memcpy(at + done, label + done, PIECE_SIZE);
        at += label_size;
        memcpy(at, line, sizeof(*line));
        at += line->size;
    }
    printer->lines.size = (size_t)(at - printer->lines.bytes);
    if (printer->lines.size >= FLUSH_SIZE)
        flush(printer);
    return NULL;
}

static struct error *take_blocks(void *context, const struct block_run *run)
{
    struct printer *printer = context;
    uint32_t done = 0;
    for (uint32_t index = 0; printer->job->shows_events && index < run->stack_count; index++) {
        const struct stack_sample *depth = &run->stacks[index];
        TRY(put_lines(printer, run, done, depth->index));
        TRY(take_other(printer, &(struct event){EVENT_STACK_DEPTH, run->thread,
                                                .value = (int64_t)depth->value}));
        done = depth->index;
    }
    return put_lines(printer, run, done, run->count);
}

struct error *export_trace(FILE *out, const struct export_job *job)
{
    TRY(trace_require(job->path, job->recording));
    uint32_t thread_count = trace_thread_count(job->recording);
    if (job->thread != ALL_THREADS && job->thread >= thread_count)
        return error_new(ERROR_NOT_FOUND, "%s has no thread %u: it has %u, numbered from 0",
                         job->path, job->thread, thread_count);
    export_warn_of_doubt(job, "the trace may lack them");
    CLEANUP(printer_free) struct printer printer = {.out = out, .job = job};
    TRY(make_labels(&printer));
    /* On a terminal, the lines themselves show progress. */
    struct trace_visitor visitor = {take_blocks,
                                    take_other,
                                    &printer,
                                    isatty(fileno(out)) ? NULL : job->observer,
                                    "writing the trace",
                                    &printer.has_failed};
    struct error *error = trace_walk(job->path, job->recording, job->thread, &visitor);
    flush(&printer);
    return error;
}

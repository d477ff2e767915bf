/* A trace as text, one event a line. */
#include <inttypes.h>
#include <sys/wait.h>

#include "base/digits.h"
#include "base/file.h"
#include "base/map.h"
#include "report/export/export.h"
#include "store/load.h"

struct printer {
    FILE *out;
    const struct export_job *job;
    char **labels; /* " NAME 0x" for each module, or NULL if it is not chosen */
    struct map system_ids;
};

static void printer_free(struct printer *printer)
{
    for (uint32_t module = 0; printer->labels && module < printer->job->recording->modules.count;
         module++)
        free(printer->labels[module]);
    free(printer->labels);
    map_free(&printer->system_ids);
}

static void print_module_name(FILE *out, const struct export_job *job, uint32_t module)
{
    export_print_field(out, path_file_name(job->recording->modules.items[module].path), " ");
}

static struct error *make_labels(struct printer *printer)
{
    TRY(ALLOCATE(printer->labels, printer->job->recording->modules.count));
    ARRAY_FOR(module, printer->job->modules) {
        size_t size;
        FILE *memory = open_memstream(&printer->labels[*module], &size);
        if (!memory)
            return error_no_memory();
        putc(' ', memory);
        print_module_name(memory, printer->job, *module);
        fputs(" 0x", memory);
        if (fclose(memory) || !printer->labels[*module])
            return error_no_memory();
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
    case EVENT_STACK_DEPTH:
        fprintf(out, "stack %" PRId64, event->value);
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

static struct error *print_event(struct printer *printer, const struct event *event)
{
    const struct export_job *job = printer->job;
    if (event->kind == EVENT_THREAD_START && job->shows_system_ids)
        TRY(map_put(&printer->system_ids, event->thread, (uint32_t)event->value & INT32_MAX));
    if (event->kind != EVENT_BLOCK) {
        if (job->shows_events)
            print_other(printer, event);
    } else if (printer->labels[event->module]) {
        const struct graph *graph = job->recording->modules.items[event->module].graph;
        print_decimal(printer->out, shown_id(printer, event->thread));
        fputs_unlocked(printer->labels[event->module], printer->out);
        print_hex(printer->out, graph->blocks.items[event->block].address);
        putc_unlocked('\n', printer->out);
    }
    return NULL;
}

struct error *export_trace(FILE *out, const struct export_job *job)
{
    AUTO(trace_cursor) cursor = NULL;
    TRY(trace_cursor_open(job->path, job->recording, job->thread, &cursor));
    uint32_t thread_count = trace_thread_count(job->recording);
    if (job->thread != ALL_THREADS && job->thread >= thread_count)
        return error_new(ERROR_NOT_FOUND, "%s has no thread %u: it has %u, numbered from 0",
                         job->path, job->thread, thread_count);
    export_warn_of_doubt(job, "the trace may lack them");
    CLEANUP(printer_free) struct printer printer = {.out = out, .job = job};
    TRY(make_labels(&printer));
    while (!ferror_unlocked(out)) {
        const struct event *event;
        TRY(trace_cursor_next(cursor, &event));
        if (!event)
            break;
        TRY(print_event(&printer, event));
    }
    return NULL;
}

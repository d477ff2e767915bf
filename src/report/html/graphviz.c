/* Running dot on batches of graphs, on all processors, and reading its plain output. */
#include "report/html/graphviz.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
    /* Starting dot costs as much as a hundred small graphs, and a crash loses a batch's rest. */
    BATCH_COST = 500000,
    /* Some graphs take dot minutes, whatever their size suggests. */
    BATCH_MAX_SECONDS = 20,
    WORKERS_MAX = 32,
    POINTS_PER_INCH = 72,
};

/* The size of a node is also in graph.js. The limits trade a few crossings for much time. */
static const char graph_start[] =
    "digraph{nodesep=0.22;ranksep=0.34;nslimit=3;nslimit1=3;mclimit=0.5;"
    "node[shape=box,fixedsize=true,width=2,height=0.5556,label=\"\"];edge[dir=none];";

struct batch {
    struct layout_job *jobs;
    uint32_t count;
    pid_t process; /* 0 if none runs */
    FILE *output;
};

static void close_stream(FILE **stream)
{
    if (*stream)
        fclose(*stream);
    *stream = NULL;
}

static struct error *open_scratch(FILE **stream)
{
    AUTO_CLOSE int descriptor = memfd_create("ucov-graphs", MFD_CLOEXEC);
    *stream = descriptor < 0 ? NULL : fdopen(descriptor, "w+");
    if (!*stream)
        return error_errno("cannot make a file for Graphviz");
    take_descriptor(&descriptor);
    return NULL;
}

static struct error *spawn_dot(FILE *input, struct batch *batch)
{
    char *arguments[] = {(char[]){"dot"}, (char[]){"-Tplain"}, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure =
        posix_spawn_file_actions_adddup2(&actions, fileno(input), STDIN_FILENO)
            ?: posix_spawn_file_actions_adddup2(&actions, fileno(batch->output), STDOUT_FILENO)
            ?: posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0)
            ?: posix_spawnp(&batch->process, "dot", &actions, NULL, arguments, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (failure) {
        batch->process = 0;
        return error_new(ERROR_NOT_FOUND, "cannot run dot: %s", strerror(failure));
    }
    prlimit(batch->process, RLIMIT_CPU, &(struct rlimit){BATCH_MAX_SECONDS, BATCH_MAX_SECONDS},
            NULL);
    return NULL;
}

/* Takes as many of the `available` jobs as make a batch. */
static struct error *batch_start(struct batch *batch, struct layout_job *jobs, uint32_t available)
{
    *batch = (struct batch){.jobs = jobs};
    CLEANUP(close_stream) FILE *input = NULL;
    TRY(open_scratch(&input));
    TRY(open_scratch(&batch->output));
    for (uint64_t cost = 0; batch->count < available && cost < BATCH_COST; batch->count++) {
        fprintf(input, "%s%s}\n", graph_start, jobs[batch->count].statements);
        cost += jobs[batch->count].cost;
    }
    if (fflush(input) || ferror(input) || fseek(input, 0, SEEK_SET))
        return error_errno("cannot write a file for Graphviz");
    return spawn_dot(input, batch);
}

static void convert_points(FILE *out, char *at, long count)
{
    for (long index = 0; index < 2 * count && *at; index++)
        fprintf(out, "%s%.0f", index ? "," : "", strtod(at, &at) * POINTS_PER_INCH);
    fputc(']', out);
}

static void convert_line(FILE *out, char *line)
{
    char *at = strchrnul(line, ' ');
    long first = strtol(at, &at, 10);
    if (strncmp(line, "graph ", 6) == 0) {
        fputs("[[", out);
        convert_points(out, at, 1);
    } else if (strncmp(line, "node ", 5) == 0) {
        fprintf(out, ",[%ld,", first);
        convert_points(out, at, 1);
    } else if (strncmp(line, "edge ", 5) == 0) {
        fprintf(out, ",[%ld,%ld,", first, strtol(at, &at, 10));
        long count = strtol(at, &at, 10);
        convert_points(out, at, MIN(count, (long)strlen(at)));
    }
}

/* Gives NULL unless a whole graph follows. */
static char *read_geometry(FILE *input)
{
    AUTO_FREE char *geometry = NULL;
    AUTO_FREE char *line = NULL;
    size_t size, capacity = 0;
    bool is_whole = false;
    FILE *out = open_memstream(&geometry, &size);
    if (!out)
        return NULL;
    while (!is_whole && getline(&line, &capacity, input) > 0) {
        convert_line(out, line);
        is_whole = strcmp(line, "stop\n") == 0;
    }
    fputc(']', out);
    return fclose(out) == 0 && is_whole && geometry[0] == '[' ? TAKE(geometry) : NULL;
}

static void batch_finish(struct batch *batch)
{
    if (batch->process) {
        TEMP_FAILURE_RETRY(waitpid(batch->process, NULL, 0));
        rewind(batch->output);
        for (uint32_t job = 0; job < batch->count; job++)
            batch->jobs[job].geometry = read_geometry(batch->output);
    }
    close_stream(&batch->output);
    *batch = (struct batch){0};
}

struct error *graphviz_lay_out(struct layout_job *jobs, uint32_t count,
                               const struct observer *observer)
{
    cpu_set_t processors;
    int workers = sched_getaffinity(0, sizeof(processors), &processors) == 0
                      ? MIN(CPU_COUNT(&processors), WORKERS_MAX)
                      : 1;
    struct batch batches[WORKERS_MAX] = {0};
    struct error *error = NULL;
    for (uint32_t done = 0, turn = 0; done < count && !error; turn++) {
        struct batch *batch = &batches[turn % workers];
        batch_finish(batch);
        observer_progress(observer, "laying out graphs", done, count);
        error = batch_start(batch, jobs + done, count - done);
        done += batch->count;
    }
    for (int worker = 0; worker < workers; worker++)
        batch_finish(&batches[worker]);
    observer_progress(observer, "laying out graphs", count, count);
    return error;
}

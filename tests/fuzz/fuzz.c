/* The fuzzers' surroundings, their input files and their shared checks. */
#include "fuzz.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#include "base/file.h"
#include "plan/plan.h"
#include "store/graph_codec.h"
#include "store/overlay.h"

#define CHUNK_MARK "<chunk>"

static char folder[PATH_MAX];
static int scratch;

int __real_open(const char *path, int flags, ...);
int __wrap_open(const char *path, int flags, ...);

/* Inputs name files, and opening a device can have effects. Only the current folder is in reach. */
int __wrap_open(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    bool has_mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    size_t length = strlen(folder);
    bool is_inside =
        *path != '/' || (strncmp(path, folder, length) == 0 && strchr("/", path[length]));
    if (is_inside && !strstr(path, ".."))
        return __real_open(path, flags, mode);
    errno = ENOENT;
    return -1;
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    (void)arguments;
    scratch = memfd_create("input", MFD_CLOEXEC);
    fuzz_require(scratch >= 0 && getcwd(folder, sizeof(folder)), "there is a place to work");
    setenv("XDG_CACHE_HOME", folder, true);
    setenv("UCOV_THREADS", "1", true);
    unsetenv("DEBUGINFOD_URLS");
    return 0;
}

void fuzz_require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "requirement failed: %s\n", what);
    abort();
}

void fuzz_require_ok(struct error *error)
{
    fuzz_require(!error, error ? error->message : "");
}

int fuzz_file(const void *bytes, size_t size)
{
    fuzz_require(lseek(scratch, 0, SEEK_SET) == 0 && ftruncate(scratch, (off_t)size) == 0,
                 "the input can be written");
    fuzz_require_ok(file_write_all(scratch, bytes, size, "the input"));
    return scratch;
}

/* Kept between inputs, since making a compressor costs more than parsing does. */
static struct chunk_writer *start_file(const char *magic)
{
    static struct chunk_writer writer;
    writer.out.size = 0;
    put_file_header(&writer.out, magic);
    return &writer;
}

/* Everything up to the next mark, which is skipped. */
static struct reader next_plain_chunk(struct reader *plain)
{
    const uint8_t *mark = memmem(plain->at, reader_left(plain), CHUNK_MARK, strlen(CHUNK_MARK));
    struct reader chunk = read_part(plain, (mark ?: plain->end) - plain->at);
    read_bytes(plain, strlen(CHUNK_MARK));
    return chunk;
}

int fuzz_chunk_file(const char *magic, const uint8_t *bytes, size_t size)
{
    if (size >= MAGIC_SIZE && memcmp(bytes, magic, MAGIC_SIZE) == 0)
        return fuzz_file(bytes, size);
    struct chunk_writer *writer = start_file(magic);
    for (struct reader plain = reader_of(bytes, size); reader_left(&plain);) {
        struct reader chunk = next_plain_chunk(&plain);
        uint32_t tag = read_u32(&chunk);
        if (chunk.failed)
            continue;
        if (tag == TAG_DONE) {
            uint64_t chain = chunk_chain(0, writer->out.bytes + FILE_HEADER_SIZE,
                                         writer->out.size - FILE_HEADER_SIZE);
            put_unsigned(&writer->contents, chain, sizeof(chain));
        }
        put_bytes(&writer->contents, chunk.at, reader_left(&chunk));
        fuzz_require_ok(chunk_write(writer, tag));
    }
    return fuzz_file(writer->out.bytes, writer->out.size);
}

static void make_plan(const struct graph *graph, enum mode mode, enum plan_style style)
{
    AUTO(plan) plan = NULL;
    fuzz_require_ok(plan_new(graph, mode, style, NULL, &plan));
}

void fuzz_use_graph(const struct graph *graph)
{
    make_plan(graph, MODE_HIT, PLAN_SPARSE);
    make_plan(graph, MODE_COUNT, PLAN_SPARSE);
    make_plan(graph, MODE_TRACE, PLAN_DENSE);

    struct chunk_writer *writer = start_file(ANALYSIS_MAGIC);
    fuzz_require_ok(graph_write(writer, graph));
    CLEANUP(chunk_reader_free) struct chunk_reader reader = {0};
    int file = fuzz_file(writer->out.bytes, writer->out.size);
    fuzz_require_ok(chunk_reader_open(&reader, file, ANALYSIS_MAGIC));
    AUTO(graph) copy = NULL;
    fuzz_require_ok(graph_read(&reader, &copy));
    fuzz_require(graphs_equal(graph, copy), "a graph reads back as it was written");
}

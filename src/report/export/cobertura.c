/* Cobertura's XML: a package for each folder, and a class for each source file. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "report/export/export.h"

struct page {
    FILE *out;
    const struct source_coverage *coverage;
    const char *root; /* the current folder, against which GitLab and Codecov resolve names */
};

static const char *relative_path(const struct page *page, const char *path)
{
    size_t length = strlen(page->root);
    return strncmp(path, page->root, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

/* Digits by hand, because printf's decimal point follows the locale of the library's caller. */
static void print_rate(FILE *out, const char *name, uint64_t hit, uint64_t total)
{
    uint64_t rate = total ? hit * 10000 / total : 10000;
    fprintf(out, " %s=\"%" PRIu64 ".%04" PRIu64 "\"", name, rate / 10000, rate % 10000);
}

static void print_rates(FILE *out, const struct source_totals *totals)
{
    print_rate(out, "line-rate", totals->lines.covered, share_known(totals->lines));
    print_rate(out, "branch-rate", totals->ways.covered, totals->ways.all);
    fputs(" complexity=\"0\"", out);
}

static void print_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    escape_markup(out, value);
    putc('"', out);
}

static void print_methods(FILE *out, const struct coverage_file *file)
{
    fputs("     <methods>\n", out);
    ARRAY_FOR(function, file->functions) {
        if (runs_are_unknown(function->runs))
            continue;
        AUTO_FREE char *demangled = demangle(function->name);
        uint64_t count = function->runs.count;
        fputs("      <method", out);
        print_attribute(out, "name", demangled ?: function->name);
        print_attribute(out, "signature", demangled ? function->name : "");
        fprintf(out,
                " line-rate=\"%d\" branch-rate=\"%d\" complexity=\"0\"><lines>"
                "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"false\"/></lines></method>\n",
                count != 0, count != 0, function->line, count);
    }
    fputs("     </methods>\n", out);
}

static void print_lines(FILE *out, const struct coverage_file *file)
{
    fputs("     <lines>\n", out);
    ARRAY_FOR(line, file->lines) {
        if (runs_are_unknown(line->runs))
            continue;
        struct share ways = coverage_line_ways(file, line);
        fprintf(out, "      <line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"%s\"", line->number,
                line->runs.count, ways.all ? "true" : "false");
        if (ways.all)
            fprintf(out, " condition-coverage=\"%" PRIu64 "%% (%" PRIu64 "/%" PRIu64 ")\"",
                    100 * ways.covered / ways.all, ways.covered, ways.all);
        fputs("/>\n", out);
    }
    fputs("     </lines>\n", out);
}

static void print_class(const struct page *page, const struct coverage_file *file)
{
    fputs("    <class", page->out);
    print_attribute(page->out, "name", path_file_name(file->path));
    print_attribute(page->out, "filename", relative_path(page, file->path));
    print_rates(page->out, &file->totals);
    fputs(">\n", page->out);
    print_methods(page->out, file);
    print_lines(page->out, file);
    fputs("    </class>\n", page->out);
}

/* Files are in the order of their folders. Prints those of the `next` one, and moves it on. */
static struct error *print_package(const struct page *page, uint32_t *next)
{
    const struct coverage_file *files = page->coverage->files.items;
    struct source_totals totals = {0};
    uint32_t first = *next;
    while (*next < page->coverage->files.count &&
           !compare_folders(files[*next].path, files[first].path))
        source_totals_add(&totals, &files[(*next)++].totals);
    const char *path = relative_path(page, files[first].path);
    size_t length = (size_t)(path_file_name(path) - path);
    AUTO_FREE char *name = length ? strndup(path, length - (length > 1)) : strdup(".");
    if (!name)
        return error_no_memory();
    fputs("  <package", page->out);
    print_attribute(page->out, "name", name);
    print_rates(page->out, &totals);
    fputs(">\n   <classes>\n", page->out);
    for (uint32_t file = first; file < *next; file++)
        if (share_known(files[file].totals.lines))
            print_class(page, &files[file]);
    fputs("   </classes>\n  </package>\n", page->out);
    return NULL;
}

static void print_start(const struct page *page)
{
    const struct source_totals *totals = &page->coverage->totals;
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage", page->out);
    print_rates(page->out, totals);
    fprintf(page->out,
            " lines-covered=\"%" PRIu64 "\" lines-valid=\"%" PRIu64 "\" branches-covered=\"%" PRIu64
            "\" branches-valid=\"%" PRIu64 "\" version=\"ucov " UCOV_VERSION
            "\" timestamp=\"%lld\">\n <sources>\n  <source>",
            totals->lines.covered, share_known(totals->lines), totals->ways.covered,
            totals->ways.all, (long long)time(NULL));
    escape_markup(page->out, page->root);
    fputs("</source>\n </sources>\n <packages>\n", page->out);
}

struct error *export_cobertura(FILE *out, const struct export_job *job)
{
    export_warn_of_lines(job);
    AUTO_FREE char *root = getcwd(NULL, 0);
    struct page page = {out, job->coverage, root ?: "."};
    print_start(&page);
    for (uint32_t next = 0; next < job->coverage->files.count;)
        TRY(print_package(&page, &next));
    fputs(" </packages>\n</coverage>\n", out);
    return NULL;
}

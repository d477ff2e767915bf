/* Cobertura's XML: a package for each folder, and a class for each source file. */
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/escape.h"
#include "base/file.h"
#include "binary/demangle.h"
#include "report/export/source_coverage.h"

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

static void print_rates(const struct page *page, const struct source_part *part)
{
    struct source_totals totals = source_totals_of(page->coverage, part);
    print_rate(page->out, "line-rate", totals.lines_hit, totals.lines);
    print_rate(page->out, "branch-rate", totals.branches_hit, totals.branches);
    fputs(" complexity=\"0\"", page->out);
}

static void print_attribute(FILE *out, const char *name, const char *value)
{
    fprintf(out, " %s=\"", name);
    escape_markup(out, value);
    putc('"', out);
}

static void print_methods(const struct page *page, const struct source_part *file)
{
    FILE *out = page->out;
    fputs("     <methods>\n", out);
    for (uint32_t at = file->functions.first; at < file->functions.end; at++) {
        const struct function_count *function = &page->coverage->functions.items[at];
        const char *name = page->coverage->names.names.items[function->name];
        AUTO_FREE char *demangled = demangle(name);
        fputs("      <method", out);
        print_attribute(out, "name", demangled ?: name);
        print_attribute(out, "signature", demangled ? name : "");
        fprintf(out,
                " line-rate=\"%d\" branch-rate=\"%d\" complexity=\"0\"><lines>"
                "<line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"false\"/></lines></method>\n",
                function->count != 0, function->count != 0, function->place.line, function->count);
    }
    fputs("     </methods>\n", out);
}

static void print_lines(const struct page *page, const struct source_part *file)
{
    FILE *out = page->out;
    fputs("     <lines>\n", out);
    for (struct source_part own = {0}; source_part_next_line(page->coverage, file, &own);) {
        const struct line_count *line = &page->coverage->lines.items[own.lines.first];
        struct source_totals totals = source_totals_of(page->coverage, &own);
        fprintf(out, "      <line number=\"%u\" hits=\"%" PRIu64 "\" branch=\"%s\"",
                line->place.line, line->count, totals.branches ? "true" : "false");
        if (totals.branches)
            fprintf(out, " condition-coverage=\"%" PRIu64 "%% (%" PRIu64 "/%" PRIu64 ")\"",
                    100 * totals.branches_hit / totals.branches, totals.branches_hit,
                    totals.branches);
        fputs("/>\n", out);
    }
    fputs("     </lines>\n", out);
}

static void print_class(const struct page *page, const struct source_part *file)
{
    fputs("    <class", page->out);
    print_attribute(page->out, "name", path_file_name(file->path));
    print_attribute(page->out, "filename", relative_path(page, file->path));
    print_rates(page, file);
    fputs(">\n", page->out);
    print_methods(page, file);
    print_lines(page, file);
    fputs("    </class>\n", page->out);
}

/* Files are in the order of their folders, so a package's items are neighbours. */
static struct source_part package_of(const struct page *page, struct source_part file)
{
    struct source_part package = file;
    while (source_part_next(page->coverage, &file) && !compare_folders(file.path, package.path)) {
        package.lines.end = file.lines.end;
        package.functions.end = file.functions.end;
        package.branches.end = file.branches.end;
    }
    return package;
}

/* Prints the package that `file` starts, and leaves `file` as its last. */
static struct error *print_package(const struct page *page, struct source_part *file)
{
    struct source_part package = package_of(page, *file);
    const char *path = relative_path(page, file->path);
    size_t length = (size_t)(path_file_name(path) - path);
    AUTO_FREE char *name = length ? strndup(path, length - (length > 1)) : strdup(".");
    if (!name)
        return error_no_memory();
    fputs("  <package", page->out);
    print_attribute(page->out, "name", name);
    print_rates(page, &package);
    fputs(">\n   <classes>\n", page->out);
    do
        print_class(page, file);
    while (file->lines.end != package.lines.end && source_part_next(page->coverage, file));
    fputs("   </classes>\n  </package>\n", page->out);
    return NULL;
}

static void print_start(const struct page *page)
{
    const struct source_coverage *coverage = page->coverage;
    struct source_part all = {.lines.end = coverage->lines.count,
                              .branches.end = coverage->branches.count};
    struct source_totals totals = source_totals_of(coverage, &all);
    fputs("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<coverage", page->out);
    print_rates(page, &all);
    fprintf(page->out,
            " lines-covered=\"%" PRIu64 "\" lines-valid=\"%" PRIu64 "\" branches-covered=\"%" PRIu64
            "\" branches-valid=\"%" PRIu64 "\" version=\"ucov " UCOV_VERSION
            "\" timestamp=\"%lld\">\n <sources>\n  <source>",
            totals.lines_hit, totals.lines, totals.branches_hit, totals.branches,
            (long long)time(NULL));
    escape_markup(page->out, page->root);
    fputs("</source>\n </sources>\n <packages>\n", page->out);
}

struct error *export_cobertura(FILE *out, const struct export_job *job)
{
    CLEANUP(source_coverage_free) struct source_coverage coverage = {0};
    TRY(source_coverage_read(job, &coverage));
    AUTO_FREE char *root = getcwd(NULL, 0);
    struct page page = {out, &coverage, root ?: "."};
    print_start(&page);
    for (struct source_part file = {0}; source_part_next(&coverage, &file);)
        TRY(print_package(&page, &file));
    fputs(" </packages>\n</coverage>\n", out);
    return NULL;
}

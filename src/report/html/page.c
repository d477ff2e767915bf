/* The folder and the frame of HTML output. */
#include "report/html/page.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/embed.h"
#include "base/escape.h"

EMBED_TEXT(page_style, "src/report/html/page.css");
EMBED_TEXT(page_script, "src/report/html/dom.js");

static const char page_start[] = "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n"
                                 "<meta charset=\"utf-8\">\n"
                                 "<meta name=\"generator\" content=\"ucov\">\n";

static struct error *join(char path[PATH_MAX], const char *folder, const char *name)
{
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) < PATH_MAX)
        return NULL;
    errno = ENAMETOOLONG;
    return error_errno("cannot write in %s", folder);
}

static bool is_foreign(const char *path)
{
    char start[sizeof(page_start) - 1] = "";
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return descriptor >= 0 && read(descriptor, start, sizeof(start)) != 0 &&
           memcmp(start, page_start, sizeof(start)) != 0;
}

struct error *page_prepare_folder(const char *folder)
{
    if (!*folder)
        return error_new(ERROR_INVALID, "the name of the folder for the pages is empty");
    char path[PATH_MAX];
    TRY(join(path, folder, "index.html"));
    for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(path, 0777) < 0 && errno != EEXIST)
            return error_errno("cannot make the folder %s", path);
    }
    if (is_foreign(path))
        return error_new(ERROR_INVALID,
                         "%s was not written by ucov. Remove it, or choose another folder", path);
    return NULL;
}

struct error *page_file_open(const char *folder, const char *name, struct page_file *page)
{
    char path[PATH_MAX];
    *page = (struct page_file){0};
    TRY(join(path, folder, name));
    TRY(output_file_create(path, &page->file));
    AUTO_CLOSE int copy = fcntl(page->file.descriptor, F_DUPFD_CLOEXEC, 0);
    page->out = copy < 0 ? NULL : fdopen(copy, "w");
    if (!page->out)
        return error_errno("cannot write %s", path);
    take_descriptor(&copy);
    return NULL;
}

struct error *page_file_finish(struct page_file *page)
{
    if (fflush(page->out) || ferror(page->out))
        return error_errno("cannot write %s", page->file.path);
    return output_file_publish(&page->file);
}

void page_file_close(struct page_file *page)
{
    if (page->out)
        fclose(TAKE(page->out));
    output_file_close(&page->file);
}

void page_begin(FILE *out, const char *title, const char *style)
{
    fputs(page_start, out);
    fputs("<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "style-src 'unsafe-inline'; script-src 'unsafe-inline' 'self' file:; img-src data:\">\n"
          "<link rel=\"icon\" href=\"data:,\">\n<title>",
          out);
    escape_markup(out, title);
    fprintf(out, "</title>\n<style>\n%s%s</style>\n</head>\n<body>\n", page_style, style);
}

void page_end(FILE *out, const char *const *scripts)
{
    fprintf(out, "<script>\n%s</script>\n", page_script);
    for (; *scripts; scripts++)
        fprintf(out, "<script>\n%s</script>\n", *scripts);
    fputs("</body>\n</html>\n", out);
}

/* The data files. Browsers let a page at a file: address load scripts, but not JSON. */
#include "report/html/site.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "binary/demangle.h"

struct error *site_data_open(const struct site *site, const char *kind, uint32_t number,
                             struct page_file *page)
{
    char name[64];
    snprintf(name, sizeof(name), "data/%s-%u.js", kind, number);
    TRY(page_file_open(site->folder, name, page));
    fprintf(page->out, "receiveData(\"%s-%u\", ", kind, number);
    return NULL;
}

struct error *site_data_finish(struct page_file *page)
{
    fputs(");\n", page->out);
    struct error *error = page_file_finish(page);
    page_file_close(page);
    return error;
}

struct error *site_data_clear(const struct site *site)
{
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/data", site->folder);
    DIR *folder = mkdir(path, 0777) == 0 || errno == EEXIST ? opendir(path) : NULL;
    if (!folder)
        return error_errno("cannot make the folder %s", path);
    for (struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch("@(code|source)-+([0-9]).js", entry->d_name, FNM_EXTMATCH) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    closedir(folder);
    return NULL;
}

void site_write_name(FILE *out, const char *symbol)
{
    AUTO_FREE char *demangled = demangle(symbol);
    escape_json(out, demangled ?: symbol);
}

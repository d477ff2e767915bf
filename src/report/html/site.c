/* The data files. Browsers let a page at a file: address load scripts, but not JSON. */
#include "report/html/site.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "binary/demangle.h"

struct error *site_data_open(const struct html_site *site, const char *kind, uint32_t number,
                             struct site_data *data)
{
    char name[64];
    snprintf(name, sizeof(name), "data/%s-%u.js", kind, number);
    TRY(page_file_open(site->folder, name, &data->page));
    fprintf(data->page.out, "receiveData(\"%s-%u\", \"0x%" PRIx64 "\", ", kind, number,
            site->stamp);
    data->json = (struct json){.out = data->page.out, .is_compact = true};
    return NULL;
}

struct error *site_data_finish(struct site_data *data)
{
    fputs(");\n", data->page.out);
    struct error *error = page_file_finish(&data->page);
    site_data_close(data);
    return error;
}

void site_data_close(struct site_data *data)
{
    page_file_close(&data->page);
}

struct error *site_data_clear(const struct html_site *site)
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

void site_write_name(struct json *json, const char *symbol)
{
    AUTO_FREE char *demangled = demangle(symbol);
    json_string(json, NULL, demangled ?: symbol);
}

void site_write_id(struct json *json, uint32_t id)
{
    if (id == NO_ID)
        json_null(json, NULL);
    else
        json_unsigned(json, NULL, id);
}

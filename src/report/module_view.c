/* Opening what is needed to show a module's code. */
#include "report/module_view.h"

struct error *module_view_open(const struct module *module, const binary_places *places,
                               struct module_view *view)
{
    *view = (struct module_view){.module = module};
    TRY(graph_group_blocks(module->graph, &view->blocks));
    TRY(module_lines_open(module, places, true, &view->lines));
    TRY(binary_locate(module->path, &module->identity, places, &view->binary));
    return listing_new(module->graph, view->binary, &view->listing);
}

void module_view_close(struct module_view *view)
{
    groups_free(&view->blocks);
    listing_free(view->listing);
    module_lines_close(&view->lines);
    if (view->binary)
        binary_free(view->binary);
    *view = (struct module_view){0};
}

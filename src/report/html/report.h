/* The coverage report as static pages. */
#pragma once

#include "base/observer.h"
#include "report/module_view.h"
#include "report/summary.h"

/*
 * Writes index.html, and under data/ the scripts that it loads on demand. Without a module's file
 * the pages show less, and the observer is told.
 */
MUST_CHECK struct error *html_report_write(const char *folder, const struct summary *summary,
                                           const struct whereabouts *whereabouts,
                                           const struct observer *observer);

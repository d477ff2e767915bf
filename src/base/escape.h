/* Writing users' text so that it stays text. Bytes that are not valid UTF-8 appear as \xNN. */
#pragma once

#include <stdio.h>

/* Control characters and direction overrides are spelled out too. */
void escape_terminal(FILE *out, const char *text);

/* A whole JSON string, with its quotes. Also safe inside an HTML script element. */
void escape_json(FILE *out, const char *text);

/* For the text and the quoted attributes of HTML and XML. */
void escape_markup(FILE *out, const char *text);

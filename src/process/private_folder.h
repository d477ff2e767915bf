/* A folder in memory that is mounted nowhere, and so goes away with its last user. */
#pragma once

#include "base/error.h"

/* The error is ERROR_UNSUPPORTED without both CAP_SYS_ADMIN and user namespaces. */
MUST_CHECK struct error *private_folder_open(int *folder);

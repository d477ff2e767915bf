/* ucov doctor --hardware */
#pragma once

#include "base/error.h"

/* Prints the result of every hardware test, and sets the exit status. */
MUST_CHECK struct error *doctor_check_hardware(int *status);

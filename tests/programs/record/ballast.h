/* With -DBALLAST a program has many probes: attaching takes a while, and ucov holds it for that. */
#pragma once

#include "../work.h"

#ifdef BALLAST
ASSEMBLE(ballast, ".rept 10000; test %eax, %eax; jz 1f; inc %eax; 1:; .endr; ret");
#endif

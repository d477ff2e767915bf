/* The library that the tests of the API trace. */
#pragma once

int subject_classify(int number);
void subject_tick(void);
/* Calls subject_tick() that many times. */
void subject_spin(long rounds);

lib_LTLIBRARIES = libtwice.la
libtwice_la_SOURCES = twice.c
check_PROGRAMS = checker
checker_SOURCES = check.c
checker_LDADD = libtwice.la
TESTS = checker

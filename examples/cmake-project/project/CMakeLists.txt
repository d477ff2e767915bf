cmake_minimum_required(VERSION 3.20)
project(duration C)
enable_testing()

add_library(duration STATIC src/duration.c)

foreach(name test_parse test_format)
    add_executable(${name} tests/${name}.c)
    target_link_libraries(${name} duration)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

cmake_minimum_required(VERSION 3.16)
project(outside C)

find_package(gpuring REQUIRED)
find_package(gpuring REQUIRED) # as when a dependency has looked for it already

add_executable(version version.c)
target_link_libraries(version PRIVATE gpuring::gpuring)

cmake_minimum_required(VERSION 3.16)
project(outside CXX)

find_package(PkgConfig REQUIRED)
pkg_check_modules(GPURING REQUIRED IMPORTED_TARGET gpuring)

add_executable(shared round-trip.cpp)
target_link_libraries(shared PkgConfig::GPURING)

list(TRANSFORM GPURING_STATIC_LDFLAGS REPLACE "^-lgpuring$" "-l:libgpuring.a")
add_executable(static round-trip.cpp)
target_compile_options(static PRIVATE ${GPURING_STATIC_CFLAGS})
target_link_libraries(static ${GPURING_STATIC_LDFLAGS})

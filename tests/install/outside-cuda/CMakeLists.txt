cmake_minimum_required(VERSION 3.18)
project(outside CUDA)

find_package(gpuring 0.2 REQUIRED)

add_executable(samples samples.cu)
target_compile_features(samples PRIVATE cuda_std_17)
target_compile_options(samples PRIVATE -Werror=all-warnings -Xcompiler=-Wall,-Wextra,-Werror)
target_link_libraries(samples PRIVATE gpuring::gpuring)

cmake_minimum_required(VERSION 3.22)
project(sample CXX)

set(BUILD_SHARED_LIBS ON CACHE BOOL "")
find_package(CUDAToolkit REQUIRED)
enable_language(CUDA)

add_library(kernels kernels.cu)
add_library(engine engine.cpp)
add_executable(app app.cpp)
target_link_libraries(kernels PRIVATE CUDA::cudart CUDA::cublas)
target_link_libraries(engine PRIVATE kernels)
target_link_libraries(app PRIVATE engine)

cmake_minimum_required(VERSION 3.24)
project(saxpy CXX)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)

# The toolkit is the build environment's wheels, linked anew for each environment.
set(CUDAToolkit_ROOT "${CMAKE_BINARY_DIR}/cuda")
set(CMAKE_CUDA_COMPILER "${CUDAToolkit_ROOT}/bin/nvcc")
execute_process(
  COMMAND "${Python_EXECUTABLE}" -m cudaguard_build link-toolkit "${CUDAToolkit_ROOT}"
  COMMAND_ERROR_IS_FATAL ANY
)
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES all-major)
endif()
enable_language(CUDA)
find_package(CUDAToolkit REQUIRED)

python_add_library(_native MODULE native.cu WITH_SOABI)
target_link_libraries(_native PRIVATE CUDA::cudart)
# Installed, it takes cudart from the wheel that pyproject.toml declares.
set_property(TARGET _native APPEND PROPERTY INSTALL_RPATH $ORIGIN/../nvidia/cu13/lib)
install(TARGETS _native DESTINATION saxpy)

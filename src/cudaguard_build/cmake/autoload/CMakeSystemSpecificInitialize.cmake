# project() loads the first file of this name on the module path, before it looks
# for any compiler. That arms the guard with no edit to the project.
include("${CMAKE_ROOT}/Modules/CMakeSystemSpecificInitialize.cmake")
if(SKBUILD)
  include("${CMAKE_CURRENT_LIST_DIR}/../CudaGuard.cmake" OPTIONAL)
endif()

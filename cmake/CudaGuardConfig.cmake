# Lets find_package(CudaGuard) arm the guard. Installed as
# <prefix>/share/cmake/CudaGuard/CudaGuardConfig.cmake; the module itself lies in
# the Python package under the same prefix.

file(
  GLOB _cudaguard_modules
  "${CMAKE_CURRENT_LIST_DIR}/CudaGuard.cmake"
  "${CMAKE_CURRENT_LIST_DIR}/../../../lib*/python*/*-packages/cudaguard_build/cmake/CudaGuard.cmake"
  "${CMAKE_CURRENT_LIST_DIR}/../../../cudaguard_build/cmake/CudaGuard.cmake"
)
if(_cudaguard_modules)
  list(GET _cudaguard_modules 0 _cudaguard_modules)
  get_filename_component(_cudaguard_modules "${_cudaguard_modules}" ABSOLUTE)
  include("${_cudaguard_modules}")
  if(COMMAND _cudaguard_leave_stand_in)
    _cudaguard_leave_stand_in() # for CudaGuard_DIR, where the guard was armed already
  endif()
else()
  set(CudaGuard_FOUND FALSE)
  set(
    CudaGuard_NOT_FOUND_MESSAGE
    "the Python package cudaguard-build is not installed under this prefix"
  )
endif()
unset(_cudaguard_modules)

# Arms the guard for `cudaguard run`. This is a cache script, and no part of the module.
#
# It takes an injection variable that neither the user nor the project has a use for. It never touches
# CMAKE_TOOLCHAIN_FILE, since a cached one silently defeats the project's own.

if(CMAKE_VERSION VERSION_LESS 3.22 OR NOT EXISTS "${CMAKE_SOURCE_DIR}/CMakeLists.txt")
  return()
endif()
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)
include("${CMAKE_CURRENT_LIST_DIR}/Protocol.cmake")

# Sets the lines that name an injection variable, of the files that may run before project() ends.
function(_cudaguard_early_mentions out)
  file(GLOB beside LIST_DIRECTORIES false "${CMAKE_SOURCE_DIR}/*.cmake")
  file(GLOB_RECURSE below "${CMAKE_SOURCE_DIR}/cmake/*.cmake" "${CMAKE_SOURCE_DIR}/CMake/*.cmake")
  set(all "")
  foreach(path "${CMAKE_SOURCE_DIR}/CMakeLists.txt" ${beside} ${below} $CACHE{CMAKE_TOOLCHAIN_FILE})
    if(EXISTS "${path}" AND NOT IS_DIRECTORY "${path}")
      file(STRINGS "${path}" lines REGEX "CMAKE_PROJECT_.*INCLUDE")
      string(APPEND all " ${lines} ")
    endif()
  endforeach()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()

function(_cudaguard_arm_for_run)
  _cudaguard_protocol()
  set(names CMAKE_PROJECT_INCLUDE_BEFORE CMAKE_PROJECT_TOP_LEVEL_INCLUDES CMAKE_PROJECT_INCLUDE)
  if(CMAKE_VERSION VERSION_LESS 3.24)
    list(REMOVE_ITEM names CMAKE_PROJECT_TOP_LEVEL_INCLUDES)
  endif()
  _cudaguard_early_mentions(mentions)
  foreach(name IN LISTS names)
    if(
      "$CACHE{${name}}" STREQUAL FILE_BY_RUN
      OR NOT (DEFINED CACHE{${name}} OR mentions MATCHES "${name}[^_]")
    )
      configure_file(
        "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/ByRun.cmake.in"
        "${FILE_BY_RUN}"
        COPYONLY
        NO_SOURCE_PERMISSIONS
      )
      set(${name} "${FILE_BY_RUN}" CACHE STRING "Set by cudaguard run")
      if(NOT "${_cudaguard_superbuild}" STREQUAL "")
        set(_CUDAGUARD_SUPERBUILD "${_cudaguard_superbuild}" CACHE INTERNAL "")
      endif()
      return()
    endif()
  endforeach()
endfunction()

_cudaguard_arm_for_run()
cmake_policy(POP)

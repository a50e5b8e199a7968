# Keeps a build folder usable after the guard is uninstalled. The cache would go
# on naming the module, and the next regeneration would die on the missing file.

# Points the cache at a stand-in in the build folder. That includes the module
# while it is there, and afterwards a copy, which says "not checked".
function(_cudaguard_leave_stand_in)
  _cudaguard_protocol()
  get_property(module GLOBAL PROPERTY _CUDAGUARD_MODULE)
  get_property(gone GLOBAL PROPERTY _CUDAGUARD_GONE)
  if("${module}" STREQUAL "" OR NOT "${gone}" STREQUAL "" OR REHEARSAL)
    return()
  endif()
  get_filename_component(home "${module}" DIRECTORY)

  _cudaguard_redirect_includes("${module}" "${FILE_LASTING}/CudaGuard.cmake" is_needed)
  if("$CACHE{CudaGuard_DIR}" MATCHES "." AND CMAKE_FIND_PACKAGE_NAME STREQUAL "CudaGuard")
    set_property(CACHE CudaGuard_DIR PROPERTY VALUE "${FILE_LASTING}")
    set(is_needed TRUE)
  endif()
  set(path "$CACHE{CMAKE_MODULE_PATH}")
  foreach(entry IN LISTS path)
    _cudaguard_is_same_file("${entry}/CudaGuard.cmake" "${module}" is_ours)
    if(is_ours)
      if(NOT FILE_LASTING IN_LIST path)
        set_property(CACHE CMAKE_MODULE_PATH PROPERTY VALUE "${path};${FILE_LASTING}")
      endif()
      set(is_needed TRUE)
    endif()
  endforeach()
  if(NOT is_needed AND NOT EXISTS "${FILE_BY_RUN}")
    return()
  endif()

  file(
    COPY "${module}" "${home}/CudaGuard"
    DESTINATION "${FILE_LASTING}/copy"
    NO_SOURCE_PERMISSIONS
    REGEX "/(__pycache__|CudaGuard/bin)$"
    EXCLUDE
  )
  set(
    stand_in
    "# Written by CudaGuard, so that this folder still builds once the guard is gone.
if(EXISTS [==[${module}]==])
  include([==[${module}]==])
elseif(NOT COMMAND _cudaguard_arm)
  set(_cudaguard_gone [==[${home}]==])
  include(\"\${CMAKE_CURRENT_LIST_DIR}/copy/CudaGuard.cmake\")
  unset(_cudaguard_gone)
endif()
"
  )
  foreach(name CudaGuard.cmake CudaGuardConfig.cmake)
    set(old "")
    if(EXISTS "${FILE_LASTING}/${name}")
      file(READ "${FILE_LASTING}/${name}" old)
    endif()
    if(NOT old STREQUAL stand_in)
      file(WRITE "${FILE_LASTING}/${name}" "${stand_in}")
    endif()
  endforeach()
endfunction()

# Replaces the module in each cached CMAKE_PROJECT_*INCLUDE*, and sets whether any had it.
function(_cudaguard_redirect_includes module stand_in out)
  set(${out} FALSE PARENT_SCOPE)
  # A bare name, a superbuild's stand-in, or the one that older scikit-build-core folders have.
  set(
    stands_for_it
    "^CudaGuard$|/\\.cmake/CudaGuard/CudaGuard\\.cmake$|/CudaGuardIfPresent\\.cmake$"
  )
  get_cmake_property(names CACHE_VARIABLES)
  list(FILTER names INCLUDE REGEX "^CMAKE_PROJECT_.*INCLUDE(S|_BEFORE)?$")
  foreach(name IN LISTS names)
    set(old "$CACHE{${name}}")
    set(new "")
    foreach(entry IN LISTS old)
      _cudaguard_is_same_file("${entry}" "${module}" is_ours)
      if(is_ours OR entry MATCHES "${stands_for_it}")
        set(entry "${stand_in}")
        set(${out} TRUE PARENT_SCOPE)
      endif()
      list(APPEND new "${entry}")
    endforeach()
    if(stand_in IN_LIST new)
      set_property(CACHE "${name}" PROPERTY VALUE "${new}")
    endif()
  endforeach()
endfunction()

function(_cudaguard_is_same_file first second out)
  get_filename_component(first "${first}" REALPATH BASE_DIR "${CMAKE_SOURCE_DIR}")
  get_filename_component(second "${second}" REALPATH)
  string(COMPARE EQUAL "${first}" "${second}" is_same)
  set(${out} ${is_same} PARENT_SCOPE)
endfunction()

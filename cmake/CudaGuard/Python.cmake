# Has Python judge the build. This is the whole protocol; configure.py is its other side.
#
# The module writes tables (see Export.cmake):
#   CMakeFiles/CudaGuard/cache      the cache as it stands in memory
#   CMakeFiles/CudaGuard/settings   CUDAGUARD_*, a few of CMake's variables, and
#     MOMENT       start, before CUDA is sought; enable or find, where that step
#                  is failing; end; or none, at an end without CUDA
#     REQUIRED     whether the project cannot go on without CUDA
#     TIME_LIMIT   in seconds
#   .cmake/CudaGuard/declared       at the end, what the project has declared
#
# Python writes cudaguard-report.json and .cmake/CudaGuard/repairs, prints the
# message, and exits with
#   10  a status line   11  a warning   12  a stop   13  try another interpreter
#
# A rehearsal has _CUDAGUARD_REHEARSAL in its environment. There the module only
# writes CMakeFiles/CudaGuard/rehearsed, like `declared`, and applies the repairs.

# Sets a status of 10, 11 or 12 with the message, or another with the reason.
function(_cudaguard_ask_python moment needs_cuda out_status out_text)
  set(scratch "${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuard")
  file(REMOVE_RECURSE "${scratch}")
  _cudaguard_time_limit(time_limit)
  _cudaguard_write_cache("${scratch}/cache")
  _cudaguard_write_settings("${scratch}/settings" ${moment} ${needs_cuda} ${time_limit})
  if(moment STREQUAL "end")
    _cudaguard_lasting_folder(lasting)
    _cudaguard_write_declarations("${lasting}/declared")
  endif()
  _cudaguard_run_python(${time_limit} status text)
  file(REMOVE_RECURSE "${scratch}")
  set(${out_status} "${status}" PARENT_SCOPE)
  set(${out_text} "${text}" PARENT_SCOPE)
endfunction()

# The interpreter that this module was installed for, then those on PATH.
function(_cudaguard_interpreters out)
  _cudaguard_setting(CUDAGUARD_PYTHON chosen)
  if(NOT chosen STREQUAL "")
    set(${out} "${chosen}" PARENT_SCOPE)
    return()
  endif()
  set(all "")
  if(SKBUILD)
    list(APPEND all $CACHE{Python_EXECUTABLE})
  endif()
  get_property(module GLOBAL PROPERTY _CUDAGUARD_MODULE)
  if(module MATCHES "^(.*)/lib[^/]*/(python[^/]*)/[a-z]+-packages/")
    list(APPEND all "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_2}" "${CMAKE_MATCH_2}")
  endif()
  set(${out} ${all} python3 python PARENT_SCOPE)
endfunction()

function(_cudaguard_run_python time_limit out_status out_text)
  set(${out_status} "" PARENT_SCOPE)
  if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
    string(REPLACE Darwin macOS system "${CMAKE_HOST_SYSTEM_NAME}")
    set(${out_text} "only Linux with glibc is supported, not ${system}" PARENT_SCOPE)
    return()
  endif()
  get_property(module GLOBAL PROPERTY _CUDAGUARD_MODULE)
  get_filename_component(home "${module}" DIRECTORY)
  file(REAL_PATH /proc/self process)
  math(EXPR time_limit "2 * ${time_limit}") # Python keeps to the limit itself, unless it hangs
  _cudaguard_interpreters(interpreters)
  foreach(python IN LISTS interpreters)
    # -I shuts out the project's files and PYTHONPATH. CMake's text is UTF-8 under any locale.
    execute_process(
      COMMAND
        "${python}" -I -X utf8 "${home}/CudaGuard/launch.py" "${CMAKE_BINARY_DIR}" "${process}"
      WORKING_DIRECTORY "${CMAKE_BINARY_DIR}"
      TIMEOUT ${time_limit}
      RESULT_VARIABLE status
      OUTPUT_VARIABLE text
      ERROR_VARIABLE complaint
    )
    if(status MATCHES "^1[012]$")
      set(${out_status} ${status} PARENT_SCOPE)
      set(${out_text} "${text}" PARENT_SCOPE)
      return()
    elseif(status MATCHES "timeout")
      set(${out_text} "${python} did not answer in ${time_limit} s" PARENT_SCOPE)
      return()
    elseif(status STREQUAL "0")
      set(${out_text} "${python} does not answer like Python; set CUDAGUARD_PYTHON" PARENT_SCOPE)
      return()
    elseif(NOT status MATCHES "^(13|127)$|[Nn]o such file")
      string(REGEX MATCH "[^\n]+\n*$" complaint "${complaint}")
      string(STRIP "${python} ended with ${status} ${complaint}" reason)
      set(${out_text} "${reason}" PARENT_SCOPE)
      return()
    endif()
  endforeach()
  list(JOIN interpreters ", " tried)
  set(
    ${out_text}
    "no Python 3.10 or later with cudaguard-build was found (tried ${tried}); set CUDAGUARD_PYTHON"
    PARENT_SCOPE
  )
endfunction()

function(_cudaguard_write_unchecked path severity status reason)
  string(REGEX REPLACE "[^ -~]" "?" reason "${reason}")
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" reason "${reason}")
  set(failed false)
  if(status EQUAL 12)
    set(failed true)
  endif()
  string(
    CONFIGURE
      [[
{
  "schema_version": 1,
  "subject": "this build",
  "failed": @failed@,
  "checked": [],
  "skipped": [{"code": "link", "reason": "@reason@"}, {"code": "load", "reason": "@reason@"}],
  "findings": [{
    "code": "not-checked", "severity": "@severity@", "stage": "link", "message": "not checked: @reason@",
    "evidence": [], "searcher": null, "search": [], "symptom": null,
    "alternatives": [], "libraries": [], "targets": []
  }],
  "fix": null,
  "toolkits": [],
  "libraries": [],
  "wheels": [],
  "confirmations": [],
  "repairs": [],
  "statement": null
}
]]
    text
    @ONLY
  )
  file(WRITE "${path}" "${text}")
endfunction()

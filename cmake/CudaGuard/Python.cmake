# Has Python judge the build. protocol.py in the Python package describes the exchange.

# Sets Python's status and its message, or an empty status and the reason why there is none.
function(_cudaguard_ask_python phase needs_cuda out_status out_text)
  _cudaguard_protocol()
  file(REMOVE_RECURSE "${FILE_SCRATCH}")
  _cudaguard_time_limit(time_limit)
  _cudaguard_write_cache("${FILE_CACHE}")
  _cudaguard_write_settings("${FILE_SETTINGS}" ${phase} ${needs_cuda} ${time_limit})
  if(phase STREQUAL PHASE_END)
    _cudaguard_write_declarations("${FILE_DECLARED}")
  endif()
  _cudaguard_run_python(${time_limit} status text)
  file(REMOVE_RECURSE "${FILE_SCRATCH}")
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
  set(all $ENV{_CUDAGUARD_RUN_PYTHON})
  if(SKBUILD)
    list(APPEND all $CACHE{Python_EXECUTABLE})
  endif()
  get_property(module GLOBAL PROPERTY _CUDAGUARD_MODULE)
  if(module MATCHES "^(.*)/lib[^/]*/(python[^/]*)/[a-z]+-packages/")
    list(APPEND all "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_2}" "${CMAKE_MATCH_2}")
  endif()
  if(NOT CMAKE_HOST_WIN32)
    _cudaguard_versioned_interpreters(versioned)
    set(${out} ${all} python3 python ${versioned} PARENT_SCOPE)
  elseif(module MATCHES "^(.*)/[Ll]ib/site-packages/")
    set(
      ${out}
      ${all}
      "${CMAKE_MATCH_1}/Scripts/python.exe"
      "${CMAKE_MATCH_1}/python.exe"
      python
      py
      PARENT_SCOPE
    )
  else()
    set(${out} ${all} python py PARENT_SCOPE)
  endif()
endfunction()

# Sets python3.10 and later from PATH, newest first. On RHEL 9, python3 is 3.9 and they lie beside it.
function(_cudaguard_versioned_interpreters out)
  string(REPLACE ":" ";" directories "$ENV{PATH}")
  list(FILTER directories INCLUDE REGEX "^/")
  set(found "")
  foreach(directory IN LISTS directories)
    file(GLOB names RELATIVE "${directory}" "${directory}/python3.[1-9][0-9]")
    list(APPEND found ${names})
  endforeach()
  list(REMOVE_DUPLICATES found)
  list(SORT found ORDER DESCENDING)
  set(${out} ${found} PARENT_SCOPE)
endfunction()

function(_cudaguard_run_python time_limit out_status out_text)
  _cudaguard_protocol()
  set(${out_status} "" PARENT_SCOPE)
  if(NOT CMAKE_HOST_SYSTEM_NAME MATCHES "^(Linux|Windows)$")
    string(REPLACE Darwin macOS system "${CMAKE_HOST_SYSTEM_NAME}")
    set(${out_text} "only Windows and Linux with glibc are supported, not ${system}" PARENT_SCOPE)
    return()
  endif()
  get_property(module GLOBAL PROPERTY _CUDAGUARD_MODULE)
  get_filename_component(home "${module}" DIRECTORY)
  set(process none)
  if(NOT CMAKE_HOST_WIN32)
    file(REAL_PATH /proc/self process)
  endif()
  math(EXPR time_limit "2 * ${time_limit}") # Python keeps to the limit itself, unless it hangs
  _cudaguard_setting_or_pyproject(verbose verbose)
  set(echo "")
  if(verbose)
    set(echo ECHO_ERROR_VARIABLE)
  endif()
  set(absent "127|9009|103") # from a shell, the Microsoft Store's stand-in, and py
  _cudaguard_interpreters(interpreters)
  set(refusal "")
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
      ENCODING UTF8
      ${echo}
    )
    if(status MATCHES "^(${STATUS_LINE}|${STATUS_WARNING}|${STATUS_STOP})$")
      set(${out_status} ${status} PARENT_SCOPE)
      set(${out_text} "${text}" PARENT_SCOPE)
      return()
    elseif(status MATCHES "timeout")
      set(${out_text} "${python} did not finish in ${time_limit} s" PARENT_SCOPE)
      return()
    elseif(status STREQUAL "0")
      set(
        ${out_text}
        "${python} does not behave like a Python interpreter; set CUDAGUARD_PYTHON"
        PARENT_SCOPE
      )
      return()
    elseif(
      NOT status MATCHES "^(${STATUS_TRY_ANOTHER_PYTHON}|${absent})$|[Nn]o such file|cannot find"
    )
      string(REGEX MATCH "[^\n]+\n*$" complaint "${complaint}")
      string(STRIP "${python} exited with status ${status} ${complaint}" reason)
      set(${out_text} "${reason}" PARENT_SCOPE)
      return()
    elseif(status STREQUAL STATUS_TRY_ANOTHER_PYTHON AND NOT text STREQUAL "")
      set(refusal "${text}")
    endif()
  endforeach()
  if(NOT refusal STREQUAL "")
    set(${out_text} "${refusal}" PARENT_SCOPE)
    return()
  endif()
  list(JOIN interpreters ", " tried)
  set(
    ${out_text}
    "no usable Python 3.10 or later was found (tried ${tried}); install one, or set CUDAGUARD_PYTHON"
    PARENT_SCOPE
  )
endfunction()

# Sets the message where Python could not write it, in the form of commands/build_message.py.
function(_cudaguard_unchecked_message status reason out)
  _cudaguard_protocol()
  if(NOT status EQUAL STATUS_STOP)
    set(${out} "warning[not-checked]: not checked: ${reason}" PARENT_SCOPE)
    return()
  endif()
  set(text "error[not-checked]: not checked: ${reason}")
  string(APPEND text "\nto continue anyway, set the CMake variable CUDAGUARD_MODE=WARN")
  if("$ENV{GITHUB_ACTIONS}" STREQUAL "true")
    string(REPLACE "%" "%25" reason "${reason}")
    string(REGEX REPLACE "[\r\n]" " " reason "${reason}")
    string(PREPEND text "::error title=cudaguard not-checked::not checked: ${reason}\n")
  endif()
  set(${out} "${text}" PARENT_SCOPE)
endfunction()

# Writes the report where Python could not.
function(_cudaguard_write_unchecked severity status reason)
  _cudaguard_protocol()
  string(REGEX REPLACE "[^ -~]" "?" reason "${reason}")
  string(REGEX REPLACE "([\\\"])" "\\\\\\1" reason "${reason}")
  set(failed false)
  if(status EQUAL STATUS_STOP)
    set(failed true)
  endif()
  set(outcome "not checked")
  if(severity STREQUAL "error")
    set(outcome failed)
  endif()
  file(READ "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/unchecked.json.in" template)
  string(CONFIGURE "${template}" text @ONLY)
  file(WRITE "${FILE_REPORT}" "${text}")
endfunction()

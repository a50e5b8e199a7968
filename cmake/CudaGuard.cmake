#[=======================================================================[.rst:
CudaGuard
---------

Stops a CUDA build at configure if it will not link or start, names the cause,
and prints a fix.  Any one of these arms it, before or after ``project()``::

  include(CudaGuard)
  find_package(CudaGuard)
  cmake -DCMAKE_PROJECT_INCLUDE_BEFORE=$(cudaguard cmake-module) ...

At the end of a configure that involves CUDA, it has the Python package
``cudaguard-build`` judge the project's link lines, and writes
``cudaguard-report.json`` at the top of the build folder.  Armed before CUDA is
enabled or found, it also speaks first where that step fails.

Each setting is a CMake variable or, ranked lower, an environment variable:

``CUDAGUARD_MODE``
  ``ERROR`` (the default) stops the configure, ``WARN`` only reports, ``OFF``
  checks nothing, and ``REPAIR`` mends search paths in this build and goes on.
``CUDAGUARD_IGNORE``
  A list of codes; ``cudaguard explain`` shows them.
``CUDAGUARD_FAIL_ON``
  ``error`` (the default) or ``warning``.
``CUDAGUARD_REQUIRED``
  If true, "not checked" is an error.
``CUDAGUARD_RUNTIME``
  ``here``, or ``elsewhere`` if the result runs on another machine.
``CUDAGUARD_TARGET_DRIVER``, ``CUDAGUARD_TARGET_ARCH``
  The driver version and GPU architectures to judge in place of this machine's.
``CUDAGUARD_REQUIRE_DRIVER``
  If true, no driver is an error.
``CUDAGUARD_EXPECT_CUDA``
  If true, a build that ends up with no CUDA is an error.
``CUDAGUARD_TIME_LIMIT``
  The seconds after which the guard gives up with "not checked".  The default
  is 60, and ten times what the configure has taken so far.
``CUDAGUARD_PYTHON``
  The interpreter to use, in place of the one that the module finds.
#]=======================================================================]

if(CMAKE_VERSION VERSION_LESS 3.22)
  set(_cudaguard_level WARNING)
  if(CUDAGUARD_REQUIRED)
    set(_cudaguard_level FATAL_ERROR)
  endif()
  message(${_cudaguard_level} "CudaGuard: not checked: it needs CMake 3.22")
  unset(_cudaguard_level)
  return()
endif()

# Functions keep the policies of their definition, whatever the project sets.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

function(_cudaguard_arm)
  get_property(armed GLOBAL PROPERTY _CUDAGUARD_ARMED)
  get_property(in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
  get_property(role GLOBAL PROPERTY CMAKE_ROLE)
  if(armed OR in_try_compile OR NOT role STREQUAL "PROJECT")
    return()
  endif()
  set_property(GLOBAL PROPERTY _CUDAGUARD_ARMED TRUE)
  set_property(GLOBAL PROPERTY _CUDAGUARD_ARMED_IN "${CMAKE_CURRENT_SOURCE_DIR}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _cudaguard_finish 0)
  if(DEFINED ENV{_CUDAGUARD_REHEARSAL})
    return()
  endif()
  file(REMOVE "${CMAKE_BINARY_DIR}/cudaguard-report.json")
  if(SKBUILD)
    _cudaguard_outlive_build_environment()
  endif()
  _cudaguard_repair_toolkit()
  # A fatal error skips deferred calls. CMake's own modules touch these just
  # before theirs, so a healthy configure pays nothing. Tests pin them.
  foreach(
    name
    CMAKE_CUDA_COMPILER_ID_RUN
    CMAKE_CUDA_COMPILER_ID_RESULT
    CMAKE_CUDA_COMPILER_WORKS
    CUDAToolkit_FIND_REQUIRED
    CUDAToolkit_FOUND
  )
    variable_watch(${name} _cudaguard_watch)
  endforeach()
endfunction()

# Under REPAIR, NVIDIA's wheels have to be linked before the project looks for CUDA.
function(_cudaguard_repair_toolkit)
  _cudaguard_setting(CUDAGUARD_MODE mode)
  if(mode STREQUAL "" AND EXISTS "${CMAKE_SOURCE_DIR}/pyproject.toml")
    file(STRINGS "${CMAKE_SOURCE_DIR}/pyproject.toml" mode REGEX "mode *= *.(REPAIR|repair)")
  endif()
  string(TOUPPER "${mode}" mode)
  if(mode MATCHES "REPAIR" AND NOT CMAKE_CUDA_COMPILER_LOADED)
    _cudaguard_judge(start FALSE level text)
    if(text MATCHES "^CudaGuard: repaired")
      message(STATUS "${text}")
      set(root "${CMAKE_BINARY_DIR}/cudaguard-toolkit")
      set(CMAKE_CUDA_COMPILER "${root}/bin/nvcc" CACHE FILEPATH "CUDA compiler" FORCE)
      set(CUDAToolkit_ROOT "${root}" CACHE PATH "CUDA toolkit" FORCE)
    endif()
  endif()
endfunction()

# Adds the linker flags that Python has left for each type of target.
function(_cudaguard_repair_targets)
  set(prefix "${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuard/repair-")
  set(any "")
  foreach(type EXECUTABLE SHARED_LIBRARY MODULE_LIBRARY)
    set(flags_${type} "")
    if(EXISTS "${prefix}${type}")
      file(READ "${prefix}${type}" flags_${type})
      string(APPEND any "${flags_${type}}")
    endif()
  endforeach()
  if(any STREQUAL "")
    return()
  endif()
  _cudaguard_folders("${CMAKE_SOURCE_DIR}" folders)
  foreach(folder IN LISTS folders)
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_property(type TARGET "${target}" PROPERTY TYPE)
      if(NOT "${flags_${type}}" STREQUAL "")
        set_property(TARGET "${target}" APPEND_STRING PROPERTY LINK_FLAGS " ${flags_${type}}")
      endif()
    endforeach()
  endforeach()
endfunction()

# A lasting build folder would keep this file's path in an environment that pip
# deletes, and die on its next configure.
function(_cudaguard_outlive_build_environment)
  set(module "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  set(stub "${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuardIfPresent.cmake")
  foreach(name CMAKE_PROJECT_TOP_LEVEL_INCLUDES CMAKE_PROJECT_INCLUDE_BEFORE CMAKE_PROJECT_INCLUDE)
    if("$CACHE{${name}}" STREQUAL module OR "$CACHE{${name}}" STREQUAL "CudaGuard")
      file(WRITE "${stub}" "include([==[${module}]==] OPTIONAL)\n")
      set_property(CACHE ${name} PROPERTY VALUE "${stub}")
    endif()
  endforeach()
endfunction()

function(_cudaguard_watch name access value)
  # Judging reads watched variables too.
  get_property(is_busy GLOBAL PROPERTY _CUDAGUARD_BUSY)
  if(NOT is_busy)
    set_property(GLOBAL PROPERTY _CUDAGUARD_BUSY TRUE)
    _cudaguard_on_access("${name}" "${access}" "${value}" level text)
    set_property(GLOBAL PROPERTY _CUDAGUARD_BUSY FALSE)
    if(NOT text STREQUAL "")
      message(${level} "${text}")
    endif()
  endif()
endfunction()

function(
  _cudaguard_on_access
  name
  access
  value
  out_level
  out_text
)
  set(${out_text} "" PARENT_SCOPE)
  set(moment "")
  set(required TRUE)
  if(name STREQUAL "CMAKE_CUDA_COMPILER_ID_RUN" AND access STREQUAL "MODIFIED_ACCESS")
    string(REGEX REPLACE ";.*" "" nvcc "${CMAKE_CUDA_COMPILER}")
    get_filename_component(folder "${nvcc}" DIRECTORY)
    if(NOT nvcc OR (IS_ABSOLUTE "${nvcc}" AND NOT EXISTS "${nvcc}"))
      set(moment enable)
    elseif(IS_SYMLINK "${nvcc}" AND NOT EXISTS "${folder}/nvcc.profile")
      set(moment enable)
    endif()
  elseif(
    name MATCHES "_ID_RESULT$"
    AND access STREQUAL "MODIFIED_ACCESS"
    AND NOT value STREQUAL "0"
  )
    set(moment enable)
  elseif(name MATCHES "_WORKS$" AND value STREQUAL "FALSE")
    set(moment enable)
  elseif(name MATCHES "_FIND_REQUIRED$" AND access STREQUAL "READ_ACCESS" AND value)
    if(NOT CUDAToolkit_FOUND)
      set(moment find)
    endif()
  elseif(name MATCHES "_FOUND$" AND access STREQUAL "MODIFIED_ACCESS" AND value STREQUAL "FALSE")
    set(moment find)
    if(NOT CUDAToolkit_FIND_REQUIRED)
      set(required FALSE)
    endif()
  endif()
  get_property(has_spoken GLOBAL PROPERTY _CUDAGUARD_SPOKE_${moment}_${required})
  if(moment AND NOT has_spoken)
    _cudaguard_judge(${moment} ${required} level text)
    set(${out_level} "${level}" PARENT_SCOPE)
    set(${out_text} "${text}" PARENT_SCOPE)
    if(NOT text STREQUAL "")
      set_property(GLOBAL PROPERTY _CUDAGUARD_SPOKE_${moment}_${required} TRUE)
    endif()
  endif()
endfunction()

function(_cudaguard_finish round)
  # The project's own deferred calls go first. One of them may wait for us in
  # the same way, hence the bound.
  cmake_language(DEFER GET_CALL_IDS waiting)
  if(waiting AND round LESS 20)
    math(EXPR round "${round} + 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _cudaguard_finish ${round})")
    return()
  endif()

  if(DEFINED ENV{_CUDAGUARD_REHEARSAL})
    if("$ENV{_CUDAGUARD_REHEARSAL}" STREQUAL "${CMAKE_BINARY_DIR}")
      _cudaguard_write_declarations("${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuard/rehearsed")
      _cudaguard_repair_targets()
    endif()
    return()
  endif()

  set_property(GLOBAL PROPERTY _CUDAGUARD_BUSY TRUE)
  _cudaguard_involves_cuda(involves_cuda)
  _cudaguard_may_miss_cuda(may_miss_cuda)
  if(involves_cuda)
    _cudaguard_judge(end TRUE level text)
  elseif(may_miss_cuda)
    _cudaguard_judge(none FALSE level text)
  else()
    return()
  endif()
  # Deferred, so that no stack of our own functions follows the fix.
  if(NOT text STREQUAL "")
    set(_cudaguard_message "${text}" PARENT_SCOPE)
    cmake_language(
      EVAL CODE "cmake_language(DEFER CALL message ${level} \"\${_cudaguard_message}\")"
    )
  endif()
endfunction()

# Sets the arguments of a message(); an empty text means that there is none.
function(_cudaguard_judge MOMENT REQUIRED out_level out_text)
  set(${out_text} "" PARENT_SCOPE)
  _cudaguard_setting(CUDAGUARD_MODE mode)
  string(TOUPPER "${mode}" mode)
  if(mode STREQUAL "OFF")
    return()
  endif()

  set(scratch "${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuard")
  file(REMOVE_RECURSE "${scratch}")
  _cudaguard_time_limit(TIME_LIMIT)
  _cudaguard_write_cache("${scratch}/cache")
  _cudaguard_write_settings("${scratch}/settings")
  if(MOMENT STREQUAL "end")
    _cudaguard_write_declarations("${scratch}/declared")
  endif()
  _cudaguard_run_python(${TIME_LIMIT} status text)
  if(status MATCHES "^1[01]$")
    _cudaguard_repair_targets()
  endif()
  file(REMOVE_RECURSE "${scratch}")

  if(MOMENT STREQUAL "start" AND NOT status EQUAL 10)
    return()
  elseif(NOT status MATCHES "^1[012]$")
    _cudaguard_setting(CUDAGUARD_REQUIRED must_check)
    set(status 11)
    set(severity warning)
    if(must_check AND (REQUIRED OR MOMENT STREQUAL "none"))
      set(severity error)
      if(NOT mode STREQUAL "WARN")
        set(status 12)
      endif()
    endif()
    _cudaguard_write_unchecked(
      "${CMAKE_BINARY_DIR}/cudaguard-report.json"
      ${severity}
      ${status}
      "${text}"
    )
    set(text "${severity}[not-checked]: not checked: ${text}")
  endif()

  if(text STREQUAL "")
    return()
  elseif(status EQUAL 10)
    set(${out_level} STATUS PARENT_SCOPE)
    set(${out_text} "CudaGuard: ${text}" PARENT_SCOPE)
    return()
  endif()
  # CMake rewraps every line of a warning or error that starts without a space.
  string(REPLACE "\n" "\n " text " ${text}")
  set(${out_text} "${text}" PARENT_SCOPE)
  set(${out_level} WARNING PARENT_SCOPE)
  if(status EQUAL 12)
    set(${out_level} FATAL_ERROR PARENT_SCOPE)
  endif()
endfunction()

# Whether a configure without CUDA looked for a compiler, or was meant to have one.
function(_cudaguard_may_miss_cuda out)
  _cudaguard_setting(CUDAGUARD_EXPECT_CUDA expected)
  get_property(has_spoken GLOBAL PROPERTY _CUDAGUARD_SPOKE_find_FALSE)
  set(lines "")
  if(EXISTS "${CMAKE_SOURCE_DIR}/pyproject.toml")
    file(STRINGS "${CMAKE_SOURCE_DIR}/pyproject.toml" lines REGEX "expect-cuda")
  endif()
  set(${out} FALSE PARENT_SCOPE)
  if(expected OR lines OR ("$CACHE{CMAKE_CUDA_COMPILER}" MATCHES "NOTFOUND$" AND NOT has_spoken))
    set(${out} TRUE PARENT_SCOPE)
  endif()
endfunction()

# The value at the top of the project, or else where the guard was armed.
function(_cudaguard_variable name out)
  get_property(folder GLOBAL PROPERTY _CUDAGUARD_ARMED_IN)
  get_directory_property(value DIRECTORY "${CMAKE_SOURCE_DIR}" DEFINITION "${name}")
  if(value STREQUAL "")
    get_directory_property(value DIRECTORY "${folder}" DEFINITION "${name}")
  endif()
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

function(_cudaguard_setting name out)
  _cudaguard_variable(${name} value)
  if(value STREQUAL "")
    set(value "$ENV{${name}}")
  endif()
  set(${out} "${value}" PARENT_SCOPE)
endfunction()

function(_cudaguard_folders folder out)
  get_directory_property(children DIRECTORY "${folder}" SUBDIRECTORIES)
  set(all "${folder}")
  foreach(child IN LISTS children)
    if(NOT child STREQUAL folder)
      _cudaguard_folders("${child}" below)
      list(APPEND all ${below})
    endif()
  endforeach()
  set(${out} "${all}" PARENT_SCOPE)
endfunction()

function(_cudaguard_involves_cuda out)
  set(${out} TRUE PARENT_SCOPE)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  if("CUDA" IN_LIST languages OR CUDA_CUDART OR CUDA_CUDART_LIBRARY)
    return()
  endif()
  set(names "cuda|cudart|cublas|cudnn|cufft|curand|cusolver|cusparse|nccl|nvrtc")
  _cudaguard_folders("${CMAKE_SOURCE_DIR}" folders)
  foreach(folder IN LISTS folders)
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      get_property(items TARGET "${target}" PROPERTY LINK_LIBRARIES)
      list(FILTER items INCLUDE REGEX "(^|^-l|/lib)(${names})(_static)?($|\\.so|\\.a$)")
      foreach(item IN LISTS items)
        if(NOT TARGET "${item}")
          return()
        endif()
      endforeach()
    endforeach()
  endforeach()
  set(${out} FALSE PARENT_SCOPE)
endfunction()

# The files for Python hold rows of three fields, parted by the ASCII unit and
# record separators.
function(_cudaguard_write_cache path)
  string(ASCII 31 field)
  string(ASCII 30 end)
  set(rows "")
  get_cmake_property(names CACHE_VARIABLES)
  foreach(name IN LISTS names)
    get_property(type CACHE "${name}" PROPERTY TYPE)
    string(APPEND rows "${name}${field}${type}${field}$CACHE{${name}}${end}")
  endforeach()
  file(WRITE "${path}" "${rows}")
endfunction()

function(_cudaguard_write_settings path)
  string(ASCII 31 field)
  string(ASCII 30 end)
  get_property(folder GLOBAL PROPERTY _CUDAGUARD_ARMED_IN)
  get_cmake_property(names VARIABLES)
  get_directory_property(local_names DIRECTORY "${folder}" VARIABLES)
  list(APPEND names ${local_names})
  list(FILTER names INCLUDE REGEX "^CUDAGUARD_")
  set(rows "")
  foreach(name IN LISTS names)
    _cudaguard_variable("${name}" value)
    string(APPEND rows "/${field}${name}${field}${value}${end}")
  endforeach()
  foreach(
    name
    MOMENT
    REQUIRED
    TIME_LIMIT
    CMAKE_CROSSCOMPILING
    CMAKE_CUDA_ARCHITECTURES
    CMAKE_CUDA_COMPILER
    CMAKE_CUDA_FLAGS
    CMAKE_CUDA_HOST_COMPILER
    CMAKE_VERSION
    CUDAToolkit_ROOT
  )
    string(APPEND rows "/${field}${name}${field}${${name}}${end}")
  endforeach()
  file(WRITE "${path}" "${rows}")
endfunction()

# What the project says about linking. Python compares it between the real
# configure and the rehearsal, and learns from it what each target names itself.
function(_cudaguard_write_declarations path)
  string(ASCII 31 field)
  string(ASCII 30 end)
  string(TOUPPER "${CMAKE_BUILD_TYPE}" configuration)
  set(variables CMAKE_SKIP_RPATH CMAKE_C_COMPILER_TARGET CMAKE_CXX_COMPILER_TARGET)
  foreach(kind EXE SHARED MODULE)
    list(APPEND variables CMAKE_${kind}_LINKER_FLAGS CMAKE_${kind}_LINKER_FLAGS_${configuration})
  endforeach()
  set(
    properties
    TYPE SOURCES
    LINKER_LANGUAGE
    LINKER_TYPE
    LINK_OPTIONS
    LINK_FLAGS
    LINK_DIRECTORIES
    BUILD_RPATH
    INSTALL_RPATH
    BUILD_WITH_INSTALL_RPATH
    SKIP_BUILD_RPATH
    VERSION
    SOVERSION
    EXCLUDE_FROM_ALL
    LINK_LIBRARIES
    INTERFACE_LINK_LIBRARIES
  )
  # Each command costs, and each append copies its variable. So a target takes
  # one append, of a template that is made once.
  set(folder_rows "")
  foreach(name IN LISTS variables ITEMS EXCLUDE_FROM_ALL PARENT_DIRECTORY)
    string(APPEND folder_rows "/@folder@${field}${name}${field}@value_${name}@${end}")
  endforeach()
  set(target_rows "@target@${field}FOLDER${field}@folder@${end}")
  foreach(name IN LISTS properties)
    string(APPEND target_rows "@target@${field}${name}${field}@value_${name}@${end}")
  endforeach()
  set(rows "")
  set(linked "")
  _cudaguard_folders("${CMAKE_SOURCE_DIR}" folders)
  foreach(folder IN LISTS folders)
    foreach(name IN LISTS variables)
      get_directory_property(value_${name} DIRECTORY "${folder}" DEFINITION ${name})
    endforeach()
    foreach(name EXCLUDE_FROM_ALL PARENT_DIRECTORY)
      get_directory_property(value_${name} DIRECTORY "${folder}" ${name})
    endforeach()
    string(CONFIGURE "${folder_rows}" filled @ONLY)
    string(APPEND rows "${filled}")
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      foreach(name IN LISTS properties)
        get_property(value_${name} TARGET "${target}" PROPERTY ${name})
      endforeach()
      string(CONFIGURE "${target_rows}" filled @ONLY)
      string(APPEND rows "${filled}")
      string(APPEND linked " ${value_LINK_LIBRARIES} ${value_INTERFACE_LINK_LIBRARIES}")
    endforeach()
  endforeach()
  string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" words "${linked}")
  list(REMOVE_DUPLICATES words)
  foreach(word IN LISTS words)
    if(TARGET "${word}")
      get_property(value TARGET "${word}" PROPERTY ALIASED_TARGET)
      string(APPEND rows "${word}${field}ALIASED_TARGET${field}${value}${end}")
    endif()
  endforeach()
  file(WRITE "${path}" "${rows}")
endfunction()

# A rehearsal takes about as long as the configure, and a fix needs several.
function(_cudaguard_time_limit out)
  _cudaguard_setting(CUDAGUARD_TIME_LIMIT seconds)
  string(LENGTH "${seconds}" digits)
  if(digits EQUAL 0)
    set(elapsed 0)
    if(EXISTS /proc/self/stat AND EXISTS /proc/uptime)
      file(READ /proc/self/stat stat)
      file(READ /proc/uptime uptime)
      string(REGEX MATCH "^[0-9]+" now "${uptime}")
      string(REPEAT " [^ ]+" 19 skipped) # the start is field 22, in hundredths of a second
      if(now AND stat MATCHES ".*\\)${skipped} ([0-9]+)[0-9][0-9] ")
        if(now GREATER CMAKE_MATCH_1)
          math(EXPR elapsed "${now} - ${CMAKE_MATCH_1}")
        endif()
      endif()
    endif()
    math(EXPR seconds "60 + 10 * ${elapsed}")
  elseif(digits GREATER 7 OR NOT seconds MATCHES "^[1-9][0-9]*$")
    message(FATAL_ERROR "CUDAGUARD_TIME_LIMIT: '${seconds}' is no number of seconds, such as 600")
  endif()
  set(${out} ${seconds} PARENT_SCOPE)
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
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  if(here MATCHES "^(.*)/lib[^/]*/(python[^/]*)/[a-z]+-packages/")
    list(APPEND all "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_2}" "${CMAKE_MATCH_2}")
  endif()
  set(${out} ${all} python3 python PARENT_SCOPE)
endfunction()

# Sets a status of 10, 11 or 12 with the message, or another with the reason.
function(_cudaguard_run_python time_limit out_status out_text)
  set(${out_status} "" PARENT_SCOPE)
  if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
    string(REPLACE Darwin macOS system "${CMAKE_HOST_SYSTEM_NAME}")
    set(${out_text} "only Linux with glibc is supported, not ${system}" PARENT_SCOPE)
    return()
  endif()
  # -I shuts out the project's files and PYTHONPATH, so the launcher adds the
  # folder that this module was installed in. 13 means: try another interpreter.
  set(
    launcher
    [[
import os, site, sys
module, build, process = sys.argv[1:]
if sys.version_info < (3, 10):
    sys.exit(13)
above = os.path.dirname(module)
home = os.path.dirname(above) if os.path.basename(above) == "cudaguard_build" else above + "/src"
if home not in sys.path:
    system = [entry for entry in sys.path if entry.endswith("-packages")]
    sys.path.insert(sys.path.index(system[0]) if system else len(sys.path), home)
    site.addsitedir(home)
sys.path.append(site.getusersitepackages())
try:
    from cudaguard_build.configure import main
except ImportError:
    sys.exit(13)
sys.exit(main(build, process))
]]
  )
  file(REAL_PATH /proc/self process)
  math(EXPR time_limit "2 * ${time_limit}") # Python keeps to the limit itself, unless it hangs
  _cudaguard_interpreters(interpreters)
  foreach(python IN LISTS interpreters)
    execute_process(
      COMMAND
        "${python}" -I -c "${launcher}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" "${CMAKE_BINARY_DIR}"
        "${process}"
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

_cudaguard_arm()
cmake_policy(POP)

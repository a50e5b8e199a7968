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
``cudaguard-report.json`` at the top of the build folder.

Each setting is a CMake variable or, ranked lower, an environment variable:

``CUDAGUARD_MODE``
  ``ERROR`` (the default) stops the configure, ``WARN`` only reports, ``OFF``
  checks nothing.
``CUDAGUARD_IGNORE``
  A list of codes; ``cudaguard explain`` shows them.
``CUDAGUARD_FAIL_ON``
  ``error`` (the default) or ``warning``.
``CUDAGUARD_REQUIRED``
  If true, "not checked" is an error.
``CUDAGUARD_RUNTIME``
  ``here``, or ``elsewhere`` if the result runs on another machine.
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

  set(scratch "${CMAKE_BINARY_DIR}/CMakeFiles/CudaGuard")
  if(DEFINED ENV{_CUDAGUARD_REHEARSAL})
    if("$ENV{_CUDAGUARD_REHEARSAL}" STREQUAL "${CMAKE_BINARY_DIR}")
      _cudaguard_write_declarations("${scratch}/rehearsed")
    endif()
    return()
  endif()

  set(report "${CMAKE_BINARY_DIR}/cudaguard-report.json")
  file(REMOVE "${report}")
  _cudaguard_setting(CUDAGUARD_MODE mode)
  string(TOUPPER "${mode}" mode)
  _cudaguard_involves_cuda(involves_cuda)
  if(mode STREQUAL "OFF" OR NOT involves_cuda)
    return()
  endif()

  _cudaguard_write_cache("${scratch}/cache")
  _cudaguard_write_settings("${scratch}/settings")
  _cudaguard_write_declarations("${scratch}/declared")
  _cudaguard_run_python(status text)
  file(REMOVE_RECURSE "${scratch}")

  if(NOT status MATCHES "^1[012]$")
    _cudaguard_setting(CUDAGUARD_REQUIRED required)
    set(status 11)
    set(severity warning)
    if(required)
      set(severity error)
      if(NOT mode STREQUAL "WARN")
        set(status 12)
      endif()
    endif()
    _cudaguard_write_unchecked("${report}" ${severity} ${status} "${text}")
    set(text "${severity}[not-checked]: not checked: ${text}")
  endif()

  if(status EQUAL 10)
    if(NOT text STREQUAL "")
      message(STATUS "CudaGuard: ${text}")
    endif()
    return()
  endif()
  # CMake rewraps every line that starts without a space. The message is
  # deferred so that no stack of our own functions follows the fix.
  string(REPLACE "\n" "\n " text " ${text}")
  set(_cudaguard_message "${text}" PARENT_SCOPE)
  if(status EQUAL 12)
    cmake_language(DEFER CALL message FATAL_ERROR "${_cudaguard_message}")
  else()
    cmake_language(DEFER CALL message WARNING "${_cudaguard_message}")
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
  foreach(name IN LISTS names ITEMS CMAKE_CROSSCOMPILING)
    _cudaguard_variable("${name}" value)
    string(APPEND rows "/${field}${name}${field}${value}${end}")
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
  )
  set(rows "")
  set(linked "")
  _cudaguard_folders("${CMAKE_SOURCE_DIR}" folders)
  foreach(folder IN LISTS folders)
    foreach(name IN LISTS variables)
      get_directory_property(value DIRECTORY "${folder}" DEFINITION ${name})
      string(APPEND rows "/${folder}${field}${name}${field}${value}${end}")
    endforeach()
    foreach(name EXCLUDE_FROM_ALL PARENT_DIRECTORY)
      get_directory_property(value DIRECTORY "${folder}" ${name})
      string(APPEND rows "/${folder}${field}${name}${field}${value}${end}")
    endforeach()
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    foreach(target IN LISTS targets)
      string(APPEND rows "${target}${field}FOLDER${field}${folder}${end}")
      foreach(name IN LISTS properties)
        get_property(value TARGET "${target}" PROPERTY ${name})
        string(APPEND rows "${target}${field}${name}${field}${value}${end}")
      endforeach()
      foreach(name LINK_LIBRARIES INTERFACE_LINK_LIBRARIES)
        get_property(value TARGET "${target}" PROPERTY ${name})
        string(APPEND rows "${target}${field}${name}${field}${value}${end}")
        string(APPEND linked " ${value}")
      endforeach()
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

# The interpreter that this module was installed for, then those on PATH.
function(_cudaguard_interpreters out)
  _cudaguard_setting(CUDAGUARD_PYTHON chosen)
  if(NOT chosen STREQUAL "")
    set(${out} "${chosen}" PARENT_SCOPE)
    return()
  endif()
  set(all "")
  set(here "${CMAKE_CURRENT_FUNCTION_LIST_DIR}")
  if(here MATCHES "^(.*)/lib[^/]*/(python[^/]*)/[a-z]+-packages/")
    list(APPEND all "${CMAKE_MATCH_1}/bin/${CMAKE_MATCH_2}" "${CMAKE_MATCH_2}")
  endif()
  set(${out} ${all} python3 python PARENT_SCOPE)
endfunction()

# Sets a status of 10, 11 or 12 with the message, or another with the reason.
function(_cudaguard_run_python out_status out_text)
  set(${out_status} "" PARENT_SCOPE)
  if(NOT CMAKE_HOST_SYSTEM_NAME STREQUAL "Linux")
    set(${out_text} "only Linux is supported" PARENT_SCOPE)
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
  _cudaguard_interpreters(interpreters)
  foreach(python IN LISTS interpreters)
    execute_process(
      COMMAND
        "${python}" -I -c "${launcher}" "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" "${CMAKE_BINARY_DIR}"
        "${process}"
      WORKING_DIRECTORY "${CMAKE_BINARY_DIR}"
      TIMEOUT 3600
      RESULT_VARIABLE status
      OUTPUT_VARIABLE text
      ERROR_VARIABLE complaint
    )
    if(status MATCHES "^1[012]$")
      set(${out_status} ${status} PARENT_SCOPE)
      set(${out_text} "${text}" PARENT_SCOPE)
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
  "confirmations": []
}
]]
    text
    @ONLY
  )
  file(WRITE "${path}" "${text}")
endfunction()

_cudaguard_arm()
cmake_policy(POP)

#[=======================================================================[.rst:
CudaGuard
---------

Stops a CUDA build at configure time if it will not compile, link or start,
names the cause, and prints a fix.  Enable it in any of these ways, before or
after ``project()``::

  include(CudaGuard)
  find_package(CudaGuard)
  cmake -DCMAKE_PROJECT_INCLUDE_BEFORE=$(cudaguard cmake-module) ...

At the end of a configure that involves CUDA, the Python package
``cudaguard-build`` checks the project's compile and link commands and writes
``cudaguard-report.json`` to the build directory.  If the module is included
before CUDA is enabled or found, it also explains a failure of that step.

Each setting is a CMake variable or, with lower priority, an environment
variable:

``CUDAGUARD_MODE``
  ``ERROR`` (the default) stops the configure, ``WARN`` only warns, ``OFF``
  checks nothing, and ``REPAIR`` fixes this build's search paths and continues.
``CUDAGUARD_IGNORE``
  Finding codes to ignore; ``cudaguard explain`` lists them.
``CUDAGUARD_FAIL_ON``
  The lowest severity that fails: ``error`` (the default) or ``warning``.
``CUDAGUARD_REQUIRED``
  If true, "not checked" is an error.
``CUDAGUARD_RUNTIME``
  ``here``, or ``elsewhere`` if the result will run on another machine.
``CUDAGUARD_TARGET_DRIVER``, ``CUDAGUARD_TARGET_ARCH``
  The driver version and GPUs to check against instead of this machine's.
``CUDAGUARD_REQUIRE_DRIVER``
  If true, a missing driver is an error.
``CUDAGUARD_EXPECT_CUDA``
  If true, a build that does not use CUDA is an error.
``CUDAGUARD_REHEARSE``
  When to run CMake a second time to get the exact commands: ``auto`` (the
  default) if the first configure is not conclusive, ``always`` or ``never``.
  It is never done on Windows.
``CUDAGUARD_TRIAL``
  Whether to run a small trial build: ``auto`` (the default) or ``never``.
``CUDAGUARD_SHELL``
  The shell syntax for the fix: ``sh``, ``fish``, ``csh``, ``powershell`` or
  ``cmd``.  The default is the user's shell.
``CUDAGUARD_TIME_LIMIT``
  The number of seconds after which the result is "not checked".  The default
  is 60 plus ten times the duration of the configure so far.
``CUDAGUARD_VERBOSE``
  If true, print each tool that is run, the time of each step, and tracebacks.
``CUDAGUARD_PYTHON``
  The Python interpreter to use instead of the one that the module finds.
#]=======================================================================]

if(CMAKE_VERSION VERSION_LESS 3.22)
  set(_cudaguard_level WARNING)
  if(CUDAGUARD_REQUIRED)
    set(_cudaguard_level FATAL_ERROR)
  endif()
  message(${_cudaguard_level} "CudaGuard: not checked: CMake 3.22 or later is required")
  unset(_cudaguard_level)
  return()
endif()

include_guard(GLOBAL)

# Functions keep the policies of their definition, whatever the project sets.
cmake_policy(PUSH)
cmake_policy(VERSION 3.22)

include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Detect.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Export.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Outlive.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Protocol.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Python.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Repair.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Settings.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Superbuild.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Tables.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/CudaGuard/Watch.cmake")

function(_cudaguard_arm)
  get_property(in_try_compile GLOBAL PROPERTY IN_TRY_COMPILE)
  get_property(role GLOBAL PROPERTY CMAKE_ROLE)
  if(in_try_compile OR NOT role STREQUAL "PROJECT")
    return()
  endif()
  # A guard that is installed takes over from the stand-in of one that is gone.
  set_property(GLOBAL PROPERTY _CUDAGUARD_MODULE "${CMAKE_CURRENT_FUNCTION_LIST_FILE}")
  set_property(GLOBAL PROPERTY _CUDAGUARD_GONE "${_cudaguard_gone}")
  _cudaguard_leave_stand_in()

  get_property(armed GLOBAL PROPERTY _CUDAGUARD_ARMED_IN SET)
  if(armed)
    return()
  endif()
  set_property(GLOBAL PROPERTY _CUDAGUARD_ARMED_IN "${CMAKE_CURRENT_SOURCE_DIR}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _cudaguard_last _cudaguard_finish 0)
  _cudaguard_protocol()
  if(REHEARSAL)
    return()
  endif()
  file(REMOVE "${FILE_REPORT}" "${FILE_DECLARED}")
  if(EXISTS "$ENV{_CUDAGUARD_RUN}")
    file(WRITE "${FILE_REACHED}" "\n")
  endif()
  if(NOT EXISTS "${CMAKE_BINARY_DIR}/CMakeCache.txt")
    _cudaguard_forget_repairs()
  endif()
  _cudaguard_inherit_settings("$CACHE{_CUDAGUARD_SUPERBUILD}" 0)
  _cudaguard_repair_toolkit()
  _cudaguard_start_watching()
endfunction()

# Calls `command` after the project's own deferred calls. One of them may wait
# for us in the same way, hence the bound.
function(_cudaguard_last command round)
  cmake_language(DEFER GET_CALL_IDS waiting)
  if(waiting AND round LESS 20)
    math(EXPR round "${round} + 1")
    cmake_language(EVAL CODE "cmake_language(DEFER CALL _cudaguard_last ${command} ${round})")
  else()
    cmake_language(EVAL CODE "cmake_language(DEFER CALL ${command})")
  endif()
endfunction()

function(_cudaguard_finish)
  _cudaguard_protocol()
  if(REHEARSAL)
    if(REHEARSAL STREQUAL CMAKE_BINARY_DIR)
      _cudaguard_write_declarations("${FILE_REHEARSED}")
      _cudaguard_repair_targets()
    endif()
    return()
  endif()

  set_property(GLOBAL PROPERTY _CUDAGUARD_BUSY TRUE)
  _cudaguard_arm_external_projects()
  _cudaguard_involves_cuda(involves_cuda)
  _cudaguard_may_miss_cuda(may_miss_cuda)
  if(involves_cuda)
    _cudaguard_judge(${PHASE_END} TRUE level text)
    _cudaguard_repair_targets()
  elseif(may_miss_cuda)
    _cudaguard_judge(${PHASE_END_WITHOUT_CUDA} FALSE level text)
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
# `needs_cuda` says whether the project cannot go on without CUDA.
function(_cudaguard_judge phase needs_cuda out_level out_text)
  _cudaguard_protocol()
  set(${out_text} "" PARENT_SCOPE)
  get_property(gone GLOBAL PROPERTY _CUDAGUARD_GONE)
  _cudaguard_setting(CUDAGUARD_MODE mode)
  string(TOUPPER "${mode}" mode)
  if(mode STREQUAL "OFF" OR "${gone}" STREQUAL "RESTING") # the second is from ByRun.cmake
    if("${gone}" STREQUAL "") # otherwise nothing could make the repairs again
      _cudaguard_forget_repairs()
    endif()
    return()
  endif()

  if("${gone}" STREQUAL "")
    _cudaguard_ask_python(${phase} ${needs_cuda} status text)
  else()
    set(status "")
    set(text "cudaguard is no longer installed in ${gone}; reinstall it, or set CUDAGUARD_MODE=OFF")
  endif()

  if(phase STREQUAL PHASE_START AND NOT status EQUAL STATUS_LINE)
    return()
  elseif(status STREQUAL "")
    _cudaguard_setting_or_pyproject(mode mode)
    _cudaguard_setting_or_pyproject(required must_check)
    if(mode STREQUAL "OFF")
      return()
    endif()
    set(status ${STATUS_WARNING})
    set(severity warning)
    if(must_check AND (needs_cuda OR phase STREQUAL PHASE_END_WITHOUT_CUDA))
      set(severity error)
      if(NOT mode STREQUAL "WARN")
        set(status ${STATUS_STOP})
      endif()
    endif()
    _cudaguard_write_unchecked(${severity} ${status} "${text}")
    _cudaguard_unchecked_message(${status} "${text}" text)
  endif()

  if(text STREQUAL "")
    return()
  elseif(status EQUAL STATUS_LINE)
    set(${out_level} STATUS PARENT_SCOPE)
    set(${out_text} "CudaGuard: ${text}" PARENT_SCOPE)
    return()
  endif()
  # CMake rewraps every line of a warning or error that starts without a space.
  string(REPLACE "\n" "\n " text " ${text}")
  set(${out_text} "${text}" PARENT_SCOPE)
  set(${out_level} WARNING PARENT_SCOPE)
  if(status EQUAL STATUS_STOP)
    set(${out_level} FATAL_ERROR PARENT_SCOPE)
    # With a newer cache, the next build configures first and is stopped too.
    file(TOUCH_NOCREATE "${CMAKE_BINARY_DIR}/CMakeCache.txt")
  endif()
endfunction()

_cudaguard_arm()
cmake_policy(POP)

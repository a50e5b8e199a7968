# Reads the settings that the module itself needs. Python reads them all.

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

# Sets the setting `key` in upper case, for where there is no Python to read
# pyproject.toml. It understands plain `key = value` lines only.
function(_cudaguard_setting_or_pyproject key out)
  string(TOUPPER "CUDAGUARD_${key}" name)
  _cudaguard_setting(${name} value)
  get_property(armed_in GLOBAL PROPERTY _CUDAGUARD_ARMED_IN)
  foreach(folder "${CMAKE_SOURCE_DIR}" "${armed_in}")
    if(value STREQUAL "" AND EXISTS "${folder}/pyproject.toml")
      file(READ "${folder}/pyproject.toml" text)
      string(
        REGEX MATCH "\n[ \t]*\\[tool\\.cudaguard\\][^\n]*(\n[^[\n][^\n]*|\n)*"
        table
        "\n${text}"
      )
      if(table MATCHES "\n[ \t]*${key}[ \t]*=[ \t]*[\"']?([A-Za-z0-9]+)")
        set(value "${CMAKE_MATCH_1}")
      endif()
    endif()
  endforeach()
  string(TOUPPER "${value}" value)
  set(${out} "${value}" PARENT_SCOPE)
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
    message(
      FATAL_ERROR
      "CUDAGUARD_TIME_LIMIT: invalid value '${seconds}'; expected seconds, such as 600"
    )
  endif()
  set(${out} ${seconds} PARENT_SCOPE)
endfunction()

# Writes what CMake knows as tables for Python. Rows end with the ASCII record
# separator, and their fields are parted by the unit separator. A row is its
# kind, a key, and values; one whose kind starts with # names the columns.

function(_cudaguard_write_cache path)
  string(ASCII 31 field)
  string(ASCII 30 end)
  set(rows "#cache${field}${field}TYPE${field}VALUE${end}")
  get_cmake_property(names CACHE_VARIABLES)
  foreach(name IN LISTS names)
    get_property(type CACHE "${name}" PROPERTY TYPE)
    string(APPEND rows "cache${field}${name}${field}${type}${field}$CACHE{${name}}${end}")
  endforeach()
  file(WRITE "${path}" "${rows}")
endfunction()

function(_cudaguard_write_settings path MOMENT REQUIRED TIME_LIMIT)
  string(ASCII 31 field)
  string(ASCII 30 end)
  get_property(folder GLOBAL PROPERTY _CUDAGUARD_ARMED_IN)
  get_cmake_property(names VARIABLES)
  get_directory_property(local_names DIRECTORY "${folder}" VARIABLES)
  list(APPEND names ${local_names})
  list(FILTER names INCLUDE REGEX "^CUDAGUARD_")
  set(rows "#variable${field}${field}VALUE${end}")
  foreach(name IN LISTS names)
    _cudaguard_variable("${name}" value)
    string(APPEND rows "variable${field}${name}${field}${value}${end}")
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
    string(APPEND rows "variable${field}${name}${field}${${name}}${end}")
  endforeach()
  file(WRITE "${path}" "${rows}")
endfunction()

# Defines _cudaguard_add_<kind>(key subject), which adds one row. `getter` reads
# the column NAME of ${subject} into the variable OUT. The columns are unrolled,
# because a loop over them would double the cost of a large project.
function(_cudaguard_define_table kind getter)
  string(ASCII 31 field)
  string(ASCII 30 end)
  set(reads "")
  set(values "")
  foreach(name IN LISTS ARGN)
    string(REPLACE "NAME" "[[${name}]]" read "${getter}")
    string(MAKE_C_IDENTIFIER "value_${name}" out)
    string(REPLACE " OUT " " ${out} " read "${read}")
    string(APPEND reads "${read}\n")
    string(APPEND values "${field}\${${out}}")
  endforeach()
  list(JOIN ARGN "${field}" columns)
  set_property(
    GLOBAL
    APPEND_STRING
    PROPERTY _CUDAGUARD_ROWS "#${kind}${field}${field}${columns}${end}"
  )
  cmake_language(
    EVAL CODE
      "function(_cudaguard_add_${kind} key subject)
      ${reads}
      set_property(GLOBAL APPEND_STRING PROPERTY _CUDAGUARD_ROWS \"${kind}${field}\${key}${values}${end}\")
    endfunction()"
  )
endfunction()

# What a target hands on to those that link it.
function(_cudaguard_interface_properties out)
  set(
    ${out}
    TYPE INTERFACE_COMPILE_OPTIONS
    INTERFACE_INCLUDE_DIRECTORIES
    INTERFACE_LINK_DIRECTORIES
    INTERFACE_LINK_LIBRARIES
    INTERFACE_LINK_LIBRARIES_DIRECT
    INTERFACE_LINK_LIBRARIES_DIRECT_EXCLUDE
    INTERFACE_LINK_OPTIONS
    INTERFACE_SOURCES
    PARENT_SCOPE
  )
endfunction()

# Records the imported targets that `folder` made, as far as the current folder can see them.
function(_cudaguard_add_imported_of folder)
  get_directory_property(targets DIRECTORY "${folder}" IMPORTED_TARGETS)
  if(NOT targets)
    return()
  endif()
  set(configurations ${CMAKE_BUILD_TYPE} ${CMAKE_CONFIGURATION_TYPES})
  set(visible "")
  foreach(target IN LISTS targets)
    if(TARGET "${target}")
      get_property(home TARGET "${target}" PROPERTY SOURCE_DIR)
      if(home STREQUAL folder)
        list(APPEND visible "${target}")
        get_property(own TARGET "${target}" PROPERTY IMPORTED_CONFIGURATIONS)
        list(APPEND configurations ${own})
      endif()
    endif()
  endforeach()
  string(TOUPPER "${configurations}" configurations)
  list(REMOVE_DUPLICATES configurations)
  _cudaguard_interface_properties(names)
  list(APPEND names SOURCE_DIR IMPORTED_CONFIGURATIONS IMPORTED_GLOBAL)
  foreach(
    name
    IMPORTED_IMPLIB
    IMPORTED_LIBNAME
    IMPORTED_LINK_DEPENDENT_LIBRARIES
    IMPORTED_LINK_INTERFACE_LANGUAGES
    IMPORTED_LINK_INTERFACE_LIBRARIES
    IMPORTED_LOCATION
    MAP_IMPORTED_CONFIG
  )
    list(TRANSFORM configurations PREPEND "${name}_" OUTPUT_VARIABLE forms)
    list(APPEND names ${name} ${forms})
  endforeach()
  _cudaguard_define_table(
    imported
    [[get_property( OUT TARGET "${subject}" PROPERTY NAME)]]
    ${names}
  )
  foreach(target IN LISTS visible)
    _cudaguard_add_imported("${target}" "${target}")
  endforeach()
endfunction()

# Runs at the end of a subfolder that has called find_package().
function(_cudaguard_record_imported)
  _cudaguard_add_imported_of("${CMAKE_CURRENT_SOURCE_DIR}")
endfunction()

function(_cudaguard_define_project_tables)
  string(TOUPPER "${CMAKE_BUILD_TYPE};${CMAKE_CONFIGURATION_TYPES}" configurations)
  list(REMOVE_ITEM configurations "")
  list(REMOVE_DUPLICATES configurations)
  get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
  list(FILTER languages INCLUDE REGEX "^(C|CXX|CUDA)$")

  set(
    variables
    CMAKE_BUILD_TYPE
    CMAKE_CONFIGURATION_TYPES
    CMAKE_CUDA_RUNTIME_LIBRARY_DEFAULT
    CMAKE_CUDA_RUNTIME_LIBRARY_LINK_OPTIONS_SHARED
    CMAKE_CUDA_RUNTIME_LIBRARY_LINK_OPTIONS_STATIC
    CMAKE_CURRENT_BINARY_DIR
    CMAKE_PLATFORM_IMPLICIT_LINK_DIRECTORIES
    CMAKE_SKIP_INSTALL_RPATH
    CMAKE_SKIP_RPATH
    CMAKE_SYSROOT
    CMAKE_SYSROOT_LINK
    EXECUTABLE_OUTPUT_PATH
    LIBRARY_OUTPUT_PATH
  )
  set(flags CMAKE_EXE_LINKER_FLAGS CMAKE_MODULE_LINKER_FLAGS CMAKE_SHARED_LINKER_FLAGS)
  foreach(language IN LISTS languages)
    list(APPEND flags CMAKE_${language}_FLAGS)
    list(APPEND variables CMAKE_SHARED_LIBRARY_CREATE_${language}_FLAGS)
    list(APPEND variables CMAKE_SHARED_MODULE_CREATE_${language}_FLAGS)
    foreach(
      name
      COMPILER_EXTERNAL_TOOLCHAIN
      COMPILER_TARGET
      CREATE_SHARED_LIBRARY
      CREATE_SHARED_MODULE
      IMPLICIT_LINK_DIRECTORIES
      IMPLICIT_LINK_LIBRARIES
      LINK_EXECUTABLE
      LINK_FLAGS
      STANDARD_INCLUDE_DIRECTORIES
      STANDARD_LIBRARIES
      STANDARD_LINK_DIRECTORIES
    )
      list(APPEND variables CMAKE_${language}_${name})
    endforeach()
  endforeach()

  _cudaguard_interface_properties(properties)
  list(
    APPEND properties
    BUILD_RPATH
    BUILD_WITH_INSTALL_RPATH
    COMPILE_FLAGS
    COMPILE_OPTIONS
    CUDA_ARCHITECTURES
    CUDA_RUNTIME_LIBRARY
    INCLUDE_DIRECTORIES
    INSTALL_RPATH
    INSTALL_RPATH_USE_LINK_PATH
    LINKER_LANGUAGE
    LINKER_TYPE
    LINK_DIRECTORIES
    LINK_INTERFACE_LIBRARIES
    LINK_LIBRARIES
    LINK_OPTIONS
    LINK_SEARCH_START_STATIC
    LINK_WHAT_YOU_USE
    NO_SONAME
    PREFIX
    SKIP_BUILD_RPATH
    SOURCES
    SOURCE_DIR
    SOVERSION
    SUFFIX
    VERSION
  )
  foreach(suffix "" ${configurations})
    if(suffix)
      list(APPEND properties ${suffix}_POSTFIX)
      set(suffix _${suffix})
    endif()
    foreach(name IN LISTS flags)
      list(APPEND variables ${name}${suffix})
    endforeach()
    foreach(
      name
      LINK_FLAGS
      OUTPUT_NAME
      LIBRARY_OUTPUT_NAME
      LIBRARY_OUTPUT_DIRECTORY
      RUNTIME_OUTPUT_DIRECTORY
    )
      list(APPEND properties ${name}${suffix})
    endforeach()
  endforeach()

  _cudaguard_define_table(
    target
    [[get_property( OUT TARGET "${subject}" PROPERTY NAME)]]
    ${properties}
  )
  _cudaguard_define_table(
    alias
    [[get_property( OUT TARGET "${subject}" PROPERTY NAME)]]
    ALIASED_TARGET
  )
  _cudaguard_define_table(
    variables
    [[get_directory_property( OUT DIRECTORY "${subject}" DEFINITION NAME)]]
    ${variables}
  )
  _cudaguard_define_table(
    folder
    [[get_directory_property( OUT DIRECTORY "${subject}" NAME)]]
    IMPORTED_TARGETS
    PARENT_DIRECTORY
  )
  # The folder is the caller's. get_property() would create the source file.
  _cudaguard_define_table(
    source
    [[get_source_file_property( OUT "${subject}" DIRECTORY "${folder}" NAME)]]
    COMPILE_FLAGS
    COMPILE_OPTIONS
    HEADER_FILE_ONLY
    INCLUDE_DIRECTORIES
    LANGUAGE
  )
endfunction()

# CMake takes a question about a path as word of where a relative source lies.
# So one that does not exist yet is left alone, and gets no row.
function(_cudaguard_add_sources_of folder sources)
  get_directory_property(binary DIRECTORY "${folder}" BINARY_DIR)
  list(REMOVE_DUPLICATES sources)
  list(FILTER sources EXCLUDE REGEX "[<>]|^$")
  foreach(source IN LISTS sources)
    if(IS_ABSOLUTE "${source}")
      _cudaguard_add_source("${folder}//${source}" "${source}")
    elseif(EXISTS "${folder}/${source}")
      _cudaguard_add_source("${folder}//${source}" "${folder}/${source}")
    elseif(EXISTS "${binary}/${source}")
      _cudaguard_add_source("${folder}//${source}" "${binary}/${source}")
    endif()
  endforeach()
endfunction()

# All that decides the project's compiles and links, as far as it can be read.
function(_cudaguard_write_declarations path)
  _cudaguard_define_project_tables()
  set(all_targets "")
  _cudaguard_folders("${CMAKE_SOURCE_DIR}" folders)
  foreach(folder IN LISTS folders)
    _cudaguard_add_folder("${folder}" "${folder}")
    _cudaguard_add_imported_of("${folder}")
    get_directory_property(targets DIRECTORY "${folder}" BUILDSYSTEM_TARGETS)
    if(targets OR folder STREQUAL CMAKE_SOURCE_DIR)
      _cudaguard_add_variables("${folder}" "${folder}")
    endif()
    list(APPEND all_targets ${targets})
    set(sources "")
    foreach(target IN LISTS targets)
      get_property(type TARGET "${target}" PROPERTY TYPE)
      if(NOT type STREQUAL "UTILITY")
        _cudaguard_add_target("${target}" "${target}")
        get_property(own TARGET "${target}" PROPERTY SOURCES)
        string(APPEND sources ";${own}")
      endif()
    endforeach()
    _cudaguard_add_sources_of("${folder}" "${sources}")
  endforeach()

  # Aliases cannot be listed, so each word that may be one is asked.
  get_property(rows GLOBAL PROPERTY _CUDAGUARD_ROWS)
  string(REGEX MATCHALL "[A-Za-z0-9_.+-]+(::[A-Za-z0-9_.+-]+)*" words "${rows}")
  list(REMOVE_DUPLICATES words)
  list(REMOVE_ITEM words "" ${all_targets})
  foreach(word IN LISTS words)
    if(TARGET "${word}")
      _cudaguard_add_alias("${word}" "${word}")
    endif()
  endforeach()
  get_property(rows GLOBAL PROPERTY _CUDAGUARD_ROWS)
  file(WRITE "${path}" "${rows}")
endfunction()

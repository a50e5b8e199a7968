"""Which CMake code may not be run a second time."""

import pytest

from cudaguard_build.builds.cmake.unsafe_steps import unsafe_step
from cudaguard_build.cmake_files.build_dir import BuildDir, Entry
from cudaguard_build.cmake_files.module_dump import ModuleDump

UNSAFE = [
    'file(APPEND main.c "x")',
    'FILE (\n  APPEND ${f} "a ) b")',
    "file(RENAME a b)",
    'file(READ "${f}" text)\nstring(REPLACE a ab text "${text}")\nfile(WRITE ${f} "${text}")',
    'file(READ main.c text)\nfile(WRITE ${CMAKE_CURRENT_SOURCE_DIR}/main.c "x${text}")',
    'set(f src/main.c)\nfile(READ ${f} text)\nfile(CONFIGURE OUTPUT /top/src/main.c CONTENT "x${text}")',
    'file(READ main.c text)\nfile(WRITE new "x${text}")\nconfigure_file(new ${here}/main.c COPYONLY)',
    'execute_process(COMMAND sed s/a/ab/ main.c OUTPUT_VARIABLE text)\nfile(WRITE main.c "${text}")',
    "cmake_language(DEFER CALL file APPEND main.c x)",
    r'cmake_language(EVAL CODE "file(APPEND main.c \"x\")")',
    "file(${mode} main.c x)",
    "execute_process(COMMAND patch -p1 -i fix.diff OUTPUT_VARIABLE said)",
    "execute_process(COMMAND ${GIT_EXECUTABLE} -C dep apply fix.diff OUTPUT_VARIABLE said)",
    "execute_process(COMMAND sed -E -i s/a/ab/ main.c ERROR_VARIABLE said)",
    'execute_process(COMMAND sh -c "echo x >> main.c" OUTPUT_VARIABLE said)',
    "execute_process(COMMAND ${Python_EXECUTABLE} rewrite.py RESULT_VARIABLE status)",
    "execute_process(COMMAND ${CMAKE_COMMAND} -E touch a COMMAND ./anything)",
    "FetchContent_Declare(dep URL x PATCH_COMMAND git apply fix.diff)",
]
SAFE = [
    'configure_file(a.in a.h)\nfile(WRITE main.c "file(APPEND x y)")',
    '# file(APPEND main.c "x")\n#[=[\nfile(APPEND main.c "x")\n]=]\nfile(GLOB all *.c)',
    'file(READ version.txt text)\nfile(WRITE version.h "${text}")',
    "execute_process(COMMAND ${GIT_EXECUTABLE} rev-parse HEAD OUTPUT_VARIABLE id WORKING_DIRECTORY patches)",
    'execute_process(COMMAND python -c "import dispatch" OUTPUT_VARIABLE VERSION_PATCH)',
    "execute_process(COMMAND ${GIT_EXECUTABLE} submodule update --init)",
    "execute_process(COMMAND ${CMAKE_COMMAND} -E make_directory out)",
    "execute_process(COMMAND ${PYTHON} -m cudaguard_build link-toolkit cuda COMMAND_ERROR_IS_FATAL ANY)",
    'execute_process(COMMAND "${MY_7Z}" e -y installer.exe RESULT_VARIABLE status)',
    'execute_process(COMMAND ${PYTHON} -c "import sys; sys.exit(sys.maxsize > 1)" RESULT_VARIABLE is_wide)',
    "configure_file(a.h a.h)\nconfigure_file(b.h ${output}/b.h COPYONLY)",
    'set(out ${CMAKE_BINARY_DIR}/k.h)\nfile(READ k.h text)\nfile(WRITE ${out} "${text}")',
    "ExternalProject_Add(dep URL x PATCH_COMMAND git apply fix.diff)",  # which runs in the build
]


@pytest.mark.parametrize("code", UNSAFE + SAFE)
def test_a_step_in_an_included_file(tmp_path, code):
    (tmp_path / "steps.cmake").write_text(code)
    folder = BuildDir(f"{tmp_path}/build", {"CMAKE_HOME_DIRECTORY": Entry("INTERNAL", str(tmp_path))})
    declared = ModuleDump(list_files=[f"{tmp_path}/steps.cmake"], is_armed_first=True)
    assert bool(unsafe_step(folder, declared)) == (code in UNSAFE)

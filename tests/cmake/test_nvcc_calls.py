"""nvcc outside CMake's CUDA language. Each unguarded build really fails, and the pasted fix cures it."""

import shutil

import pytest
from support import parts
from support.project import rewrite
from support.sandbox import findings
from support.world import script

FIND_CUDA = "find_package(CUDA REQUIRED)\n{}\ncuda_add_executable(app main.cpp k.cu)\n"
GENCODE = """
set(GPU_ARCHS "61;86" CACHE STRING "")
foreach(arch ${GPU_ARCHS})
  list(APPEND CUDA_NVCC_FLAGS -gencode=arch=compute_${arch},code=sm_${arch})
endforeach()
"""
CUSTOM = """
find_program(NVCC nvcc)
add_custom_command(OUTPUT k.fatbin COMMAND ${NVCC} -fatbin ${CUDA_NVCC_FLAGS} ${CMAKE_SOURCE_DIR}/k.cu)
add_executable(app main.cpp k.fatbin)
"""
LAUNCHER = """
set_property(GLOBAL PROPERTY RULE_LAUNCH_COMPILE ${CMAKE_SOURCE_DIR}/launch)
set_property(GLOBAL PROPERTY RULE_LAUNCH_LINK ${CMAKE_SOURCE_DIR}/launch)
add_executable(app main.cpp)
target_compile_definitions(app PRIVATE FOR_THE_GPU)
target_compile_options(app PRIVATE ${CUDA_NVCC_FLAGS})
target_link_options(app PRIVATE -DFOR_THE_GPU)
target_link_libraries(app cuda)
"""
# As Kokkos's: only a command with the define goes to nvcc, whose own -L has the driver's stub.
LAUNCH = """case "$*" in *FOR_THE_GPU*) shift;; *) exec "$@";; esac
case " $* " in *" -c "*) set -- -x cu "$@";; esac
exec nvcc -forward-unknown-to-host-compiler -ccbin "${NVCC_WRAPPER_DEFAULT_COMPILER:-g++}" "$@"
"""
ROUTES = {
    "FindCUDA": FIND_CUDA.format(GENCODE),
    "a custom command": GENCODE + CUSTOM,
    "a launcher": GENCODE + LAUNCHER,
}
EACH_ROUTE = pytest.mark.parametrize("route", ROUTES)


@pytest.fixture
def build(healthy, toolkit):
    healthy.defines = {}
    healthy.sandbox.put_first("PATH", toolkit / "bin")
    script(healthy.source / "launch", LAUNCH)
    return healthy


def stopped_for(build, code):
    """Returns the message and the log of the unguarded build."""
    message = build.stopped()
    assert [each[:2] for each in findings(build.report)] == [("error", code)], message
    guarded, build.folder = build.folder, build.sandbox.home / "unguarded"
    failed = build.configure(guard=False)
    failed = failed if failed.returncode else build.build()
    build.folder = guarded
    assert failed.returncode
    return message, failed.stdout + failed.stderr


def mended(build):
    fix = build.report["fix"]
    build.sandbox.paste(fix)
    assert (findings(build.report), build.report["outcome"]) == ([], "passed")
    built = build.build()
    assert built.returncode == 0, built.stdout + built.stderr
    return fix


@pytest.mark.parametrize(
    ("route", "generator"),
    [("FindCUDA", "Unix Makefiles"), ("a custom command", "Ninja"), ("a launcher", "Ninja")],
)
def test_a_dropped_architecture_is_fixed_through_the_projects_variable(build, route, generator):
    rewrite(build, ROUTES[route])
    build.generator = generator
    message, log = stopped_for(build, "arch-unsupported")
    assert "GPU_ARCHS" in message and "Unsupported gpu architecture" in log
    fix = mended(build)
    assert (fix["defines"], fix["verified"][0]) == ({"GPU_ARCHS": "86"}, "compile")
    again = build.sandbox.probe("--build-dir", build.folder, "--required", "--target-arch", "86")
    assert (findings(again), again["checked"][:2]) == ([], ["compile", "link"])


@EACH_ROUTE
def test_a_toolkit_that_builds_them_all_comes_first(build, route):
    conda = parts.conda_toolkit()
    rewrite(build, ROUTES[route])
    build.sandbox.env["CONDA_PREFIX"] = str(conda)
    stopped_for(build, "arch-unsupported")
    root = build.sandbox.home / "data/cudaguard/cuda-12.9" if route == "FindCUDA" else conda
    assert f"use {root}/bin/nvcc" in mended(build)["summary"]


@pytest.mark.parametrize(("given", "code"), [("root", "toolkit-incomplete"), ("PATH", "nvcc-absent")])
def test_find_cuda_cannot_use_condas_layout(build, given, code):
    conda = parts.conda_toolkit()
    rewrite(build, FIND_CUDA.format(""))
    if given == "root":
        build.defines = {"CUDA_TOOLKIT_ROOT_DIR": conda}
    else:
        build.sandbox.put_first("PATH", conda / "bin")
    stopped_for(build, code)
    assert "link-toolkit" in mended(build)["shell"]


def test_find_cuda_works_with_conda_once_cicc_is_on_the_path(build):
    for folder in "bin", "nvvm/bin":
        build.sandbox.put_first("PATH", parts.conda_toolkit() / folder)
    rewrite(build, FIND_CUDA.format(""))
    assert build.configure().returncode == 0
    build.works()


@pytest.mark.parametrize(
    ("lists", "given", "fixed"),
    [
        (
            'if(NOT CUDA_ARCH_LIST)\nset(CUDA_ARCH_LIST "6.1;7.5")\nendif()\n'
            "cuda_select_nvcc_arch_flags(CUDA_NVCC_FLAGS ${CUDA_ARCH_LIST})",
            {},
            {"CUDA_ARCH_LIST": "7.5;8.6"},
        ),
        ("", {"CUDA_NVCC_FLAGS": "-arch=sm_61"}, {"CUDA_NVCC_FLAGS": "-arch=sm_86"}),
        (
            "foreach(gpu VOLTA70 ARMV86 AMPERE86)\noption(My_ARCH_${gpu} '')\nendforeach()\n"
            "if(My_ARCH_VOLTA70)\nset(CUDA_NVCC_FLAGS -arch=sm_70)\n"
            "elseif(My_ARCH_AMPERE86)\nset(CUDA_NVCC_FLAGS -arch=sm_86)\nendif()",
            {"My_ARCH_VOLTA70": "ON"},
            {"My_ARCH_VOLTA70": "OFF", "My_ARCH_AMPERE86": "ON"},
        ),
        ("set(CUDA_NVCC_FLAGS -arch=sm_61)\nset(CUDA_ARCH 61 CACHE STRING '')", {}, None),
    ],
    ids=["not in the cache", "flags", "an option for each GPU", "a variable that does nothing"],
)
def test_the_ways_in_which_projects_take_architectures(build, lists, given, fixed):
    rewrite(build, FIND_CUDA.format(lists))
    build.defines = {**given, "CUDAGUARD_TARGET_ARCH": "86"}
    assert "error[arch-unsupported]" in build.stopped()
    if fixed:
        assert mended(build)["defines"] == fixed
    else:
        assert "--cuda 12.9" in build.report["fix"]["shell"]


def test_the_only_architecture_that_the_user_asks_for_is_not_replaced(build):
    rewrite(build, ROUTES["FindCUDA"])
    build.defines = {"GPU_ARCHS": "61"}
    message = build.stopped()
    assert "--cuda 12.9" in build.report["fix"]["shell"] and "GPU_ARCHS" not in build.report["fix"]["defines"]
    assert "use only supported" in message


@pytest.mark.parametrize("is_a_default", [True, False])
def test_architectures_that_a_project_sets_before_it_enables_cuda(build, is_a_default):
    line = 'set(CMAKE_CUDA_ARCHITECTURES "50;61;75;80")'
    line = f"if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)\n{line}\nendif()" if is_a_default else line
    rewrite(build, f"{line}\nenable_language(CUDA)\nadd_executable(app main.cpp k.cu)")
    stopped_for(build, "arch-unsupported")
    if is_a_default:
        assert mended(build)["defines"] == {"CMAKE_CUDA_ARCHITECTURES": "75;80"}
    else:  # only an older toolkit can build what the project insists on
        assert "--cuda 12.9" in build.report["fix"]["shell"]


def test_a_projects_own_variable_beside_the_cuda_language(build):
    own = (
        'set(COMPUTE_CAPABILITY "61;86" CACHE STRING "")\nset(CMAKE_CUDA_ARCHITECTURES ${COMPUTE_CAPABILITY})'
    )
    rewrite(build, f"enable_language(CUDA)\n{own}\nadd_executable(app main.cpp k.cu)")
    stopped_for(build, "arch-unsupported")
    assert mended(build)["defines"] == {"COMPUTE_CAPABILITY": "86"}


@pytest.mark.parametrize(
    ("lists", "variable"),
    [
        (ROUTES["FindCUDA"], "CUDA_HOST_COMPILER"),
        (FIND_CUDA.format("set(CUDA_HOST_COMPILER @)"), "CUDA_NVCC_FLAGS"),
        ("set(CUDA_NVCC_FLAGS -ccbin @)" + CUSTOM, "NVCC_APPEND_FLAGS"),
        (ROUTES["a launcher"], "NVCC_WRAPPER_DEFAULT_COMPILER"),
    ],
    ids=["FindCUDA", "FindCUDA, overwritten", "a custom command", "a launcher"],
)
def test_a_host_compiler_that_nvcc_refuses(build, lists, variable):
    too_new = script(build.sandbox.home / "new/g++", 'exec /usr/bin/g++ -U__GNUC__ -D__GNUC__=99 "$@"')
    rewrite(build, lists.replace("@", str(too_new)))
    build.defines = {"GPU_ARCHS": "86", "CUDA_HOST_COMPILER": too_new} if "GPU_ARCHS" in lists else {}
    if "WRAPPER" in variable:
        del build.defines["CUDA_HOST_COMPILER"]
        build.sandbox.env[variable] = str(too_new)
    assert "unsupported GNU version" in stopped_for(build, "host-compiler")[1]
    fix = mended(build)
    assert [*fix["defines"], *fix["env"]] == [variable]


def test_a_host_compiler_of_one_target(healthy):
    healthy.append("target_compile_options(kernels PRIVATE -ccbin=/nowhere/g++)")
    assert "/nowhere/g++" in stopped_for(healthy, "host-compiler")[0]


@pytest.mark.parametrize(
    ("place", "generator"), [("TARGET app POST_BUILD", "Ninja"), ("TARGET app PRE_LINK", "Unix Makefiles")]
)
def test_a_step_of_another_target_in_a_project_with_no_other_cuda(build, place, generator):
    step = f"add_custom_command({place} COMMAND nvcc -arch=sm_52 -ptx ${{CMAKE_SOURCE_DIR}}/k.cu)"
    rewrite(build, f"add_executable(app main.cpp)\n{step}")
    build.generator = generator
    stopped_for(build, "arch-unsupported")


@pytest.mark.parametrize("generator", ["Ninja"])
def test_a_custom_target_that_the_default_build_leaves_out(build, generator):
    target = "add_custom_target(old COMMAND nvcc -arch=sm_52 -ptx ${CMAKE_SOURCE_DIR}/k.cu)"
    rewrite(build, f"add_executable(app main.cpp)\n{target}")
    build.generator = generator
    assert build.configure().returncode == 0
    assert findings(build.report) == [("warning", "arch-unsupported", "compile")]
    build.works()


@pytest.mark.parametrize("hidden", ["", "-arch=sm_80"])
def test_a_wrapper_as_the_cxx_compiler(build, hidden):
    nvcc = "nvcc -forward-unknown-to-host-compiler"
    body = f'case " $* " in *" -c "*) exec {nvcc} {hidden} -x cu "$@";; esac\nexec {nvcc} "$@"'
    build.defines = {"CMAKE_CXX_COMPILER": script(build.sandbox.home / "bin/nvcc_wrapper", body)}
    rewrite(build, "add_executable(app main.cpp)")
    assert "load and install)" in build.configure("-DCUDAGUARD_REQUIRED=ON").stdout
    build.works()
    stopped = "error[arch-uncovered]" in build.reconfigure("-DCUDAGUARD_TARGET_ARCH=75").stderr
    assert stopped == bool(hidden)


@pytest.mark.parametrize("cmake", ["3.22"])
def test_find_cuda_finds_no_toolkit(healthy, toolkit, cmake):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    healthy.defines, healthy.sandbox.env["CUDA_HOME"] = {}, str(toolkit)
    rewrite(healthy, FIND_CUDA.format(""))
    assert "Specify CUDA_TOOLKIT_ROOT_DIR" in stopped_for(healthy, "nvcc-absent")[1]
    assert mended(healthy)["defines"] == {"CUDA_TOOLKIT_ROOT_DIR": str(toolkit)}


@pytest.mark.parametrize(("place", "refused"), [("the cache", "35"), ("a property", "120")])
def test_clang_as_the_cuda_compiler(build, place, refused):
    """The toolkit's ptxas has dropped the first, and clang 19 is older than the second."""
    parts.need("clang++-19")
    root = build.sandbox.home / "cuda"
    build.sandbox.ok(*parts.CUDAGUARD, "link-toolkit", root, "--nvcc", parts.conda_toolkit() / "bin/nvcc")
    (root / "include/curand_mtgp32_kernel.h").touch()  # clang includes it, and cuRAND is a large download
    build.sandbox.put_first("PATH", root / "bin")
    lists = "enable_language(CUDA)\nadd_library(k k.cu)\n"
    build.defines = {"CMAKE_CUDA_COMPILER": shutil.which("clang++-19"), "CMAKE_CUDA_ARCHITECTURES": "86"}
    if place == "the cache":
        build.defines["CMAKE_CUDA_ARCHITECTURES"] = f"{refused};86"
    else:
        lists += f'set(GPUS_ARCH "{refused};86" CACHE STRING "")\n'
        lists += "set_property(TARGET k PROPERTY CUDA_ARCHITECTURES ${GPUS_ARCH})"
    rewrite(build, lists)
    assert refused in stopped_for(build, "arch-unsupported")[0]
    mended(build)
    assert "compile" in build.report["checked"]

"""cuDNN, NCCL and the HPC SDK's cuBLAS: projects that do not find them, and copies for another CUDA major."""

import shutil
import sys

import pytest
from support import parts
from support.project import Project, rewrite
from support.sandbox import findings

# As LightGBM's: it wants an archive by default, and forgets a given library unless an option says otherwise.
FIND_NCCL = """
if(NOT USE_NCCL_LIB_PATH)
  unset(NCCL_LIBRARY CACHE)
endif()
if(BUILD_WITH_SHARED_NCCL)
  set(name nccl)
else()
  set(name nccl_static)
endif()
find_path(NCCL_INCLUDE_DIR nccl.h HINTS ${NCCL_ROOT}/include)
find_library(NCCL_LIBRARY ${name} HINTS ${NCCL_ROOT}/lib)
include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(Nccl DEFAULT_MSG NCCL_INCLUDE_DIR NCCL_LIBRARY)
"""
FIND_CUDNN = """
find_path(DNN_HEADERS cudnn.h)
find_library(DNN cudnn)
if(NOT DNN)
  if(CUDNN_FIND_REQUIRED)
    message(FATAL_ERROR "cuDNN was not found")
  endif()
endif()
"""
# Each is the project's CMake code, and a program that starts only if the library really loads.
NCCL = (
    "find_package(Nccl REQUIRED)\nuse(${NCCL_INCLUDE_DIR} ${NCCL_LIBRARY})",
    "#include <nccl.h>\nint main() { int version; return ncclGetVersion(&version); }",
)
CUDNN = (
    "find_package(CUDNN REQUIRED)\nuse(${DNN_HEADERS} ${DNN})",
    "#include <cudnn.h>\nint main() { return cudnnGetVersion() != CUDNN_VERSION; }",
)
START = """set(CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR})
find_package(CUDAToolkit REQUIRED)
add_executable(app main.cpp)
target_link_libraries(app CUDA::cudart)
macro(use headers library)
  target_include_directories(app PRIVATE ${headers})
  target_link_libraries(app ${library})
endmacro()
"""


def nccl13():
    return parts.site("nccl", "nvidia-nccl-cu13") / "nvidia/nccl"


def cudnn12():
    return parts.old_cudnn().parent


def needing(project, lists, program):
    rewrite(project, START + lists)
    files = {"main.cpp": program, "FindNccl.cmake": FIND_NCCL, "FindCUDNN.cmake": FIND_CUDNN}
    for name, text in files.items():
        (project.source / name).write_text(text)
    return project


def activate(sandbox, *wheels):
    """Put NVIDIA's wheels into an activated environment."""
    nvidia = sandbox.home / "env/lib/python3.11/site-packages/nvidia"
    nvidia.mkdir(parents=True)
    for wheel in wheels:
        (nvidia / wheel.name).symlink_to(wheel)
    sandbox.env["VIRTUAL_ENV"] = str(sandbox.home / "env")


@pytest.fixture
def with_cuda12(sandbox):
    return Project(sandbox, parts.conda_toolkit())


@pytest.mark.parametrize("cmake", ["4"])
def test_a_required_package_is_found_in_the_wheels(healthy, cmake):
    healthy.sandbox.put_first("PATH", parts.cmake(cmake))
    activate(healthy.sandbox, nccl13())
    assert "cannot find the installed NCCL" in needing(healthy, *NCCL).stopped()
    assert healthy.report["fix"]["verified"] == ["compile", "link", "load"]
    probed = healthy.sandbox.probe("--build-dir", healthy.folder)
    assert probed["fix"]["defines"] == healthy.report["fix"]["defines"]
    healthy.works_after_the_fix()


def test_a_module_that_reports_the_failure_itself(with_cuda12):
    activate(with_cuda12.sandbox, cudnn12())
    assert "cannot find the installed cuDNN" in needing(with_cuda12, *CUDNN).stopped()
    with_cuda12.works_after_the_fix()


def test_variables_left_notfound_take_the_copy_that_the_user_has_pointed_to(healthy):
    healthy.defines["NCCL_ROOT"] = nccl13()
    needing(healthy, NCCL[0].replace(" REQUIRED", ""), NCCL[1])
    assert "does not match versioned file names" in healthy.stopped()
    healthy.works_after_the_fix()


def test_an_optional_package_is_no_finding(healthy):
    activate(healthy.sandbox, nccl13())
    done = needing(healthy, "find_package(Nccl)\nfind_package(CUDNN)", "int main() {}").configure()
    assert done.returncode == 0 and not findings(healthy.report)


def test_a_copy_for_another_major_is_not_the_fix(healthy):
    activate(healthy.sandbox, cudnn12())
    said = needing(healthy, *CUDNN).stopped()
    assert "needs cuDNN for CUDA 13" in said and "libcudnn.so.9 (CUDA 12)" in said
    assert not healthy.report["fix"]


def test_the_install_command_leads_to_a_fix(healthy):
    healthy.sandbox.env["PATH"] = f"{healthy.sandbox.env['PATH']}:{sys.prefix}/bin"
    needing(healthy, *NCCL).stopped()
    (command,) = healthy.report["findings"][0]["alternatives"]
    healthy.sandbox.paste({"shell": command})
    healthy.stopped()
    healthy.works_after_the_fix()
    shutil.rmtree(healthy.sandbox.home / "data")


def test_a_fix_that_the_project_ignores_is_not_printed(healthy):
    activate(healthy.sandbox, nccl13())
    needing(healthy, *NCCL)
    (healthy.source / "FindNccl.cmake").write_text("unset(NCCL_LIBRARY CACHE)" + FIND_NCCL)
    assert "cannot find the installed NCCL" in healthy.stopped() and not healthy.report["fix"]


def test_a_fix_that_uncovers_another_failure_claims_nothing(healthy):
    activate(healthy.sandbox, nccl13())
    needing(healthy, f"{NCCL[0]}\nfind_package(Absent REQUIRED)", NCCL[1]).stopped()
    assert "NCCL_LIBRARY" in healthy.report["fix"]["defines"] and not healthy.report["fix"]["verified"]


def test_probe_explains_a_failure_that_the_module_cannot_see(healthy):
    activate(healthy.sandbox, nccl13())
    lists = "find_path(H nccl.h)\nfind_library(L nccl REQUIRED)\nuse(${H} ${L})"
    assert needing(healthy, lists, NCCL[1]).configure().returncode
    healthy.sandbox.paste(healthy.sandbox.probe("--build-dir", healthy.folder)["fix"])
    healthy.works()


def test_a_project_that_looks_before_it_has_a_toolkit(project):
    project.defines = {}
    needing(project, "", "")
    rewrite(project, "set(CMAKE_MODULE_PATH ${CMAKE_SOURCE_DIR})\nfind_package(Nccl REQUIRED)")
    assert "needs NCCL" in project.stopped()
    assert findings(project.report) == [("error", "toolkit-incomplete", "compile")]


@pytest.mark.parametrize("cmake", ["3.22", "3.25"])
def test_the_hpc_sdk(sandbox, cmake):
    sandbox.put_first("PATH", parts.cmake(cmake))
    sdk = sandbox.home / "hpc_sdk/Linux_x86_64/25.9"
    cuda = parts.link_toolkit(sdk / "cuda/13.0")
    for directory in "include", "lib64":
        (sdk / "math_libs/13.0" / directory).mkdir(parents=True)
        for file in (cuda / directory).glob("*blas*"):
            file.rename(sdk / "math_libs/13.0" / directory / file.name)
    (sdk / "comm_libs/13.0").mkdir(parents=True)
    (sdk / "comm_libs/13.0/nccl").symlink_to(nccl13())
    program = "#include <cublas_v2.h>\nint main() { int x; return cublasGetProperty(MAJOR_VERSION, &x); }"
    project = needing(Project(sandbox, cuda), "target_link_libraries(app CUDA::cublas)", program)
    del project.defines["CUDAToolkit_ROOT"]
    sandbox.put_first("PATH", cuda / "bin")
    assert "cannot find the installed libcublas.so" in project.stopped()
    project.works_after_the_fix()
    assert "comm_libs/13.0/nccl/lib/libnccl.so.2" in needing(project, *NCCL).stopped()


def test_a_build_with_nccl_for_a_newer_major(with_cuda12):
    with_cuda12.defines["CUDAGUARD_TARGET_DRIVER"] = "575.57.08"
    needing(with_cuda12, f"use({nccl13()}/include {nccl13()}/lib/libnccl.so.2)", NCCL[1])
    assert "libnccl.so.2 in app will see no GPU: CUDA 13 needs driver 580" in with_cuda12.stopped()
    assert with_cuda12.reconfigure("-DCUDAGUARD_TARGET_DRIVER=580.65.06").returncode == 0
    assert not findings(with_cuda12.report)


def test_a_program_with_nccl_under_a_real_driver_that_is_too_old(sandbox, world):
    sandbox.register(parts.real_driver("575.57.08"))
    sandbox.register(nccl13() / "lib")
    code = "int ncclCommInitAll(); int main() { void *all; return ncclCommInitAll(&all, 1, 0); }"
    program = world.compile("app", code, nccl13() / "lib/libnccl.so.2")
    failed = sandbox.run(program, env={"NCCL_DEBUG": "WARN"})
    assert "driver version is insufficient" in failed.stdout + failed.stderr
    assert findings(sandbox.probe(program)) == [("error", "driver-too-old", "run")]


def test_a_package_with_nccl_for_a_newer_major_is_a_warning(venv):
    cudart, nccl = parts.cudart12(4) / "lib", nccl13() / "lib"
    libraries = cudart / "libcudart.so.12", nccl / "libnccl.so.2"
    venv.extension("pkg._native", "", "-Wl,--no-as-needed", *libraries, f"-Wl,-rpath,{cudart}:{nccl}")
    venv.write("pkg/__init__.py", "from . import _native")
    venv.record("pkg", "1.0")
    probe = "--python", venv.python, "--target-driver"
    assert not findings(venv.sandbox.probe(*probe, "580.65.06"))
    report = venv.sandbox.probe(*probe, "575.57.08")
    assert findings(report) == [("warning", "driver-too-old", "run")]
    assert report["findings"][0]["libraries"] == ["libnccl.so.2"]


def test_cudnns_major_is_read_from_its_parts(sandbox):
    front = cudnn12() / "lib/libcudnn.so.9"
    assert not findings(sandbox.probe(front, "--target-driver", "525.60.13"))
    (finding,) = sandbox.probe(front, "--target-driver", "520.61.05")["findings"]
    assert finding["message"].startswith("libcudnn.so.9 will see no GPU: CUDA 12 needs driver 525")


def modules(sandbox, files):
    for name, text in files.items():
        (sandbox.home / "modules" / name).parent.mkdir(parents=True, exist_ok=True)
        (sandbox.home / "modules" / name).write_text(text)
    sandbox.env["MODULEPATH"] = str(sandbox.home / "modules")


def test_a_module_with_nccl_for_this_major(healthy):
    lua = f'local root = "{nccl13().parent}"\nprepend_path("CPATH", pathJoin(root, "nc" .. "cl", "include"))'
    modules(healthy.sandbox, {"NCCL/2.30.lua": lua, "NCCL/9.lua": 'prepend_path("CPATH", "/gone/include")'})
    needing(healthy, *NCCL).stopped()
    assert healthy.report["findings"][0]["alternatives"] == ["module load NCCL/2.30"]
    assert healthy.report["fix"]["defines"]["NCCL_INCLUDE_DIR"] == f"{nccl13()}/include"


def test_the_newest_module_with_an_nvcc(project, toolkit):
    tcl = "#%Module1.0\nset root {}\nprepend-path PATH ${{root}}/bin\nexec touch ran\n".format
    files = {"cuda/9": tcl("/gone"), "cuda/12.9": tcl(parts.conda_toolkit()), "cuda/13.0": tcl(toolkit)}
    modules(project.sandbox, files)
    project.defines = {}
    project.stopped()
    assert project.report["findings"][0]["alternatives"][0] == "module load cuda/13.0"
    assert not list(project.sandbox.home.rglob("ran"))

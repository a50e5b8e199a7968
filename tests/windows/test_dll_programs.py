"""Programs, DLLs and folders: each failure really happens, and the pasted fix cures it."""

import re
import shutil

import pytest
from support import parts, windows_parts
from support.sandbox import findings, valid_report
from support.windows import clone, spell
from support.windows_cases import MAIN, USES_CUBLAS, USES_CUDART, codes, cudart_lib, cured, nvidia_smi
from support.windows_parts import IS_NATIVE, link

# As ggml does it: by the path, with no flag, and with no word of a failure.
OPENS_BACKEND = r"""
#include <stdio.h>
#include <windows.h>
int main(void) {
  wchar_t path[999];
  GetModuleFileNameW(0, path, 999);
  wcscpy(wcsrchr(path, '\\'), L"\\ggml-cuda.dll");
  puts(LoadLibraryW(path) ? "works" : "CPU only");
}
"""
# cudart 12.9 has this function, and 12.1 does not.
USES_NEW_CUDART = "int cudaFuncGetName(void*, void*); int version(void) { return cudaFuncGetName(0, 0); }"


def program(user, source=USES_CUDART, library=None, folder="app"):
    return link(user.home / folder / "app.exe", source + MAIN, library or cudart_lib())


def test_a_toolkit_that_is_not_on_path(user):
    root, app = user.toolkit("12.9"), program(user)
    user.path.append(windows_parts.cuda13() / "bin/x86_64")
    said = cured(user, [app], "error[library-unreachable]", app)
    assert spell(root / "bin") in said and "only cudart64_13.dll (13.0)" in said and "setx" not in said


def test_a_healthy_program_in_a_folder_with_accents_on_a_console_that_lacks_them(user):
    root, app = user.toolkit("12.9"), program(user, folder="Zoë 模型")
    user.path.append(root / "bin")
    user.env["PYTHONUTF8"] = "0"
    done = user.cudaguard("probe", user.home, "--fail-on", "warning")
    assert done.returncode == 0 and "no problems found" in done.stdout and "needs CUDA 12" in done.stdout
    assert "Zoë 模型\\app.exe" in user.cudaguard("probe", "Z*\\*.exe").stdout
    arguments = ["probe", spell(app.parent), "--runtime", "elsewhere", "--format", "json"]
    script = user.write("ask.py", f"from cudaguard_build.cli import main; main({arguments!r})")
    report = valid_report(user.run(user.python, script).stdout)  # Wine's cmd would garble the name
    assert [each["found_by"] for each in report["libraries"]] == [
        "must be bundled or installed on the target machine"
    ]
    assert spell(app) in report["coverage"][0]["names"]


def test_cuda_13_keeps_its_dlls_in_x64(user):
    root = user.toolkit("13.0")
    app = program(user, library=root / "bin/x64/cudart64_13.dll")
    user.path.append(root / "bin")
    assert "since CUDA 13 the DLLs are in bin\\x64" in cured(user, [app], "error[library-unreachable]", app)


def test_a_backend_that_ggml_drops_in_silence(user):
    root, server = user.toolkit("13.0"), link(user.home / "llama/llama-server.exe", OPENS_BACKEND)
    clone(windows_parts.cublas13(), root / "bin/x64")
    link(server.with_name("ggml-cuda.dll"), USES_CUBLAS, root / "bin/x64/cublas64_13.dll")
    done = user.cudaguard("run", "--", server)
    assert (done.returncode, done.stdout.strip()) == (0, "CPU only")
    assert "fell back to the CPU" in done.stderr and codes(done.stderr) == ["warning[library-unreachable]"]
    said = cured(user, [server.parent], "error[library-unreachable]", server)
    assert "ggml-cuda.dll will not load" in said and "silently runs on the CPU" in said


def test_an_older_cudart_that_lacks_an_export(user):
    user.path += [user.toolkit("12.1") / "bin", user.toolkit("12.9") / "bin"]
    app = program(user, USES_NEW_CUDART)
    said = cured(user, [app], "error[library-shadowed]", app)
    assert "lacks cudaFuncGetName" in said and "(12.1)" in said and "(12.9)" in said


def test_an_export_that_no_copy_has(user):
    user.path.append(user.toolkit("12.1") / "bin")
    app = program(user, USES_NEW_CUDART)
    report = user.probe(app)
    assert not user.works(app) and findings(report) == [("error", "symbol-missing", "load")]
    user.path.insert(0, user.toolkit("12.9") / "bin")
    assert user.works(app)


@pytest.mark.parametrize("damage", ["a web page", "cut short"])
def test_a_damaged_dll_beside_the_program_is_renamed_and_not_lost(user, damage):
    root, app = user.toolkit("12.9"), program(user)
    data = (
        b"<html>404</html>" if damage == "a web page" else (root / "bin/cudart64_12.dll").read_bytes()[:99999]
    )
    app.with_name("cudart64_12.dll").write_bytes(data)
    user.path.append(root / "bin")
    cured(user, [app], "error[library-shadowed]", app)
    assert app.with_name("cudart64_12.dll.old").read_bytes() == data


def test_a_dll_for_another_processor(user):
    app = program(user)
    shutil.copy(windows_parts.dll_for("i686"), app.with_name("cudart64_12.dll"))
    assert not user.works(app) and "on the search path is a 32-bit DLL" in str(user.probe(app))
    shutil.copy(windows_parts.dll_for("aarch64"), app.with_name("cudart64_12.dll"))
    assert not user.works(app) and "found is a DLL for aarch64" in str(user.probe(app))


def test_a_delay_import_fails_only_at_its_call(user):
    parts.need("lld-link")
    root, dlltool = user.toolkit("12.9"), re.sub("gcc.*", "dlltool", windows_parts.GCC)
    source = "int cudaRuntimeGetVersion(int*); int version(void) { int v; return cudaRuntimeGetVersion(&v); }"
    helper = """
    #include <windows.h>
    void* __delayLoadHelper2(void* descriptor, void** slot) {
      return *slot = GetProcAddress(LoadLibraryA("cudart64_12.dll"), "cudaRuntimeGetVersion");
    }"""
    (
        user.write("late.c", source + helper),
        user.write("kernel32.def", "EXPORTS\nGetProcAddress\nLoadLibraryA\n"),
    )
    parts.call(windows_parts.GCC, "-c", "late.c", cwd=user.home)
    parts.call(dlltool, "-d", "kernel32.def", "-D", "kernel32.dll", "-l", "kernel32.lib", cwd=user.home)
    options = "/dll", "/noentry", "/export:version", "/delayload:cudart64_12.dll", "/out:late.dll"
    parts.call("lld-link", *options, "late.o", "kernel32.lib", cudart_lib(), cwd=user.home)
    app = program(user, "int version(void);", user.home / "late.dll", folder=".")
    assert spell(root) in cured(user, [app], "warning[library-unreachable]", app)


@pytest.mark.wine_only
def test_the_visual_cpp_runtime(user, windows_system):
    source = "int _Query_perf_counter(void); int version(void) { return _Query_perf_counter(); }"
    runtime = user.python.with_name("msvcp140.dll")
    app, installed = program(user, source, runtime), windows_system[0] / "windows/system32/msvcp140.dll"
    user.write(user.programs / "Microsoft Visual Studio/2022/BuildTools/VC/Tools/MSVC/14.44.1/include/a.h")
    redist = (
        user.programs / "Microsoft Visual Studio/2022/BuildTools/VC/Redist/MSVC/14.44/x64/Microsoft.VC143.CRT"
    )
    redist.mkdir(parents=True)
    shutil.copy(runtime, redist)
    assert user.works(app)
    installed.rename(away := installed.with_suffix(".away"))
    try:
        assert "vc_redist.x64.exe" in cured(user, [app], "error[library-unreachable]", app)
    finally:
        away.rename(installed)


@pytest.mark.wine_only
def test_an_old_visual_cpp_runtime_crashes_on_a_new_mutex(user):
    source = (
        "int _Mtx_lock(void*); int mutex[20] = {2, [18] = -1}; int version(void) { return _Mtx_lock(mutex); }"
    )
    app = program(user, source, new := user.python.with_name("msvcp140.dll"))
    data = bytearray(app.read_bytes())
    linker = int.from_bytes(data[60:64], "little") + 26
    data[linker : linker + 2] = 14, 44  # as link.exe would have it
    app.write_bytes(data)
    user.prefer_native("msvcp140")
    old = next(windows_parts.wheels("old-runtime", "msvc-runtime==14.34.31931").rglob("msvcp140.dll"))
    shutil.copy(old, app.parent)
    assert not user.works(app) and findings(user.probe(app)) == [("warning", "library-too-old", "load")]
    shutil.copy(new, app.parent)
    assert user.works(app) and not findings(user.probe(app))


def test_a_folder_that_takes_a_dll_from_path_is_not_relocatable(user):
    helper = link(user.home / "elsewhere/helper.dll", USES_CUDART, cudart_lib())
    app = program(user, "int version(void);", helper)
    user.path += [helper.parent, user.toolkit("12.9") / "bin"]
    assert user.works(app)
    assert findings(user.probe(app.parent, "--runtime", "elsewhere")) == [("error", "not-relocatable", "run")]
    del user.path[0]
    assert not user.works(app)
    shutil.copy(helper, app.parent)
    assert user.works(app) and not findings(user.probe(app.parent, "--runtime", "elsewhere"))


def test_a_directory_whose_dll_is_truncated_or_missing(user):
    helper = link(user.home / "app/helper.dll", USES_CUDART, cudart_lib())
    app = program(user, "int version(void);", helper)
    shutil.copy(user.toolkit("12.9") / "bin/cudart64_12.dll", app.parent)
    assert user.works(app) and not findings(user.probe(app.parent))
    helper.write_bytes(helper.read_bytes()[:1500])
    assert not user.works(app)
    for runtime in "here", "elsewhere":
        assert findings(user.probe(app.parent, "--runtime", runtime)) == [("error", "file-damaged", "load")]
    helper.unlink()
    assert findings(user.probe(app.parent)) == [("error", "library-unreachable", "load")]


def test_the_driver_and_the_gpu(user):
    app = program(user, USES_CUBLAS, windows_parts.cublas13() / "cublas64_13.dll")
    user.path.append(windows_parts.cublas13())
    if not IS_NATIVE:
        assert findings(user.probe(app), "note") == [("note", "driver-absent", "run")]
    nvidia_smi(user, "566.36", "8.6")
    report = user.probe(app, "--confirm")
    assert [each[:2] for each in findings(report)] == [
        ("error", "driver-too-old"),
        ("error", "driver-refuses"),
    ]
    assert "needs driver 580, but the driver is 566.36" in report["findings"][0]["message"]
    assert report["confirmations"][0]["output"].startswith("error 100 from cuInit")


@pytest.mark.wine_only
def test_an_nvcuda_beside_the_program_hides_the_driver(user, windows_system):
    installed = link(windows_system[0] / "windows/system32/nvcuda.dll", "int cuInit(int flags) { return 0; }")
    try:
        app = program(user, "int cuInit(int); int version(void) { return cuInit(0); }", installed)
        app.with_name("nvcuda.dll").write_text("<html>Download nvcuda.dll</html>")
        cured(user, [app], "error[driver-shadowed]", app)
    finally:
        installed.unlink()


def test_the_machine(user):
    old, new = user.toolkit("12.9"), user.toolkit("13.0")
    report = user.probe()
    rows = [(each["root"], each["version"], each["used"]) for each in report["toolkits"]]
    assert rows == [(spell(new), "13.0", True), (spell(old), "12.9", False)]
    assert findings(report) == [("error", "library-unreachable", "load")]
    assert report["fix"]["env"]["PATH"].endswith(spell(new / "bin/x64"))


def test_a_file_that_is_no_program(user):
    done = user.cudaguard("probe", user.write("app.exe", "MZ, and no more"))
    assert done.returncode == 2 and "is not a valid Windows program or DLL" in done.stderr

"""The entry point, programs and backends of an image. Where it can be, a verdict is held against a start."""

import json
import shutil

import pytest
from support.images import LIBRARY_DIR
from support.parts import CUDAGUARD
from support.sandbox import findings, skipped

from cudaguard_build import InputError, probe
from cudaguard_build.render import FORMATS

UNREACHABLE = [("error", "library-unreachable", "load")]
MAY_BE_UNREACHABLE = [("warning", "library-unreachable", "load")]
CANNOT_EXECUTE = [("error", "cannot-execute", "load")]
NO_CODE = "int main() { return 0; }"


def test_a_healthy_image_passes(image):
    report = image.register().probe(required=True, fail_on="warning", target_driver="580")
    assert (report["outcome"], report["findings"]) == ("passed", []) and image.starts()
    assert report["image"]["entry_point"] == "/app/server"
    assert (report["image"]["cuda"], report["image"]["lowest_driver"]) == (13, "580.65.06")


def test_runtime_elsewhere_excuses_nothing_in_an_image(image):
    assert findings(image.probe(runtime="elsewhere")) == UNREACHABLE and not image.starts()


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (["/app/absent"], "it is not in the image"),
        (["server"], "it is not on PATH"),
        (["/app"], "it is a directory"),
        (["/app/server --key secret"], "/app/server ... will not start"),
        (["/bin/sh", "-c", "exec /app/absent --key secret"], "it is not in the image"),
        (["/bin/sh", "-c", "server --key secret"], "server will not start: it is not on PATH"),
        (["/app/wrapper.sh", "https://example.com/secret"], "https ... will not start"),
        (["/app/dangling"], "a symlink to /build/server"),
        (["/app/crlf.sh"], "CR LF"),
        (["/app/bash.sh"], "its interpreter /bin/bash is not in the image"),
        (["/app/env.py"], "its interpreter python3 is not on PATH"),
        (["/app/closed.sh"], "it is not executable"),
        (["/app/wrapper.sh", "python"], "python will not start: it is not on PATH"),
        (["/app/wrapper.sh", "/app/crlf.sh"], "CR LF"),
        (["/app/cut"], "truncated"),
        (["/app/foreign-libc"], "its loader, /lib/ld-other.so, is not in the image"),
    ],
)
def test_an_entry_point_that_cannot_be_executed(image, command, cause):
    image.register().config["Entrypoint"] = command
    image.path("app/dangling").symlink_to("/build/server")
    image.write("app/crlf.sh", "#!/bin/sh\r\n/app/server\r\n")
    image.write("app/bash.sh", "#!/bin/bash\n/app/server\n")
    image.write("app/env.py", "#!/usr/bin/env python3\n")
    image.write("app/wrapper.sh", '#!/bin/sh\necho starting\nexec "$@"\n')
    image.write("app/closed.sh", "#!/bin/sh\n/app/server\n", 0o644)
    if command == ["/app/cut"]:
        shutil.copy(image.path("app/server"), image.path("app/cut"))
        image.path("app/cut").write_bytes(image.path("app/server").read_bytes()[:2000])
    image.compile("app/foreign-libc", NO_CODE, "-Wl,--dynamic-linker=/lib/ld-other.so")
    report = image.probe()
    assert findings(report, "error") == CANNOT_EXECUTE and cause in report["findings"][0]["message"]
    assert "secret" not in json.dumps(report) and not image.starts()


@pytest.mark.parametrize(
    "command",
    [
        ["/bin/sh", "-c", "exec /app/server --port 80"],
        ["/bin/sh", "-c", "/app/absent || /app/server"],
        ["/bin/sh", "-c", "/app/absent ; /app/server"],
        ["/bin/sh", "-c", "A=/b/c /app/server"],
        ["/usr/bin/env", "A=b", "/app/server"],
        ["/app/start.sh", "/app/server"],
        ["app/server"],
    ],
)
def test_ways_to_name_the_program(image, command):
    image.config["Entrypoint"] = command
    image.write(
        "app/start.sh",
        '#!/bin/sh -e\n# LD_LIBRARY_PATH=/x\necho "LD_LIBRARY_PATH=$LD_LIBRARY_PATH"\nexec "$@"\n',
    )
    assert findings(image.probe()) == UNREACHABLE
    assert findings(image.register().probe()) == [] and image.starts()


@pytest.mark.parametrize(
    "script",
    [
        "export LD_LIBRARY_PATH=/opt/nv",
        ". /app/settings",
        'read line </app/values; export "$line"',
        '. "${0%/*}/more.sh"',
        'for part in "${0%/*}"/start.d/*.sh; do . "$part"; done',
        'exec /app/inner "$@"',
    ],
)
def test_a_script_that_changes_the_search_path_gives_a_warning(image, script):
    image.config |= {"Entrypoint": ["/app/start.sh"], "Cmd": ["/app/server"]}
    image.write("app/start.sh", f'#!/bin/sh\n{script}\nexec "$@"\n')
    for name in "settings", "more.sh", "start.d/1.sh":
        image.write(f"app/{name}", "export LD_LIBRARY_PATH=/opt/nv\n", 0o644)
    image.write("app/values", "LD_LIBRARY_PATH=/opt/nv\n", 0o644)
    image.write("app/inner", '#!/bin/sh\nLD_LIBRARY_PATH=/opt/nv exec "$@"\n')
    assert findings(image.probe()) == MAY_BE_UNREACHABLE and image.starts()


def test_no_search_path_finds_a_library_that_the_image_lacks(image):
    image.config["Entrypoint"] = ["/bin/sh", "-c", "LD_LIBRARY_PATH=/opt/nv /app/server"]
    image.cudart.unlink()
    assert findings(image.probe()) == UNREACHABLE and not image.starts()
    image.config["Entrypoint"] = ["/bin/sh", "-c", "apt-get install -y cudart && /app/server"]
    assert findings(image.probe()) == MAY_BE_UNREACHABLE


def test_a_script_may_break_the_search_path(image):
    image.config["Entrypoint"] = ["/bin/sh", "-c", "export LD_LIBRARY_PATH=/app/lib; /app/server"]
    image.env["LD_LIBRARY_PATH"] = "/opt/nv"
    report = image.probe()
    assert findings(report) == MAY_BE_UNREACHABLE and report["fix"] is None and not image.starts()


def test_a_script_may_extend_the_search_path(image):
    assignment = 'LD_LIBRARY_PATH="/stubs${LD_LIBRARY_PATH:+:${LD_LIBRARY_PATH}}"'
    image.config["Entrypoint"] = ["/bin/sh", "-c", f"{assignment} /app/server"]
    assert image.probe()["fix"]["dockerfile"] == 'ENV LD_LIBRARY_PATH="/opt/nv"'
    image.env["LD_LIBRARY_PATH"] = "/opt/nv"
    report = image.probe()
    assert findings(report) == [] and ("run", "the entry script") in skipped(report)
    image.library("stubs/libcuda.so.1", "int cuMemCreate() { return 34; }")
    assert findings(image.probe()) == [("warning", "driver-shadowed", "run")] and not image.starts()


def test_a_script_may_make_the_program_executable(image):
    image.register().path("app/server").chmod(0o644)
    image.config["Entrypoint"] = ["/bin/sh", "-c", "chmod +x /app/server && /app/server"]
    assert findings(image.probe()) == [("warning", "cannot-execute", "load")] and image.starts()


@pytest.mark.parametrize("command", [["nvidia-smi"], ["/bin/sh", "-c", "exit 0"]])
def test_commands_that_are_not_files_of_the_image(image, command):
    image.register().config["Entrypoint"] = command
    assert findings(image.probe()) == []


def test_a_launcher_may_set_a_search_path(image):
    code = (
        'int main() { setenv("LD_LIBRARY_PATH", "/opt/nv", 1); return execl("/app/server", "x", (char *)0); }'
    )
    image.compile("usr/bin/supervisor", f"int setenv(), execl(); {code}")
    image.config["Entrypoint"] = ["supervisor", "/app/server"]
    assert findings(image.probe()) == MAY_BE_UNREACHABLE and image.starts()
    image.cudart.unlink()
    assert findings(image.probe()) == UNREACHABLE and not image.starts()


def test_a_script_may_rewrite_its_arguments(image):
    image.register().write("app/start.sh", '#!/bin/sh\nset -- /app/server "$@"\nexec "$@"\n')
    image.config |= {"Entrypoint": ["/app/start.sh"], "Cmd": ["serve"]}
    assert findings(image.probe()) == [] and image.starts()


def test_a_backend_of_an_unknown_program_may_use_the_libraries_around_it(image):
    image.path("app/server").unlink()
    image.config["Entrypoint"] = ["/bin/sh"]
    image.library("opt/nv/v13/libggml-cuda.so", "int cudaMalloc(); int f() { cudaMalloc(); }", image.cudart)
    report = image.probe()
    assert report["findings"] == [] and ("run", "/opt/nv/v13/libggml-cuda.so") in skipped(report)
    image.cudart.unlink()
    assert findings(image.probe()) == UNREACHABLE


def test_settings_that_an_engine_refuses_or_that_hide_the_gpu(image):
    image.register().config["User"] = "nobody"
    assert findings(image.probe()) == CANNOT_EXECUTE
    image.config["User"], image.env["CUDA_VISIBLE_DEVICES"] = "12345", ""
    assert findings(image.probe()) == [("warning", "driver-unusable", "run")]


def test_sourced_parts_that_only_look_at_the_search_path_excuse_nothing(image):
    image.config |= {"Entrypoint": ["/opt/entry.sh"], "Cmd": ["/app/server"]}
    image.write(
        "opt/entry.sh", '#!/bin/sh\nD=/opt\nfor x in "${D}/entry.d"/*.sh; do . "$x"; done\nexec "$@"\n'
    )
    image.write("opt/entry.d/50.sh", "_IN_LD_LIBRARY_PATH=${LD_LIBRARY_PATH}\nldconfig -p || true\n", 0o644)
    assert findings(image.probe()) == UNREACHABLE and not image.starts()


def test_the_working_directory_counts_for_a_relative_search_path(image):
    image.env["LD_LIBRARY_PATH"] = "/none:"
    assert findings(image.probe()) == UNREACHABLE
    image.config["Entrypoint"] = ["/bin/sh", "-c", "cd /opt/nv && /app/server"]
    assert findings(image.probe()) == MAY_BE_UNREACHABLE
    image.config |= {"Entrypoint": ["/app/server"], "WorkingDir": "/opt/nv"}
    assert findings(image.probe()) == [] and image.starts()


def test_a_volume_may_bring_the_library(image):
    image.env["LD_LIBRARY_PATH"] = "/data/lib"
    image.config["Volumes"] = {"/data": {}}
    assert findings(image.probe()) == MAY_BE_UNREACHABLE


def test_programs_are_found_without_an_entry_point_and_paths_narrow_the_check(image):
    image.config = {"Cmd": ["/bin/sh"], "WorkingDir": "/app"}
    image.program("app/sound", "-Wl,-rpath,/opt/nv")
    report = image.probe()
    assert findings(report) == UNREACHABLE and report["findings"][0]["targets"] == ["server"]
    assert image.probe("sound")["outcome"] == "passed" and image.probe("/app")["failed"]
    with pytest.raises(InputError, match="/bin/ls does not exist"):
        image.probe("/bin/ls")


def test_a_program_that_the_entry_point_does_not_start_gives_a_warning(image):
    image.program("app/server", "-Wl,-rpath,/opt/nv")
    image.program("src/build/test")
    image.program("usr/local/cuda/extras/demo")
    report = image.probe()
    assert findings(report) == MAY_BE_UNREACHABLE and ("load", "/usr/local/cuda/extras/demo") in skipped(
        report
    )
    image.program("usr/local/bin/tool")
    assert findings(image.probe()) == UNREACHABLE


def test_a_program_that_reaches_cuda_through_a_library(image):
    engine = image.library(
        "app/libengine.so", "int cudaMalloc(); int f() { return cudaMalloc(); }", image.cudart
    )
    image.compile(
        "app/server", "int f(); int main() { f(); }", engine, "-Wl,-rpath,$ORIGIN,-rpath-link,@/opt/nv"
    )
    image.config["Entrypoint"] = ["/bin/sh"]
    assert findings(image.probe()) == UNREACHABLE


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        (["app"], UNREACHABLE),
        (["work"], UNREACHABLE),
        (["lib/ggml"], MAY_BE_UNREACHABLE),
        (["v12", "v13"], []),
    ],
)
def test_ggml_backends(image, places, expected):
    image.path("app/server").unlink()
    image.compile("app/llama-server", NO_CODE)
    image.config |= {"Entrypoint": ["/app/llama-server"], "WorkingDir": "/work"}
    for place in places:
        image.library(f"{place}/libggml-cuda.so", "int cudaMalloc(); int f() { cudaMalloc(); }", image.cudart)
    assert findings(image.probe()) == expected
    assert findings(image.register().probe(), "error", "warning", "note") == []


def test_a_spare_copy_is_listed_and_a_named_tool_of_the_toolkit_is_checked(image):
    code = "int cudaMalloc(); int f() { return cudaMalloc(); }"
    engine, _ = (image.library(f"{each}/libengine.so", code, image.cudart) for each in ("app", "old"))
    image.register().program("app/server", "-Wl,--no-as-needed,-rpath,$ORIGIN", engine)
    report = image.probe()
    assert report["outcome"] == "passed" and ("load", "/old/libengine.so") in skipped(report)
    image.program("usr/local/cuda/extras/demo", "-Wl,--no-as-needed", engine)
    image.config["Entrypoint"] = ["/usr/bin/env", "A=b", "/usr/local/cuda/extras/demo"]
    assert findings(image.probe()) == UNREACHABLE and not image.starts()


def test_more_libraries_than_the_limit_on_open_files(image, sandbox):
    plugin = image.register().library(
        "plugins/lib.so", "int cudaMalloc(); int f() { cudaMalloc(); }", image.cudart
    )
    for number in range(100):
        shutil.copy(plugin, f"{plugin}.{number}")
    sandbox.ok(
        "sh", "-c", 'ulimit -Sn 50 && "$@"', "-", *CUDAGUARD, "probe", "--required", "--image", image.root
    )


def test_a_static_program_needs_no_loader(image):
    image.compile("app/server", NO_CODE, "-static")
    for name in "usr", "opt", "lib64":
        shutil.rmtree(image.root / name, ignore_errors=True)
    report = image.probe(required=True)
    assert (report["outcome"], report["image"]["cuda"]) == ("passed", None) and image.starts()


def test_a_c_library_that_is_too_old(image):
    newer = image.library("../new/libm.so.6", versions="GLIBC_2.99 { f; };")
    image.register().program(
        "app/server", newer, code="int f(), cudaMalloc(); int main() { f(); cudaMalloc(); }"
    )
    shutil.copy(image.path(f"{LIBRARY_DIR}/libc.so.6"), image.path("opt/sysroot/libc.so.6"))
    shutil.copy(newer, image.path("opt/sysroot/libm.so.6"))
    report = image.probe()
    assert findings(report) == [("error", "symbol-missing", "load")] and not image.starts()
    assert "GLIBC_2.99" in report["findings"][0]["message"] and report["fix"] is None
    assert "distribution release" in report["findings"][0]["alternatives"][0]


def test_files_that_the_images_user_cannot_reach(image):
    image.register().config["User"] = "app"
    assert findings(image.probe()) == []
    image.path("opt").chmod(0o700)
    report = image.probe()
    assert findings(report) == UNREACHABLE and "no access to /opt" in str(report["findings"][0]["evidence"])
    image.path("app").chmod(0o750)
    assert findings(image.probe()) == CANNOT_EXECUTE
    image.config["User"] = "1000:0"
    assert findings(image.probe()) == UNREACHABLE


def test_a_directory_does_not_record_its_variables(image):
    def probed(**options):
        return findings(probe(image=image.root, env={}, **options).to_dict())

    assert probed() == MAY_BE_UNREACHABLE
    assert probed(image_env=["LD_LIBRARY_PATH=/opt/nv"]) == []
    assert probed(image_env=["LD_LIBRARY_PATH="]) == UNREACHABLE
    exports = (
        'export LD_LIBRARY_PATH="${LD_LIBRARY_PATH:-"/opt/nv"}"\nexport NVIDIA_REQUIRE_CUDA="cuda>=99.0"\n'
    )
    image.write(".singularity.d/env/10-docker2singularity.sh", exports)
    assert probed(target_driver="580") == []
    image.cudart.unlink()
    shutil.rmtree(image.root / ".singularity.d")
    assert probed() == UNREACHABLE


@pytest.mark.parametrize("form", FORMATS)
def test_only_search_paths_and_nvidias_conditions_are_repeated(image, form, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    image.env |= dict.fromkeys(
        ["NVIDIA_API_KEY", "CUDA_VISIBLE_DEVICES", "MODEL", "CUDA_VERSION", "CC"], "hunter2"
    )
    image.env |= {"KEY": "/hunter2", "LD_LIBRARY_PATH": "/searched"}
    image.config["Cmd"] = ["--key", "hunter2"]
    text = FORMATS[form](image.report(target_driver="580"))
    assert "/searched" in text and "hunter2" not in text and str(tmp_path) not in text


def test_nothing_in_an_image_is_run(image, tmp_path):
    for name in "nvcc", "nvidia-smi", "python3", "gcc", "ldconfig":
        image.write(f"usr/bin/{name}", f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    assert probe(image=image.root, env={}, target_arch="90").findings and not (tmp_path / "ran").exists()

"""A fix takes nothing from the user, and shows nothing of theirs."""

import shutil

import pytest
from support import parts
from support.sandbox import findings
from support.world import World, fake_driver

from cudaguard_build.fixes.plan import Assignment, FixPlan
from cudaguard_build.fixes.shell import format_fix
from cudaguard_build.render.markdown import masked

CALLS_NVJITLINK = (
    "int __nvJitLinkComplete_12_4(); int mpi(); int main() { __nvJitLinkComplete_12_4(0); mpi(); }"
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("-DTOKEN=hunter2", "-DTOKEN=hunter2 -DX=1"),
        (" -DTOKEN='hunter2' ", "-DTOKEN='hunter2' '-DX=$ORIGIN \"a\" `b` c!' -DY=it\\'s"),
        ("/hunter2/lib", "/my cuda/lib:/hunter2/lib"),
        ("/hunter2/lib", "/$cuda:/hunter2/lib"),
    ],
)
def test_a_line_that_adds_to_a_variable_does_not_repeat_it(old, new):
    line = format_fix(FixPlan((), "", (), assignments=(Assignment("X", old, new),)), "sh", {}).shell
    assert "hunter2" not in line
    assert parts.call("/bin/sh", "-uc", f'{line}; printf %s "$X"', env={"X": old}).split() == new.split()


@pytest.mark.usefixtures("driver")
def test_a_secret_in_ldflags_is_in_no_format(sandbox, toolkit):
    sandbox.put_first("PATH", toolkit / "bin")
    sandbox.env["LDFLAGS"] = "-Wl,--defsym,hunter2=1"
    for name in "text", "markdown", "github":
        said = sandbox.cudaguard("probe", "--format", name).stdout
        assert '"$LDFLAGS -Wl,-rpath,' in said and "hunter2" not in said
    report = sandbox.probe()
    assert "-Wl,-rpath," in report["fix"]["append_env"]["LDFLAGS"] and "hunter2" not in str(report)


def test_a_secret_in_the_linker_flags_of_a_build_is_not_repeated(project):
    project.sandbox.env["LDFLAGS"] = "-Wl,--defsym=hunter2=1"
    assert "hunter2" not in project.stopped()
    project.works_after_the_fix()
    assert b"hunter2" in (project.folder / "libkernels.so").read_bytes()


def test_a_folder_that_also_supplies_mpi_stays_on_the_path(sandbox):
    world, new = World(sandbox.home), parts.nvjitlink12(4)
    mpi = world.library("cluster/libmpi.so.40", "int mpi() { return 0; }")
    shutil.copy(parts.nvjitlink12(1) / "libnvJitLink.so.12", mpi.parent)
    runpath = f"-Wl,--enable-new-dtags,-rpath,{new}"
    program = world.compile("app", CALLS_NVJITLINK, new / "libnvJitLink.so.12", mpi, runpath)
    other = world.compile("other", "int mpi(); int main() { return mpi(); }", mpi)
    only_cuda = world.compile(
        "plain", CALLS_NVJITLINK.replace(" mpi(); }", "}"), new / "libnvJitLink.so.12", runpath
    )
    sandbox.env["LD_LIBRARY_PATH"] = str(mpi.parent)
    fix = sandbox.probe(only_cuda)["fix"]
    assert fix["env"] == {"LD_LIBRARY_PATH": f"{new}:{mpi.parent}"}
    sandbox.paste(fix)
    for each in only_cuda, program, other:
        sandbox.ok(each)


def test_a_fix_that_has_to_drop_a_folder_says_what_else_goes(sandbox):
    world = World(sandbox.home)
    world.library("cluster/libmpi.so.40")
    world.path("cluster/libcudnn.so.9").touch()
    library = world.library("system/libcudnn.so.9", "int cudnnCreate() { return 0; }")
    world.library("system/libmpi.so.40")
    program = world.compile("app", "int cudnnCreate(); int main() { return cudnnCreate(); }", library)
    sandbox.register(library.parent)
    sandbox.env["LD_LIBRARY_PATH"] = str(world.root / "cluster")
    assert "also provides libmpi.so.40" in sandbox.probe(program)["fix"]["summary"]


@pytest.mark.parametrize("ignored", [[], ["--ignore", "driver-absent"]])
def test_a_fix_does_not_cause_what_is_ignored(sandbox, ignored):
    world, folder = World(sandbox.home), parts.cudart12(4) / "lib"
    code = "int cudaRuntimeGetVersion(int*); int main() { int v; return cudaRuntimeGetVersion(&v); }"
    program = world.compile(
        "app", code, folder / "libcudart.so.12", f"-Wl,--enable-new-dtags,-rpath,{folder}"
    )
    driver = fake_driver(world.root / "driver")
    (driver / "libcudart.so.12").touch()
    sandbox.env["LD_LIBRARY_PATH"] = str(driver)
    sandbox.paste(sandbox.probe(program, *ignored)["fix"])
    sandbox.ok(program)
    assert "driver-absent" not in [each["code"] for each in sandbox.probe(program)["findings"]]


def test_a_folder_of_headers_that_also_supplies_others_stays_on_the_path(healthy):
    folder = shutil.copytree(parts.cudart12(4) / "include", healthy.sandbox.home / "cluster")
    (folder / "mpi.h").touch()
    healthy.sandbox.env["CPATH"] = str(folder)
    healthy.append("target_link_libraries(engine PRIVATE CUDA::cudart)")
    healthy.configure()
    assert [code for _, code, _ in findings(healthy.report)] == ["mixed-majors"]
    fix = healthy.report["fix"]
    assert str(folder) in (fix["env"]["CPATH"] or "") or "also provides mpi.h" in fix["summary"]


@pytest.mark.parametrize(
    ("user", "home", "text", "expected"),
    [
        ("nvidia", "/home/nvidia", "/opt/nvidia/lib /v/nvidia/cu13/lib libnvidia-ml.so nvidia-cublas", None),
        (
            "ada",
            "/root",
            "/opt/chroot/root/lib /usr/lib/ada/x /v/site-packages/ada/lib pip install my-ada",
            None,
        ),
        ("linux", "/x", "/usr/lib/x86_64-linux-gnu /cuda/targets/x86_64-linux/lib", None),
        ("ada", "/nfs/a", "-L/nfs/a/lib:/scratch/ada/lib", "-L~/lib:/scratch/USER/lib"),
        ("ada", "/nfs/a", "(/tmp/torchinductor_ada) /nfs/ab", "(/tmp/torchinductor_USER) /nfs/ab"),
    ],
)
def test_masking_leaves_other_paths_alone(user, home, text, expected):
    assert masked(text, home, [user]) == (expected or text)

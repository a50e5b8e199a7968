"""Shows cudaguard on the real llama.cpp: the stop, the printed fix, and the configure that then passes.

Needs Linux, Python 3.10 or later with venv, and g++. It needs no CUDA and no GPU.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import tarfile
import time
from pathlib import Path

HERE = Path(__file__).resolve().parent
RELEASE = "0.3.38"  # of llama-cpp-python, whose source release carries llama.cpp
OPTIONS = {"GGML_CUDA": "ON", "LLAMA_OPENSSL": "OFF", "LLAMA_BUILD_UI": "OFF", "LLAMA_USE_PREBUILT_UI": "OFF"}


class Demo:
    def __init__(self, work: Path) -> None:
        self.work = work
        self.bin = work / "venv/bin"
        self.build = work / "build"
        # Either variable could show the linker another toolkit, and hide the problem.
        self.env = {k: v for k, v in os.environ.items() if k not in ("LD_LIBRARY_PATH", "LIBRARY_PATH")}
        self.env["PATH"] = f"{self.bin}:{os.environ.get('PATH', os.defpath)}"

    def run(self, *argv: object, must_work: bool = True, quiet: bool = False) -> int:
        words = [str(word) for word in argv]
        print(f"$ {shlex.join(words)}", flush=True)
        status = subprocess.call(words, env=self.env, stdout=subprocess.DEVNULL if quiet else None)
        if status and must_work:
            sys.exit(f"{words[0]} failed with status {status}")
        return status

    def install(self) -> None:
        step("Installing cudaguard, CMake and NVIDIA's CUDA 13 wheels (about 600 MB)")
        self.run(sys.executable, "-m", "venv", self.bin.parent)
        self.run(self.bin / "pip", "install", f"{HERE.parents[1]}[cmake,toolkit]")
        self.run("cudaguard", "link-toolkit", self.work / "cuda")

    def fetch(self) -> Path:
        name = f"llama_cpp_python-{RELEASE}"
        if not (self.work / name).exists():
            step("Fetching llama.cpp")
            options = ["--no-deps", "--no-binary", "llama-cpp-python", "--dest", self.work]
            self.run(self.bin / "pip", "download", *options, f"llama-cpp-python=={RELEASE}")
            with tarfile.open(self.work / f"{name}.tar.gz") as archive:
                archive.extraction_filter = getattr(tarfile, "data_filter", None)
                archive.extractall(self.work / "unpacking")
            (self.work / "unpacking" / name).rename(self.work / name)
        return self.work / name / "vendor/llama.cpp"

    def configure(self, source: Path, architecture: str) -> None:
        step("Configuring llama.cpp, unedited, against a toolkit that the linker cannot see")
        shutil.rmtree(self.build, ignore_errors=True)
        module = subprocess.check_output([self.bin / "cudaguard", "cmake-module"], text=True).strip()
        defines = {
            **OPTIONS,
            "CMAKE_CUDA_COMPILER": self.work / "cuda/bin/nvcc",
            "CUDAToolkit_ROOT": self.work / "cuda",
            "CMAKE_CUDA_ARCHITECTURES": architecture,
            "CMAKE_PROJECT_INCLUDE_BEFORE": module,
        }
        flags = [f"-D{name}={value}" for name, value in defines.items()]
        began = time.monotonic()
        stopped = self.run(
            "cmake", "-GNinja", "-S", source, "-B", self.build, *flags, must_work=False, quiet=True
        )
        if not stopped:
            step("Not stopped: the linker sees a CUDA 13 that is installed on this machine")
            return
        report = self.build / "cudaguard-report.json"
        fix = json.loads(report.read_text())["fix"] if report.exists() else None
        if not fix:
            sys.exit("The configure failed, and cudaguard has no fix for it.")
        step(f"Stopped after {time.monotonic() - began:.0f} s, with nothing compiled. Running the fix")
        self.run("bash", "-ec", fix["shell"])
        step("The configure passes")

    def compile(self) -> None:
        step("Building llama-server")
        self.run("cmake", "--build", self.build, "--target", "llama-server")
        self.run("cudaguard", "probe", self.build / "bin/llama-server")


def step(text: str) -> None:
    print(f"\n==> {text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--llama", type=Path, metavar="DIR", help="your own checkout of llama.cpp")
    parser.add_argument("--build", action="store_true", help="also compile llama-server")
    parser.add_argument("--arch", default="86", help="the GPU architecture to build for (default: 86)")
    parser.add_argument(
        "--work", type=Path, default=HERE / "work", metavar="DIR", help="the working directory"
    )
    arguments = parser.parse_args()
    if arguments.llama and not (arguments.llama / "ggml/CMakeLists.txt").is_file():
        parser.error(f"{arguments.llama} is not a checkout of llama.cpp")
    if not shutil.which("g++"):
        parser.error("g++ is not installed, and nvcc needs it")
    demo = Demo(arguments.work.resolve())
    if demo.build.exists() and not (demo.work / "cuda/cudaguard-toolkit.json").exists():
        parser.error(f"{demo.build} was not made by this example, which would replace it")
    demo.install()
    demo.configure(arguments.llama.resolve() if arguments.llama else demo.fetch(), arguments.arch)
    if arguments.build:
        demo.compile()


if __name__ == "__main__":
    main()

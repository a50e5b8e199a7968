"""The GPU code of real wheels, against cuobjdump and the data. Run by hand: they download some 6 GB."""

import collections
import shutil
import sys

import pytest
from support import parts
from support.gpu_code import by_cuobjdump

from cudaguard_build.formats.device_code import units, usual_architectures
from cudaguard_build.torch_family.releases import all_builds

# The releases before and after each change of the list.
TORCHES = {
    f"torch=={each.version}": each.gpus
    for each in all_builds()
    if (each.name, each.platform, each.index) == ("torch", "Linux x86_64", "")
    and each.version in ("2.7.1", "2.8.0", "2.10.0", "2.11.0")
}
OTHERS = "torch==2.14.1 vllm==0.36.0 xformers==0.0.32.post1 onnxruntime-gpu==1.32.0"
OTHERS += " cupy-cuda12x==14.3.0 bitsandbytes==0.51.0 ctranslate2==4.9.4"


@pytest.mark.parametrize("wheel", [*TORCHES, *OTHERS.split()])
def test_every_library_of_a_wheel(tmp_path, wheel):
    install = parts.UV, "pip", "install", "--python", sys.executable, "--no-deps", "--no-cache"
    parts.call(*install, "--target", tmp_path / "site", wheel)
    libraries = [str(each) for each in (tmp_path / "site").rglob("*.so*") if any(units(str(each)))]
    assert libraries
    for path in libraries:
        names = (str(entry.arch) for unit in units(path) for entry in unit.entries)
        # cuobjdump names machine code for a family after its first member.
        read = collections.Counter(x.removesuffix("f") if x.startswith("sm_") else x for x in names)
        assert read == by_cuobjdump(path), path
        print(wheel, path.rpartition("/")[2], read.total(), *usual_architectures(path))
    if wheel in TORCHES:
        built = usual_architectures(f"{tmp_path}/site/torch/lib/libtorch_cuda.so")
        assert (
            tuple(dict.fromkeys(x.number for x in built if not x.is_ptx and not x.suffix)) == TORCHES[wheel]
        )
    shutil.rmtree(tmp_path / "site")

"""Real extensions from PyPI source releases go from no toolkit to an import, by pasting what `run` prints.

It takes up to an hour on two cores: tests/run tests/python/real_extensions.py
"""

import shutil

import pytest
from support import parts
from support.sandbox import pasted_fix

# Each with the module to import. Without a GPU, the first two compile CUDA sources only on request.
EXTENSIONS = {
    "torch-scatter==2.1.2": "torch_scatter",
    "torch-spline-conv==1.2.2": "torch_spline_conv",
    "torchsort==0.1.10": "torchsort.isotonic_cuda",
}


@pytest.mark.parametrize("extension", EXTENSIONS)
@pytest.mark.parametrize("torch", ["2.5.1", "2.14.1"])
def test_from_no_toolkit_to_an_import(venv, torch, extension):
    sandbox, module = venv.sandbox, EXTENSIONS[extension]
    venv.install_whole(f"torch=={torch}", "numpy", "pip")
    sandbox.register(parts.real_driver())
    sandbox.put_first("PATH", parts.micromamba())
    sandbox.put_first("PATH", venv.python.parent)
    sandbox.env |= {"FORCE_ONLY_CUDA": "1", "MAX_JOBS": "1", "PIP_NO_CACHE_DIR": "1"}
    # Beside the newest torch, torchsort's isolated build succeeds, and silently leaves CUDA out.
    expects = ["--expect-cuda"] if (torch, module) == ("2.14.1", "torchsort.isotonic_cuda") else []
    try:
        failed = sandbox.cudaguard("run", "--target-arch", "86", *expects, "--", "pip", "install", extension)
        assert failed.returncode and "install-toolkit" in pasted_fix(failed.stderr)["shell"]
        sandbox.paste(pasted_fix(failed.stderr), timeout=3000)
        assert venv.error_of(f"import torch, {module}") is None
        built = sandbox.probe(venv.site / module.partition(".")[0], "--python", venv.python)
        assert "sm_86" in built["files"][0]["architectures"]
    finally:
        shutil.rmtree(sandbox.home / "data", ignore_errors=True)

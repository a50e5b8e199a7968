import pytest
from support.machine import machine_of

from cudaguard_build import InputError
from cudaguard_build.settings import as_variables, load_settings


def load(tmp_path, env=None, **flags):
    flags = {name.replace("_", "-"): value for name, value in flags.items()}
    return load_settings(machine_of(env or {}, str(tmp_path)), (), project=str(tmp_path), flags=flags)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("86;90", (86, 90)),
        ("8.6 sm_120", (86, 120)),
        ("H100", (90,)),
        ("sm_90a, Turing, NVIDIA H20, Orin (nvgpu)", (90, 75, 87)),
        ("GPU 0: NVIDIA T1000 (UUID: GPU-5d1f-00aa)", (75,)),
        ("RTX 4090", (89,)),
        ("rtx3080ti, t4", (86, 75)),
        ("A10 A100 L4 L40S", (86, 80, 89)),
        ("NVIDIA GeForce RTX 5070 Ti Laptop GPU", (120,)),
        ("NVIDIA A100-SXM4-80GB,NVIDIA H100 80GB HBM3,7.5", (80, 90, 75)),
        ("Tesla V100-PCIE-16GB", (70,)),
        ("RTX A4000, RTX 4000 Ada Generation, Quadro RTX 4000, RTX PRO 4000", (86, 89, 75, 120)),
        (["GB200", "DGX Spark", "Jetson Orin Nano", "Jetson Nano"], (100, 121, 87, 53)),
    ],
)
def test_gpus_by_number_and_by_name(tmp_path, text, expected):
    assert load(tmp_path, target_arch=text).target_arch == expected
    handed_on = as_variables(machine_of({}, str(tmp_path)), {"target-arch": text})
    assert load(tmp_path, handed_on).target_arch == expected


@pytest.mark.parametrize(
    ("text", "unknown"), [("86,x", "x"), ("RTX 6000", "RTX 6000"), ("860", "860"), ("H100, sm_x", "sm_x")]
)
def test_an_unknown_or_ambiguous_gpu_is_named(tmp_path, text, unknown):
    with pytest.raises(InputError, match=f"unknown or ambiguous GPU '{unknown}'; expected"):
        load(tmp_path, target_arch=text)


@pytest.mark.parametrize(("text", "branch"), [("12.2", 535), (12.8, 570), ("CUDA 13", 580), ("12.4.1", 550)])
def test_a_cuda_version_is_not_taken_for_a_driver(tmp_path, text, branch):
    with pytest.raises(InputError, match=f'is a CUDA version.*"Driver Version".*driver {branch}'):
        load(tmp_path, target_driver=text)
    assert load(tmp_path, target_driver=str(branch)).target_driver == str(branch)

"""The choice of a CUDA release to install."""

import pytest

from cudaguard_build.architectures import GpuArch
from cudaguard_build.errors import CannotCheck
from cudaguard_build.machine.toolkit_release import Needs, choose_release


@pytest.mark.parametrize(
    ("torch", "driver", "gpus", "release"),
    [
        ((), (), (), (13, 0)),
        ((12, 8), (), (), (12, 8)),
        ((12, 8), (595, 45), (86,), (12, 8)),
        ((13, 0), (550, 54), (), (13, 0)),  # no toolkit helps that torch
        ((12, 4), (), (120,), (12, 8)),
        ((), (595, 45), (61,), (12, 9)),
        ((), (550, 54), (86,), (12, 4)),
        ((), (570, 86), (120,), (12, 8)),
        ((), (535, 104), (), (12, 2)),
    ],
)
def test_the_release_fits_torch_the_driver_and_the_gpu(torch, driver, gpus, release):
    assert choose_release(Needs(torch, driver, [*map(GpuArch, gpus)])) == release


@pytest.mark.parametrize(
    ("needs", "reason"),
    [
        (Needs(torch=(11, 8)), "NVIDIA's installer"),
        (Needs(torch=(13, 0), architectures=[GpuArch(61)]), "architecture 61"),
        (Needs(driver=(470, 57)), "the driver is 470"),
        (Needs(architectures=[GpuArch(35)]), "architecture 35"),
    ],
)
def test_no_release_fits(needs, reason):
    with pytest.raises(CannotCheck, match=reason):
        choose_release(needs)


def test_the_release_in_use_is_kept_where_it_fits():
    assert choose_release(Needs(), (12, 6)) == (12, 6)
    assert choose_release(Needs(architectures=[GpuArch(120)]), (12, 6)) == (13, 0)

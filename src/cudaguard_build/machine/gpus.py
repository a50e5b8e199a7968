"""The machine's GPUs, and which of them CUDA_VISIBLE_DEVICES makes visible."""

import contextlib
import re
from collections.abc import Sequence
from typing import NamedTuple

from ..errors import CannotCheck
from .machine import Machine

VARIABLE = "CUDA_VISIBLE_DEVICES"
WSL = "/usr/lib/wsl/lib"


class Gpu(NamedTuple):
    name: str = ""
    uuid: str = ""
    architecture: int = 0


def ask_nvidia_smi(machine: Machine, fields: str) -> list[list[str]]:
    """Return a row for each GPU, or none if nvidia-smi is absent or does not answer."""
    home = machine.platform.driver_dirs(machine)[0]
    smi = machine.which("nvidia-smi") or machine.which(f"{home}/nvidia-smi")
    if smi and (smi, fields) not in machine.answers:
        machine.answers[smi, fields] = []
        with contextlib.suppress(CannotCheck):
            done = machine.run([smi, f"--query-gpu={fields}", "--format=csv,noheader"])
            lines = [] if done.status else done.stdout.splitlines()
            machine.answers[smi, fields] = [[cell.strip() for cell in line.split(",")] for line in lines]
    rows: list[list[str]] = machine.answers.get((smi, fields), [])
    return rows


def all_gpus(machine: Machine) -> list[Gpu]:
    """Return the GPUs in bus order. Without nvidia-smi, their architectures are not known."""
    rows = ([*row, "", ""] for row in ask_nvidia_smi(machine, "compute_cap,uuid,name"))
    gpus = [Gpu(x[2], x[1], int(x[0].replace(".", ""))) for x in rows if re.fullmatch(r"\d+\.\d", x[0])]
    texts = map(machine.fs.read_text, machine.fs.glob("/proc/driver/nvidia/gpus", "*/information"))
    fields = (dict(re.findall(r"^(Model|GPU UUID):\s*(.*\S)", text, re.MULTILINE)) for text in texts)
    return gpus or [Gpu(each.get("Model", ""), each.get("GPU UUID", "")) for each in fields]


def visible_gpus(machine: Machine) -> list[Gpu]:
    """Return the GPUs that CUDA will see. It reads the variable up to the first invalid entry.

    A GPU that is named twice hides them all, as in torch's parser of the variable.
    """
    gpus = all_gpus(machine)
    if VARIABLE not in machine.env:
        return gpus
    if not _is_in_bus_order(machine):  # CUDA then puts the fastest first
        gpus.sort(key=lambda each: -each.architecture)
    visible: list[Gpu] = []
    for entry in (each.strip() for each in machine.env[VARIABLE].split(",")):
        if entry.startswith("MIG-"):  # the name of a MIG slice does not identify its GPU
            return gpus
        if not (named := _named(gpus, entry)):
            break
        if any(each is named[0] for each in visible):
            return []
        visible += named
    return visible


def _named(gpus: Sequence[Gpu], entry: str) -> Sequence[Gpu]:
    if index := re.match(r"\d{1,9}", entry):
        return gpus[int(index[0]) :][:1]
    matches = [each for each in gpus if entry.startswith("GPU-") and each.uuid.startswith(entry)]
    return matches if len(matches) == 1 else ()


def _is_in_bus_order(machine: Machine) -> bool:
    return machine.env.get("CUDA_DEVICE_ORDER") == "PCI_BUS_ID"


def is_order_guessed(machine: Machine) -> bool:
    """Return whether the variable indexes GPUs of different architectures in an unknown order."""
    is_numbered = machine.env.get(VARIABLE, "").strip()[:1].isdigit() and not _is_in_bus_order(machine)
    return is_numbered and len({each.architecture for each in all_gpus(machine)}) > 1


def hides_every_gpu(machine: Machine) -> bool:
    if VARIABLE not in machine.env:
        return False
    if all_gpus(machine):
        return not visible_gpus(machine)
    return not re.match(r"\s*(\d|GPU-|MIG-)", machine.env[VARIABLE])


def installed_gpus(machine: Machine) -> tuple[int, ...] | None:
    """Return the architectures of the visible GPUs, or None if one may exist but cannot be queried."""
    gpus = all_gpus(machine)
    if any(each.architecture for each in gpus) or hides_every_gpu(machine):
        return tuple(dict.fromkeys(each.architecture for each in visible_gpus(machine)))
    return None if any(map(machine.fs.exists, machine.platform.gpu_signs(machine))) else ()

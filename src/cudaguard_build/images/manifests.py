"""Chooses one image from a `docker save` archive or an OCI index, and finds its layers."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from .. import limits
from ..errors import InputError
from .blobs import Blobs
from .config import Config, field_of, image_config, platform_of, strings_of
from .layers import Layer
from .refusals import Damaged, TooLarge

PIPE = "the input"  # what messages call a source that has no path
_DEFAULT_PLATFORMS = ("linux/amd64", "linux/arm64")
_PROCESSORS = {"x86_64": "amd64", "x86-64": "amd64", "aarch64": "arm64"}
_NAME_KEYS = ("io.containerd.image.name", "org.opencontainers.image.ref.name")
_DIGEST = re.compile(r"[a-z0-9]+:[0-9a-f]{32,128}")


class Manifest(NamedTuple):
    names: tuple[str, ...]
    config: Config
    layers: tuple[str, ...]  # the names of their files, the lowest first
    plain_digests: tuple[str, ...]  # of the layers before compression


def has_manifest(blobs: Blobs) -> bool:
    return blobs.has("index.json") or blobs.has("manifest.json")


def choose(blobs: Blobs, subject: str, tag: str, platform: str | None) -> tuple[Manifest, list[str]]:
    """Return the image with this tag and platform, where they are given, and its other platforms."""
    found = list(_from_index(blobs)) if blobs.has("index.json") else []
    if not found and blobs.has("manifest.json"):
        found = list(_from_docker(blobs))
    if not found:
        raise Damaged("it contains no image")
    named = [x for x in found if not tag or any(tag in (y, y.rpartition("/")[2]) for y in x.names)]
    if not named:
        raise InputError(f"{subject} has no image named {tag}; it has {_names(found)}")
    platforms = list(dict.fromkeys(each.config.platform for each in named))
    wanted = (
        _normal(platform)
        if platform
        else next(x for x in (*_DEFAULT_PLATFORMS, *platforms) if x in platforms)
    )
    chosen = [each for each in named if each.config.platform == wanted]
    if not chosen:
        raise InputError(f"{subject} has no image for {wanted}; it has {', '.join(platforms)}")
    if any(each.names != chosen[0].names and each[1:] != chosen[0][1:] for each in chosen):
        advice = "save only one of them" if subject == PIPE else "add a colon and one of these names"
        raise InputError(f"{subject} has several images; {advice}: {_names(chosen)}")
    return chosen[0], [each for each in platforms if each != wanted]


def layers_of(blobs: Blobs, manifest: Manifest) -> Iterator[Layer]:
    """Yield an image's layers. Raises Damaged for one whose contents do not match its digest."""
    if len(manifest.layers) > limits.IMAGE_BLOBS:
        raise TooLarge(limits.IMAGE_BLOBS, "layers")
    if manifest.plain_digests and len(manifest.plain_digests) != len(manifest.layers):
        raise Damaged("its manifest and its configuration list different numbers of layers")
    stated = dict(zip(manifest.layers, manifest.plain_digests, strict=False))
    for name, layer in zip(manifest.layers, blobs.layers(list(manifest.layers)), strict=True):
        if name in stated and not layer.is_compressed and stated[name] != f"sha256:{layer.digest}":
            raise Damaged(f"{name} does not match its digest")
        yield layer


def _normal(platform: str) -> str:
    """Return `linux/arm64` for aarch64, arm64 and linux/arm64/v8."""
    system, processor, *_ = (platform if "/" in platform else f"linux/{platform}").lower().split("/")
    return f"{system}/{_PROCESSORS.get(processor, processor)}"


def _names(manifests: Sequence[Manifest]) -> str:
    return ", ".join(
        dict.fromkeys(each.names[0] if each.names else "one without a name" for each in manifests)
    )


def _manifest(blobs: Blobs, names: Sequence[str], config_file: str, layers: Sequence[str]) -> Manifest:
    document = blobs.document(config_file)
    digests = strings_of(field_of(document, "rootfs", dict), "diff_ids")
    return Manifest(tuple(names), image_config(document), tuple(layers), tuple(digests))


def _from_docker(blobs: Blobs) -> Iterator[Manifest]:
    entries = field_of({"manifest.json": blobs.document("manifest.json")}, "manifest.json", list)
    if len(entries) > limits.IMAGE_MANIFESTS:
        raise TooLarge(limits.IMAGE_MANIFESTS, "manifests")
    for each in entries:
        config_file = field_of(each, "Config", str)
        yield _manifest(blobs, strings_of(each, "RepoTags"), config_file, strings_of(each, "Layers"))


def _from_index(blobs: Blobs) -> Iterator[Manifest]:
    top = field_of(blobs.document("index.json"), "manifests", list)
    pending = [(each, _own_names(each)) for each in top[: limits.IMAGE_MANIFESTS + 1]]
    for descriptor, names in pending:
        if len(pending) > limits.IMAGE_MANIFESTS:
            raise TooLarge(limits.IMAGE_MANIFESTS, "manifests")
        is_attestation = platform_of(field_of(descriptor, "platform", dict)) == "unknown/unknown"
        # `docker save` keeps the index of a pulled image, and only the platforms that were pulled.
        if is_attestation or not blobs.has(_file(descriptor)):
            continue
        document = blobs.document(_file(descriptor))
        pending += ((each, names) for each in field_of(document, "manifests", list))
        config = field_of(document, "config", dict)
        if config and not field_of(document, "subject", dict) and blobs.has(_file(config)):
            yield _manifest(blobs, names, _file(config), list(map(_file, field_of(document, "layers", list))))


def _own_names(descriptor: Any) -> list[str]:
    annotations = field_of(descriptor, "annotations", dict)
    return [name for key in _NAME_KEYS if (name := field_of(annotations, key, str))]


def _file(descriptor: Any) -> str:
    if not _DIGEST.fullmatch(digest := field_of(descriptor, "digest", str)):
        raise Damaged("its metadata has an invalid digest")
    return "blobs/" + digest.replace(":", "/")

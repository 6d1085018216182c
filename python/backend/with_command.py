"""maturin's build backend, with the native `urlward` command added to each wheel.

maturin builds an extension or a program, but not both. A Python entry point would add the
interpreter's start to every hook call.
"""

import base64
import hashlib
import json
import subprocess
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import maturin
from maturin import (
    build_sdist,
    get_requires_for_build_editable,
    get_requires_for_build_sdist,
    get_requires_for_build_wheel,
    prepare_metadata_for_build_wheel,
)

__all__ = [
    "build_editable",
    "build_sdist",
    "build_wheel",
    "get_requires_for_build_editable",
    "get_requires_for_build_sdist",
    "get_requires_for_build_wheel",
    "prepare_metadata_for_build_wheel",
]

Settings = Mapping[str, Any] | None


def build_wheel(wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None) -> str:
    name: str = maturin.build_wheel(wheel_directory, config_settings, metadata_directory)
    _add(Path(wheel_directory, name), _build_command(config_settings))
    return name


def build_editable(
    wheel_directory: str, config_settings: Settings = None, metadata_directory: str | None = None
) -> str:
    name: str = maturin.build_editable(wheel_directory, config_settings, metadata_directory)
    _add(Path(wheel_directory, name), _build_command(config_settings))
    return name


def _build_command(settings: Settings) -> Path:
    given = " ".join(maturin.get_maturin_pep517_args(settings)).replace("=", " ").split()
    options = {"--profile": "release"} | {
        option: value for option, value in zip(given, given[1:], strict=False) if option in ("--profile", "--target")
    }
    command = ["cargo", "build", "--locked", "--bin", "urlward", "--message-format", "json-render-diagnostics"]
    output = subprocess.check_output([*command, *(f"{option}={value}" for option, value in options.items())])
    messages = [json.loads(line) for line in output.splitlines()]
    return next(Path(message["executable"]) for message in messages if message.get("executable"))


def _add(wheel: Path, program: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        entries = [(entry, archive.read(entry)) for entry in archive.infolist()]
    record, listed = next(pair for pair in entries if pair[0].filename.endswith(".dist-info/RECORD"))
    script = zipfile.ZipInfo(record.filename.replace(".dist-info/RECORD", f".data/scripts/{program.name}"))
    script.external_attr, script.compress_type, content = 0o100755 << 16, zipfile.ZIP_DEFLATED, program.read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    listed = f"{script.filename},sha256={digest},{len(content)}\n".encode() + listed
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry, data in [(script, content), *entries]:
            archive.writestr(entry, listed if entry is record else data)

"""A PEP 517 build backend that has Bazel make the wheel."""

import shutil
import subprocess
import tempfile
from email.parser import Parser
from pathlib import Path


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    # pip deletes its clone afterwards, so Bazel may leave neither a server nor files behind.
    with tempfile.TemporaryDirectory() as work:
        bazel = ["tools/bazel", "--batch", f"--output_base={work}/base"]
        subprocess.run([*bazel, "build", f"--symlink_prefix={work}/", "//tools:wheel"], check=True)
        (wheel,) = Path(work, "bin/tools").glob("*.whl")
        shutil.copyfile(wheel, Path(wheel_directory, wheel.name))
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Of the last commit."""
    metadata = Path("tools/wheel/METADATA").read_text()
    name = f"lockstep-{Parser().parsestr(metadata)['Version']}"
    archive = Path(sdist_directory, f"{name}.tar.gz").absolute()
    flags = [f"--prefix={name}/", f"--add-virtual-file={name}/PKG-INFO:{metadata}"]
    subprocess.run(["git", "archive", *flags, f"--output={archive}", "HEAD"], check=True)
    return archive.name

"""What pyproject.toml adds to the Python sources: the library, the command and its data."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class NativeFilesHook(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            sys.exit("There is no editable install. Run `make python`, and use build/python.")
        if sys.platform != "linux":
            sys.exit("Assay builds only on Linux.")
        self.run("tests/tools/install-packages", "--check", "build")
        self.run("make", f"-j{len(os.sched_getaffinity(0))}", "wheel-files")

        files = Path(self.root, os.environ.get("BUILD", "build"), "wheel-files")
        build_data["force_include"][str(files)] = "assay"
        # The library is loaded with ctypes, so the wheel is tied to a platform and to no Python.
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{sysconfig.get_platform().replace('-', '_')}"

    def run(self, *words: str) -> None:
        """A traceback would bury what the failed command has said."""
        if status := subprocess.run(words, cwd=self.root).returncode:
            sys.exit(status)

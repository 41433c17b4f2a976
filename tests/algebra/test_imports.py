"""The modules of the normal form import one another in a circle, which must close from any start."""

import pkgutil
import subprocess
import sys

import pytest

from derive.algebra import normal


@pytest.mark.parametrize("name", [module.name for module in pkgutil.iter_modules(normal.__path__)])
def test_each_module_can_be_imported_first(name):
    run = subprocess.run([sys.executable, "-c", f"import {normal.__name__}.{name}"], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

import ast
import gc
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

from burnish import api


def test_every_name_that_type_checkers_see_resolves():
    stub = ast.parse(Path(api.__file__).with_suffix(".pyi").read_text())
    declared = [alias.name for statement in stub.body for alias in statement.names]
    assert sorted(declared) == api.__all__
    assert all(getattr(api, name) is not None for name in declared)


def test_no_module_hides_an_export():
    assert not {module.name for module in pkgutil.iter_modules(api.__path__)}.intersection(api.__all__)


def test_importing_the_api_imports_no_job():
    script = "import sys, burnish.api; print(*sorted(name for name in sys.modules if name.startswith('burnish')))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "burnish burnish.api\n"


def test_a_job_leaves_the_collector_as_it_was():
    usual = gc.get_threshold()
    with pytest.raises(api.InputError):
        api.run(api.Sources(["missing.c"]))
    assert gc.get_threshold() == usual

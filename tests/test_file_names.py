"""A file name says which module it is, in a traceback or an editor's tab."""

from collections import Counter
from pathlib import Path

import derive


def test_no_two_modules_share_a_file_name():
    counts = Counter(path.name for path in Path(derive.__file__).parent.rglob("*.py"))
    assert [name for name, count in counts.items() if count > 1] == ["__init__.py"]

"""reports/ is what `derive solve problems -o reports/` writes today."""

from pathlib import Path

from derive.cli import main

ROOT = Path(__file__).parent.parent


def test_the_reports_are_fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    assert main(["solve", "problems", "-o", f"{tmp_path}/"]) != 2

    def contents(folder):
        # A figure's bytes change with Matplotlib's version, so only its name is compared.
        files = [path for path in folder.rglob("*") if path.is_file()]
        return {str(path.relative_to(folder)): path.suffix == ".tex" and path.read_bytes() for path in files}

    fresh, kept = contents(tmp_path), contents(ROOT / "reports")
    stale = sorted(name for name in fresh | kept if fresh.get(name) != kept.get(name))
    assert stale == [], "run: derive solve problems -o reports/"

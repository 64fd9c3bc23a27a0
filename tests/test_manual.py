"""The manual's examples run, its links lead somewhere, and its references are current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from nuscint.io.maps import load_column_map

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", sorted(DOCS.glob("tutorial-*.md")), ids=lambda page: page.stem)
def test_a_tutorial_runs_from_top_to_bottom(run, tmp_path, monkeypatch, page):
    """A block with a title is a file of that name. Python and `sh` blocks are run; others are only shown."""
    monkeypatch.chdir(tmp_path)
    namespace, commands = {"__name__": "__main__"}, 0
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            Path(title).write_text(text, encoding="utf-8")
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            for program, *arguments in filter(
                None, (shlex.split(line, comments=True) for line in text.replace("\\\n", " ").splitlines())
            ):
                assert program == "nuscint"
                arguments = [
                    name
                    for word in arguments
                    for name in (sorted(Path().glob(word)) if "*" in word else [word])
                ]
                outcome = run(*arguments)
                assert outcome.code == 0, (arguments, outcome.err)
                commands += 1
    assert commands > 3


def test_the_examples_of_column_maps_are_valid(tmp_path):
    blocks = [
        text
        for language, _, text in BLOCK.findall((DOCS / "column-maps.md").read_text())
        if language == "toml"
    ]
    assert len(blocks) > 2
    for text in blocks:
        (tmp_path / "map.toml").write_text(text)
        assert load_column_map(tmp_path / "map.toml").stated()


@pytest.mark.parametrize("name", ["commands.md", "api.md"])
def test_the_reference_is_current(name):
    page = runpy.run_path(ROOT / "scripts" / "write_reference.py")["PAGES"][name]
    assert (DOCS / name).read_text(encoding="utf-8") == page(), "run scripts/write_reference.py"


def test_links_lead_to_files_and_headings_that_exist():
    broken = []
    for page in (ROOT / "README.md", *DOCS.glob("*.md")):
        text = BLOCK.sub("", page.read_text(encoding="utf-8"))
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)(?:#([^)]+))?\)", text):
            target = page.parent / file if file else page
            headings = (
                re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                if anchor and target.is_file()
                else []
            )
            anchors = {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {file}#{anchor}")
    assert not broken

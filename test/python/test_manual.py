"""Follows each page of the manual with the installed tools, and checks the links between the pages."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from commands import BUILD, COMPILE, REPOSITORY, RUN, succeed
from manual import FENCE, follow, shows

README = REPOSITORY / "README.md"
GUIDES = [README, *sorted(REPOSITORY.glob("docs/*.md")), *sorted(REPOSITORY.glob("examples/**/README.md"))]
PAGES = [*GUIDES, *sorted(REPOSITORY.glob("docs/reference/*.md"))]


def name_of(page):
    return str(page.relative_to(REPOSITORY))


@pytest.mark.parametrize("page", GUIDES, ids=name_of)
def test_a_pages_code_does_what_it_says(page, tmp_path, installed):
    # Looks like the root of a built checkout, but takes what the commands write.
    for name in "docs", "examples":
        shutil.copytree(REPOSITORY / name, tmp_path / name)
    for name in "include", "test":
        (tmp_path / name).symlink_to(REPOSITORY / name)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "build").mkdir()
    for name in "bin", "lib":
        (tmp_path / "build" / name).symlink_to(BUILD / name)
    libraries = next(installed.rglob("pkgconfig")).parent
    follow(
        page,
        tmp_path,
        PATH=os.pathsep.join([str(installed / "bin"), str(Path(sys.executable).parent), os.environ["PATH"]]),
        CMAKE_PREFIX_PATH=installed,
        PKG_CONFIG_PATH=libraries / "pkgconfig",
        LD_LIBRARY_PATH=libraries,
        OMPI_ALLOW_RUN_AS_ROOT=1,
        OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1,
        HEADRACE_CACHE_DIR=tmp_path / "cache",
    )


def find_links(page):
    """The file and the anchor of each link within the repository."""
    for target in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text()))):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / (path or page.name)).resolve(), anchor


def find_anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_pages_links_lead_somewhere(page):
    links = find_links(page)
    assert not [(to, at) for to, at in links if not to.exists() or (at and at not in find_anchors(to))]


def test_the_readme_links_every_page():
    assert not set(PAGES) - {README, *(path for path, _ in find_links(README))}


@pytest.mark.parametrize("tool", [COMPILE, RUN], ids=lambda tool: tool.name)
def test_the_page_of_the_tools_has_every_flag(tool):
    flags = set(re.findall(r"^  (--[\w-]+)", succeed(tool, "--help").stdout, re.MULTILINE))
    section = (REPOSITORY / "docs" / "tools.md").read_text().split(f"## {tool.name}\n")[1].split("\n## ")[0]
    assert flags - set(re.findall(r"--[\w-]+", section)) == {"--help", "--help-list", "--version"}


def test_an_excerpt_must_mark_what_it_leaves_out():
    assert shows("a\n...\nd(...)\n", "a\nb\nc\n  d(1)\n")
    assert not shows("a\nc\n", "a\nb\nc\n")
    assert not shows("a ... c\n", "a b\nb c\n")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("```sh\nfalse | true\ntrue\n```", "exits with 1"),
        ("```sh\necho a\n```\n\n```text\nb\n```", "prints:\n *a"),
        ("```python\nprint(1 + 1)  # 3\n```", "prints:\n *2"),
        ("```python\nx = 1\n```\n<!-- continues -->\n```python\nassert x == 2\n```", "exits with 1"),
        ("<!-- fails -->\n```sh\ntrue\n```", "exits with 0"),
        ("```c\nint x;\n```", "name the file"),
        ("```c\n// a.c\nint x;\n```", "nothing uses"),
        ("<!-- from: dev -->\n```sh\nno such line\n```", "does not have"),
        ("<!-- untested -->\n```sh\nfalse\n```", "say why"),
        ("  ```sh\n  false\n  ```", "indented"),
    ],
)
def test_a_wrong_page_fails(text, complaint, tmp_path):
    (page := tmp_path / "page.md").write_text(text)
    with pytest.raises(AssertionError, match=complaint):
        follow(page, tmp_path, PATH=f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")

"""docs/onnx.md says which of ONNX's node tests are refused. All the others must pass."""

import re
from fnmatch import fnmatch

import node_cases
import pytest
from commands import REPOSITORY

import headrace

PAGE = (REPOSITORY / "docs" / "onnx.md").read_text()
PATTERNS = re.findall(r"`([^`]+)`", "".join(re.findall(r"^\| (`.*?) \|", PAGE.partition("## ONNX's tests")[2], re.M)))
CLEAR = "not supported|unsupported ops|outside Headrace's scope|only its sizes may vary"


def is_listed(name):
    return name in PATTERNS or ("expanded" not in name and any(fnmatch(name, pattern) for pattern in PATTERNS))


@pytest.mark.parametrize("name", node_cases.CASES)
def test_a_case_passes_or_is_refused(name):
    if node_cases.is_plain(node_cases.load(name)) and not is_listed(name):
        node_cases.check(name)
    else:
        with pytest.raises((ValueError, headrace.errors.OpError), match=CLEAR):
            node_cases.check(name)


def test_the_page_has_the_counts():
    plain = [name for name in node_cases.CASES if node_cases.is_plain(node_cases.load(name))]
    passed = sum(not is_listed(name) for name in plain)
    assert f"{passed:,} of the {len(plain):,}" in PAGE
    assert f"other {len(node_cases.CASES) - len(plain)} " in PAGE
    assert passed >= 0.9 * len(plain)

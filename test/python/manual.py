"""Reads a page of the manual, and runs its blocks of code. docs/contributing.md gives the rules."""

import os
import re
import subprocess
from dataclasses import dataclass

import pytest
from commands import REPOSITORY

FENCE = re.compile(r"^(?:<!-- ([^\n]*) -->\n)?```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FILE_NAME = re.compile(r"(?:#|//|/\*) ([\w/-]+\.\w+)(?: \*/)?\n")
PRINTED_VALUE = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)
MARKS = ("", "continues", "fails", "from", "needs", "untested")


@dataclass
class Block:
    place: str
    language: str
    text: str
    mark: str
    argument: str
    output: str | None = None

    @property
    def file_name(self):
        return (match := FILE_NAME.match(self.text)) and match[1]

    @property
    def is_program(self):
        return self.language in ("sh", "python") and not self.file_name and self.mark != "from"


def read_blocks(page):
    text, blocks, end = page.read_text(), [], 0
    for match in FENCE.finditer(text):
        mark, _, argument = (match[1] or "").partition(": ")
        line = text.count("\n", 0, match.start()) + 1
        block = Block(f"{page.name}:{line}", match[2], match[3], mark, argument)
        assert mark in MARKS, f"{block.place}: unknown mark '{mark}'"
        follows_program = blocks and blocks[-1].is_program and blocks[-1].output is None
        if mark == "continues":
            assert follows_program, f"{block.place}: there is no program to continue"
            blocks[-1].text += block.text
        elif follows_program and block.language in ("text", "mlir") and not text[end : match.start()].strip():
            blocks[-1].output = block.text
        else:
            blocks.append(block)
        end = match.end()
    assert "```" not in FENCE.sub("", text), f"{page.name}: a block of code is indented or not closed"
    return blocks


def shows(excerpt, whole):
    """`...` stands for any lines if it is alone on its line, and otherwise for part of that line."""
    pattern = ""
    for line in map(str.strip, excerpt.splitlines()):
        pattern += r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
    return re.fullmatch(pattern, "".join(line.strip() + "\n" for line in whole.strip().splitlines())) is not None


def run_program(block, folder, environment):
    # From a file, because AutoGraph reads the source of a function.
    script = folder / f"{block.place.replace('.md:', '_')}.{block.language}"
    script.write_text(block.text)
    interpreter = ["python"] if block.language == "python" else ["bash", "-e", "-o", "pipefail"]
    result = subprocess.run(
        [*interpreter, script], cwd=folder, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    report = (
        f"{block.place}:\n{block.text}\nexits with {result.returncode}, and prints:\n{result.stdout}{result.stderr}"
    )
    fails = block.mark == "fails"
    assert result.returncode == (1 if fails else 0), report
    assert block.output is None or shows(block.output, result.stderr if fails else result.stdout), report
    assert all(value in result.stdout for value in PRINTED_VALUE.findall(block.text)), report


def follow(page, folder, **variables):
    """Does what `page` says, in `folder`, with `variables` added to the environment."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    blocks = read_blocks(page)
    for block in blocks:
        if block.mark == "untested":
            assert block.argument, f"{block.place}: say why it is not tested"
        elif block.mark == "from":
            source = (REPOSITORY / block.argument).read_text()
            assert shows(f"...\n{block.text}...", source), f"{block.place}: {block.argument} does not have these lines"
        elif block.file_name:
            is_used = any(block.file_name in other.text for other in blocks if other is not block)
            assert is_used or block.file_name.endswith("CMakeLists.txt"), f"{block.place}: nothing uses this file"
            (folder / block.file_name).parent.mkdir(parents=True, exist_ok=True)
            (folder / block.file_name).write_text(block.text)
        elif block.is_program:
            if block.mark == "needs" and subprocess.call(["bash", "-c", block.argument], cwd=folder, env=environment):
                pytest.skip(f"{block.place} needs: {block.argument}")
            run_program(block, folder, environment)
        else:
            assert block.language == "text", f"{block.place}: name the file in a first comment, or mark the block"

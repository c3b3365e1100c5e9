import re
import subprocess
import sys

import pytest
from commands import BUILD, REPOSITORY

import headrace as tf


def run_c(folder, name, body):
    (folder / "app.c").write_text(
        f'#include "{name}.h"\n#include "headrace-c/runtime.h"\n#include <stdio.h>\nint main(void) {{{body}}}\n'
    )
    runtime = [f"-I{REPOSITORY}/include", f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lheadrace_runtime", "-lm"]
    subprocess.run(["cc", "app.c", f"{name}.o", *runtime], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True)


def test_a_function_becomes_an_object(tmp_path):
    scale, table = tf.Variable(1.0), tf.ones([1100, 1000])

    @tf.function(input_signature=[tf.TensorSpec([None])])
    def total(xs):
        result = 0.0
        for x in xs:
            if x > 0:
                result += x * scale
        return {"sum": result + tf.reduce_max(table)}

    scale.assign(10.0)
    tf.export(tmp_path / "total.o", total)
    assert re.search(r"total_run\([^)]*in_xs[^)]*out_sum", (tmp_path / "total.h").read_text())
    body = 'float x[] = {1, -5, 2}, y; int status = total_run(NULL, 3, x, &y); printf("%g", y); return status;'
    assert run_c(tmp_path, "total", body) == "31"


def test_the_functions_of_a_module_share_its_variables(tmp_path):
    class Counter(tf.Module):
        def __init__(self):
            super().__init__()
            self.count = tf.Variable(5)

        @tf.function
        def __call__(self):
            return self.count

        @tf.function
        def add(self, amount):
            self.count.assign_add(amount)

    counter = Counter()
    counter.add(tf.constant(2))
    tf.export(tmp_path / "counter.o", counter)
    body = """
      headrace_session *session;
      int32_t amount = 10, count;
      if (headrace_session_create(&counter_model, NULL, &session) ||
          counter_add_run(headrace_session_context(session), &amount) ||
          counter_run_run(headrace_session_context(session), &count))
        return 1;
      printf("%d", count);
    """
    assert run_c(tmp_path, "counter", body) == "17"
    assert int(counter()) == 7


def test_a_function_needs_one_signature(tmp_path):
    with pytest.raises(ValueError, match="input_signature"):
        tf.export(tmp_path / "m.o", tf.function(lambda x: x))
    with pytest.raises(ValueError, match=r"no tf\.function"):
        tf.export(tmp_path / "m.o", tf.Module())


def test_the_page_on_the_three_styles_runs(tmp_path):
    page = (REPOSITORY / "docs" / "eager.md").read_text()
    programs = re.findall(r"^```python\n(import .*?)^```$", page, re.MULTILINE | re.DOTALL)
    assert len(programs) >= 3
    for program in programs:
        (tmp_path / "program.py").write_text(program)
        printed = subprocess.check_output([sys.executable, "program.py"], cwd=tmp_path, text=True)
        assert printed.splitlines() == re.findall(r"print\(.*\)  # (.*)", program) != []

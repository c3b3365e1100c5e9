import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from commands import execute, needs_cuda
from towers import of_kind, read_events

PROGRAMS = Path(__file__).with_name("rank_programs.py")
OVER_TCP = ["--mca", "pml", "ob1", "--mca", "btl", "self,tcp", "--mca", "btl_tcp_if_include", "lo"]

pytestmark = pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")


def start(function, ranks, folder):
    folder.mkdir(exist_ok=True)
    launcher = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *OVER_TCP]
    launcher += ["--timeout", "120", "-n", ranks]
    return execute(*(launcher if ranks > 1 else []), sys.executable, PROGRAMS, function, folder)


def run(function, ranks, folder):
    outcome = start(function, ranks, folder)
    assert outcome.returncode == 0, outcome.stderr[-4000:]
    return [pickle.loads((folder / f"result{rank}").read_bytes()) for rank in range(ranks)]


def assert_close(actual, expected):
    for ours, theirs in zip(actual, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


@pytest.fixture(scope="module")
def trained_alone(tmp_path_factory):
    return run("train_graph", 1, tmp_path_factory.mktemp("alone"))[0][1]


def test_collectives(tmp_path):
    assert run("collectives", 3, tmp_path) == [None] * 3


@pytest.mark.parametrize("function", ["collectives_in_order", "unusual_optimizers"])
def test_two_ranks_agree(function, tmp_path):
    assert run(function, 2, tmp_path) == [None] * 2


@needs_cuda
def test_each_rank_trains_on_its_cpu_and_its_gpu(tmp_path):
    assert run("train_on_two_devices", 2, tmp_path) == [[1.5, 0.5, 0.5]] * 2


@pytest.mark.parametrize("ranks", [2, 4])
def test_ranks_train_as_one_process_with_the_whole_batch(ranks, trained_alone, tmp_path):
    results = run("train_graph", ranks, tmp_path)
    assert_close(results[0][1], trained_alone)
    for _, variables in results[1:]:
        assert all(map(np.array_equal, variables, results[0][1]))

    events = read_events(tmp_path / "trace1.json")
    exchanges = of_kind(events, "exchange")
    starts = [event["ts"] for event in exchanges if event["name"].startswith("all_reduce")]
    wait = next(event["ts"] for event in exchanges if event["name"] == "wait")
    # There are three buckets, and the convolution's gradient is computed while the first two travel.
    assert len(starts) == 3 * 6
    assert any(starts[1] < e["ts"] < wait and "Conv2D" in e["name"] for e in of_kind(events, "kernel"))


def test_an_optimizer_of_tensorflow_2(tmp_path):
    (alone,) = run("train_function", 1, tmp_path / "alone")
    for variables in run("train_function", 2, tmp_path):
        assert_close(variables, alone)


def test_a_killed_job_ends_and_resumes_from_its_checkpoint(trained_alone, tmp_path):
    assert start("train_and_die", 2, tmp_path).returncode != 0
    for first_step, variables in run("train_graph", 2, tmp_path):
        assert first_step in (2, 3)
        assert_close(variables, trained_alone)


def test_a_rank_that_leaves_ends_the_wait_for_it(tmp_path):
    outcome = start("leave_early", 2, tmp_path)
    assert outcome.returncode != 0
    assert "rank 1 has left the job" in outcome.stderr


def test_a_graph_split_over_two_ranks_trains_as_on_one(tmp_path):
    ((losses, weights),) = run("train_across_tasks", 1, tmp_path / "alone")
    for result in run("train_across_tasks", 2, tmp_path):
        assert_close(result, [losses, weights])


def test_random_graphs_across_three_ranks(tmp_path):
    assert run("random_graphs_across_tasks", 3, tmp_path) == [None] * 3

import numpy as np
import reference
from commands import COMPILE, on_each_target, succeed

# What TensorFlow 2.19.1 draws at these positions on its first run, with seed = 7 and seed2 = 11.
POSITIONS = [0, 1, 2, 3, 4, 1000]
TENSORFLOW_STREAMS = {
    np.float32: [0.023186326, 0.09948754, 0.5691265, 0.58422816, 0.46582305, 0.60054326],
    np.float64: [
        0.18549088593476926,
        0.5530126627240854,
        0.7265846678559842,
        0.43415081757017093,
        0.10933936825231738,
        0.6925304199908096,
    ],
}


def uniform(graph, shape, dtype=np.float32, **seeds):
    return graph.op("RandomUniform", shape, dtype=dtype, result=dtype, **seeds)


@on_each_target
def test_seeded_stream_is_tensorflows(graph, flags):
    for dtype, expected in TENSORFLOW_STREAMS.items():
        drawn = uniform(graph, [100003], dtype, seed=7, seed2=11)
        graph.expect(graph.op("GatherV2", drawn, POSITIONS, 0), np.array(expected, dtype), ulps=0)
    graph.check(*flags)


def test_values_fill_the_unit_interval(graph):
    for values in graph.run([uniform(graph, [200, 250], dtype) for dtype in (np.float16, np.float32, np.float64)]):
        assert values.shape == (200, 250)
        assert values.min() >= 0
        assert values.max() < 1
        np.testing.assert_allclose(np.histogram(values, 8, (0, 1))[0], values.size / 8, rtol=0.06)


def test_unseeded_nodes_are_not_merged(graph):
    shape = graph.constant([1000])
    first, second = graph.run([uniform(graph, shape), uniform(graph, shape)])
    assert np.mean(first == second) < 0.01


def test_all_consumers_see_one_draw(graph):
    drawn = uniform(graph, [1000])
    values, negated = graph.run([graph.op("Abs", drawn), graph.op("Neg", drawn)])
    np.testing.assert_array_equal(values, -negated)


def test_normal_distributions(graph):
    ops = {"RandomStandardNormal": np.inf, "TruncatedNormal": 2}
    drawn = graph.run([graph.op(op, [50001], dtype=np.float32, result=np.float32) for op in ops])
    for values, bound in zip(drawn, ops.values(), strict=True):
        assert np.abs(values).max() <= bound
        quantiles = reference.erf(np.sort(values) / np.sqrt(2)) / reference.erf(bound / np.sqrt(2))
        np.testing.assert_allclose(quantiles, np.linspace(-1, 1, values.size), atol=0.02)


def test_discrete_distributions(graph):
    chances = np.float32([[0.1, 0, 0.6, 0.3, 0]])
    integers, classes, shuffled = graph.run(
        [
            graph.op("RandomUniformInt", [30000], np.int64(-2), np.int64(3), result=np.int64),
            graph.op("Multinomial", graph.input(np.log(chances)), 30000, result=np.int64),
            graph.op("RandomShuffle", graph.input(np.arange(1000))),
        ]
    )
    np.testing.assert_allclose(np.bincount(integers + 2), [6000] * 5, rtol=0.06)
    np.testing.assert_allclose(np.bincount(classes[0], minlength=5), chances[0] * 30000, rtol=0.06)
    np.testing.assert_array_equal(np.sort(shuffled), np.arange(1000))
    assert abs(np.corrcoef(shuffled, np.arange(1000))[0, 1]) < 0.15


def test_nodes_of_one_shape_share_a_kernel(graph):
    def count_kernels():
        return succeed(COMPILE, graph.save(), "--emit=linalg").stdout.count("func.func private")

    for _ in range(2):
        uniform(graph, [40])
    few = count_kernels()
    for _ in range(3):
        uniform(graph, [40])
    assert count_kernels() == few <= 2

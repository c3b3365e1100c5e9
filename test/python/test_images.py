import numpy as np
import pytest
import reference
from commands import assert_refused, on_each_target
from graphs import Graph


def interpolation(at, size):
    """The matrix that interpolates linearly between `size` samples."""
    return np.stack([np.interp(at, np.arange(size), row) for row in np.eye(size)], 1)


def resampling(source, target, op, align_corners=False, half_pixel_centers=False):
    scale = (source - 1) / (target - 1) if align_corners and target > 1 else source / target
    scaled = (np.arange(target) + 0.5 * half_pixel_centers) * scale
    if op == "ResizeBilinear":
        return interpolation(scaled - 0.5 * half_pixel_centers, source)
    return interpolation(np.floor(scaled + 0.5 * align_corners), source)


def test_resizes_and_their_gradients(graph, normal):
    image, dy = normal(2, 5, 7, 3), normal(2, 11, 4, 3)
    x = graph.input(image)
    for op in ("ResizeBilinear", "ResizeNearestNeighbor"):
        for mode in ({}, {"align_corners": True}, {"half_pixel_centers": True}):
            rows, columns = resampling(5, 11, op, **mode), resampling(7, 4, op, **mode)
            graph.expect(graph.op(op, x, [11, 4], **mode), np.einsum("yh,xw,nhwc->nyxc", rows, columns, image))
            gradient = graph.op(f"{op}Grad", graph.input(dy), x if op == "ResizeBilinear" else [5, 7], **mode)
            graph.expect(gradient, np.einsum("yh,xw,nyxc->nhwc", rows, columns, dy))
    halved = graph.op("ResizeBilinear", graph.input(image[:, :4]), [2, 7], half_pixel_centers=True)
    graph.expect(halved, (image[:, 0:4:2] + image[:, 1:4:2]) / 2)
    # Away from the edges, this cubic reproduces a parabola.
    parabola = graph.input(np.arange(8, dtype=np.float32).reshape(1, 1, 8, 1) ** 2)
    doubled = graph.op("ResizeBicubic", parabola, [1, 16], half_pixel_centers=True)
    inner = graph.op("Slice", graph.op("Reshape", doubled, [16]), [4], [8])
    graph.expect(inner, (np.arange(4, 12) / 2 - 0.25) ** 2)
    graph.check()


def test_crops_and_patches(graph, normal):
    image, owners = normal(2, 9, 8, 5), [1, 0, 1]
    boxes = np.float32([[0.1, 0.2, 0.8, 0.9], [0.9, 0.7, 0.3, 0.1], [-0.2, 0.3, 0.5, 1.3]])
    crops = []
    for (top, left, bottom, right), owner in zip(boxes, owners, strict=True):
        y, x = np.linspace(top, bottom, 4) * 8, np.linspace(left, right, 3) * 7
        crop = np.einsum("yh,xw,hwc->yxc", interpolation(y, 9), interpolation(x, 8), image[owner])
        crops.append(np.where(np.outer((y >= 0) & (y <= 8), (x >= 0) & (x <= 7))[..., None], crop, -1))
    x = graph.input(image)
    graph.expect(graph.op("CropAndResize", x, graph.input(boxes), owners, [4, 3], extrapolation_value=-1.0), crops)
    patches = graph.op(
        "ExtractImagePatches", x, ksizes=[1, 3, 2, 1], strides=[1, 2, 1, 1], rates=[1, 2, 3, 1], padding="SAME"
    )
    windows = reference.windows(image, (3, 2), (2, 1), "SAME", (2, 3))
    graph.expect(patches, np.moveaxis(windows, 3, -1).reshape(2, 5, 8, -1))
    graph.check()


def test_crop_of_an_image_that_does_not_exist(graph, normal):
    image, owners = graph.input(normal(2, 3, 3, 1)), graph.input(np.int32([2]))
    crops = graph.op("CropAndResize", image, normal(1, 4), owners, [2, 2], name="crops")
    assert_refused(graph.attempt([crops]), "crops", "outside [0, 2)")


def suppress(boxes, scores, limit, threshold, min_score, sigma=0.0):
    low, high = np.minimum(boxes[:, :2], boxes[:, 2:]), np.maximum(boxes[:, :2], boxes[:, 2:])
    areas, left, chosen = (high - low).prod(1), reference.wide(scores), {}
    while len(chosen) < limit and left.max(initial=min_score) > min_score:
        best = left.argmax()
        chosen[best] = left[best]
        shared = (np.minimum(high, high[best]) - np.maximum(low, low[best])).clip(0).prod(1)
        overlap = shared / (areas + areas[best] - shared)
        left = left * np.exp(-0.5 / sigma * overlap**2) if sigma else np.where(overlap > threshold, -np.inf, left)
        left[best] = -np.inf
    return list(chosen), list(chosen.values())


def expect_suppressions(graph, rng, count):
    corners = rng.uniform(0, 0.5, (count, 2))
    boxes = np.hstack([corners, corners + rng.uniform(-0.1, 0.5, (count, 2))]).astype(np.float32)
    scores = (rng.integers(1, 30, count) / 31).astype(np.float32)
    inputs, thresholds = (graph.input(boxes), graph.input(scores)), (np.float32(0.3), np.float32(0.2))
    kept, _ = suppress(boxes, scores, 5, 0.3, 0.2)
    graph.expect(graph.op("NonMaxSuppressionV3", *inputs, 5, *thresholds, result=np.int32), kept)
    kept, _ = suppress(boxes, scores, 90, 0.3, 0.2)
    padded = graph.op("NonMaxSuppressionV4", *inputs, 90, *thresholds, pad_to_max_output_size=True, result=np.int32)
    graph.expect(padded, kept + [0] * (90 - len(kept)))
    graph.expect(padded.port(1), len(kept))
    kept, lowered = suppress(boxes, scores, 30, 0.3, 0.2, 0.5)
    soft = graph.op("NonMaxSuppressionV5", *inputs, 30, *thresholds, np.float32(0.5), result=np.int32)
    graph.expect(soft, kept)
    graph.expect(soft.port(1, np.float32), lowered)


@on_each_target
def test_non_max_suppression(graph, rng, flags):
    expect_suppressions(graph, rng, 77)
    graph.check(*flags)


@pytest.mark.parametrize(("count", "folds"), [(0, False), (1, False), (21, True)])
def test_non_max_suppression_of_few_boxes(tmp_path, rng, count, folds):
    graph = Graph(tmp_path, folds_inputs=folds)
    expect_suppressions(graph, rng, count)
    graph.check()


def test_classes_are_suppressed_apart(graph):
    boxes = np.float32([[0, 0, 1, 1], [0, 0, 1, 0.9], [2, 2, 3, 3]])
    scores = graph.input(np.float32([[[0.9, 0.1], [0.8, 0.7], [0.0, 0.5]]]))
    limits = 2, 4, np.float32(0.5), np.float32(0.05)
    best = graph.op("CombinedNonMaxSuppression", graph.input(boxes[None, :, None]), scores, *limits, clip_boxes=False)
    graph.expect(best, [[*boxes, np.zeros(4)]])
    graph.expect(best.port(1), [[0.9, 0.7, 0.5, 0]])
    graph.expect(best.port(2), [[0.0, 1.0, 1.0, 0.0]])
    graph.expect(best.port(3, np.int32), [3])
    graph.check()

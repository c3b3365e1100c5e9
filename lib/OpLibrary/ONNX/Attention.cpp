#include "Families.h"

#include <cmath>

namespace headrace::ops::onnx {

/// `[batch, length, heads * size]` becomes `[batch, heads, length, size]`. Rank 4 is that already.
static Tensor splitHeads(Node &n, Tensor x, StringRef attribute) {
  if (x.rank() == 4)
    return x;
  int64_t heads = n.getInt(attribute);
  if (heads < 1)
    throw NodeError("expected a positive " + attribute + ", got " + Twine(heads));
  IndexExpr size = n.builder.indices.floorDiv(x.withRank(3, "an input").dim(2), heads);
  return moveAxis(reshape(x, {x.dim(0), x.dim(1), heads, size}), 2, 1);
}

static Tensor mergeHeads(Tensor x, int64_t rank) {
  return rank == 4 ? x : collapse(moveAxis(x, 1, 2), 2, 4);
}

static Tensor maskScores(Node &n, Tensor scores, const IndexExpr &past) {
  Shape shape = scores.shape();
  if (Tensor mask = findInput(n, 3)) {
    Tensor zero = n.builder.scalar(0, scores.type());
    mask = mask.type().isInteger(1) ? select(mask, zero, -HUGE_VAL) : convert(mask, scores.type());
    Shape low(expectRankFrom(mask, 1, "a mask").rank(), 0), high = low;
    high.back() = shape[3] - mask.dim(-1);
    scores = scores + broadcastTo(pad(mask, -HUGE_VAL, low, high), shape);
  }
  Tensor keys = positions(n.builder, shape, 3);
  if (isSet(n, "is_causal"))
    scores =
        select(keys <= positions(n.builder, shape, 2) + sizeLike(keys, past), scores, -HUGE_VAL);
  if (Tensor lengths = findInput(n, 6))
    scores = select(keys < spreadAlong(lengths, keys, 0, "lengths"), scores, -HUGE_VAL);
  return scores;
}

static Outputs attend(Node &n) {
  Tensor queries = widen(expectFloats(splitHeads(n, n[0], "q_num_heads")));
  Tensor keys = splitHeads(n, n[1], "kv_num_heads"), values = splitHeads(n, n[2], "kv_num_heads");
  IndexExpr fresh = keys.dim(2);
  if (Tensor past = findInput(n, 4))
    keys = concat({past, keys}, 2);
  if (Tensor past = findInput(n, 5))
    values = concat({past, values}, 2);

  // The heads of queries that share a head of keys are the rows of one product.
  IndexExpr batch = queries.dim(0), heads = queries.dim(1), length = queries.dim(2);
  IndexExpr rows = n.builder.indices.floorDiv(heads, keys.dim(1)) * length;
  auto multiply = [&](Tensor x, Tensor y, int64_t axis) {
    Tensor grouped = reshape(x, {batch, keys.dim(1), rows, x.dim(3)});
    Tensor result = dot(grouped, convert(y, x.type()), 3, axis, {0, 1}, {0, 1});
    return reshape(result, {batch, heads, length, result.dim(3)});
  };
  Operand scale = isGiven(n, "scale") ? Operand(n.getFloat("scale"))
                                      : Operand(1 / sqrt(sizeLike(queries, queries.dim(3))));
  std::array<Tensor, 4> stages;
  stages[0] = stages[1] = multiply(queries, keys, 3) * scale;
  if (double cap = n.getFloat("softcap"); cap > 0)
    stages[1] = unary(UnaryKind::Tanh, stages[0] / cap) * cap;
  stages[2] = maskScores(n, stages[1], keys.dim(2) - fresh);
  Type precision = getDataType(n, "softmax_precision", queries.type());
  stages[3] = convert(apply(n, "Softmax", convert(stages[2], precision)), queries.type());

  int64_t shown = n.getInt("qk_matmul_output_mode");
  if (shown < 0 || shown >= std::ssize(stages))
    throw NodeError("expected a qk_matmul_output_mode from 0 to 3, got " + Twine(shown));
  return {convert(mergeHeads(multiply(stages[3], values, 2), n[0].rank()), n[0].type()), keys,
          values, convert(stages[shown], n[0].type())};
}

static Tensor rotate(Node &n) {
  Tensor x = splitHeads(n, n[0], "num_heads"), places = findInput(n, 3);
  IndexExpr width = isSet(n, "rotary_embedding_dim") ? n.getInt("rotary_embedding_dim") : x.dim(3);
  IndexExpr half = n.builder.indices.floorDiv(width, 2);
  n.builder.expectEqual(half * 2, width, "expected an even size to rotate");
  n.builder.expectAtMost(width, x.dim(3), "rotary_embedding_dim is more than a head's size");
  auto readCache = [&](Tensor cache) {
    if (places)
      cache = gather(cache.withRank(2, "a cache"), wrapIndices(places, cache.dim(0)), 0);
    n.builder.expectEqual(cache.withRank(3, "a cache").dim(2), half,
                          "expected a cache of half the size to rotate");
    return widen(expandDims(cache, 1));
  };
  bool alternates = isSet(n, "interleaved");
  Tensor cosine = readCache(n[1]), sine = readCache(n[2]);
  Tensor first = widen(sliceAxis(x, 3, 0, half, alternates ? 2 : 1));
  Tensor second = widen(sliceAxis(x, 3, alternates ? 1 : half, half, alternates ? 2 : 1));
  int64_t axis = alternates ? 4 : 3;
  Tensor pairs = concat({expandDims(cosine * first - sine * second, axis),
                         expandDims(sine * first + cosine * second, axis)},
                        axis);
  Tensor rest = sliceAxis(x, 3, width, x.dim(3) - width);
  return mergeHeads(concat({convert(collapse(pairs, 3, 5), x.type()), rest}, 3), n[0].rank());
}

/// Writes new keys or values into each example's cache.
static Tensor updateCache(Node &n) {
  Tensor cache = n[0], update = n[1].withRank(cache.rank(), "an update");
  int64_t axis = cache.normalize(n.getInt("axis"));
  if (axis == 0)
    throw NodeError("the axis cannot be that of the batch");
  Tensor places = positions(n.builder, {cache.dim(0), update.dim(axis)}, 1);
  if (Tensor starts = findInput(n, 2))
    places = places + spreadAlong(starts, places, 0, "write indices");
  if (getChoice(n, "mode", {"linear", "circular"}) == "circular")
    places = places % sizeLike(places, cache.dim(axis));
  assertInRange(places, cache.dim(axis));
  return scatter(std::nullopt, cache, places, update, axis, 1);
}

void addAttention(Library &library) {
  library.add("Attention(Q, K, V, Mask?, PastK?, PastV?, Lengths?) -> (Y, K, V, Scores) "
              "{is_causal = 0, kv_num_heads, q_num_heads, qk_matmul_output_mode = 0, scale, "
              "softcap = 0.0 : f32, softmax_precision}",
              attend);
  library.add("RotaryEmbedding(X, Cos, Sin, Positions?) -> Y "
              "{interleaved = 0, num_heads, rotary_embedding_dim = 0}",
              rotate);
  library.add(R"(TensorScatter(Cache, Update, Starts?) -> Y {axis = -2, mode = "linear"})",
              updateCache);
}

} // namespace headrace::ops::onnx

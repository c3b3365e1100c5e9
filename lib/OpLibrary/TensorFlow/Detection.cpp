#include "Families.h"
#include "headrace/OpLibrary/Indexing.h"

#include <cmath>

namespace headrace::ops::tensorflow {

static Tensor readScalar(Tensor x, const Twine &role) { return toFloat32(x.withRank(0, role)); }

static IndexExpr readLimit(Tensor x, const Twine &role) {
  IndexExpr limit = x.builder().toSizes(x.withRank(0, role), role).front();
  x.builder().expectAtMost(0, limit, role + " must not be negative");
  return limit;
}

static Tensor countChosen(Tensor scores) {
  return sum(convert(scores > -HUGE_VAL, scores.builder().ir.getI32Type()), -1);
}

/// Each version adds an input.
static Outputs nonMaxSuppression(Node &n) {
  CoreBuilder &builder = n.builder;
  size_t inputs = n.getEdges().size();
  IndexExpr count = n[0].withRank(2, "boxes").dim(0), limit = readLimit(n[2], "max_output_size");
  Type f32 = builder.ir.getF32Type();
  Tensor boxes = expectShape(n[0], {count, 4}, "boxes");
  Tensor scores = suppress(boxes, expectShape(n[1], count, "scores"), limit,
                           inputs > 3 ? readScalar(n[3], "iou_threshold")
                                      : builder.scalar(n.getFloat("iou_threshold"), f32),
                           inputs > 4 ? readScalar(n[4], "score_threshold")
                                      : builder.scalar(std::numeric_limits<float>::lowest(), f32),
                           inputs > 5 ? readScalar(n[5], "soft_nms_sigma") : Tensor());

  // Padding keeps the shapes free of the data.
  Tensor valid = countChosen(scores);
  bool pads = n.has("pad_to_max_output_size") && n.getBool("pad_to_max_output_size");
  IndexExpr taken =
      pads ? builder.indices.min(limit, count) : builder.toSizes(valid, "the count").front();
  Tensor order = findTop(scores, taken), best = gather(scores, order, 0);
  auto finish = [&](Tensor x, Type type) {
    x = convert(x, type);
    return pads ? pad(select(best > -HUGE_VAL, x, 0), 0, {0}, limit - taken) : x;
  };
  Outputs outputs = finish(order, builder.ir.getI32Type());
  if (inputs > 5)
    outputs.push_back(finish(best, n[1].type()));
  outputs.push_back(valid);
  return outputs;
}

/// Suppresses each class by itself, and keeps the best of all classes.
static Outputs combinedNonMaxSuppression(Node &n) {
  CoreBuilder &builder = n.builder;
  Tensor scores = n[1].withRank(3, "scores");
  IndexExpr batch = scores.dim(0), count = scores.dim(1), classes = scores.dim(2);
  Tensor boxes = expectShape(n[0], {batch, count, n[0].withRank(4, "boxes").dim(2), 4}, "boxes");
  boxes = broadcastTo(moveAxis(boxes, 2, 1), {batch, classes, count, 4});
  IndexExpr perClass = readLimit(n[2], "max_output_size_per_class");
  IndexExpr total = readLimit(n[3], "max_total_size");
  if (n.getBool("pad_per_class"))
    total = builder.indices.min(total, perClass * classes);
  scores =
      collapse(suppress(boxes, moveAxis(scores, 2, 1), perClass, readScalar(n[4], "iou_threshold"),
                        readScalar(n[5], "score_threshold")),
               1, 3);

  IndexExpr taken = builder.indices.min(total, classes * count);
  Tensor order = findTop(scores, taken), best = gather(scores, order, 1, 1);
  Tensor chosen = gather(collapse(boxes, 1, 3), order, 1, 1);
  if (n.getBool("clip_boxes"))
    chosen = maximum(minimum(chosen, 1), 0);
  auto finish = [&](Tensor x) {
    Shape high(x.rank(), 0);
    high[1] = total - taken;
    return pad(select(broadcastInto(best > -HUGE_VAL, {0, 1}, x.shape()), x, 0), 0,
               Shape(x.rank(), 0), high);
  };
  return {finish(chosen), finish(best), finish(toFloat32(order / sizeLike(order, count))),
          countChosen(best)};
}

void addDetection(Registry &registry) {
  std::string pads = " {pad_to_max_output_size = false}";
  registry.add("NonMaxSuppression(float32, float32, int32) -> int32 {iou_threshold = 0.5 : f32}",
               nonMaxSuppression);
  registry.add("NonMaxSuppressionV2(T, T, int32, T_threshold) -> int32", nonMaxSuppression);
  registry.add("NonMaxSuppressionV3(T, T, int32, T_threshold, T_threshold) -> int32",
               nonMaxSuppression);
  registry.add("NonMaxSuppressionV4(T, T, int32, T_threshold, T_threshold) -> "
               "(selected_indices: int32, valid_outputs: int32)" +
                   pads,
               nonMaxSuppression);
  registry.add("NonMaxSuppressionV5(T, T, int32, T, T, T) -> "
               "(selected_indices: int32, selected_scores: T, valid_outputs: int32)" +
                   pads,
               nonMaxSuppression);
  registry.add("CombinedNonMaxSuppression(float32, float32, int32, int32, float32, float32) -> "
               "(nmsed_boxes: float32, nmsed_scores: float32, nmsed_classes: float32, "
               "valid_detections: int32) {pad_per_class = false, clip_boxes = true}",
               combinedNonMaxSuppression);
}

} // namespace headrace::ops::tensorflow

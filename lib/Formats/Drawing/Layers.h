#ifndef HEADRACE_LIB_FORMATS_DRAWING_LAYERS_H
#define HEADRACE_LIB_FORMATS_DRAWING_LAYERS_H

#include "headrace/Formats/Drawing.h"

namespace headrace {

/// Where the boxes and arrows of a drawing go, in layers from top to bottom.
struct Layers {
  struct Point {
    size_t layer;
    double x;
  };

  /// Sugiyama's method. No two boxes overlap, and all lie between 0 and `width`.
  Layers(ArrayRef<double> boxWidths, ArrayRef<Drawing::Arrow> arrows);

  std::vector<Point> centres;
  /// For each arrow, where it passes the layers between its ends. One that closes a cycle, or is
  /// very long, has no such points.
  std::vector<SmallVector<Point, 0>> routes;
  size_t count = 0;
  double width = 0;
};

} // namespace headrace

#endif

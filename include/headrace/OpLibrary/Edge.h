#ifndef HEADRACE_OPLIBRARY_EDGE_H
#define HEADRACE_OPLIBRARY_EDGE_H

#include "headrace/OpLibrary/CoreBuilder.h"

#include <variant>

namespace headrace::ops {

/// A handle to a variable, or a TensorFlow 1 reference, which each consumer reads for itself.
struct Variable {
  StringAttr name;
  RankedTensorType type;
  bool isReference = false;
  /// Inside a node that is differentiated: the tensor that takes the gradient of each read.
  Tensor origin;
};

/// A TensorArray or a TensorList, as a value. See Lists.h.
struct List {
  /// Null in a loop's first value, if only the body can tell.
  Type element;
  IndexExpr length;
  /// Null until the items' rank is known. Items of one shape are the rows of `items`. Otherwise
  /// `items` is flat, its first `used` elements are taken, and each row of `table` holds an item's
  /// offset and then its sizes. Both may have room to spare, which holds zeros.
  Tensor items, table;
  IndexExpr used;
  /// A write past the end makes the list longer.
  bool growsOnWrite = false;
};

/// Stands for a value that could not be built. It is an error only if a fetch depends on it.
struct Failure {
  enum class Kind : uint8_t { Invalid, NotTaken };
  Kind kind;
  /// Null stands for the node that gives the edge.
  dfg::NodeOp node;
  StringAttr reason;
  /// Lets the expansion find every unsupported op behind the failure.
  unsigned trail = 0;
};

/// What flows along an edge. An ElementsAttr is a constant of a type that only the compiler can
/// read.
using Edge = std::variant<Tensor, ElementsAttr, Variable, List, Failure>;
using Edges = SmallVector<Edge, 1>;

/// Thrown by a node that needs a Failure's value, and so fails for the same reason.
struct InheritedError : NodeError {
  explicit InheritedError(Failure failure)
      : NodeError(failure.reason.getValue()), failure(failure) {}
  Failure failure;
};

/// Throws InheritedError if `edge` is a Failure.
void require(const Edge &edge);
/// The floats of `edge` that a gradient refers to, or null if it has none.
Tensor getDifferentiable(const Edge &edge);
/// Makes a `dfg.track`.
Tensor track(Tensor value, StringRef rule, ArrayRef<Tensor> inputs, DictionaryAttr attributes = {});
/// What `edge` is, such as "a list of float32".
std::string describe(const Edge &edge);

} // namespace headrace::ops

#endif

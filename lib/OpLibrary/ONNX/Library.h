// The vocabulary that ONNX's entries share.
#ifndef HEADRACE_LIB_OPLIBRARY_ONNX_LIBRARY_H
#define HEADRACE_LIB_OPLIBRARY_ONNX_LIBRARY_H

#include "headrace/OpLibrary/Indexing.h"
#include "headrace/OpLibrary/ONNX.h"
#include "headrace/OpLibrary/Registry.h"

namespace headrace::ops::onnx {

class Library {
public:
  explicit Library(Registry &registry) : registry(registry) {}

  /// The schema lists each attribute of every version of the op, since any other is refused. One
  /// that has no default stands by itself.
  void add(StringRef schema, const Expansion &expand,
           std::source_location caller = std::source_location::current());

private:
  Registry &registry;
};

inline int64_t getOpset(Node &n) { return n.has(kOpsetAttr) ? n.getInt(kOpsetAttr) : kLatestOpset; }
bool isGiven(Node &n, StringRef attribute);
inline bool isSet(Node &n, StringRef attribute) { return n.getInt(attribute) != 0; }
/// `fallback` serves if the attribute is left out or zero.
Type getDataType(Node &n, StringRef attribute, Type fallback = {});
/// The attribute, which must be one of `choices`.
StringRef getChoice(Node &n, StringRef attribute, ArrayRef<StringRef> choices);

/// Unlike `toShape(n.getInts(attribute))`, this takes -2^63 for a number like any other.
inline Shape getNumbers(Node &n, StringRef attribute) {
  return Shape(ArrayRef<int64_t>(n.getInts(attribute)));
}

/// Null if the input is left out.
Tensor findInput(Node &n, size_t position);
/// A list that older versions have as an attribute, and newer ones as an input.
std::optional<Shape> findSizes(Node &n, StringRef attribute, size_t position);
/// The same for axes, which must be constant. They come back distinct and in [0, rank).
std::optional<SmallVector<int64_t>> findAxes(Node &n, size_t position, int64_t rank);

/// Expands another entry in the name of `n`.
Outputs applyAll(Node &n, StringRef op, ArrayRef<Tensor> inputs,
                 ArrayRef<NamedAttribute> attributes = {});
Tensor apply(Node &n, StringRef op, ArrayRef<Tensor> inputs,
             ArrayRef<NamedAttribute> attributes = {});

inline Tensor toScalar(Tensor x) { return reshape(x, {}); }
inline Tensor toInt64(Tensor x) { return convert(x, x.builder().ir.getI64Type()); }
Tensor toVector(CoreBuilder &builder, ArrayRef<IndexExpr> sizes);
IndexExpr toSize(Tensor x, const Twine &role);
/// Each element of an int64 tensor is its own index along `axis`.
Tensor positions(CoreBuilder &builder, ArrayRef<IndexExpr> shape, int64_t axis = 0);
/// Counts negative indices from the end, and checks them all.
Tensor wrapIndices(Tensor indices, const IndexExpr &size);
/// Spreads a vector along one axis of `like`, whose type it takes.
Tensor spreadAlong(Tensor vector, Tensor like, int64_t axis, const Twine &role);

} // namespace headrace::ops::onnx

#endif

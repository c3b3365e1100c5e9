#ifndef HEADRACE_DIALECT_DFG_TRANSFORMS_PRUNE_H
#define HEADRACE_DIALECT_DFG_TRANSFORMS_PRUNE_H

#include "headrace/Dialect/DFG/IR/DFG.h"
#include "llvm/ADT/StringMap.h"

namespace headrace::dfg {

/// A tensor to feed. What is left out is taken from the graph.
struct Feed {
  std::string name;
  /// ShapedType::kDynamic stands for the next of `symbols`.
  std::optional<SmallVector<int64_t>> shape;
  SmallVector<std::string> symbols;
  /// As getTypeName spells it.
  std::string elementType;
};

/// Reads NAME or NAME=SHAPE, where SHAPE is like `1x224x224x3`, `batch,28,28`, or empty for a
/// scalar.
Expected<Feed> parseFeed(StringRef text);

struct Boundary {
  SmallVector<Feed> feeds;
  SmallVector<std::string> fetches;
  bool feedPlaceholders = true;
  /// A feed whose rank nothing states becomes a scalar that has kUnknownRankAttr. The caller must
  /// set its type before the graph is expanded.
  bool allowsUnknownRanks = false;
};

inline constexpr StringLiteral kUnknownRankAttr = "dfg.unknown_rank";

/// The work of the `dfg-prune` pass.
LogicalResult prune(GraphOp graph, const Boundary &boundary);

/// The outputs that the file lists, or else the nodes whose results nothing consumes, apart from
/// placeholders and stray constants.
SmallVector<StringRef> findDefaultOutputs(GraphOp graph);

/// Finds the tensors of a graph by their own names, or by those of their nodes.
class TensorTable {
public:
  explicit TensorTable(GraphOp graph);
  /// The node, which is null if there is none, and the port, which it may lack.
  std::pair<NodeOp, unsigned> locate(StringRef tensor) const;

private:
  llvm::StringMap<NodeOp> nodes;
  llvm::StringMap<std::pair<NodeOp, unsigned>> tensors;
};

/// The shape that the model states for a node's `tensor`, if it states a rank.
std::optional<SmallVector<int64_t>> getStatedShape(OpResult tensor);

/// Splits "node:1" into the node's name and the port, which is 0 if left out.
std::pair<StringRef, unsigned> splitTensorName(StringRef name);

} // namespace headrace::dfg

#endif

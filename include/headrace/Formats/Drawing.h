#ifndef HEADRACE_FORMATS_DRAWING_H
#define HEADRACE_FORMATS_DRAWING_H

#include "headrace/Support/LLVM.h"
#include "mlir/IR/Operation.h"

namespace headrace {

/// A graph or a function of any stage, as boxes and arrows. It outlives the IR. All its text has
/// been through toPrintable.
struct Drawing {
  enum class Kind : uint8_t { Op, Port, Constant, State, Kernel };

  struct Box {
    Kind kind = Kind::Op;
    /// A node or a port has a name. Other ops only have the names of their sources.
    std::string name, op, device;
    SmallVector<std::string, 1> sources;
    /// The bodies of the branches and loops that it lies in, from the outermost.
    SmallVector<size_t, 0> regions;
    /// What else there is to say, such as the shapes of the constants that it stands for.
    std::string note;

    /// The scopes of the name, or of the first source, from the outermost.
    SmallVector<StringRef> getScopes() const;
  };

  struct Arrow {
    size_t from, to;
    /// Empty if the rank is not known.
    std::string shape;
    bool isControl = false;
  };

  static Drawing of(Operation *holder);

  std::string title;
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
  std::vector<std::string> regionNames;
};

/// Valid UTF-8 with no control characters, cut to a length that every viewer accepts.
std::string toPrintable(StringRef text);

/// Like "Conv2D" for a node, and "exp" or "dot" for a core op.
std::string describeOp(Operation *op);

/// Each drawing is a cluster if there are several.
void writeDot(ArrayRef<Drawing> drawings, raw_ostream &out);

/// Lays a drawing out by itself. Constants become notes on their users, and a large graph is drawn
/// scope by scope. Each box has its sources in `data-nodes`, one on a line.
void writeSvg(Drawing drawing, raw_ostream &out);

} // namespace headrace

#endif

#include "headrace/Formats/Dot.h"

#include "headrace/Formats/Drawing.h"
#include "headrace/OpLibrary/NodeTypes.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "llvm/ADT/MapVector.h"

namespace headrace {

/// A quoted DOT string with a line for each of `lines` that is not empty.
static std::string quote(ArrayRef<StringRef> lines) {
  std::string text;
  for (StringRef line : lines) {
    text += text.empty() || line.empty() ? "" : "\\n";
    for (char c : line) {
      if (c == '"' || c == '\\')
        text += '\\';
      text += c == '&' ? "&amp;" : std::string(1, c);
    }
  }
  return '"' + text + '"';
}

namespace {

struct Cluster {
  /// `key` tells it from its siblings of the same style.
  Cluster &enter(StringRef newStyle, StringRef newLabel, size_t key = 0) {
    std::unique_ptr<Cluster> &child = children[{newStyle, newLabel, key}];
    if (!child)
      child = std::make_unique<Cluster>(Cluster{newStyle, newLabel});
    return *child;
  }

  void write(raw_ostream &out, unsigned depth, size_t &count) const {
    for (const std::string &statement : statements)
      out.indent(2 * depth) << statement << ";\n";
    for (const auto &[key, child] : children) {
      out.indent(2 * depth) << "subgraph cluster_" << count++ << " {\n";
      out.indent(2 * depth + 2) << "graph [label=" << quote(child->label) << ", " << child->style
                                << "];\n";
      child->write(out, depth + 1, count);
      out.indent(2 * depth) << "}\n";
    }
  }

  StringRef style, label;
  std::vector<std::string> statements;
  using Key = std::tuple<StringRef, StringRef, size_t>;
  llvm::MapVector<Key, std::unique_ptr<Cluster>> children;
};

} // namespace

/// A box lies in its branches and loops, then in its device, and then in its scopes.
static Cluster &findCluster(Cluster &outermost, const Drawing &drawing, const Drawing::Box &box) {
  Cluster *cluster = &outermost;
  for (size_t region : box.regions)
    cluster = &cluster->enter("style=dotted, color=black", drawing.regionNames[region], region);
  if (!box.device.empty())
    cluster = &cluster->enter("style=filled, color=steelblue, fillcolor=aliceblue", box.device);
  for (StringRef scope : box.getScopes())
    cluster = &cluster->enter("style=rounded, color=gray60", scope);
  return *cluster;
}

static std::string describeBox(const Drawing::Box &box) {
  constexpr size_t kMaxSources = 8;
  SmallVector<StringRef> lines{box.name, box.op};
  if (box.name.empty()) {
    llvm::append_range(lines, ArrayRef(box.sources).take_front(kMaxSources));
    if (box.sources.size() > kMaxSources)
      lines.push_back("...");
  }
  StringRef look = box.kind == Drawing::Kind::Port       ? "shape=ellipse, "
                   : box.kind == Drawing::Kind::Constant ? "color=gray60, fontcolor=gray30, "
                   : box.kind == Drawing::Kind::State    ? "shape=cylinder, "
                                                         : "";
  return (" [" + look + "label=" + quote(lines) + "]").str();
}

void writeDot(ArrayRef<Drawing> drawings, raw_ostream &out) {
  Cluster root;
  std::string edges;
  for (size_t first = 0; const Drawing &drawing : drawings) {
    auto idOf = [&](size_t box) { return "n" + std::to_string(first + box); };
    Cluster &outermost =
        drawings.size() > 1 ? root.enter("style=bold, color=black", drawing.title, first) : root;
    for (auto [i, box] : llvm::enumerate(drawing.boxes))
      findCluster(outermost, drawing, box).statements.push_back(idOf(i) + describeBox(box));
    for (const Drawing::Arrow &arrow : drawing.arrows) {
      edges += "  " + idOf(arrow.from) + " -> " + idOf(arrow.to);
      edges += arrow.isControl       ? " [style=dashed];\n"
               : arrow.shape.empty() ? ";\n"
                                     : " [label=" + quote({arrow.shape}) + "];\n";
    }
    first += drawing.boxes.size();
  }
  // Without newrank, Graphviz fails on some graphs whose edges leave a cluster and return.
  out << "digraph {\n  graph [newrank=true, labeljust=l];\n  node [shape=box];\n";
  size_t count = 0;
  root.write(out, 1, count);
  out << edges << "}\n";
}

void exportDot(ModuleOp module, raw_ostream &out) {
  ops::addNodeShapes(module);
  std::vector<Drawing> drawings;
  for (Operation &holder : module)
    if (holder.getNumRegions() > 0 && !holder.getRegion(0).empty())
      drawings.push_back(Drawing::of(&holder));
  writeDot(drawings, out);
}

LogicalResult exportDot(const llvm::SourceMgr &source, MLIRContext *context, raw_ostream &out) {
  OwningOpRef<ModuleOp> module =
      parseSourceFile<ModuleOp>(source, ParserConfig(context, /*verifyAfterParse=*/false));
  if (!module)
    return failure();
  // A drawing shows no values, so zeros will do.
  AttrTypeReplacer replacer;
  replacer.addReplacement([&](DenseResourceElementsAttr value) -> Attribute {
    if (value.getRawHandle().getBlob() || !value.getType().hasStaticShape() ||
        !value.getElementType().isIntOrFloat())
      return value;
    return Builder(context).getZeroAttr(value.getType());
  });
  replacer.recursivelyReplaceElementsIn(*module);
  if (failed(verify(*module)))
    return failure();
  exportDot(*module, out);
  return success();
}

} // namespace headrace

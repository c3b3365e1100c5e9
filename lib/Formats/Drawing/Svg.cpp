// The picture has no style sheet and no ids, so any number of them can share a page.
#include "Layers.h"
#include "Summary.h"
#include "llvm/ADT/StringExtras.h"

namespace headrace {

static constexpr double kCharacterWidth = 6.7, kLineHeight = 14, kBoxPadding = 7, kLayerGap = 44,
                        kPageMargin = 14;

/// The end of a name says the most.
static std::string keepEnd(StringRef text) {
  constexpr size_t kMaxBytes = 34;
  if (text.size() <= kMaxBytes)
    return text.str();
  text = text.take_back(kMaxBytes - 1).drop_while([](char c) { return (c & 0xC0) == 0x80; });
  return "…" + text.str();
}

static SmallVector<std::string> getLines(const Drawing::Box &box) {
  constexpr size_t kMaxSources = 4, kMaxNote = 40;
  SmallVector<std::string> lines{keepEnd(box.op)};
  ArrayRef<std::string> names = box.name.empty() ? ArrayRef(box.sources) : ArrayRef(box.name);
  llvm::append_range(lines, llvm::map_range(names.take_front(kMaxSources), keepEnd));
  if (names.size() > kMaxSources)
    lines.back() = llvm::formatv("and {0} more", names.size() - kMaxSources + 1);
  lines.push_back(box.note.size() > kMaxNote ? box.note.substr(0, kMaxNote) + "…" : box.note);
  lines.push_back(keepEnd(box.device));
  llvm::erase(lines, "");
  return lines;
}

static double measureText(StringRef text) {
  return kCharacterWidth *
         static_cast<double>(llvm::count_if(text, [](char c) { return (c & 0xC0) != 0x80; }));
}

namespace {

class SvgWriter {
public:
  SvgWriter(const Drawing &drawing, StringRef caption, raw_ostream &out)
      : drawing(drawing), caption(caption), out(out),
        lines(llvm::map_to_vector<0>(drawing.boxes, getLines)), shapes(findShapes()),
        widths(measureBoxes()), layers(measureRooms(), drawing.arrows), tops(layers.count + 1) {
    std::vector<double> heights(layers.count);
    for (auto [i, centre] : llvm::enumerate(layers.centres))
      heights[centre.layer] = std::max(heights[centre.layer], getHeight(i));
    tops[0] = caption.empty() ? 0 : 2 * kLineHeight;
    for (auto [layer, height] : llvm::enumerate(heights))
      tops[layer + 1] = tops[layer] + height + kLayerGap;
  }

  void run() {
    double width = std::max(layers.width, measureText(caption));
    for (auto [centre, shape] : llvm::zip(layers.centres, shapes))
      width = std::max(width, centre.x + kBoxPadding + measureText(shape));
    print("<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='{2} {2} {0} "
          "{1}' font-family='Menlo, Consolas, DejaVu Sans Mono, monospace' font-size='11'>\n"
          "<rect x='{2}' y='{2}' width='{0}' height='{1}' fill='white'/>\n",
          width + 2 * kPageMargin, std::max(tops.back() - kLayerGap, 0.0) + 2 * kPageMargin,
          -kPageMargin);
    out << "<g fill='none' stroke='#7b8794'>\n";
    for (auto [arrow, route] : llvm::zip(drawing.arrows, layers.routes))
      writeArrow(arrow, route);
    out << "</g>\n<g fill='#52606d' stroke='white' stroke-width='3' paint-order='stroke'>\n";
    writeText(0, kLineHeight / 2, caption);
    for (auto [i, shape] : llvm::enumerate(shapes))
      writeText(layers.centres[i].x + kBoxPadding, getTop(i) + getHeight(i) + 12, shape);
    out << "</g>\n<g text-anchor='middle' fill='#323f4b'>\n";
    for (size_t i = 0; i < drawing.boxes.size(); ++i)
      writeBox(i);
    out << "</g>\n</svg>\n";
  }

private:
  template <typename... Numbers>
  void print(const char *format, Numbers... numbers) {
    out << llvm::formatv(format, std::llround(numbers)...);
  }

  /// One label serves all the arrows that leave a box.
  std::vector<StringRef> findShapes() const {
    std::vector<StringRef> found(drawing.boxes.size());
    for (const Drawing::Arrow &arrow : drawing.arrows)
      if (found[arrow.from].empty())
        found[arrow.from] = arrow.shape;
    return found;
  }

  std::vector<double> measureRooms() const {
    std::vector<double> rooms = widths;
    for (auto [room, shape] : llvm::zip(rooms, shapes))
      room = std::max(room, measureText(shape));
    return rooms;
  }

  std::vector<double> measureBoxes() const {
    std::vector<double> measured;
    for (const auto &box : lines) {
      double &width = measured.emplace_back(40);
      for (StringRef line : box)
        width = std::max(width, measureText(line) + 2 * kBoxPadding);
    }
    return measured;
  }

  double getHeight(size_t box) const {
    return kLineHeight * static_cast<double>(lines[box].size()) + kBoxPadding;
  }
  double getTop(size_t box) const { return tops[layers.centres[box].layer]; }
  /// Arrows begin to bend here, below the labels.
  double getBottom(size_t layer) const { return tops[layer + 1] - kLayerGap + kLineHeight; }

  void writeText(double x, double y, StringRef text, StringRef attributes = "") {
    if (text.empty())
      return;
    print("<text x='{0}' y='{1}'", x, y);
    out << attributes << '>';
    llvm::printHTMLEscaped(text, out);
    out << "</text>\n";
  }

  void writeArrow(const Drawing::Arrow &arrow, ArrayRef<Layers::Point> route) {
    constexpr double kHead = 6, kBend = (kLayerGap - kLineHeight) / 2;
    Layers::Point from = layers.centres[arrow.from], to = layers.centres[arrow.to];
    double x = from.x, y = getBottom(from.layer);
    print("<path d='M{0} {1}V{2}", x, getTop(arrow.from) + getHeight(arrow.from), y);
    auto curveTo = [&](double nextX, double nextY) {
      print("C{0} {1} {2} {3} {2} {4}", x, y + kBend, nextX, nextY - kBend, nextY);
      x = nextX;
    };
    for (Layers::Point point : route) {
      curveTo(point.x, tops[point.layer]);
      print("V{0}", y = getBottom(point.layer));
    }
    // It ends on the side that it comes from, which keeps the heads apart.
    double reach = widths[arrow.to] / 2 - 2 * kBoxPadding, top = getTop(arrow.to);
    curveTo(to.x + std::clamp((x - to.x) / 3, -reach, reach), top - kHead);
    out << (arrow.isControl ? "' stroke-dasharray='4 3" : "")
        << (to.layer != from.layer + route.size() + 1 ? "' stroke-opacity='0.35" : "") << "'/>";
    print("<path d='M{0} {1}l-3 -{2}h6z' fill='#7b8794' stroke='none'/>\n", x, top, kHead + 1);
  }

  static std::pair<StringRef, StringRef> getColours(Drawing::Kind kind) {
    switch (kind) {
    case Drawing::Kind::Port:
      return {"#e3f9e5", "#57ae5b"};
    case Drawing::Kind::Constant:
      return {"#f5f7fa", "#9aa5b1"};
    case Drawing::Kind::State:
      return {"#f3ebff", "#9b6fd6"};
    case Drawing::Kind::Kernel:
      return {"#fff3e3", "#de911d"};
    default:
      return {"#e8f1fb", "#5b93cf"};
    }
  }

  void writeBox(size_t i) {
    const Drawing::Box &box = drawing.boxes[i];
    auto writeSources = [&] {
      llvm::interleave(
          box.sources, out, [&](StringRef name) { llvm::printHTMLEscaped(name, out); }, "&#10;");
    };
    out << "<g data-nodes='";
    writeSources();
    out << "'><title>";
    writeSources();
    double x = layers.centres[i].x, y = getTop(i);
    print("</title><rect x='{0}' y='{1}' width='{2}' height='{3}' rx='{4}'", x - widths[i] / 2, y,
          widths[i], getHeight(i), box.kind == Drawing::Kind::Port ? 12 : 3);
    auto [fill, stroke] = getColours(box.kind);
    out << " fill='" << fill << "' stroke='" << stroke << "'/>\n";
    for (auto [number, line] : llvm::enumerate(lines[i]))
      writeText(x, y += kLineHeight, line, number == 0 ? " font-weight='bold'" : "");
    out << "</g>\n";
  }

  const Drawing &drawing;
  StringRef caption;
  raw_ostream &out;
  SmallVector<SmallVector<std::string>, 0> lines;
  std::vector<StringRef> shapes;
  std::vector<double> widths;
  Layers layers;
  std::vector<double> tops;
};

} // namespace

void writeSvg(Drawing drawing, raw_ostream &out) {
  std::string caption = summarize(drawing);
  SvgWriter(drawing, caption, out).run();
}

} // namespace headrace

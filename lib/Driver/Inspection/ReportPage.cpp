#include "Report.h"
#include "headrace/Driver/Artifacts.h"
#include "llvm/ADT/StringSet.h"

namespace headrace {

static constexpr StringLiteral kStyle =
#include "Report.css.inc"
    ;
static constexpr StringLiteral kScript =
#include "Report.js.inc"
    ;

/// All text of the model goes through this.
static std::string toHtml(StringRef text) {
  std::string html;
  llvm::raw_string_ostream out(html);
  llvm::printHTMLEscaped(toPrintable(text), out);
  return html;
}

static std::string joinAsHtml(ArrayRef<std::string> names, StringRef separator) {
  return llvm::join(llvm::map_range(names, toHtml), separator);
}

/// States once the scope that all the names share.
static std::string listNodes(ArrayRef<std::string> names) {
  StringRef scope = names.size() > 1 ? StringRef(names.front()) : "";
  for (StringRef name : names)
    while (!scope.empty() && !(scope.ends_with("/") && name.starts_with(scope)))
      scope = scope.drop_back();
  auto rests =
      llvm::map_range(names, [&](StringRef name) { return toHtml(name.drop_front(scope.size())); });
  return (scope.empty() ? "" : "<span>" + toHtml(scope) + "</span> ") + llvm::join(rests, ", ");
}

/// Three digits and a decimal prefix, like "1.23 MB".
static std::string formatAmount(double amount, StringRef unit) {
  if (std::isnan(amount))
    return "?";
  StringRef prefixes = " kMGTPE";
  while (amount >= 999.5 && prefixes.size() > 1) {
    amount /= 1000;
    prefixes = prefixes.drop_front();
  }
  StringRef prefix = prefixes.take_front().trim();
  const char *format = prefix.empty() || amount >= 99.95 ? "{0:F0} {1}{2}"
                       : amount >= 9.995                 ? "{0:F1} {1}{2}"
                                                         : "{0:F2} {1}{2}";
  return StringRef(llvm::formatv(format, amount, prefix, unit).str()).rtrim().str();
}

static int64_t countOps(const Report::Census &census) {
  return llvm::sum_of(llvm::make_second_range(census), int64_t{0});
}

/// The ops that `more` has more of, the most frequent first.
static std::string listDifference(const Report::Census &more, const Report::Census &fewer) {
  SmallVector<std::pair<int64_t, StringRef>> changes;
  for (const auto &[op, count] : more)
    if (int64_t other = fewer.contains(op) ? fewer.at(op) : 0; count > other)
      changes.emplace_back(other - count, op);
  llvm::sort(changes);
  auto items = llvm::map_to_vector(changes, [](const auto &change) {
    return llvm::formatv("{0}&nbsp;{1}", -change.first, toHtml(change.second)).str();
  });
  constexpr size_t kShown = 6;
  std::string list = llvm::join(ArrayRef(items).take_front(kShown), ", ");
  if (items.size() > kShown)
    list +=
        llvm::formatv("<details><summary>{0} more kinds</summary>{1}</details>",
                      items.size() - kShown, llvm::join(ArrayRef(items).drop_front(kShown), ", "));
  return list;
}

namespace {

class PageWriter {
public:
  PageWriter(const Report &report, const Compiled &compiled, raw_ostream &out)
      : report(report), compiled(compiled), out(out) {}

  void run(StringRef model, StringRef triple) {
    print("<!DOCTYPE html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
          "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
          "<title>{0} - Headrace report</title>\n<style>\n{1}</style>\n</head>\n<body>\n"
          "<header><h1>{0}</h1><nav><a href='#graph'>Graph</a><a href='#passes'>Passes</a>"
          "<a href='#kernels'>Kernels</a><a href='#memory'>Memory plan</a></nav></header>\n"
          "<p>Compiled by Headrace for {2}, {3}.",
          toHtml(model), kStyle, toHtml(triple), toHtml(report.processors.front()));
    if (report.processors.size() > 1)
      print(" The code for {0} is not shown.",
            joinAsHtml(ArrayRef(report.processors).drop_front(), ", "));
    out << "</p>\n";
    forEachEntry(&PageWriter::writeTotals);
    out << "<h2 id='graph'>Graph</h2>\n<p>Click a node, a kernel or a tensor of the memory plan to "
           "mark what belongs with it.</p>\n";
    writeGraphs();
    out << "<h2 id='passes'>Passes</h2>\n";
    writePasses();
    out << "<h2 id='kernels'>Kernels</h2>\n<p>In the order of launch. A multiply-add is two FLOPs, "
           "and an element that is read counts once. Click a heading to sort.</p>\n";
    forEachEntry(&PageWriter::writeKernels);
    out << "<h2 id='memory'>Memory plan</h2>\n";
    forEachEntry(&PageWriter::writeMemory);
    print("<script>\n{0}</script>\n</body>\n</html>\n", kScript);
  }

private:
  void print(const char *format, const auto &...values) { out << llvm::formatv(format, values...); }

  void forEachEntry(void (PageWriter::*write)(const Plan &, const Signature &)) {
    for (auto [entry, signature] : llvm::zip(report.entries, compiled.entries)) {
      if (compiled.entries.size() > 1)
        print("<h3>{0}</h3>\n", toHtml(signature.name));
      (this->*write)(entry.plan, signature);
    }
  }

  void writeTotals(const Plan &plan, const Signature &signature) {
    double flops = 0, bytes = 0;
    bool isPartial = false;
    llvm::StringSet<> kernels;
    for (const Plan::Launch &launch : plan.launches) {
      double moved = launch.bytesRead + launch.bytesWritten;
      flops += std::fmax(launch.flops, 0);
      bytes += std::fmax(moved, 0);
      isPartial |= std::isnan(launch.flops + moved) || launch.isConditional;
      kernels.insert(launch.kernel);
    }
    out << "<dl class='totals'>\n";
    for (const auto &[name, value] : std::initializer_list<std::pair<StringRef, std::string>>{
             {"Launches", std::to_string(plan.launches.size())},
             {"Distinct kernels", std::to_string(kernels.size())},
             {"Arithmetic", formatAmount(flops, "FLOP")},
             {"Read and written", formatAmount(bytes, "B")},
             {"Weights", formatAmount(plan.weightBytes, "B")},
             {"Workspace", formatAmount(plan.workspaceBytes, "B")}})
      print("<div><dt>{0}</dt><dd>{1}</dd></div>\n", name, value);
    out << "</dl>\n<p>";
    for (auto [role, tensors] :
         {std::pair("Input", &signature.inputs), {"Output", &signature.outputs}})
      for (const TensorInfo &tensor : *tensors)
        print("{0} <code>{1}</code>: {2}<br>\n", role, toHtml(tensor.name),
              toHtml(describe(tensor, signature)));
    for (const auto &[symbol, value] : plan.symbols)
      print("The numbers assume <code>{0}</code> = {1}.\n", toHtml(symbol), value);
    if (isPartial)
      out << "The totals count a kernel in a loop or a branch once, and leave out each ?.";
    out << "</p>\n";
  }

  void writeGraphs() {
    out << "<div class='graphs'>\n<figure><figcaption>Before: the nodes that the outputs need"
           "</figcaption><div class='pane'>\n";
    // A SavedModel's own graph only passes its variables to the function that matters.
    auto sources = llvm::to_vector(llvm::make_pointer_range(report.sources));
    llvm::sort(sources, [](const Drawing *a, const Drawing *b) {
      return std::pair(b->boxes.size(), a) < std::pair(a->boxes.size(), b);
    });
    for (const Drawing *source : sources)
      writeDrawing(*source, sources.size() > 1 ? source->title : "");
    out << "</div></figure>\n<figure><figcaption>After: the kernels, with the nodes fused into each"
           "</figcaption><div class='pane'>\n";
    for (auto [entry, signature] : llvm::zip(report.entries, compiled.entries))
      writeDrawing(entry.kernels, compiled.entries.size() > 1 ? signature.name : "");
    out << "</div></figure>\n</div>\n";
  }

  void writeDrawing(const Drawing &drawing, StringRef title) {
    if (!title.empty())
      print("<h4>{0}</h4>\n", toHtml(title));
    writeSvg(drawing, out);
  }

  void writePasses() {
    out << "<table>\n<thead><tr><th>Pass</th><th class='number'>Time</th><th class='number'>Ops "
           "after</th><th>Removed</th><th>Added</th></tr></thead>\n<tbody>\n";
    const Report::Census *before = nullptr;
    for (const Report::Step &step : report.steps) {
      std::string removed, added;
      if (step.ops && before) {
        removed = listDifference(*before, *step.ops);
        added = listDifference(*step.ops, *before);
      }
      if (!step.removedNodes.empty())
        removed += llvm::formatv("<details><summary>Source nodes that are gone: {0}</summary>"
                                 "<code>{1}</code></details>",
                                 step.removedNodes.size(), joinAsHtml(step.removedNodes, "<br>"));
      bool isIdle = step.ops && before && removed.empty() && added.empty();
      print("<tr{0}><td><code>{1}</code></td><td class='number'>{2:F1} ms</td><td class='number'>"
            "{3}</td><td>{4}</td><td>{5}</td></tr>\n",
            isIdle ? " class='idle'" : "", toHtml(step.name), step.seconds * 1000,
            step.ops ? std::to_string(countOps(*step.ops)) : "", removed, added);
      before = step.ops ? &*step.ops : before;
    }
    out << "</tbody>\n</table>\n";
  }

  void writeKernels(const Plan &plan, const Signature &) {
    double mostFlops = 1, mostBytes = 1;
    for (const Plan::Launch &launch : plan.launches) {
      mostFlops = std::fmax(mostFlops, launch.flops);
      mostBytes = std::fmax(mostBytes, std::fmax(launch.bytesRead, launch.bytesWritten));
    }
    out << "<table class='sortable'>\n<thead><tr><th class='number'>#</th><th>Kernel</th>"
           "<th>Fused nodes</th><th>Result</th><th class='number'>FLOPs</th>"
           "<th class='number'>Bytes read</th><th class='number'>Bytes written</th>"
           "<th class='number'>FLOPs a byte</th></tr></thead>\n<tbody>\n";
    for (auto [number, launch] : llvm::enumerate(plan.launches)) {
      print("<tr data-nodes='{0}'><td class='number' data-value='{1}'>{1}</td><td><code>{2}</code>"
            "{3}</td><td class='names'><code>{4}</code></td><td class='shape'>{5}</td>",
            joinAsHtml(launch.nodes, "&#10;"), number, toHtml(launch.kernel),
            launch.isConditional ? "<br><small>in a loop or a branch</small>" : "",
            listNodes(launch.nodes), launch.result);
      writeAmount(launch.flops, "", mostFlops);
      writeAmount(launch.bytesRead, "B", mostBytes);
      writeAmount(launch.bytesWritten, "B", mostBytes);
      double intensity = launch.flops / std::max(launch.bytesRead + launch.bytesWritten, 1.0);
      print("<td class='number' data-value='{0:F2}'>{1}</td></tr>\n", std::fmax(intensity, -1),
            std::isnan(intensity) ? "?" : llvm::formatv("{0:F1}", intensity).str());
    }
    out << "</tbody>\n</table>\n";
  }

  void writeAmount(double amount, StringRef unit, double most) {
    print("<td class='number bar' data-value='{0:F0}' style='--share: {1:F0}%'>{2}</td>",
          std::fmax(amount, -1), std::fmax(100 * amount / most, 0), formatAmount(amount, unit));
  }

  void writeMemory(const Plan &plan, const Signature &) {
    double apart = 0;
    for (const Plan::Buffer &buffer : plan.buffers)
      apart += buffer.bytes;
    if (plan.buffers.empty())
      out << "<p>No tensor needs a workspace.";
    else
      print("<p>Tensors in the workspace: {0}. They take {1}, where apart they would take {2}.",
            plan.buffers.size(), formatAmount(plan.workspaceBytes, "B"), formatAmount(apart, "B"));
    if (plan.allocations > 0)
      print(" Tensors that are allocated during the run, as their sizes depend on the data: {0}.",
            plan.allocations);
    out << "</p>\n";
    if (plan.buffers.empty() || !(plan.workspaceBytes > 0))
      return;
    writeMemoryChart(plan);
    out << "<details><summary>The tensors as a table</summary>\n<table class='sortable'>\n<thead>"
           "<tr><th>Written for</th><th class='number'>First launch</th><th class='number'>Last "
           "launch</th><th class='number'>Offset</th><th class='number'>Bytes</th></tr></thead>\n"
           "<tbody>\n";
    for (const Plan::Buffer &buffer : plan.buffers) {
      ArrayRef<std::string> nodes = plan.launches[buffer.first].nodes;
      print("<tr data-nodes='{0}'><td class='names'><code>{1}</code></td>",
            joinAsHtml(nodes, "&#10;"), joinAsHtml(nodes.take_back(), ""));
      for (double value : {static_cast<double>(buffer.first), static_cast<double>(buffer.last),
                           buffer.offset, buffer.bytes})
        print("<td class='number' data-value='{0:F0}'>{0:F0}</td>", value);
      out << "</tr>\n";
    }
    out << "</tbody>\n</table>\n</details>\n";
  }

  /// Time runs to the right, and addresses upward.
  void writeMemoryChart(const Plan &plan) {
    constexpr double kWidth = 1100, kHeight = 360;
    constexpr size_t kTicks = 4;
    double column = kWidth / static_cast<double>(plan.launches.size());
    auto toX = [&](size_t launch) { return column * static_cast<double>(launch); };
    auto toY = [&](double offset) { return kHeight * (1 - offset / plan.workspaceBytes); };
    print("<svg class='memory' viewBox='-70 -12 {0:F0} {1:F0}'>\n", kWidth + 80, kHeight + 56);
    for (size_t tick = 0; tick <= kTicks; ++tick) {
      double offset = plan.workspaceBytes * static_cast<double>(tick) / kTicks;
      print("<path d='M0 {0:F1}H{1:F0}'/><text x='-8' y='{2:F1}' text-anchor='end'>{3}</text>\n",
            toY(offset), kWidth, toY(offset) + 4, formatAmount(offset, "B"));
    }
    for (size_t launch = 0; launch < plan.launches.size();
         launch += llvm::divideCeil(plan.launches.size(), 20))
      print("<text x='{0:F1}' y='{1:F0}' text-anchor='middle'>{2}</text>\n",
            toX(launch) + column / 2, kHeight + 17, launch);
    print("<text x='{0:F0}' y='{1:F0}' text-anchor='middle'>Launch</text>\n", kWidth / 2,
          kHeight + 38);
    for (const Plan::Buffer &buffer : plan.buffers) {
      const Plan::Launch &writer = plan.launches[buffer.first];
      print("<g data-nodes='{0}'><title>{0}&#10;{1}: {2} at offset {3:F0}, launches {4} to {5}"
            "</title>",
            joinAsHtml(writer.nodes, "&#10;"), toHtml(writer.kernel),
            formatAmount(buffer.bytes, "B"), buffer.offset, buffer.first, buffer.last);
      double top = toY(buffer.offset + buffer.bytes);
      print("<rect x='{0:F1}' y='{1:F1}' width='{2:F1}' height='{3:F1}'/></g>\n", toX(buffer.first),
            top, toX(buffer.last + 1 - buffer.first), std::max(toY(buffer.offset) - top, 1.0));
    }
    out << "</svg>\n";
  }

  const Report &report;
  const Compiled &compiled;
  raw_ostream &out;
};

} // namespace

void writeReport(const Report &report, StringRef model, StringRef triple, const Compiled &compiled,
                 raw_ostream &out) {
  PageWriter(report, compiled, out).run(model, triple);
}

} // namespace headrace

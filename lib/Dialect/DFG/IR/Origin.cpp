#include "headrace/Dialect/DFG/IR/Origin.h"

namespace headrace::dfg {

std::vector<ArrayRef<int32_t>> readOrder(Operation *function) {
  std::vector<ArrayRef<int32_t>> points;
  auto order = function->getAttrOfType<DenseI32ArrayAttr>(kOrderAttr);
  for (ArrayRef<int32_t> rest = order ? order : ArrayRef<int32_t>(); !rest.empty();) {
    ArrayRef<int32_t> listed = rest.drop_front().take_front(rest.front());
    if (llvm::any_of(listed, [&](size_t point) { return point >= points.size(); }))
      return {};
    points.push_back(listed);
    rest = rest.drop_front(1 + listed.size());
  }
  return points;
}

Origin Origin::of(Location loc) {
  Origin latest;
  loc->walk([&](Location part) {
    auto fused = dyn_cast<FusedLoc>(part);
    auto fields = fused ? dyn_cast_if_present<DictionaryAttr>(fused.getMetadata()) : nullptr;
    if (!fields)
      return WalkResult::advance();
    auto point = fields.getAs<IntegerAttr>("point");
    Origin origin{point ? static_cast<int32_t>(point.getValue().getSExtValue()) : -1,
                  fields.getAs<StringAttr>("device")};
    if (origin.point >= latest.point)
      latest = origin;
    return WalkResult::advance();
  });
  return latest;
}

Location Origin::toLocation(StringAttr nodeName) const {
  Builder builder(nodeName.getContext());
  NamedAttrList fields;
  if (device)
    fields.append("device", device);
  if (point >= 0)
    fields.append("point", builder.getI32IntegerAttr(point));
  if (fields.empty())
    return NameLoc::get(nodeName);
  return NameLoc::get(nodeName,
                      builder.getFusedLoc({}, fields.getDictionary(builder.getContext())));
}

} // namespace headrace::dfg

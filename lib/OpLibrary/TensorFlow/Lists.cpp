#include "headrace/OpLibrary/Lists.h"

#include "Families.h"

namespace headrace::ops::tensorflow {

static IndexExpr getScalar(Node &n, int64_t position, const Twine &role) {
  return n.builder.toSizes(reshape(n[position], {}), role).front();
}

/// The items' shape, if an `element_shape` input or attribute states all of it.
static std::optional<Shape> getStatedShape(Node &n, int64_t position) {
  std::optional<Shape> shape;
  if (position >= 0 && n[position].rank() == 1)
    shape = n.builder.getKnownSizes(n[position].getValue());
  else if (auto sizes = dyn_cast_if_present<DenseI64ArrayAttr>(n.getAttribute("element_shape")))
    shape = Shape(sizes.asArrayRef());
  auto isOpen = [](const IndexExpr &size) { return size.asConstant().value_or(0) < 0; };
  return shape && llvm::none_of(*shape, isOpen) ? shape : std::nullopt;
}

/// `shapePosition` is that of the `element_shape` input, or -1 if it is an attribute.
static List create(Node &n, StringRef typeAttribute, const IndexExpr &length,
                   int64_t shapePosition) {
  n.builder.expectValidShape(length);
  List list{n.getType(typeAttribute), length};
  std::optional<Shape> shape = getStatedShape(n, shapePosition);
  return shape ? withItemShape(n.builder, list, *shape) : list;
}

/// A list that nothing has been written to holds zeros, if the reader can tell their shape.
static List getReadable(Node &n, int64_t position, int64_t shapePosition) {
  const List &list = n.getList(position);
  if (list.items)
    return list;
  if (std::optional<Shape> shape = getStatedShape(n, shapePosition))
    return withItemShape(n.builder, list, *shape);
  throw NodeError("nothing has been written to the list, and the shape of its items is not stated");
}

static List growing(List list, function_ref<List(List)> write) {
  bool grows = std::exchange(list.growsOnWrite, true);
  list = write(list);
  list.growsOnWrite = grows;
  return list;
}

static Tensor getLength(Node &n, int64_t position) {
  return n.builder.fromSizes(n.getList(position).length, {}, n.builder.ir.getI32Type());
}

static Outputs concatenated(const List &list) {
  auto [joined, lengths] = concatenate(list);
  return {joined, lengths};
}

/// The flow, which orders a TensorArray's ops, stands for its contents.
static void addTensorArrays(Registry &registry) {
  registry.add("TensorArrayV3(int32) -> (handle: resource, flow: float32) {dynamic_size = false}",
               [](Node &n) -> Outputs {
                 List list = create(n, "dtype", getScalar(n, 0, "the size"), -1);
                 list.growsOnWrite = n.getBool("dynamic_size");
                 return {List{list.element}, list};
               });
  registry.add("TensorArrayWriteV3(resource, int32, T, float32) -> float32",
               [](Node &n) -> Outputs {
                 return {setItem(n.getList(3), getScalar(n, 1, "the index"), n[2])};
               });
  registry.add("TensorArrayReadV3(resource, int32, float32) -> dtype", [](Node &n) {
    return getItem(getReadable(n, 2, -1), getScalar(n, 1, "the index"));
  });
  registry.add("TensorArrayScatterV3(resource, int32, T, float32) -> float32",
               [](Node &n) -> Outputs { return {setItems(n.getList(3), n[1], n[2])}; });
  registry.add("TensorArrayGatherV3(resource, int32, float32) -> dtype",
               [](Node &n) { return getItems(getReadable(n, 2, -1), n[1]); });
  registry.add("TensorArraySplitV3(resource, T, int64, float32) -> float32",
               [](Node &n) -> Outputs { return {splitInto(n.getList(3), n[1], n[2])}; });
  registry.add("TensorArrayConcatV3(resource, float32) -> (value: dtype, lengths: int64)",
               [](Node &n) { return concatenated(getReadable(n, 1, -1)); });
  registry.add("TensorArraySizeV3(resource, float32) -> int32",
               [](Node &n) { return getLength(n, 1); });
  registry.add("TensorArrayCloseV3(resource) -> ()", [](Node &) { return Outputs(); });
}

static Outputs scatterIntoNew(Node &n, const IndexExpr &length) {
  List list{n[0].type(), n.builder.indices.max(length, 0)};
  return {growing(list, [&](const List &open) { return setItems(open, n[1], n[0]); })};
}

static Outputs pushBack(Node &n) {
  return {
      growing(n.getList(0), [&](const List &list) { return setItem(list, list.length, n[1]); })};
}

static Outputs popBack(Node &n) {
  List list = getReadable(n, 0, 1);
  n.builder.expectAtMost(1, list.length, "the list is empty");
  Tensor last = getItem(list, list.length - 1);
  return {resize(n.builder, list, list.length - 1), last};
}

static Outputs setListItem(Node &n) {
  auto write = [&](const List &list) { return setItem(list, getScalar(n, 1, "the index"), n[2]); };
  return {n.getBool("resize_if_index_out_of_bounds") ? growing(n.getList(0), write)
                                                     : write(n.getList(0))};
}

static Tensor stackList(Node &n) {
  List list = getReadable(n, 0, 1);
  if (int64_t count = n.getInt("num_elements"); count >= 0) {
    n.builder.expectEqual(list.length, count, "expected a list of " + Twine(count) + " items");
    list.length = count;
  }
  return stack(list);
}

static Tensor getListItemShape(Node &n) {
  const List &list = n.getList(0);
  Type type = n.getType("shape_type");
  if (!list.items)
    return n.builder.scalar(-1, type);
  Shape shape = getItemShape(list).value_or(Shape(getItemRank(list), -1));
  return n.builder.fromSizes(shape, std::ssize(shape), type);
}

void addLists(Registry &registry) {
  addTensorArrays(registry);
  registry.add("EmptyTensorList(shape_type, int32) -> variant",
               [](Node &n) -> Outputs { return {create(n, "element_dtype", 0, 0)}; });
  registry.add("TensorListReserve(shape_type, int32) -> variant", [](Node &n) -> Outputs {
    return {create(n, "element_dtype", getScalar(n, 1, "the length"), 0)};
  });
  registry.add("TensorListFromTensor(element_dtype, shape_type) -> variant",
               [](Node &n) -> Outputs { return {listFromRows(n[0])}; });
  registry.add("TensorListScatter(element_dtype, int32, shape_type) -> variant",
               [](Node &n) { return scatterIntoNew(n, 0); });
  registry.add("TensorListScatterV2(element_dtype, int32, shape_type, int32) -> variant",
               [](Node &n) { return scatterIntoNew(n, getScalar(n, 3, "the length")); });
  registry.add("TensorListSplit(element_dtype, shape_type, int64) -> variant",
               [](Node &n) -> Outputs {
                 return {growing({n[0].type()},
                                 [&](const List &list) { return splitInto(list, n[0], n[2]); })};
               });

  registry.add("TensorListPushBack(variant, element_dtype) -> variant", pushBack);
  registry.add(
      "TensorListPopBack(variant, int32) -> (output_handle: variant, tensor: element_dtype)",
      popBack);
  registry.add("TensorListSetItem(variant, int32, element_dtype) -> variant "
               "{resize_if_index_out_of_bounds = false}",
               setListItem);
  registry.add("TensorListScatterIntoExistingList(variant, element_dtype, int32) -> variant",
               [](Node &n) -> Outputs {
                 return {growing(n.getList(0),
                                 [&](const List &list) { return setItems(list, n[2], n[1]); })};
               });
  registry.add("TensorListResize(variant, int32) -> variant", [](Node &n) -> Outputs {
    return {resize(n.builder, n.getList(0), getScalar(n, 1, "the size"))};
  });

  registry.add("TensorListLength(variant) -> int32", [](Node &n) { return getLength(n, 0); });
  registry.add("TensorListElementShape(variant) -> shape_type", getListItemShape);
  registry.add("TensorListGetItem(variant, int32, int32) -> element_dtype",
               [](Node &n) { return getItem(getReadable(n, 0, 2), getScalar(n, 1, "the index")); });
  registry.add("TensorListGather(variant, int32, int32) -> element_dtype",
               [](Node &n) { return getItems(getReadable(n, 0, 2), n[1]); });
  registry.add("TensorListStack(variant, int32) -> element_dtype {num_elements = -1}", stackList);
  registry.add("TensorListConcat(variant) -> (tensor: element_dtype, lengths: int64)",
               [](Node &n) { return concatenated(getReadable(n, 0, -1)); });
  registry.add(
      "TensorListConcatV2(variant, shape_type, int64) -> (tensor: element_dtype, lengths: int64)",
      [](Node &n) { return concatenated(getReadable(n, 0, 1)); });
}

} // namespace headrace::ops::tensorflow

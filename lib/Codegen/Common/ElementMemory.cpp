// The loads and stores of ElementEmitter.
#include "ElementEmitter.h"
#include "headrace/Dialect/Host/IR/Host.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace::codegen {

static Type getStoredType(Value tensor) {
  Type element = getElementTypeOrSelf(tensor);
  // LLVM would move single bfloat16 lanes through float32, with a call that libgcc may lack.
  if (element.isBF16())
    return IntegerType::get(element.getContext(), 16);
  return element.isInteger(1) ? IntegerType::get(element.getContext(), 8) : element;
}

static Type withElement(Type type, Type element) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.clone(element) : element;
}

unsigned ElementEmitter::getAlignment(Value tensor, const IndexExpr &offset, int64_t lanes) const {
  int64_t bytes = getStoredType(tensor).getIntOrFloatBitWidth() / 8;
  int64_t aligned = std::gcd(offset.getKnownDivisor(), lanes) * bytes;
  return std::max(std::min(aligned, baseAlignment), bytes);
}

Coordinate ElementEmitter::linearize(Value tensor, ArrayRef<Coordinate> at) {
  Coordinate offset;
  for (auto [coordinate, size] : llvm::zip(at, host::getShape(tensor)))
    offset = add(scale(offset, size), coordinate);
  return offset;
}

Value ElementEmitter::getAddress(Value tensor, const IndexExpr &offset) {
  Value address = addresses.at(host::skipViews(tensor));
  // The constant goes last, where it becomes part of the instruction.
  for (const IndexExpr &part : {offset - offset.getConstantTerm(), {offset.getConstantTerm()}})
    if (part != 0)
      address = LLVM::GEPOp::create(
          ir, loc, address.getType(), getStoredType(tensor), address,
          ValueRange{arith::IndexCastOp::create(ir, loc, ir.getI64Type(), indices.toValue(part))});
  return address;
}

Value ElementEmitter::getLaneAddresses(Value tensor, const Coordinate &offset) {
  Value address = getAddress(tensor, offset.base);
  Coordinate lanes = offset;
  lanes.base = 0;
  Value offsets = arith::IndexCastOp::create(ir, loc, VectorType::get(width, ir.getI64Type()),
                                             materialize(lanes));
  return LLVM::GEPOp::create(ir, loc, VectorType::get(width, address.getType()),
                             getStoredType(tensor), address, ValueRange{offsets});
}

Value ElementEmitter::getMask() {
  Value count = arith::IndexCastOp::create(ir, loc, ir.getI32Type(), indices.toValue(active));
  Value numbers = getLaneNumbers(ir.getI32Type());
  return arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::slt, numbers, toVector(count));
}

Value ElementEmitter::loadTransposed(Value tensor, const Coordinate &offset) {
  // A key that is longer than the tensor's rank cannot be mistaken for an element's coordinates.
  Coordinates key(cast<ShapedType>(tensor.getType()).getRank() + 1, offset);
  if (Value known = find(tensor, key))
    return known;
  int64_t count = countNeighbours ? countNeighbours(tensor, offset.step) : 1;
  if (count < 2 || count > width)
    return {};

  IndexExpr lanes = std::exchange(active, count);
  SmallVector<Value> vectors;
  for (int64_t lane = 0; lane < lanes.getConstantTerm(); ++lane)
    vectors.push_back(loadStored(tensor, {offset.base + offset.step * lane, 1}));
  vectors.resize(width, vectors.front());
  active = lanes;

  // Interleaving each vector with the one half a square away, log2(width) times, transposes.
  int64_t half = width / 2;
  for (int64_t round = 1; round < width; round *= 2) {
    SmallVector<Value> previous = std::exchange(vectors, {});
    for (int64_t i = 0; i < width; ++i) {
      auto picks = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
        return lane % 2 * width + i % 2 * half + lane / 2;
      });
      vectors.push_back(
          vector::ShuffleOp::create(ir, loc, previous[i / 2], previous[i / 2 + half], picks));
    }
  }
  for (int64_t i = 0; i < count; ++i)
    remember(tensor, Coordinates(key.size(), {offset.base + i, offset.step}), vectors[i]);
  return vectors.front();
}

Value ElementEmitter::loadStored(Value tensor, const Coordinate &offset) {
  Type stored = getStoredType(tensor);
  auto vectorType = VectorType::get(width, stored);
  bool isContiguous = offset.step == 1 && !offset.irregular;
  unsigned alignment = getAlignment(tensor, offset.base, isContiguous ? width : 1);
  auto loadAt = [&](Type type, const IndexExpr &at) -> Value {
    return LLVM::LoadOp::create(ir, loc, type, getAddress(tensor, at), alignment);
  };
  if (offset.isUniform())
    return loadAt(stored, offset.base);
  if (isContiguous && active == width)
    return loadAt(vectorType, offset.base);

  Value vector = arith::ConstantOp::create(ir, loc, ir.getZeroAttr(vectorType));
  if (isContiguous) {
    Value address = getAddress(tensor, offset.base), mask = getMask();
    return LLVM::MaskedLoadOp::create(ir, loc, vectorType, address, mask, vector, alignment);
  }
  if (offset.irregular || !active.isConstant()) {
    Value lanes = getLaneAddresses(tensor, offset), mask = getMask();
    return LLVM::masked_gather::create(ir, loc, vectorType, lanes, mask, ValueRange{vector},
                                       alignment);
  }
  if (Value transposed = loadTransposed(tensor, offset))
    return transposed;
  // Separate loads are faster than a gather instruction.
  for (int64_t lane = 0; lane < active.getConstantTerm(); ++lane)
    vector = vector::InsertOp::create(ir, loc, loadAt(stored, offset.base + offset.step * lane),
                                      vector, lane);
  return vector;
}

Value ElementEmitter::load(Value tensor, const Coordinate &offset) {
  if (probe) {
    probe->emplace_back(tensor, offset.base);
    return LLVM::PoisonOp::create(ir, loc, getElementTypeOrSelf(tensor));
  }
  if (Value known = sharesLoads ? find(host::skipViews(tensor), offset) : Value())
    return known;
  Value element = loadStored(tensor, offset);
  if (getElementTypeOrSelf(tensor).isInteger(1)) {
    Value zero = arith::ConstantOp::create(ir, loc, ir.getZeroAttr(element.getType()));
    element = arith::CmpIOp::create(ir, loc, arith::CmpIPredicate::ne, element, zero);
  } else if (Type type = getElementTypeOrSelf(tensor); type.isBF16()) {
    element = arith::BitcastOp::create(ir, loc, withElement(element.getType(), type), element);
  }
  if (sharesLoads)
    supply(tensor, offset, element);
  return element;
}

void ElementEmitter::supply(Value tensor, const Coordinate &offset, Value element) {
  remember(host::skipViews(tensor), offset, element);
}

void ElementEmitter::store(Value tensor, ArrayRef<Coordinate> at, Value element) {
  Coordinate offset = linearize(tensor, at);
  if (probe) {
    probe->emplace_back(tensor, offset.base);
    return;
  }
  if (!addresses.contains(host::skipViews(tensor)))
    return supply(tensor, offset, element);
  Type stored = getStoredType(tensor);
  unsigned alignment = getAlignment(tensor, offset.base, offset.step == 1 ? width : 1);
  if (getElementTypeOrSelf(tensor).isInteger(1))
    element = arith::ExtUIOp::create(ir, loc, withElement(element.getType(), stored), element);
  else if (getElementTypeOrSelf(tensor).isBF16())
    element = arith::BitcastOp::create(ir, loc, withElement(element.getType(), stored), element);
  element = toVector(element);

  if (width == 1 || (offset.step == 1 && active == width)) {
    LLVM::StoreOp::create(ir, loc, element, getAddress(tensor, offset.base), alignment);
  } else if (offset.step == 1) {
    Value address = getAddress(tensor, offset.base);
    LLVM::MaskedStoreOp::create(ir, loc, element, address, getMask(), alignment);
  } else if (!active.isConstant()) {
    Value lanes = getLaneAddresses(tensor, offset);
    LLVM::masked_scatter::create(ir, loc, element, lanes, getMask(), alignment);
  } else {
    for (int64_t lane = 0; lane < active.getConstantTerm(); ++lane) {
      Value address = getAddress(tensor, offset.base + offset.step * lane);
      LLVM::StoreOp::create(ir, loc, vector::ExtractOp::create(ir, loc, element, lane), address,
                            alignment);
    }
  }
}

} // namespace headrace::codegen

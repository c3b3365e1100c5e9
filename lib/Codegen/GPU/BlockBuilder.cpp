#include "BlockBuilder.h"

#include "headrace-c/device.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"

#include <numeric>

namespace headrace::cuda {

int64_t getStoredBytes(Type element) {
  return llvm::divideCeil(element.getIntOrFloatBitWidth(), 8);
}

int64_t guessSize(const IndexExpr &size) {
  constexpr int64_t kLeast = 256, kFactor = 8;
  return std::max<int64_t>(
      size.asConstant().value_or(std::max(size.getKnownDivisor() * kFactor, kLeast)), 1);
}

int64_t getVectorWidth(const Kernel &kernel) {
  int64_t bytes = 2;
  for (const auto &access :
       llvm::concat<const Kernel::Access>(kernel.reducedAccesses, kernel.otherAccesses))
    if (llvm::is_contained(access.strides, 1))
      bytes = std::max(bytes, getStoredBytes(getElementTypeOrSelf(access.tensor)));
  return kVectorBytes / bytes;
}

static int64_t getSizeInBytes(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return getStoredBytes(getElementTypeOrSelf(type)) * (vector ? vector.getNumElements() : 1);
}

BlockBuilder::BlockBuilder(OpBuilder &outer, Location loc, const DenseMap<Value, Value> &addresses,
                           Value scratch)
    : KernelBuilder(outer, loc, addresses), scratch(scratch) {
  elements.baseAlignment = kVectorBytes;
  elements.sharesLoads = true;
}

void BlockBuilder::setGrid(int64_t threadCount, const IndexExpr &blockCount,
                           const IndexExpr &splitCount) {
  std::tie(threads, blocks, splits) = std::tuple(threadCount, blockCount, splitCount);
  auto getBlockId = [&](gpu::Dimension axis, const IndexExpr &count) -> IndexExpr {
    if (count == 1)
      return 0;
    return IndexExpr::variable(gpu::BlockIdOp::create(
        ir, axis,
        count.isConstant() && count != 0
            ? ir.getIndexAttr(std::min<int64_t>(count.getConstantTerm(), INT32_MAX))
            : IntegerAttr()));
  };
  thread = IndexExpr::variable(gpu::ThreadIdOp::create(ir, gpu::Dimension::x));
  block = getBlockId(gpu::Dimension::x, blocks);
  split = getBlockId(gpu::Dimension::y, splits);
}

IndexExpr BlockBuilder::spreadTeams(const IndexExpr &count, int64_t teamSize) {
  // Small blocks reach more multiprocessors, and large ones start faster.
  int64_t total = guessSize(count) * teamSize;
  int64_t size = total >= kProcessors * 1024
                     ? 256
                     : std::clamp<int64_t>(llvm::PowerOf2Ceil(total), kWarp, 128);
  size = std::max(size, teamSize);
  setGrid(size, indices.ceilDiv(count, size / teamSize));
  return size == teamSize ? block : pin(block * (size / teamSize) + divide(thread, teamSize));
}

IndexExpr BlockBuilder::divide(const IndexExpr &number, const IndexExpr &divisor) {
  if (std::optional<IndexExpr> exact = number.divideExactly(divisor))
    return *exact;
  if (number.isConstant() && divisor.isConstant() && divisor != 0)
    return number.getConstantTerm() / divisor.getConstantTerm();
  int64_t common =
      std::max<int64_t>(std::gcd(number.getKnownDivisor(), divisor.getKnownDivisor()), 1);
  Value lhs = indices.toValue(*number.divideExactly(common));
  Value rhs = indices.toValue(indices.max(*divisor.divideExactly(common), 1));
  // Equal quotients must be one value, for offsets to compare equal.
  Value &known = quotients[{lhs, rhs}];
  if (!known || !known.getParentRegion()->isAncestor(ir.getInsertionBlock()->getParent()))
    known = arith::DivUIOp::create(ir, lhs, rhs);
  return IndexExpr::variable(known);
}

IndexExpr BlockBuilder::remainder(const IndexExpr &number, const IndexExpr &divisor) {
  return number - divide(number, divisor) * divisor;
}

void BlockBuilder::locate(IndexExpr number, const Kernel &kernel, ArrayRef<unsigned> loops,
                          Coordinates &at, int64_t lanes) {
  for (unsigned loop : llvm::reverse(loops)) {
    IndexExpr rest = loop == loops.front() ? 0 : divide(number, kernel.loops[loop]);
    at[loop] = {number - rest * kernel.loops[loop], loop == loops.back() && lanes > 1 ? 1 : 0};
    number = rest;
  }
}

IndexExpr BlockBuilder::pin(const IndexExpr &index) {
  return index.isConstant() ? index : IndexExpr::variable(indices.toValue(index));
}

Value BlockBuilder::isWithin(const IndexExpr &index, const IndexExpr &size) {
  Value lhs = indices.toValue(index);
  return arith::CmpIOp::create(ir, arith::CmpIPredicate::ult, lhs, indices.toValue(size));
}

Value BlockBuilder::both(Value lhs, Value rhs) {
  return lhs && rhs ? arith::AndIOp::create(ir, lhs, rhs) : lhs ? lhs : rhs;
}

Value BlockBuilder::guard(const IndexExpr &index, const IndexExpr &count, const IndexExpr &step) {
  return count.divideExactly(step) ? Value() : isWithin(index, count);
}

Value BlockBuilder::isInsidePadding(const Kernel &kernel, ArrayRef<Coordinate> at) {
  Value isInside;
  for (const PaddedAxis &axis : kernel.paddings) {
    IndexExpr first = pin(at[axis.positionLoop].base * axis.stride - axis.low);
    isInside =
        both(isInside, isWithin(first + pin(at[axis.tapLoop].base * axis.dilation), axis.size));
  }
  return isInside;
}

void BlockBuilder::forEachRolled(const IndexExpr &begin, const IndexExpr &end, State &state,
                                 LoopBody body) {
  Block *outside = ir.getInsertionBlock();
  forEach(begin, end, state, [&](const IndexExpr &index) {
    MLIRContext *context = ir.getContext();
    auto never = LLVM::LoopUnrollAttr::get(context, ir.getBoolAttr(true), {}, {}, {}, {}, {}, {});
    if (ir.getInsertionBlock() != outside)
      ir.getInsertionBlock()->getParentOp()->setAttr(
          "loop_annotation", LLVM::LoopAnnotationAttr::get(context, {}, {}, {}, never, {}, {}, {},
                                                           {}, {}, {}, {}, {}, {}, {}, {}));
    body(index);
  });
}

void BlockBuilder::forEachRolled(const IndexExpr &begin, const IndexExpr &end, LoopBody body) {
  State nothing;
  forEachRolled(begin, end, nothing, body);
}

Value BlockBuilder::allocateShared(int64_t bytes) {
  Value base =
      LLVM::AddressOfOp::create(ir, ir.getType<LLVM::LLVMPointerType>(kSharedSpace), kSharedMemory);
  int64_t start = std::exchange(sharedBytes, llvm::alignTo(sharedBytes + bytes, kVectorBytes));
  return offset(base, ir.getI8Type(), start);
}

Value BlockBuilder::offset(Value address, Type element, const IndexExpr &count) {
  Type word = ir.getIntegerType(
      cast<LLVM::LLVMPointerType>(address.getType()).getAddressSpace() == kSharedSpace ? 32 : 64);
  // The constant goes last, where it becomes part of the instruction.
  for (const IndexExpr &part : {count - count.getConstantTerm(), {count.getConstantTerm()}})
    if (part != 0)
      address = LLVM::GEPOp::create(
          ir, address.getType(), element, address,
          ValueRange{arith::IndexCastOp::create(ir, word, indices.toValue(part))});
  return address;
}

Value BlockBuilder::read(Type type, Value address, bool isVolatile) {
  Type stored = type;
  if (getElementTypeOrSelf(type).isInteger(1))
    stored =
        isa<VectorType>(type) ? cast<VectorType>(type).clone(ir.getI8Type()) : Type(ir.getI8Type());
  Value value = LLVM::LoadOp::create(ir, stored, address,
                                     std::min(getSizeInBytes(type), kVectorBytes), isVolatile);
  return stored == type ? value : arith::TruncIOp::create(ir, type, value);
}

void BlockBuilder::write(Value value, Value address) {
  if (getElementTypeOrSelf(value).isInteger(1))
    value = wrap(value).to<arith::ExtUIOp>(ir.getI8Type()).getValue();
  LLVM::StoreOp::create(ir, value, address,
                        std::min(getSizeInBytes(value.getType()), kVectorBytes));
}

void BlockBuilder::barrier() { gpu::BarrierOp::create(ir); }

Value BlockBuilder::shuffle(Value value, function_ref<Value(Value)> shuffleWord) {
  if (auto vector = dyn_cast<VectorType>(value.getType())) {
    Value result = value;
    for (int64_t lane = 0; lane < vector.getNumElements(); ++lane)
      result = vector::InsertOp::create(
          ir, shuffle(vector::ExtractOp::create(ir, value, lane), shuffleWord), result, lane);
    return result;
  }
  Type type = value.getType(), word = ir.getI32Type();
  if (type.isF32() || type == word)
    return shuffleWord(value);
  if (type.isFloat())
    return fromBits(wrap(shuffle(toBits(wrap(value)).getValue(), shuffleWord)), type).getValue();
  if (type.getIntOrFloatBitWidth() < 32)
    return arith::TruncIOp::create(ir, type, shuffleWord(arith::ExtUIOp::create(ir, word, value)));
  auto shuffleHalf = [&](Number half) {
    return wrap(shuffleWord(half.to<arith::TruncIOp>(word).getValue())).to<arith::ExtUIOp>(type);
  };
  Number low = shuffleHalf(wrap(value));
  return (low | (shuffleHalf(wrap(value) >> 32) << 32)).getValue();
}

Value BlockBuilder::exchange(Value value, int64_t mask) {
  return shuffle(value, [&](Value word) {
    return gpu::ShuffleOp::create(ir, word, mask, kWarp, gpu::ShuffleMode::XOR).getShuffleResult();
  });
}

Value BlockBuilder::readLane(Value value, const IndexExpr &lane) {
  Value source = toNumber(lane, 32).getValue(), width = toNumber(kWarp, 32).getValue();
  return shuffle(value, [&](Value word) {
    return gpu::ShuffleOp::create(ir, word, source, width, gpu::ShuffleMode::IDX)
        .getShuffleResult();
  });
}

Value BlockBuilder::combineTeam(Value value, Team team, Combiner combiner) {
  int64_t span = team.size * team.stride;
  for (int64_t mask = team.stride; mask < std::min(span, kWarp); mask *= 2)
    value = combiner(wrap(value), wrap(exchange(value, mask))).getValue();
  int64_t step = std::max(team.stride, kWarp);
  if (span <= step)
    return value;

  // Every member combines the warps' results in the same order, and so rounds alike.
  Type type = value.getType();
  int64_t bytes = getSizeInBytes(type);
  Value slots = allocateShared(threads * bytes);
  write(value, offset(slots, ir.getI8Type(), thread * bytes));
  barrier();
  IndexExpr first = pin(divide(thread, span) * span + remainder(thread, team.stride));
  for (int64_t other = 0; other < span; other += step) {
    Value part = read(type, offset(slots, ir.getI8Type(), (first + other) * bytes));
    value = other == 0 ? part : combiner(wrap(value), wrap(part)).getValue();
  }
  // In a loop, the slots are written again.
  if (ir.getInsertionBlock()->getParent()->getParentOfType<LoopLikeOpInterface>())
    barrier();
  return value;
}

std::pair<Number, Number> BlockBuilder::scanBlock(Number value, Combiner combiner) {
  IndexExpr warp = divide(thread, kWarp), lane = remainder(thread, kWarp);
  for (int64_t distance = 1; distance < kWarp; distance *= 2) {
    Number before = wrap(readLane(value.getValue(), indices.max(lane - distance, 0)));
    value = select(wrap(indices.isLess(lane, distance)), value, combiner(before, value));
  }
  Type type = value.getValue().getType();
  int64_t bytes = getSizeInBytes(type);
  Value totals = allocateShared(threads / kWarp * bytes);
  when(indices.isEqual(lane, kWarp - 1),
       [&] { write(value.getValue(), offset(totals, ir.getI8Type(), warp * bytes)); });
  barrier();
  Number total = wrap(read(type, totals)), result = value;
  for (int64_t other = 1; other < threads / kWarp; ++other) {
    result = select(wrap(indices.isEqual(warp, other)), combiner(total, value), result);
    total = combiner(total, wrap(read(type, offset(totals, ir.getI8Type(), other * bytes))));
  }
  barrier();
  return {result, total};
}

Value BlockBuilder::getPartials(const IndexExpr &number, int64_t bytes) {
  return offset(scratch, ir.getI8Type(),
                (block * splits + number) * bytes + HEADRACE_SCRATCH_COUNTER_BYTES);
}

Value BlockBuilder::isLastSplit() {
  NVVM::MembarOp::create(ir, NVVM::MemScopeKind::GPU);
  barrier();
  Value flag = allocateShared(1);
  when(indices.isEqual(thread, 0), [&] {
    // The last arrival wraps the counter to zero, ready for the next kernel.
    Number last = toNumber(splits - 1, 32);
    Value arrived = LLVM::AtomicRMWOp::create(
        ir, LLVM::AtomicBinOp::uinc_wrap, offset(scratch, ir.getI32Type(), block), last.getValue(),
        LLVM::AtomicOrdering::monotonic, "device");
    NVVM::MembarOp::create(ir, NVVM::MemScopeKind::GPU);
    write(equal(wrap(arrived), last).getValue(), flag);
  });
  barrier();
  return read(ir.getI1Type(), flag);
}

} // namespace headrace::cuda

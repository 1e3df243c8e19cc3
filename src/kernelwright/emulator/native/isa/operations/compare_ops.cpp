// Comparisons. There is one row for each type; its third operand says which relations count.

#include "isa/common/lanewise.h"
#include "isa/common/relations.h"

namespace emulator {
namespace {

template <typename T>
constexpr Operation kCompare = each([](T a, T b, u32 wanted) -> bool {
  return wanted & (a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered);
});

// The mask's bits are: signalling NaN; quiet NaN; then the eight classes of number, from -∞ to +∞.
template <typename F>
bool is_in_class(F value, F smallest_normal, u32 mask) {
  const F size = std::abs(value);
  const u32 rank = (size > 0) + (size >= smallest_normal) + (size > Limits<F>::max());
  const u32 number = std::signbit(value) ? 5 - rank : 6 + rank;
  return mask >> (value != value ? !is_signalling(value) : number) & 1;
}

constexpr VectorOp kCompareOps[] = {
    {"v_cmp_i16", kCompare<i16>, Flow::order},
    {"v_cmp_u16", kCompare<u16>, Flow::order},
    {"v_cmp_i32", kCompare<i32>, Flow::order},
    {"v_cmp_u32", kCompare<u32>, Flow::order},
    {"v_cmp_i64", kCompare<i64>, Flow::order},
    {"v_cmp_u64", kCompare<u64>, Flow::order},
    {"v_cmp_f16", kCompare<Half>},
    {"v_cmp_f32", kCompare<float>},
    {"v_cmp_f64", kCompare<double>},
    {"v_cmp_class_f16",
     each([](Half a, u32 mask) { return is_in_class<float>(a, kSmallestNormalHalf, mask); })},
    {"v_cmp_class_f32",
     each([](float a, u32 mask) { return is_in_class(a, Limits<float>::min(), mask); })},
    {"v_cmp_class_f64",
     each([](double a, u32 mask) { return is_in_class(a, Limits<double>::min(), mask); })},
};

}  // namespace

std::span<const VectorOp> compare_ops() { return kCompareOps; }

}  // namespace emulator

// MFMA, the matrix instructions of CDNA: what their names mean, and where their elements are.

#include "isa/cdna/decode.h"
#include "isa/common/matrix_product.h"

namespace emulator {
namespace {

constexpr ElementType small_type(SmallFloat format) {
  return {ElementType::small_float, format.bits, format};
}

struct NamedType {
  Text name;
  ElementType type;
  uint32_t needs = 0;
};

constexpr NamedType kElementTypes[] = {
    {"i8", {ElementType::integer, 8}},       {"i32", {ElementType::integer, 32}},
    {"f16", {ElementType::f16, 16}},         {"bf16", {ElementType::bf16, 16}},
    {"xf32", {ElementType::xf32, 32}},       {"f32", {ElementType::f32, 32}},
    {"f64", {ElementType::f64, 64}},         {"fp8", small_type(kFnuzFp8), kFp8Fnuz},
    {"bf8", small_type(kFnuzBf8), kFp8Fnuz}, {"fp8", small_type(kOcpFp8), kFp8Ocp},
    {"bf8", small_type(kOcpBf8), kFp8Ocp},
};

// What `cbsz` chooses for A, and `blgp` for B, in an instruction that ends in f8f6f4.
constexpr SmallFloat kChosenFormats[] = {kOcpFp8, kOcpBf8, kFp6, kBf6, kFp4};

// Such as v_mfma_f32_32x32x4_2b_bf16, which gfx90a calls v_mfma_f32_32x32x4bf16_1k.
struct MfmaName {
  explicit MfmaName(Text text) {
    is_scaled = strip_prefix(text, "scale_");
    strip_suffix(text, "_1k");
    result = take_word(text);
    size = take_count(text);
    if (!strip_prefix(text, "x") || take_count(text) != size || !strip_prefix(text, "x")) {
      throw Refusal{kNotImplemented};
    }
    depth = take_count(text);
    strip_prefix(text, "_");
    // gfx90a leaves out the number of tiles, so the size of the result gives it.
    if (text.find("b_") != text.npos) take_word(text);
    a = take_word(text);
    b = text.empty() ? a : text;
  }

  static Text take_word(Text& text) {
    const Text word = text.substr(0, text.find('_'));
    text.remove_prefix(std::min(word.size() + 1, text.size()));
    return word;
  }

  static int take_count(Text& text) {
    const Text digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits.empty() ? 0 : parse_integer(digits);
  }

  bool is_scaled;
  Text result, a, b;
  // The side of a tile, and K.
  int size, depth;
};

// The lanes that the factors are read from may be changed: A's by `cbsz` and `abid`, B's by `blgp`.
struct Broadcast {
  // Each group of 2^cbsz tiles shares the A of its tile `abid`.
  int lane_of_a(int lane, int size) const {
    return cbsz ? (lane & -(size << cbsz)) + abid * size + lane % size : lane;
  }

  int lane_of_b(int lane) const {
    if (blgp >= 4) return lane % 16 + 16 * (blgp - 4);
    if (blgp == 3) return (lane + 16) % kLanes;
    return blgp ? lane % 32 + 32 * (blgp - 1) : lane;
  }

  int cbsz = 0, abid = 0, blgp = 0;
};

ElementType take_type(Line& line, Text name, Text modifier = "") {
  if (name == "f8f6f4") {
    const u64 choice = line.take_number(modifier);
    if (choice >= std::size(kChosenFormats)) unsupported("modifier", modifier);
    return small_type(kChosenFormats[choice]);
  }
  const NamedType* named = line.find(kElementTypes, name);
  if (!named) throw Refusal{kNotImplemented};
  return named->type;
}

void take_negations(Line& line, MatrixProduct& product) {
  const u32 negated = line.take_list("neg");
  product.a.operand.is_negated = negated & 1;
  product.b.operand.is_negated = negated & 2;
  product.c.operand.is_negated = negated & 4;
}

Broadcast take_broadcast(Line& line, ElementType::Kind kind, int tiles) {
  Broadcast broadcast{int(line.take_number("cbsz")), int(line.take_number("abid"))};
  if (kind == ElementType::f64) return {};
  if (broadcast.cbsz && (1 << broadcast.cbsz > tiles || broadcast.abid >> broadcast.cbsz)) {
    throw Refusal{"its `cbsz` and `abid` name a block that it does not have"};
  }
  // From CDNA3 on, the fastest instructions cannot move B between lanes.
  if (tiles > 1 || kind == ElementType::f32 || !(line.target.features & kCdna3)) {
    broadcast.blgp = line.take_number("blgp");
  }
  return broadcast;
}

// Lanes take the columns in turn, and then start again further along K. Each holds a run of
// neighbours along K, of at most 128 bits unless they are fp6. A second run comes after all lanes'.
template <typename Move>
void lay_out_factor(Matrix& factor, const MfmaName& name, int tiles, Move move) {
  const int bits = factor.type.bits, columns = tiles * name.size, groups = kLanes / columns;
  const int per_lane = name.depth / groups, run = bits == 8 ? std::min(per_lane, 16) : per_lane;
  if (per_lane * bits != 32 * factor.operand.count) throw Refusal{kNotImplemented};
  factor.lay_out(name.depth, columns, std::min(name.size, 16), [&](int k, int column) {
    const int item = k / (run * groups) * run + k % run;
    return Matrix::Place{move(k / run % groups * columns + column), item * bits};
  });
}

// Rows go in bands of four, one to a register, or of one for doubles. Bands fill the lanes, and
// then the next registers. Tiles of 4 x 4 take turns, band by band.
void lay_out_sums(Matrix& sums, int size, int tiles) {
  const int height = sums.type.bits == 64 ? 1 : 4;
  sums.lay_out(tiles * size, size, std::min(size, 16), [&](int row, int column) {
    const int band = size == 4 ? row % size / height * tiles + row / size : row / height;
    const int position = band * size + column, item = position / kLanes * height + row % height;
    return Matrix::Place{position % kLanes, item * sums.type.bits};
  });
}

// A scalar or a constant counts as a float, of which only the exponent is used.
void take_scales(Line& line, MatrixProduct& product) {
  const u32 low = line.take_list("op_sel"), high = line.take_list("op_sel_hi", 3);
  const int size = product.size();
  for (const int index : {0, 1}) {
    Matrix& scales = index ? product.b_scales : product.a_scales;
    scales.operand = parse_operand(line.take_operand(), Type::b32);
    scales.type = {ElementType::scale, 8};
    const int byte = (low >> index & 1) + 2 * (high >> index & 1);
    const int bit = scales.operand.is_vector() ? 8 * byte : kFractionBits<float>;
    scales.lay_out(kLanes / size, size, 16,
                   [&](int span, int column) { return Matrix::Place{span * size + column, bit}; });
  }
}

// gfx90a sums the products of one lane's registers by halves, as the emulator does. Later targets
// sum larger groups with a single rounding, so their last bits may differ from the emulator's.
void choose_rounding(const Line& line, MatrixProduct& product) {
  const ElementType::Kind kind = product.a.type.kind;
  if (kind == ElementType::f32 || kind == ElementType::f64) return;
  const bool is_cdna2 = !(line.target.features & kCdna3);
  const int most = is_cdna2 ? 2 * product.a.operand.count : kind == ElementType::xf32 ? 4 : 8;
  product.group = std::min(product.a.rows, most);
  product.flushes_denormals = is_cdna2;
}

MatrixProduct take_product(Line& line, const MfmaName& name) {
  MatrixProduct product;
  product.name = line.mnemonic;
  product.c.type = product.d.type = take_type(line, name.result);
  product.a.type = take_type(line, name.a, "cbsz");
  product.b.type = take_type(line, name.b, "blgp");
  const bool is_f64 = product.d.type.kind == ElementType::f64;
  for (Matrix* each : {&product.d, &product.a, &product.b}) each->operand = take_vector(line);
  product.c.operand = parse_operand(line.take_operand(), is_f64 ? Type::f64 : Type::b32);
  if (is_f64) take_negations(line, product);

  const int size = name.size, sums = product.d.operand.count * kLanes * 32 / product.d.type.bits;
  const int tiles = sums / (size * size);
  const Broadcast broadcast = take_broadcast(line, product.a.type.kind, tiles);
  lay_out_factor(product.a, name, tiles, [&](int lane) { return broadcast.lane_of_a(lane, size); });
  lay_out_factor(product.b, name, tiles, [&](int lane) { return broadcast.lane_of_b(lane); });
  lay_out_sums(product.c, size, tiles);
  lay_out_sums(product.d, size, tiles);
  if (name.is_scaled) take_scales(line, product);
  choose_rounding(line, product);
  return product;
}

}  // namespace

Owned decode_matrix(Line& line) {
  Text name = line.mnemonic;
  if (name.starts_with("v_smfmac_")) throw Refusal{"sparse matrix instructions are not supported"};
  if (!strip_prefix(name, "v_mfma_")) return nullptr;
  return instruction([product = take_product(line, MfmaName(name))](Wave& wave) {
    notify(wave, event::MatrixCompute{{}, product});
    multiply(wave, product);
  });
}

}  // namespace emulator

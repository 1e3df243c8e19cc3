"""Makes the programs. Each has one meaning on CUDA, whatever order its threads run in."""

import random
from dataclasses import dataclass, field

WORDS = 1024
_OPENING = """\
#include <cuda_runtime.h>
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cub/cub.cuh>
#include <cstring>
namespace cg = cooperative_groups;
#define FULL 0xffffffff
#define WARP 32
// The size counts too, so that a result of another type shows.
template <typename T> __device__ unsigned mix(unsigned state, T value) {
  unsigned long long bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = (bits + state + sizeof value) * 0x9e3779b97f4a7c15ull;
  return bits >> 32;
}
"""
_RUNNER = """
extern "C" int run_program(int index, unsigned* results) {{
  void (*launchers[])(unsigned*) = {{{launchers}}};
  unsigned* out;
  cudaMalloc(&out, 4 * {words});
  cudaMemset(out, 0, 4 * {words});
  launchers[index](out);
  const int status = cudaMemcpy(results, out, 4 * {words}, cudaMemcpyDeviceToHost);
  cudaFree(out);
  return status;
}}
"""
_SHAPES = (
    *((threads, 1, 1) for threads in (32, 64, 96, 128, 160, 256, 48, 80, 100)),
    *((32, 2, 1), (32, 3, 1), (16, 4, 1), (8, 12, 1), (64, 2, 1), (4, 4, 6), (24, 4, 1)),
)
_HOST_QUERIES = (
    "cudaDeviceProp device; cudaGetDeviceProperties(&device, 0); int lanes = device.warpSize;",
    "int lanes; cudaDeviceGetAttribute(&lanes, cudaDevAttrWarpSize, 0);",
    "int lanes = 32;",
)
_VALUES = (
    *("v", "int(v)", "short(v)", "(unsigned char)v", "bool(v & 4)", "float(v % 999)"),
    *("double(v)", "v * 0x100000001ll"),
)
_MASKS = ("FULL", "0xffffffffu", "~0u", "unsigned(-1)", "0xFFFFFFFFUL")
_SIZES = ("warpSize", "warpSize", "32", "WARP")
_HELPERS = (
    ("__device__ unsigned {name}(unsigned v, int lane) {{ {body} return v; }}", "{name}"),
    (
        "template <typename T> __device__ T {name}(T v, int lane) {{ {body} return v; }}",
        "{name}<unsigned>",
    ),
    (
        "struct {name} {{ __device__ unsigned operator()(unsigned v, int lane) {{ {body} return v; }} }};",
        "{name}()",
    ),
    ("#define {name}(v, lane) [&] {{ {body} return v; }}()", "{name}"),
)


@dataclass(frozen=True)
class WarpProgram:
    code: str
    # Whether it has what no edit can keep on a wavefront.
    has_hazard: bool


@dataclass
class _Writer:
    seed: int
    chance: random.Random
    threads: int
    # Whether each warp has all its lanes, and whether the block has all its warps.
    has_all_lanes: bool
    has_all_warps: bool = True
    has_hazard: bool = False
    helpers: list = field(default_factory=list)

    def pick(self, *options):
        return self.chance.choice(options)

    @property
    def mask(self):
        return self.pick(*_MASKS)

    @property
    def size(self):
        return self.pick(*_SIZES)

    @property
    def vote(self):
        return self.pick("v & 8", "v % 29 == 0", "v % 31", f"lane < {self.size} / 2", "lane < 40")

    def step(self):
        among_any = (self.votes, self.matches, self.reduction, self.from_leader, self.in_subset)
        among_all = (self.shuffle, self.shuffle, self.shuffle, self.tree, self.scan, self.tile)
        in_a_kernel = (self.exit, self.exit)
        if self.has_all_lanes:
            in_a_kernel += (self.through_memory, self.reserve, self.cub, self.arms)
        if self.has_all_lanes and self.has_all_warps:
            in_a_kernel += (self.block_sum, self.pick(self.block_sum, self.block_sum, self.spin))
        write = self.pick(*among_any, *(among_all if self.has_all_lanes else ()), *in_a_kernel)
        if write in in_a_kernel or self.chance.random() < 0.5:
            return f"{{ {write()} }}"
        definition, callee = self.pick(*_HELPERS)
        name = f"helper_{self.seed}_{len(self.helpers)}"
        self.helpers.append(definition.format(name=name, body=write()))
        return f"v = {callee.format(name=name)}(v, lane);"

    def shuffle(self):
        operand = self.pick(
            *(self.chance.randrange(70) for _ in range(3)),
            *(f"{self.size} - 1", f"{self.size} / 2", "lane + 3", "v % 50", "lane - 1"),
        )
        width = self.pick("", "", "", f", {self.size}", ", 16", ", 8", ", 2", f", {self.size} / 8")
        name = f"__shfl{self.pick('', '_up', '_down', '_xor')}_sync"
        return f"v = mix(v, {name}({self.mask}, {self.pick(*_VALUES)}, {operand}{width}));"

    def tree(self):
        add = f"sum += __shfl_{self.pick('down', 'xor')}_sync({self.mask}, sum, step);"
        loop = self.pick(
            f"for (int step = {self.size} / 2; step; step /= 2) {add}",
            f"for (int step = 1; step < {self.size}; step *= 2) {add}",
            f"int step = 16; while (step) {{ {add} step >>= 1; }}",
        )
        return f"unsigned sum = v; {loop} v = mix(v, sum);"

    def scan(self):
        return (
            f"for (int step = 1; step < {self.size}; step *= 2) {{ "
            f"unsigned below = __shfl_up_sync({self.mask}, v, step); if (lane >= step) v += below; }}"
        )

    def votes(self, mask=None):
        ballot = f"__ballot_sync({mask or self.mask}, {self.vote})"
        vote = f"!!__{self.pick('any', 'all', 'uni')}_sync({mask or self.mask}, {self.vote})"
        return (
            f"v = mix(v, {self.pick(ballot, f'int(__popc({ballot} << (31 - lane)))', vote, vote)});"
        )

    def matches(self, mask=None):
        key = self.pick("v % 5", "bool(v & 2)", "v % 3 * 0x100000000ll", "v & 2 ? 0.f : -0.f", "7")
        return self.pick(
            f"v = mix(v, __match_any_sync({mask or self.mask}, {key}));",
            f"int same; v = mix(v, __match_all_sync({mask or self.mask}, {key}, &same)); v += !!same;",
        )

    def reduction(self, mask=None):
        name = self.pick("add", "min", "max", "and", "or", "xor")
        values = (
            _VALUES[:5] if name in ("add", "min", "max") else ("v", "v | 0xfff0", "bool(v & 1)")
        )
        return f"v = mix(v, __reduce_{name}_sync({mask or self.mask}, {self.pick(*values)}));"

    def from_leader(self):
        here = self.pick(f"__ballot_sync({self.mask}, 1)", "(__syncwarp(), __activemask())")
        return f"unsigned here = {here}; v = mix(v + here, __shfl_sync(here, v, __ffs(here) - 1));"

    def in_subset(self):
        inner = self.pick(self.votes, self.matches, self.reduction)
        return (
            f"bool takes_part = {self.vote}; unsigned some = __ballot_sync({self.mask}, takes_part); "
            f"if (takes_part) {{ {inner('some')} }}"
        )

    def tile(self):
        result = self.pick(
            f"tile.shfl{self.pick('', '_up', '_down')}(v, {self.chance.randrange(4)})",
            *(
                "tile.ballot(v & 8)",
                "tile.match_any(v % 3)",
                "cg::reduce(tile, v, cg::plus<unsigned>())",
            ),
            "unsigned(tile.thread_rank() + 99 * tile.meta_group_rank())",
        )
        partition = f"cg::tiled_partition<{self.pick(4, 8, 16, 32, 32)}>(cg::this_thread_block())"
        return f"auto tile = {partition}; v = mix(v, {result});"

    def exit(self):
        by_warp = self.pick("warp == 0", "warp % 2", "warp > blockIdx.x + 1")
        condition = self.pick(by_warp, by_warp, "v % 3 == 0", "lane > 20", "tid >= 45")
        self.has_all_warps = False
        self.has_all_lanes &= condition == by_warp
        return f"if ({condition}) {{ out[at] = v; return; }}"

    def through_memory(self):
        return (
            "__shared__ unsigned held[256]; held[tid] = v; __syncwarp(); "
            f"v = mix(v, held[warp * {self.size} + (lane + 5) % {self.size}]);"
        )

    def reserve(self):
        leader = self.pick("0", f"{self.size} - 1")
        return (
            f"unsigned first; if (lane == {leader}) first = atomicAdd(out + 512 + 8 * blockIdx.x + warp, v); "
            f"v = mix(v, __shfl_sync({self.mask}, first, {leader}));"
        )

    def cub(self):
        use = self.pick(
            ("WarpReduce", "unsigned sum = Class(held[warp]).Sum(v); if (lane == 0) v = sum;"),
            ("WarpScan", "Class(held[warp]).InclusiveSum(v, v);"),
        )
        return f"using Class = cub::{use[0]}<unsigned>; __shared__ Class::TempStorage held[8]; {use[1]}"

    def block_sum(self):
        return (
            f"__shared__ unsigned sums[32]; unsigned sum = __reduce_add_sync({self.mask}, v); "
            "if (lane == 0) sums[warp] = sum; __syncthreads(); "
            f"sum = tid < {self.threads} / {self.pick('lanes', self.size)} ? sums[lane] : 0; "
            f"if (warp == 0) for (int step = {self.size} / 2; step; step /= 2) "
            f"sum += __shfl_down_sync({self.mask}, sum, step); v = mix(v, sum);"
        )

    def arms(self):
        sound = (
            "warp % 2",
            "blockIdx.x",
            f"tid < {self.size}",
            f"__any_sync({self.mask}, v % 30 == 0)",
        )
        condition = self.pick(*sound, *sound, "lane < 16", "v & 16", "threadIdx.x % 2")
        self.has_hazard |= condition not in sound
        call = self.pick("__shfl_xor_sync(FULL, {}, 17)", "__reduce_max_sync(FULL, {})")
        one, other = f"v = mix(v, {call.format('v')});", f"v += {call.format('v / 3')};"
        return self.pick(
            f"if ({condition}) {one} else {other}",
            f"v += {condition} ? {call.format('v')} : {call.format('~v')} / 2;",
            f"do {{ if ({condition}) {{ {one} break; }} {other} }} while (0);",
        )

    def spin(self):
        self.has_hazard = True
        return (
            "__shared__ volatile unsigned given; if (tid == 0) given = 0; __syncthreads(); "
            "if (warp > 0) { while (!given) __threadfence_block(); v += given; } "
            "else if (lane == 0) given = v | 1;"
        )


def program(seed):
    chance = random.Random(seed)
    x, y, z = chance.choice(_SHAPES)
    writer = _Writer(seed, chance, x * y * z, has_all_lanes=x * y * z % 32 == 0)
    tid = (
        "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x"
        if y > 1
        else "threadIdx.x"
    )
    lane = writer.pick(f"tid % {writer.size}", f"tid & ({writer.size} - 1)", "tid & 0x1f")
    warp = writer.pick(f"tid / {writer.size}", "tid >> 5")
    row = f"lanes * {x // 32}" if x % 32 == 0 else x
    if x == 32 and y > 1 and writer.pick(False, True):
        lane, warp, row = "threadIdx.x", "threadIdx.y", "WARP"
    steps = [writer.step() for _ in range(chance.randint(2, 6))]
    lines = [
        f"namespace program_{seed} {{",
        *writer.helpers,
        f"__global__ void kernel_{seed}(unsigned* out, int lanes) {{",
        f"const int tid = {tid}, lane = {lane}, warp = {warp}, at = blockIdx.x * 256 + tid;",
        f"unsigned v = mix({seed}, at);",
        *steps,
        "out[at] = v; }",
        f"void start(unsigned* out) {{ {writer.pick(*_HOST_QUERIES)}",
        f"kernel_{seed}<<<2, dim3({row}, {y}, {z})>>>(out, lanes); }}",
        "}",
    ]
    return WarpProgram("\n".join(lines) + "\n", writer.has_hazard)


def source(seeds):
    """One file for all, whose `run_program` takes a position among the seeds."""
    launchers = ", ".join(f"program_{seed}::start" for seed in seeds)
    programs = "".join(program(seed).code for seed in seeds)
    return _OPENING + programs + _RUNNER.format(launchers=launchers, words=WORDS)

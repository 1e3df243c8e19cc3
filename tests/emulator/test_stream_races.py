"""Races between streams, and between a stream and the host, in HIP programs."""

import random
import re
import signal
from dataclasses import astuple, dataclass, field, replace

import pytest

from support.hip_programs import SOURCES, Program

UNORDERED = ", and nothing orders the two"
UNAWAITED = ", and has not waited for that"
DEFAULT = "on the default stream"
RACES = {
    "stream_made_after_the_write": f"kernel twice on stream 1 reads memory that kernel fill writes {DEFAULT}",
    "scalar_load": "kernel first_of on stream 1 reads",
    "memset_does_not_wait": f"writes memory that hipMemset writes {DEFAULT}",
    "copy_on_the_device_does_not_wait": f"writes memory that hipMemcpy reads {DEFAULT}",
    "copy_waits_only_for_its_stream": f"hipMemcpy {DEFAULT} reads",
    "symbol_in_use": "kernel read_table reads on stream 1",
    "freed_on_another_stream": "hipFreeAsync on stream 2",
    "atomic_and_plain": "reads memory that kernel count writes",
    "read_of_the_value_that_was_there": "writes memory that kernel twice reads",
    "per_thread_streams": "on stream 2 reads memory that hipMemset writes on stream 1",
    "among_many_launches": "reads memory that kernel fill writes",
}
HOST_RACES = {
    "host_reads_pinned": f"the host reads pinned memory that hipMemcpy writes {DEFAULT}",
    "host_writes_pinned": f"the host writes pinned memory that hipMemcpy reads {DEFAULT}",
    "host_reads_managed": "the host reads managed memory that kernel fill writes on stream 1",
    "host_reads_device": f"the host reads device memory that kernel fill writes {DEFAULT}",
}
SOUND = re.findall(r"SCENARIO\((sound_\w+)\)", (SOURCES / "streams.hip").read_text())


@pytest.fixture(scope="module")
def program(rocm, tmp_path_factory):
    return Program.build(rocm, "streams.hip", tmp_path_factory.mktemp("streams"))


def only_fault(ending):
    assert ending.code == 0, ending
    [fault] = ending.records.faults
    return fault


@pytest.mark.parametrize("scenario", RACES)
def test_work_that_nothing_orders_races(program, scenario):
    fault = only_fault(program.run(scenario))
    assert (fault.code, fault.is_warning) == ("stream-race", False)
    assert RACES[scenario] in fault.message and fault.message.endswith(UNORDERED)


@pytest.mark.parametrize("scenario", HOST_RACES)
def test_the_host_must_wait(program, scenario):
    fault = only_fault(program.run(scenario))
    assert (fault.message, fault.is_warning) == (HOST_RACES[scenario] + UNAWAITED, False)


def test_the_host_may_mean_to_watch_a_counter(program):
    assert only_fault(program.run("host_reads_a_counter")).is_warning


@pytest.mark.parametrize("scenario", [*SOUND, "refusals"])
def test_sound_programs_get_no_finding(program, scenario):
    ending = program.run(scenario)
    assert (ending.code, ending.faults) == (0, []), ending


def test_a_crash_is_still_a_crash_while_memory_is_watched(program):
    ending = program.run("crash")
    assert (ending.code, ending.faults) == (-signal.SIGSEGV, [])


# Of the program's streams, 0 is the default one.
STREAMS, BLOCKING = range(5), (1, 2)
WRITES, READS = ("write", "fill"), ("read", "copy")
WAITS = ("record", "record", "wait", "wait", "event_sync", "stream_sync")


@dataclass(frozen=True)
class Step:
    verb: str
    stream: int
    event: int
    start: int
    width: int
    pitch: int
    rows: int

    @classmethod
    def draw(cls, chance):
        width = chance.choice((1, 1, 3, 64, 700, 9000))
        pitch = width + chance.choice((0, 1, 1, 500))
        rows = chance.randint(1, min(8, 10000 // pitch))
        start = chance.choice((0, 4090, 4096, 10000)) + chance.randrange(4)
        verb = chance.choice((*WRITES, *READS, *WRITES, *READS, *WAITS))
        return cls(verb, chance.choice(STREAMS), chance.randrange(3), start, width, pitch, rows)

    def bytes(self):
        starts = range(self.start, self.start + self.rows * self.pitch, self.pitch)
        return {byte for start in starts for byte in range(start, start + self.width)}


@dataclass
class Model:
    """For each stream, each event and the host, the numbers of the steps that it comes after."""

    steps: list = field(default_factory=list)
    after: dict = field(default_factory=dict)

    def before(self, stream):
        implied = BLOCKING if stream == 0 else (0,) if stream in BLOCKING else ()
        return set().union(*(self.after.get(each, ()) for each in (stream, "host", *implied)))

    def races(self, step):
        if step.verb in WAITS:
            return False
        before, rivals = self.before(step.stream), WRITES + (READS if step.verb in WRITES else ())
        unordered = (each for n, each in enumerate(self.steps) if n not in before)
        return any(each.verb in rivals and each.bytes() & step.bytes() for each in unordered)

    def add(self, step):
        event, before = ("event", step.event), self.before(step.stream)
        if step.verb == "event_sync":
            self.after["host"] = {*self.after.get("host", ()), *self.after.get(event, ())}
        elif step.verb == "stream_sync":
            own = self.after.get(step.stream, ()) if step.stream else before
            self.after["host"] = {*self.after.get("host", ()), *own}
        else:
            awaited = self.after.get(event, ()) if step.verb == "wait" else ()
            self.after[step.stream] = {*before, *awaited, len(self.steps)}
            if step.verb == "record":
                self.after[event] = before
        self.steps.append(step)


def steps_up_to_a_race(seed):
    """Only the last races, and in as few bytes as will do."""
    chance, model = random.Random(seed), Model()
    while True:
        step = Step.draw(chance)
        if not model.races(step):
            model.add(step)
        elif len(model.steps) >= 40:
            smaller = (replace(step, rows=1, width=1), replace(step, rows=1), step)
            return [*model.steps, next(filter(model.races, smaller))]


@pytest.mark.slow_after(20)
@pytest.mark.parametrize("seed", range(100))
def test_the_first_race_of_a_random_program_is_the_models(program, seed):
    steps = steps_up_to_a_race(seed)
    text = "".join(" ".join(map(str, astuple(step))) + "\n" for step in steps)
    ending = program.run("steps", given=text.encode(), threads=1 + seed % 2)
    lines = ending.stderr.decode().splitlines()
    assert lines[: len(steps)] == [str(number) for number in range(len(steps))], text
    assert only_fault(ending).code == "stream-race"


SOURCE = """\
#include <hip/hip_runtime.h>
__global__ void fill(int* out) { out[threadIdx.x] = 1; }
extern "C" int run() {
  int *x, *y, *result;
  hipStream_t side;
  hipStreamCreateWithFlags(&side, hipStreamNonBlocking);
  hipMalloc(&x, 256), hipMalloc(&y, 256), hipHostMalloc(&result, 256);
  hipMemsetAsync(x, 0, 256);
  fill<<<1, 64, 0, side>>>(x);
  fill<<<1, 64, 0, side>>>(y);
  hipMemcpyAsync(result, y, 256, hipMemcpyDefault);  // kernelwright: ignore[stream-race]
  hipStreamSynchronize(nullptr);
  fill<<<1, 64>>>(result);
  const int first = *(volatile int*)result;
  fill<<<1, 64>>>(result);
  return first + *(volatile int*)result;  // kernelwright: ignore[stream-race]
}
"""


def test_a_finding_names_both_lines_of_host_code_and_a_comment_waives_it(project, rocm):
    verify = 'import ctypes, os; ctypes.CDLL(os.environ["KERNELWRIGHT_LIBRARY"]).run()'
    project.write({"csrc/a.cu": SOURCE, "verify.py": verify}).configure('verify = "verify.py"')
    run = project.run("build.full", "--backend=rocm", "--emulate=always")
    assert run.places == [("stream-race", "csrc/a.cu", 9), ("stream-race", "csrc/a.cu", 14)], run
    between_streams, with_host = run.findings
    assert between_streams["cause"].endswith("the earlier write at csrc/a.cu:8.")
    assert with_host["cause"].endswith("the GPU's write at csrc/a.cu:13.")
    assert "Synchronize" in with_host["fix"]

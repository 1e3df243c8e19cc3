"""Random programs for the kernel of races/interpreter.h, and a plain model of their ordering.

The model is a graph of every step, with an edge wherever one must come before another.
"""

import random
import struct
from dataclasses import astuple, dataclass, field
from enum import IntEnum
from graphlib import CycleError, TopologicalSorter
from itertools import combinations, pairwise, permutations, product

BLOCKS, WAVES, MAX_STEPS = 3, 3, 24
Action = IntEnum(
    "Action", "END READ WRITE ADD BARRIER FENCE SIGNAL WAIT LOCK UNLOCK DELAY", start=0
)
ACCESSES = (Action.READ, Action.WRITE, Action.ADD)


@dataclass(frozen=True, eq=False)
class Step:
    block: int
    wave: int
    action: Action
    is_shared: bool = False
    # A byte of memory, or the number of a flag.
    offset: int = 0
    size: int = 0
    lanes: int = 0
    value: int = 0

    @property
    def memory(self):
        return self.block if self.is_shared else "global"

    @property
    def span(self):
        return range(self.offset, self.offset + self.size * self.lanes)


@dataclass
class RaceProgram:
    # In an order in which they can run.
    steps: list[Step] = field(default_factory=list)

    def of_waves(self):
        waves = product(range(BLOCKS), range(WAVES))
        return [[s for s in self.steps if (s.block, s.wave) == wave] for wave in waves]

    def packed(self):
        rows = (b"".join(struct.pack("6i", *astuple(s)[2:]) for s in w) for w in self.of_waves())
        return b"".join(row.ljust(MAX_STEPS * struct.calcsize("6i"), b"\0") for row in rows)


def random_program(chance: random.Random) -> RaceProgram:
    """Waves take turns at a few places, and each turn may or may not be ordered after the last."""
    steps = []

    def access(wave, is_shared, place):
        action = chance.choices(ACCESSES, weights=(2, 3, 1))[0]
        size = 4 if action == Action.ADD else chance.choice([1, 2, 4, 8, 16])
        offset, lanes = (place + chance.randrange(6)) // size * size, chance.choice([1, 1, 3, 64])
        # No two writes have one value.
        steps.append(Step(*wave, action, is_shared, offset, size, lanes, 100 + len(steps)))

    def maybe_fence(wave):
        if chance.random() < 0.7:
            steps.append(Step(*wave, Action.FENCE))

    def barrier(block):
        steps.extend(Step(block, wave, Action.BARRIER) for wave in range(WAVES))

    def pass_flag(sender, receiver):
        flag = len(steps)
        maybe_fence(sender)
        steps.append(Step(*sender, Action.SIGNAL, offset=flag, lanes=1, value=chance.randrange(2)))
        steps.append(Step(*receiver, Action.WAIT, offset=flag, lanes=1))
        maybe_fence(receiver)

    def relay(wave):
        """Half of the time, another wave of the block does the signalling or the waiting."""
        return chance.choice([wave, (wave[0], chance.randrange(WAVES))])

    def order(earlier, later):
        sender, receiver = relay(earlier), relay(later)
        if earlier[0] == later[0] and chance.random() < 0.6:
            return barrier(later[0])
        if sender != earlier:
            barrier(sender[0])
        pass_flag(sender, receiver)
        return barrier(later[0]) if receiver != later else None

    # This lasts until a second core has started.
    steps.append(Step(0, chance.randrange(WAVES), Action.DELAY, lanes=1, value=30_000))
    for _ in range(chance.randint(1, 2)):
        is_shared, place = chance.random() < 0.3, chance.choice([0, 60, 130])
        blocks = [chance.randrange(BLOCKS)] if is_shared else range(BLOCKS)
        waves = chance.sample(list(product(blocks, range(WAVES))), chance.randint(2, 3))
        has_lock = chance.random() < 0.3
        for earlier, wave in pairwise([None, *waves]):
            if has_lock and chance.random() < 0.9:
                steps.append(Step(*wave, Action.LOCK, is_shared, lanes=1))
                maybe_fence(wave)
                access(wave, is_shared, place)
                maybe_fence(wave)
                steps.append(Step(*wave, Action.UNLOCK, is_shared, lanes=1))
                continue
            if earlier and chance.random() < 0.85:
                order(earlier, wave)
            access(wave, is_shared, place)
    return RaceProgram(steps)


def _fixed_edges(program):
    waves = program.of_waves()
    for steps in waves:
        yield from pairwise(steps)
    for first, second in product(waves, waves):
        if first and second and first[0].block == second[0].block:
            arrivals = [step for step in first if step.action == Action.BARRIER]
            follows = dict(pairwise(second))
            exits = [follows.get(step) for step in second if step.action == Action.BARRIER]
            yield from (edge for edge in zip(arrivals, exits, strict=True) if edge[1])
    yield from (pair for pair in pairwise(program.steps) if pair[0].action == Action.SIGNAL)


def _lock_edges(program):
    """The edges for each order in which the waves could take the locks."""
    locks = [step for step in program.steps if step.action == Action.LOCK]
    unlocks = [step for step in program.steps if step.action == Action.UNLOCK]
    sections = list(zip(locks, unlocks, strict=True))
    memories = dict.fromkeys(lock.memory for lock in locks)
    groups = [[each for each in sections if each[0].memory == memory] for memory in memories]
    for orders in product(*map(permutations, groups)):
        yield [(first[1], second[0]) for order in orders for first, second in pairwise(order)]


def _steps_before(program, edges):
    before = {step: set() for step in program.steps}
    for earlier, later in edges:
        before[later].add(earlier)
    for step in list(TopologicalSorter(before).static_order()):
        before[step] = before[step].union(*(before[each] for each in before[step]))
    return before


def _severity(first, second, before):
    """0 for none, 1 for a warning, 2 for a failure, and None if the timing of a fence decides."""
    if second in before[first]:
        first, second = second, first
    race = 1 if first.action == second.action == Action.WRITE else 2
    if first not in before[second]:
        return race
    if first.block == second.block:
        return 0
    fences = [step for step in before if step.action == Action.FENCE and first in before[step]]
    between = {fence.block for fence in fences if fence in before[second]}
    if first.action == Action.WRITE and first.block not in between:
        return race
    if second.action != Action.READ or second.block in between:
        return 0
    is_racing = any(f.block == second.block and second not in before[f] for f in fences)
    return None if is_racing else 1


def _conflicts(program):
    for first, second in combinations((s for s in program.steps if s.action in ACCESSES), 2):
        commute = first.action == second.action != Action.WRITE
        if first.memory == second.memory and not commute and set(first.span) & set(second.span):
            yield first, second


def verdict_on(program):
    """The worst severity, and the codes that have it. None if that depends on the schedule."""
    fixed, conflicts, verdicts = list(_fixed_edges(program)), list(_conflicts(program)), set()
    for edges in _lock_edges(program):
        try:
            before = _steps_before(program, [*fixed, *edges])
        except CycleError:
            continue
        found = [(_severity(a, b, before), a.is_shared) for a, b in conflicts]
        if any(severity is None for severity, _ in found):
            return None
        worst = max((severity for severity, _ in found), default=0)
        codes = {("global-race", "shared-race")[s] for each, s in found if each == worst > 0}
        verdicts.add((worst, frozenset(codes)))
    return verdicts.pop() if len(verdicts) == 1 else None


def programs_with_verdicts(seed, count):
    chance = random.Random(seed)
    while count:
        program = random_program(chance)
        if verdict := verdict_on(program):
            count -= 1
            yield program, verdict

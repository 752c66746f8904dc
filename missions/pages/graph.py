"""A mission's steps laid out as git draws history: a row for each, and a lane for each line of work."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count

from missions.models import Step

ROW = 56  # As `.graph li` in the style sheet.
LANE = 20
WIDEST = 140


@dataclass(frozen=True)
class Graph:
    """`nodes` are each step with its dot's x and y, and `edges` each SVG path with the step that it leaves."""

    nodes: list[tuple[Step, float, float]]
    edges: list[tuple[str, Step]]
    width: float
    height: int


def draw_steps(steps: Sequence[Step]) -> Graph:
    by_number = {step.number: step for step in steps}
    order = _order(by_number)
    last_use = {earlier: row for row, number in enumerate(order) for earlier in by_number[number].depends_on}
    lanes: dict[int, int] = {}
    for row, number in enumerate(order):
        taken = {lane for earlier, lane in lanes.items() if last_use.get(earlier, 0) > row}
        lanes[number] = next(lane for lane in count() if lane not in taken)
    last_lane = max(lanes.values(), default=0)
    gap = min(LANE, WIDEST / (last_lane + 1))
    dots = {number: (LANE + lanes[number] * gap, (row + 0.5) * ROW) for row, number in enumerate(order)}
    edges = [
        (_connect(*dots[earlier], *dots[step.number]), by_number[earlier])
        for step in steps
        for earlier in step.depends_on
    ]
    nodes = [(by_number[number], *dots[number]) for number in order]
    return Graph(nodes, edges, 1.5 * LANE + last_lane * gap, ROW * len(order))


def _order(steps: dict[int, Step]) -> list[int]:
    """By number, except that a step comes after those that it waits for."""
    order: list[int] = []
    while left := sorted(steps.keys() - order):
        order.append(next(number for number in left if set(steps[number].depends_on).isdisjoint(left)))
    return order


def _connect(x: float, y: float, to_x: float, to_y: float) -> str:
    """Down its own lane, and across in the last stretch."""
    return f"M{x:g} {y:g}V{to_y - 40:g}C{x:g} {to_y - 14:g} {to_x:g} {to_y - 26:g} {to_x:g} {to_y:g}"

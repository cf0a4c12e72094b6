"""Cell spaces with rules in Python."""

import enum
import json
from typing import NamedTuple

import pytest
from models import Sink, run_model

import imminent as im
from imminent.cells import CellKind, CellSpace, Neighborhood, Rule

GLIDER = [(1, 0), (2, 1), (0, 2), (1, 2), (2, 2)]


class Life(Rule):
    def next(self, cell):
        living = sum(cell.neighbor_states)
        return living == 3 or (living == 4 and cell.state)


def build_life(rule=None):
    dead = CellKind(rule or Life(), False, Neighborhood.moore())
    return CellSpace.grid(
        (8, 8), dead, [dead.replace(state=True, at=GLIDER)], wrapped=True, totals={"alive": float}
    )


def test_a_glider_moves_one_cell_in_four_generations():
    simulation = run_model(build_life(), 8, plots=True)
    cells = simulation.cell_states().to_pandas().query("state == 1")
    assert set(zip(cells.x, cells.y, strict=True)) == {(x + 2, y + 2) for x, y in GLIDER}
    assert simulation.results() == {"totals.alive": 5}
    assert "<svg" in simulation.plot().text
    im.check(build_life(), until=4).assert_passed()


def test_a_random_rule_equals_the_formula_block():
    class RandomLife(Life):
        def initialize(self, state, position, random):
            return random.draw("bernoulli(0.4)") == 1

        def delay(self, cell):
            return cell.random().draw("uniform(1, 2)")

    block = im.blocks.CellSpace(
        scenario={"shape": [8, 8], "wrapped": True},
        cells={"default": {"neighborhood": [{"type": "moore"}]}},
        state={"state": "bernoulli(0.4)"},
        rule={"state": "count(state) == 3 || (state && count(state) == 4)"},
        output_delay="uniform(1, 2)",
    )
    states = []
    for space in (build_life(RandomLife()), block):
        model = im.Coupled()
        model.add("life", space)
        states.append(run_model(model, 6).cell_states("life").to_dict())
    assert 0 < sum(states[0]["state"]) < 64
    assert states[0] == states[1]


class Phase(enum.Enum):
    COLD = "cold"
    WARM = "warm"


class Room(NamedTuple):
    phase: Phase
    heat: float


def test_a_graph_with_ports_and_named_fields():
    class Conduct(Rule):
        def next(self, cell):
            heat = sum(cell.inputs("heater")) + sum(
                it.state.heat * it.vicinity * it.detail("gain") for it in cell.neighbors
            )
            return Room(Phase.WARM, heat) if heat else cell.state

    room = CellKind(Conduct(), Room(Phase.COLD, 0))
    door = Neighborhood.named("hall").with_vicinity(0.5, gain=3)
    space = CellSpace.graph(
        {"hall": room.replace(inputs=["heater"]), "attic": room.replace(neighbors=door, outputs=["attic"])}
    )
    model, sink = im.Coupled(inputs={"heater": float}), Sink()
    house = model.add("house", space)
    model.connect(model.ports.heater, house.heater)
    model.connect(house.attic, model.add("sink", sink).input)
    simulation = im.Simulation(model)
    simulation.inject(5, "heater", 4)
    simulation.run()
    assert sink.received[-1] == (7, {"cell": 1, "state": {"phase": 1, "heat": 6}})
    assert simulation.cell_states().to_dict() == {"cell": ["hall", "attic"], "phase": [1, 1], "heat": [4, 6]}


def test_a_scenario_file_gives_named_tuples(tmp_path):
    class Shift(Rule):
        def __init__(self, cell_type, config):
            self.step = config["step"]

        def next(self, cell):
            left = cell.at(-1)
            return cell.state._replace(level=left.level + self.step) if left else cell.state

    default = {
        "state": {"level": 0},
        "config": {"step": 2},
        "neighborhood": [{"type": "relative", "neighbors": [[-1]]}],
    }
    (tmp_path / "row.json").write_text(
        json.dumps({"scenario": {"shape": [3]}, "cells": {"default": default}})
    )
    space = CellSpace.load(tmp_path / "row.json", Shift)
    assert run_model(space).cell_states()["level"] == [0, 2, 4]
    im.check(space).assert_passed()


def test_invalid_rules_are_reported():
    kept = []
    with pytest.raises(TypeError, match=r"must be an immutable value.*not list") as caught:
        run_model(build_life(type("Mutable", (Rule,), {"next": lambda _, cell: kept.append(cell) or []})()))
    assert "of the component `(0,0)`" in caught.value.__notes__[0]
    with pytest.raises(RuntimeError, match="only while"):
        kept[0].random()
    with pytest.raises(im.BuildError, match="outside"):
        im.Simulation(CellSpace.grid([2], kind := CellKind(Life(), 0), [kind.replace(at=[[5]])]))

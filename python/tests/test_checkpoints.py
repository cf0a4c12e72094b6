"""Saving and restoring models that are written in Python."""

import random

import numpy as np
import pytest
from models import Clock, Sink, build_chain, run_model
from test_cells import build_life

import imminent as im
from imminent.pypdevs.DEVS import AtomicDEVS, CoupledDEVS
from imminent.pypdevs.simulator import Simulator


class Emitter(Clock):
    outputs = {"output": object}

    def initialize(self, setup):
        self.streams = {"interval": setup.random()}
        self.advance = self.draw_interval

    def draw_interval(self):
        self.period = self.streams["interval"].exponential(1)

    def output(self, y):
        y.output.send({"serial": self.count})

    def internal(self):
        self.count += 1
        self.advance()

    def restart_statistics(self, start):
        self.count = 0

    def results(self, end, out):
        out.report("count", self.count)


def build_line(period=1.0):
    return build_chain(Emitter(period), im.blocks.Delay(delay=5), Sink())


def test_a_restored_run_continues_bit_for_bit(tmp_path):
    expected = run_model(build_line(), 40, seed=3).state("m2").received
    checkpoint = run_model(build_line(), 20, seed=3, checkpoints=True).save(tmp_path / "half")
    for source in (checkpoint, tmp_path / "half"):
        assert run_model(build_line(), 40, restore=source).state("m2").received == expected
    reseeded = run_model(build_line(), 40, restore=checkpoint, seed=4).state("m2").received
    assert reseeded[:5] == expected[:5]
    assert reseeded[-1] != expected[-1]


def test_a_sweep_starts_from_a_checkpoint():
    checkpoint = run_model(build_line(), 500, checkpoints=True).save()
    counts = im.sweep(build_line, restore=checkpoint, until=600).replications["m0.count"]
    assert len(set(counts)) > 3
    assert all(60 < count < 140 for count in counts)


@pytest.mark.parametrize("generator", [random, np.random])
def test_a_global_generator_is_restored_only_if_the_run_has_used_it(generator):
    class Gambler(Clock):
        def internal(self):
            self.count += generator.random()

    generator.seed(1)
    simulation = run_model(Gambler(), 5, checkpoints=True)
    checkpoint, unused = simulation.save(), run_model(Clock(), 5, checkpoints=True).save()
    simulation.run(10)
    expected = simulation.state("model").count
    assert run_model(Gambler(), 10, restore=checkpoint).state("model").count == expected
    assert run_model(Gambler(), 10, restore=checkpoint, seed=2).state("model").count != expected
    generator.seed(2)
    expected = generator.random()
    generator.seed(2)
    run_model(Clock(), 10, restore=unused)
    assert generator.random() == expected


class Dealer(AtomicDEVS):
    """Sends a number to a random port, and keeps that port and another model in its state."""

    def __init__(self, recorder, spread=0.5):
        super().__init__("dealer")
        self.targets, self.recorder = [self.addOutPort("left"), self.addOutPort("right")], recorder
        self.state, self.elapsed = (self.targets[0], 0), 0.125
        self.draw_interval = lambda: random.uniform(1 - spread, 1 + spread)

    def timeAdvance(self):
        return self.draw_interval()

    def outputFnc(self):
        return {self.state[0]: self.state[1]}

    def intTransition(self):
        return random.choice(self.targets), len(self.recorder.state)


class Recorder(AtomicDEVS):
    def __init__(self):
        super().__init__("recorder")
        self.input, self.state = self.addInPort("input"), []

    def extTransition(self, inputs):
        return [*self.state, (self.time_last[0], self.elapsed, inputs[self.input])]

    def restartStatistics(self, start):
        self.state = []

    def reportResults(self, end, out):
        out.report("count", len(self.state))


def build_simulator():
    random.seed(1)
    model = CoupledDEVS("table")
    recorder = model.addSubModel(Recorder())
    model.connectPorts(model.addSubModel(Dealer(recorder)).targets[0], recorder.input)
    simulator = Simulator(model)
    simulator.setClassicDEVS()
    return simulator


def test_a_pythonpdevs_model_is_restored_with_its_ports_and_references():
    expected = run_model(build_simulator(), 100).state("recorder").state
    checkpoint = run_model(build_simulator(), 50, checkpoints=True).save()
    restored = run_model(build_simulator(), 100, restore=checkpoint)
    assert restored.state("recorder").state == expected
    assert restored.state("dealer").recorder is restored.state("recorder")
    counts = im.sweep(build_simulator, restore=checkpoint, until=60, workers=1).replications["recorder.count"]
    assert 0 < max(counts) < 15 < len(expected)


def test_a_cell_space_is_restored():
    checkpoint = run_model(build_life(), 3, checkpoints=True).save()
    expected = run_model(build_life(), 8).cell_states().to_dict()
    assert run_model(build_life(), 8, restore=checkpoint).cell_states().to_dict() == expected


def test_what_cannot_be_saved_or_restored_is_named():
    checkpoint = run_model(build_line(), 5, checkpoints=True).save()
    with pytest.raises(im.BuildError, match="`period`"):
        im.Simulation(build_line(period=2), restore=checkpoint)
    with pytest.raises(im.BuildError, match="truncated"):
        im.Simulation(build_line(), restore=checkpoint[:-9])
    with pytest.raises(im.BuildError, match="not an Imminent checkpoint"):
        im.Simulation(build_line(), restore="/dev/zero")
    with pytest.raises(ValueError, match="checkpoints=True"):
        im.Simulation(Clock()).save()
    clock = Clock()
    clock.numbers = (it for it in range(3))
    with pytest.raises(im.BuildError, match=r"`model` cannot be saved.*generator"):
        im.Simulation(clock, checkpoints=True)
    clock, stream = Clock(), random.Random(1)
    clock.draw = lambda: stream.random()
    with pytest.raises(im.BuildError, match=r"`model` cannot be saved.*lambda"):
        im.Simulation(clock, checkpoints=True)

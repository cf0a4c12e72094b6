"""Tests of an environment of `imminent.process` as a component."""

from fractions import Fraction

import pytest

import imminent as im
from imminent import process as simpy


class Desk(simpy.CoupledEnvironment):
    inputs = {"job": im.Job}
    outputs = {"done": im.Job}

    def initialize(self, setup):
        self.clerks = simpy.Resource(self, 2)
        self.monitor("clerks", self.clerks)
        self.process(self.admit())

    def admit(self):
        while True:
            self.process(self.serve((yield self.receive("job"))))

    def serve(self, job):
        with self.clerks.request() as request:
            yield request
            yield self.timeout(job["work"])
        self.send("done", job)


def test_a_coupled_environment_gives_the_results_of_the_server_block():
    model = im.Coupled()
    generator = im.blocks.JobGenerator(interval="exponential(1)", attributes={"work": "uniform(1, 2.5)"})
    source = model.add("source", generator)
    desk = model.add("desk", Desk())
    block = model.add("block", im.blocks.Server(service="job.work", servers=2))
    for name, job, done in ("actual", desk.job, desk.done), ("expected", block.input, block.output):
        model.connect(source.output, job)
        model.connect(done, model.add(name, im.blocks.Transducer()).solved)
    simulation = im.Simulation(model, seed=3, warm_up=100)
    simulation.run(until=2000)
    results = simulation.results()
    assert results["actual.solved"] == results["expected.solved"] > 1500
    assert results["actual.turnaround"] == pytest.approx(results["expected.turnaround"], rel=1e-7)
    for name in "utilization", "queue_length", "wait", "waiting":
        assert results[f"desk.clerks.{name}"] == pytest.approx(results[f"block.{name}"], rel=1e-7)


def test_input_keeps_the_type_of_the_clock_and_never_precedes_it():
    for initial_time, expected in (0, [2, 4]), (Fraction(7, 3), [Fraction(7, 3), Fraction(4)]):
        env, times = simpy.CoupledEnvironment(initial_time, inputs={"pulse": im.PortArray(float, 2)}), []

        def listen(env=env, times=times):
            while True:
                yield env.receive("pulse[1]")
                times.append(env.now)

        env.process(listen())
        model = im.Coupled()
        model.connect(
            model.add("clock", im.blocks.PulseGenerator(period=2)).output, model.add("env", env).pulse[1]
        )
        im.Simulation(model).run(until=5)
        assert repr(times) == repr(expected)


def test_a_plain_environment_shows_its_waits_and_warns_of_blocked_processes():
    env = simpy.Environment()

    def sleeper():
        yield env.timeout(3) | env.event()

    def consumer():
        yield env.process(sleeper())
        yield simpy.Store(env).get()

    env.process(consumer())
    model = im.Coupled()
    model.add("env", env)
    simulation = im.Simulation(model)
    simulation.run(until=1)
    assert (
        simulation.component("env").description
        == "consumer: join sleeper; sleeper: any_events(timeout(3), Event)"
    )
    assert simulation.state("env") is env
    simulation.run(until=10)
    with pytest.warns(im.ModelWarning, match=r"1 process is still blocked.*\(consumer: StoreGet\)"):
        simulation.results()
    with pytest.raises(im.BuildError, match="already a component"):
        im.Simulation(model)


def test_misuse_of_a_component_names_its_cause():
    env = Desk()
    with pytest.raises(ValueError, match=r"no output `job`; its outputs are \['done'\]"):
        env.send("job", 1)
    with pytest.raises(im.BuildError, match="RealtimeEnvironment"):
        im.Coupled().add("env", simpy.RealtimeEnvironment())

    def fail():
        yield env.timeout(2)
        raise KeyError("stock")

    env.process(fail())
    model = im.Coupled()
    model.add("desk", env)
    with pytest.raises(KeyError, match="component `desk`, at time 2"):
        im.Simulation(model).run()


def build_shop(interval=1.0):
    model = im.Coupled()
    generator = im.blocks.JobGenerator(interval=f"exponential({interval})", attributes={"work": 1})
    model.connect(model.add("source", generator).output, model.add("desk", Desk()).job)
    return im.Scenario(model, until=300)


def test_an_environment_works_in_check_and_in_sweeps():
    assert im.check(build_shop).passed
    sweep = im.sweep(build_shop, vary={"interval": [1.0, 2.0]}, replications=4)
    utilizations = [sweep.estimate("desk.clerks.utilization", interval=it).mean for it in (1.0, 2.0)]
    assert utilizations == pytest.approx([0.5, 0.25], rel=0.1)


def test_a_checkpoint_is_rejected_before_the_run():
    with pytest.raises(im.BuildError, match="`desk` cannot be saved in a checkpoint"):
        im.Simulation(build_shop(), checkpoints=True)

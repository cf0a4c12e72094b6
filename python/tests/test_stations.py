"""The examples with setups, failures, shifts and balking agree with independent models."""

import random
import statistics
from collections import defaultdict
from pathlib import Path

import simpy

import imminent as im

EXAMPLES = Path(__file__).parents[2] / "examples"
# The 99.95th percentile of Student's t distribution with 11 degrees of freedom.
REPLICATION_COUNT, T_QUANTILE = 12, 4.437


def sweep_example(name, until):
    path = EXAMPLES / f"{name}.toml"
    return im.sweep(path, until=until, replications=REPLICATION_COUNT, confidence=0.999)


def assert_agrees(report, simulate):
    """Compare each result of `simulate(random_generator)` with the sweep, within both 99.9% intervals."""
    runs = [simulate(random.Random(seed)) for seed in range(REPLICATION_COUNT)]
    for key in runs[0]:
        values, estimate = [run[key] for run in runs], report.estimate(key)
        half_width = T_QUANTILE * statistics.stdev(values) / REPLICATION_COUNT**0.5
        tolerance = (half_width**2 + (estimate.high - estimate.mean) ** 2) ** 0.5
        assert abs(estimate.mean - statistics.mean(values)) <= tolerance < 0.2 * estimate.mean, key


def simulate_factory(generator, until=25_000, warm_up=2000):
    env, lots, turnarounds, setup_times = simpy.Environment(), defaultdict(list), [], []
    press, motors, assembly = simpy.Store(env), simpy.Resource(env), simpy.Resource(env, 2)
    failure_time = generator.expovariate(1 / 180)

    def compute_end(duration):
        """Return when the press will have been up for `duration`. It also fails while it is idle."""
        nonlocal failure_time
        time = env.now
        while failure_time < time + duration:
            duration -= max(failure_time - time, 0)
            repair_end = failure_time + generator.expovariate(1 / 20)
            time, failure_time = max(time, repair_end), repair_end + generator.expovariate(1 / 180)
        return time + duration

    def run_press():
        last_model = None
        while True:
            model, frames = yield press.get()
            setup_time = 12 * (last_model not in (None, model))
            setup_times.append(setup_time * (env.now >= warm_up))
            yield env.timeout(compute_end(setup_time + 4 * len(frames)) - env.now)
            last_model = model
            for frame in frames:
                frame.succeed()

    def use_resource(resource, duration):
        with resource.request() as request:
            yield request
            yield env.timeout(duration)

    def build_order():
        start, model, frame = env.now, generator.randrange(2), env.event()
        lots[model].append(frame)
        if len(lots[model]) == 4:
            press.put((model, lots.pop(model)))
        yield from use_resource(motors, generator.uniform(4, 10))
        yield frame
        yield from use_resource(assembly, generator.uniform(5, 9))
        if env.now >= warm_up:
            turnarounds.append(env.now - start)

    def generate_orders():
        while True:
            yield env.timeout(generator.expovariate(1 / 10))
            env.process(build_order())

    env.process(generate_orders())
    env.process(run_press())
    env.run(until)
    return {
        "shipped.turnaround": statistics.fmean(turnarounds),
        "press.setup": sum(setup_times) / (until - warm_up),
    }


def test_the_factory_agrees_with_simpy():
    assert_agrees(sweep_example("factory", 25_000), simulate_factory)


def simulate_call_center(generator, day_count=14):
    env, waits, balked = simpy.Environment(), defaultdict(list), defaultdict(int)
    queue = simpy.PriorityStore(env)

    def run_agent(shift_end):
        while not shift_end.processed:
            with queue.get() as request:
                yield request | shift_end
                if not request.triggered:
                    return
            is_standard, start = request.value
            waits[is_standard, int(start // 60 % 24)].append(env.now - start)
            yield env.timeout(generator.gammavariate(2, 2))

    def run_shifts():
        yield env.timeout(480)
        while True:
            for agent_count, duration in [(7, 300), (6, 1140)]:
                shift_end = env.timeout(duration)
                for _ in range(agent_count):
                    env.process(run_agent(shift_end))
                yield shift_end

    def generate_calls():
        while True:
            yield env.timeout(generator.expovariate(1.7))
            hour, is_standard = int(env.now // 60 % 24), generator.random() >= 0.25
            rate = 0 if not 8 <= hour < 18 else 1 if hour < 10 else 1.7 if hour < 12 else 1.2
            if generator.uniform(0, 1.7) >= rate:
                continue
            if is_standard and generator.uniform(0, 8) < len(queue.items):
                balked[hour] += 1
            else:
                queue.put((is_standard, env.now))

    env.process(run_shifts())
    env.process(generate_calls())
    env.run(day_count * 1440)
    results = {"balked.solved": sum(balked.values())}
    for is_standard, name in enumerate(["premium", "standard"]):
        key = f"waits.class[{name}]"
        results[f"{key}.mean"] = statistics.fmean(
            wait for hour in range(24) for wait in waits[is_standard, hour]
        )
        for hour in (8, 13, 17):
            results[f"{key}.hour[{hour}].within"] = statistics.fmean(
                wait <= 0.5 for wait in waits[is_standard, hour]
            )
        results[f"{key}.hour[10].count"] = len(waits[is_standard, 10])
    return results


def test_the_call_center_agrees_with_simpy():
    assert_agrees(sweep_example("call_center_by_hour", 14 * 1440), simulate_call_center)


def test_the_station_keys_are_keywords_of_the_blocks():
    model = im.Coupled()
    jobs = model.add("jobs", im.blocks.JobGenerator(interval=0, limit=5))
    door = model.add("door", im.blocks.Router(ways=2, inputs={"queue": 0}, rule="queue >= 2"))
    cut = model.add("cut", im.blocks.Server(service=1, hold=True))
    weld = model.add("weld", im.blocks.Server(service=3, queue_limit=0, when_full="block"))
    model.connect(jobs.output, door.input)
    model.connect(door.output[0], cut.input)
    model.connect(cut.waiting, door.queue)
    model.connect(cut.output, weld.input)
    model.connect(weld.accepted, cut.release)
    simulation = im.Simulation(model)
    simulation.run(10)
    # Three jobs enter, and the last two are each blocked for 2 units.
    assert simulation.results()["cut.blocked"] == 0.4

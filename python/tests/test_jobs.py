"""Text attributes, waits, groups and visit records."""

import pickle

import pytest

import imminent as im


def build_shop(service=3, stats=None):
    """Jobs arrive at 1, 2 and 3, so they wait for 0, 2 and 4."""
    shop = im.Coupled()
    kind = "if(job.id == 1, 'rush', 'normal')"
    source = shop.add("source", im.blocks.JobGenerator(interval=1, limit=3, attributes={"kind": kind}))
    desk = shop.add("desk", im.blocks.Server(service=service))
    shop.connect(source.output, desk.input)
    if stats is not None:
        shop.connect(desk.output, shop.add("stats", stats).job)
    return shop


def test_a_text_attribute_is_a_string_and_survives_pickling():
    job = pickle.loads(pickle.dumps(im.Job(3, mode="walk-in", size=2)))
    assert (job.mode, job["size"], job.attributes) == ("walk-in", 2.0, {"mode": "walk-in", "size": 2.0})
    with pytest.raises(ValueError, match="the limit is 256"):
        job.replace(mode="x" * 300)


def test_a_block_that_reads_a_wait_enables_tracking():
    simulation = im.Simulation(build_shop(stats=im.blocks.Tally(value="job.last_wait", by="job.kind")))
    simulation.run()
    results = simulation.results()
    assert (results["stats.by[rush].mean"], results["stats.by[normal].max"]) == (2, 4)


def test_a_python_component_reads_waits():
    class Recorder(im.Atomic):
        inputs = {"job": im.Job}

        def __init__(self):
            self.waits = []

        def time_advance(self):
            return im.INFINITY

        def external(self, elapsed, x):
            self.waits += [job.total_wait for job in x.job]

    recorder = Recorder()
    im.Simulation(build_shop(stats=recorder)).run()
    assert recorder.waits == [0, 2, 4]


def test_visits_are_a_table():
    simulation = im.Simulation(build_shop(), visits=True)
    simulation.run()
    visits = simulation.visits().to_dict()
    assert (visits["start"], visits["end"]) == ([1, 4, 7], [4, 7, 10])
    assert visits["kind"] == ["normal", "rush", "normal"]
    with pytest.raises(ValueError, match="visits=True"):
        im.Simulation(build_shop()).visits()


def test_a_sweep_records_the_visits_of_each_run():
    def build(service):
        return build_shop(service)

    visits = im.sweep(build, vary={"service": [1, 2]}, replications=2, visits=True).visits.to_dict()
    assert visits["end"] == [2, 3, 4] * 2 + [3, 5, 7] * 2
    assert visits["service"] == [1] * 6 + [2] * 6
    assert visits["replication"] == [0, 0, 0, 1, 1, 1] * 2


def test_blocks_check_their_tables_and_texts_as_in_a_model_file(tmp_path):
    (tmp_path / "jobs.csv").write_text("time,mode\n1,High\n2,HIGH\n")

    def start(service):
        model = im.Coupled()
        door = model.add("door", im.blocks.Schedule(file=tmp_path / "jobs.csv"))
        model.connect(door.output, model.add("desk", im.blocks.Server(service=service)).input)
        return im.Simulation(model)

    with pytest.raises(im.BuildError, match="'high' does not match the value 'HIGH', 'High'"):
        start("1 + (job.mode == 'high')")
    with pytest.warns(Warning, match="has both `HIGH` and `High`"):
        start(1).results()

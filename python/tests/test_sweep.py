"""Sweeps of model files, of functions that build models, and of functions that return numbers."""

import itertools
import json
import os
import random
import statistics

import pytest
from models import MM1_PATH, Clock, build_shop, run_model

import imminent as im


def test_the_interval_contains_the_mean_of_queueing_theory():
    report = im.sweep(build_shop, vary={"service": [1, 1.5]}, until=5000, replications=8, confidence=0.999)
    for service in (1, 1.5):
        load = service / 3
        estimate = report.estimate("stats.turnaround", service=service)
        # The Pollaczek-Khinchine formula for M/D/1.
        assert estimate.low < service * (1 + load / (2 * (1 - load))) < estimate.high < 1.2 * estimate.low


def test_each_replication_equals_one_simulation_with_any_number_of_workers():
    reports = [
        im.sweep(build_shop, vary={"service": [1, 2]}, until=200, replications=3, seed=5, workers=workers)
        for workers in (1, 3)
    ]
    runs = reports[0].replications.to_dict()
    assert runs == reports[1].replications.to_dict()
    assert runs["seed"] == [5_000_000, 5_000_001, 5_000_002] * 2
    for service, seed, value in zip(runs["service"], runs["seed"], runs["stats.turnaround"], strict=True):
        assert run_model(build_shop(service=service), 200, seed=seed).results()["stats.turnaround"] == value


def test_the_html_report_states_the_differences_from_the_baseline(tmp_path):
    report = im.sweep(build_shop, vary={"service": iter([1, 2])}, baseline={"service": 1}, until=200)
    assert report.differences().to_dict() == report.differences(service=1).to_dict()
    text = report.to_html(tmp_path / "study.html")
    assert text == (tmp_path / "study.html").read_text(encoding="utf-8")
    assert "im.sweep(build_shop, vary={'service': [1, 2]}, baseline={'service': 1}, until=200)" in text
    assert "Each alternative is compared with <code>service=1</code>" in text
    assert "The model file" in im.sweep(MM1_PATH, until=10, warm_up=0, replications=2).to_html()
    assert "Experimental frame" in text
    assert "Experimental frame" not in im.sweep(lambda: {"value": random.random()}, workers=1).to_html()
    with pytest.raises(im.BuildError, match="no point with service=3"):
        im.sweep(build_shop, vary={"service": [1, 2]}, baseline={"service": 3}, until=200)


def test_files_and_model_objects_can_be_swept():
    expected = run_model(im.load(MM1_PATH), 100, seed=1_000_001, warm_up=0).results()["stats.turnaround"]
    for model in (MM1_PATH, im.load(MM1_PATH)):
        assert (
            im.sweep(model, until=100, warm_up=0, replications=2).replications["stats.turnaround"][1]
            == expected
        )
    assert im.sweep(build_shop(), until=100).to_dict() == im.sweep(build_shop, until=100).to_dict()


def test_a_function_gets_any_values_and_runs_in_other_processes():
    def measure(combine, offset, seed):
        return {"value": combine(seed % 10, 4) + offset, "process": os.getpid(), "missing": None}

    report = im.sweep(measure, vary={"combine": [min, max]}, parameters={"offset": 0.5}, workers=2)
    assert report.estimate("value", combine=max).mean == statistics.mean(max(it, 4) + 0.5 for it in range(10))
    assert report.estimate("missing", combine=min) == (None, None, None, 0)
    assert report.to_dict()["combine"][:2] == ["min", "max"]
    assert len(set(report.replications["process"]) - {os.getpid()}) == 2


def test_the_global_generator_is_seeded_for_each_run():
    runs = im.sweep(lambda: {"value": random.random()}, replications=4, workers=2).replications
    assert runs["value"] == [random.Random(seed).random() for seed in runs["seed"]]


def test_a_builder_can_take_the_seed():
    report = im.sweep(lambda seed: build_shop(interval=10, service=seed % 10 + 1), until=100, replications=3)
    assert report.replications["stats.turnaround"] == [1, 2, 3]


@pytest.mark.parametrize("precision", [0.05, "value=0.05", {"value": "10%"}])
def test_replications_continue_to_the_precision(precision):
    estimate = im.sweep(lambda seed: {"value": random.random()}, precision=precision).estimate("value")
    assert 0.03 < (estimate.high - estimate.low) / 2 < 0.056
    assert estimate.run_count > 80


def test_differences_are_paired():
    report = im.sweep(lambda shift, seed: {"value": seed % 7 + shift}, vary={"shift": [0, 2]})
    expected = {"result": ["value"], "shift": [2], "mean": [2], "low": [2], "high": [2], "run_count": [10]}
    assert report.differences(shift=0).to_dict() == expected


def test_the_best_scenario_meets_the_constraint(tmp_path):
    def measure(servers, seed):
        return {"cost": servers + random.random(), "wait": 6 / servers + random.random()}

    scenarios = {name: {"servers": count} for name, count in [("few", 1), ("some", 3), ("many", 6)]}
    best = im.sweep(measure, scenarios=scenarios, minimize="cost", subject_to="wait < 4").best
    assert (best.parameters, best.is_confirmed) == ({"scenario": "some"}, True)
    (tmp_path / "model.toml").write_text(
        "parameters.n = 1\nresults.twice = '2 * n'\nscenarios = { a = {}, b = { n = 4 } }"
    )
    assert im.sweep(tmp_path / "model.toml", scenarios=True).to_dict()["mean"] == [2, 8]


def test_failed_runs_and_dead_workers_are_reported():
    def measure(seed):
        if seed % 10 == 3:
            os._exit(7)
        return {"value": 1 / (seed % 10)}

    with pytest.warns(im.ModelWarning, match="2 of 10 runs failed"):
        report = im.sweep(measure, workers=2)
    assert [failure.seed for failure in report.failures] == [1_000_000, 1_000_003]
    assert "ZeroDivisionError" in report.failures[0].message
    assert report.failures[1].message == "the worker process ended with exit code 7"
    assert report.estimate("value").run_count == 8
    with pytest.raises(im.SimulationError, match=r"(?s)10 of 10 runs failed.*the result `text`|must be real"):
        im.sweep(lambda seed: {"text": "a"})


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (build_shop, {"vary": {"servise": [1]}}, "`build_shop` has no parameter `servise`"),
        (lambda size: Clock(), {}, "needs a value for its parameter `size`"),
        (build_shop(), {"vary": {"service": [1]}}, "a model object has no parameter `service`"),
        (build_shop, {"vary": {"service": []}}, "varied over no values"),
        (build_shop, {"vary": {"service": itertools.count()}}, "at most 1000000 points"),
        (build_shop, {"results": "stats.turnround"}, "did you mean `stats.turnaround`"),
        (lambda seed: {"a": 1}, {"precision": {"b": 1}}, "reports no result `b`"),
        (build_shop, {"precision": "fine"}, "invalid `precision`"),
        (build_shop, {"workers": 0}, "`workers` must be"),
    ],
)
def test_invalid_options_are_rejected(model, options, message):
    with pytest.raises(im.BuildError, match=message):
        im.sweep(model, until=1, **options)


def test_the_exception_of_a_builder_keeps_its_type():
    with pytest.raises(ZeroDivisionError):
        im.sweep(lambda size: Clock(1 / size), vary={"size": [1, 0]}, until=1)


def test_a_warm_up_analysis_uses_worker_processes_and_does_not_depend_on_their_number(run_python, tmp_path):
    code = """
        import os, random
        import imminent as im
        from models import Clock

        class Decay(Clock):
            total = 0.0

            def initialize(self, setup):
                open(f"{os.getpid()}.pid", "w").close()

            def internal(self):
                self.count += 1
                self.total += random.random() + 100 * (self.count <= 50)

            def results(self, end, out):
                out.report("level", self.total / max(self.count, 1))

        def build():
            model = im.Coupled()
            model.add("decay", Decay())
            return im.Scenario(model, until=1000)

        im.main(build)
    """
    arguments = ("warm-up", "--json", "--replications", 2, "--threads")
    parallel = json.loads(run_python(*arguments, 2, code=code).stdout)
    assert len(list(tmp_path.glob("*.pid"))) == 3
    assert 50 <= parallel["warm_up"] < 500
    assert json.loads(run_python(*arguments, 1, code=code).stdout) == parallel

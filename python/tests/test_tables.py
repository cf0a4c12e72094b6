"""Traces, outputs, data frames and rich displays."""

import sys
import xml.etree.ElementTree as ElementTree

import pandas
import polars
import pyarrow.parquet
import pytest
from models import Clock, Source, build_chain, build_shop, run_model

import imminent as im


def test_a_trace_in_memory_equals_the_parquet_file(tmp_path):
    simulation = im.Simulation(build_shop())
    trace = simulation.record_trace()
    assert len(trace) == 3
    simulation.run(50, trace=tmp_path / "trace.parquet")
    expected = pyarrow.parquet.read_table(tmp_path / "trace.parquet").to_pydict()
    assert len(trace) > 100
    assert trace.to_dict() == pyarrow.table(trace).to_pydict() == expected
    assert polars.DataFrame(trace).to_dict(as_series=False) == expected
    assert trace.to_pandas()["time"].tolist() == trace.to_polars()["time"].to_list() == expected["time"]


def test_a_python_model_has_the_trace_of_the_same_model_in_rust():
    class JobDelay(im.Atomic):
        inputs, outputs = {"input": im.Job}, {"output": im.Job}
        pending = ()

        def time_advance(self):
            return self.pending[0][0] if self.pending else im.INFINITY

        def output(self, y):
            y.output.send(self.pending[0][1])

        def internal(self):
            self.pending = [(left - self.pending[0][0], job) for left, job in self.pending[1:]]

        def external(self, elapsed, x):
            self.pending = [
                *((left - elapsed, job) for left, job in self.pending),
                *((0.7, it) for it in x.input),
            ]

    traces = []
    for delay in (JobDelay(), im.blocks.Delay(delay=0.7)):
        simulation = im.Simulation(
            build_chain(im.blocks.JobGenerator(interval="0.35 * ceil(uniform(0, 3))"), delay)
        )
        trace = simulation.record_trace()
        simulation.run(100)
        frame = trace.to_pandas()
        frame.loc[frame["port"].isna(), ["value", "phase"]] = None
        traces.append(frame)
    assert "confluent" in set(traces[0]["event"])
    pandas.testing.assert_frame_equal(*traces)


def test_the_length_and_one_column_follow_a_growing_table():
    simulation = im.Simulation(Clock())
    trace = simulation.record_trace()
    for time in range(1, 6):
        simulation.step()
        assert len(trace) == time + 1
        if time % 2:
            assert trace["time"] == list(range(time + 1))
    with pytest.raises(KeyError):
        trace["times"]


def test_trace_selection_and_errors(tmp_path):
    simulation = im.Simulation(build_shop())
    trace = simulation.record_trace("cpu.done")
    simulation.run(20, trace=tmp_path / "trace.csv", only=["stats"])
    assert set(trace["port"]) == {"done"}
    assert set(pandas.read_csv(tmp_path / "trace.csv")["component"]) == {"stats"}
    with pytest.raises(ValueError, match="`gpu` matches no component"):
        simulation.record_trace("gpu")
    with pytest.raises(FileNotFoundError, match="missing"):
        simulation.run(30, trace=tmp_path / "missing" / "trace.csv")
    (tmp_path / "full.csv").symlink_to("/dev/full")
    with pytest.raises(OSError, match=r"full\.csv"):
        simulation.run(trace=tmp_path / "full.csv")


@pytest.mark.parametrize(
    ("message_type", "message", "value"), [(float, 2, 2.0), (object, {"a": [1]}, '{"a":[1]}')]
)
def test_outputs_go_to_a_table_and_to_listeners(message_type, message, value):
    simulation, calls = im.Simulation(Source([message], message_type)), []
    outputs = simulation.record_outputs()
    simulation.on_output(lambda *arguments: calls.append(arguments))
    simulation.run()
    assert outputs.to_dict() == {"time": [1], "port": ["output"], "value": [value]}
    assert calls == [(1, "output", message)]


def test_the_run_continues_after_the_exception_of_a_listener():
    simulation = im.Simulation(Source([0, 1], float))
    simulation.on_output(lambda time, port, message: 1 / message)
    with pytest.raises(ZeroDivisionError):
        simulation.run()
    assert (simulation.run(), simulation.now) == ("no_pending_events", 2)


def test_results_are_one_row_also_without_pyarrow(monkeypatch):
    results = run_model(build_shop(), 100).results()
    assert results.to_polars().to_dicts() == [results]
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert results.to_pandas()["stats.turnaround"].tolist() == [results["stats.turnaround"]]
    with pytest.raises(KeyError, match=r"did you mean `stats\.turnaround`"):
        results["stats.turnround"]


def test_displays_are_well_formed_and_escape_names():
    model = im.Coupled()
    source = model.add("<b>", Source([1, 3], float))
    model.connect(source.output, model.add("plot", im.blocks.Plot(title="Level & more")).input)
    model.connect(source.output, model.add("<i>", im.blocks.Tally()).input)
    report = im.sweep(model, replications=2)
    simulation = run_model(model, plots=True)
    for markup, expected in [
        (model._repr_svg_(), {"<b>", "Source"}),
        (simulation.plot()._repr_svg_(), {"Level & more"}),
        (simulation.results()._repr_html_(), {"<i>.mean", "2"}),
        (report._repr_html_(), {"<i>.mean", "run_count"}),
        (report.plot()._repr_svg_(), {"<i>.mean"}),
    ]:
        assert expected <= set(ElementTree.fromstring(markup).itertext())
    with pytest.raises(ValueError, match="plots=True"):
        im.Simulation(Clock()).plot()

"""Couplings with a function."""

import copy
import gc
import pickle
import weakref

import pytest
from models import Sink, Source, run_model

import imminent as im


def build_pair(source, sink, function, **options):
    model = im.Coupled()
    model.connect(model.add("source", source).output, model.add("sink", sink).input, map=function, **options)
    return model


def list_received(model):
    return run_model(model).state("sink").received


def test_the_target_receives_the_result_after_the_delay():
    model = build_pair(Source(["a", "bcd"], str), Sink(float), len, delay=0.5)
    for variant in copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model:
        assert list_received(variant) == [(1.5, 1.0), (2.5, 3.0)]


def test_functions_compose_through_the_hierarchy_and_can_share_their_ports():
    inner = im.Coupled(outputs={"output": str})
    inner.connect(inner.add("source", Source([1.5], float)).output, inner.ports.output, map=str)
    model = im.Coupled()
    source, sink = model.add("inner", inner), model.add("sink", Sink())
    for function in list, len:
        model.connect(source.output, sink.input, map=function)
    assert list_received(model) == [(1, ["1", ".", "5"]), (1, 3)]


def test_a_function_joins_blocks_of_different_types():
    model = im.Coupled()
    jobs = model.add("jobs", im.blocks.JobGenerator(interval=2))
    first, second = (model.add(name, im.blocks.Delay(delay=1)) for name in ("first", "second"))
    model.connect(jobs.output, first.input, map=lambda job: {"created": job.created})
    model.connect(first.output, second.input, map=lambda record: record["created"])
    model.connect(second.output, model.add("sink", Sink(float)).input)
    received = run_model(model, 6).state("sink").received
    assert [time - created for time, created in received] == [2] * len(received) != []


def test_a_function_can_be_added_during_a_run():
    class Builder(Sink):
        def time_advance(self):
            return im.INFINITY if self.received else 1

        def internal(self):
            self.received.append("built")

        def change_structure(self, structure):
            if self.received == ["built"]:
                source = structure.add("source", Source(["abc"], str))
                delay = structure.add("delay", im.blocks.Delay(delay=1))
                structure.connect(source.output, delay.input, map=list)
                structure.connect(delay.output, structure.own.input, map=len, delay=0.5)

    model = im.Coupled(dynamic=True)
    model.add("sink", Builder(float))
    assert list_received(model) == ["built", (3.5, 3.0)]


def test_errors_name_the_coupling():
    with pytest.raises(TypeError, match="`map` must be a function, not int"):
        build_pair(Source([]), Sink(), 3)
    for function, error, message in [
        (str, TypeError, "`input` carries float, not str"),
        (lambda _: 1 / 0, ZeroDivisionError, "division"),
    ]:
        with pytest.raises(error, match=message) as caught:
            run_model(build_pair(Source([1]), Sink(float), function))
        assert "from `source.output` to `sink.input`" in caught.value.__notes__[0]


def test_a_cycle_through_a_function_is_collected():
    class Holder:
        def __init__(self):
            self.model = build_pair(Source([1]), Sink(), lambda _: self)
            self.simulation = im.Simulation(self.model)

    reference = weakref.ref(Holder())
    gc.collect()
    assert reference() is None

"""Real-time runs and the viewer."""

import json
import threading
import time
import urllib.request

import pytest
from models import Clock, Sink, build_shop

import imminent as im


def test_no_step_runs_before_its_deadline():
    class Stopwatch(Clock):
        def internal(self):
            seconds.append(time.monotonic() - start)

    seconds, start = [], time.monotonic()
    real_time = im.RealTime(im.Simulation(Stopwatch()), speed=50)
    assert real_time.run(5) == "end_time_reached"
    assert [elapsed >= (index + 1) / 50 for index, elapsed in enumerate(seconds)] == [True] * 5
    assert real_time.report()["lateness"]["worst"] >= 0


def test_live_input_arrives_from_another_thread_until_it_is_closed():
    def send_input():
        with sender:
            for message in ("a", {"b": 1}):
                time.sleep(0.02)
                sender.send("input", message)

    real_time = im.RealTime(im.Simulation(sink := Sink()), speed=100)
    sender = real_time.input()
    threading.Thread(target=send_input).start()
    assert real_time.run() == "no_pending_events"
    assert [message for _, message in sink.received] == ["a", {"b": 1}]
    assert real_time.report()["inputs"]["delivered"] == 2
    with pytest.raises(RuntimeError, match="closed"):
        sender.send("input", 1)


def test_lateness_and_speed_are_checked():
    slow = type("Slow", (Clock,), {"internal": lambda _: time.sleep(0.05)})
    with pytest.raises(im.SimulationError, match="late"):
        im.RealTime(im.Simulation(slow()), speed=1000, max_lateness=0.01).run(10)
    with pytest.raises(ValueError, match="speed"):
        im.RealTime(im.Simulation(Clock()), speed=0)


def test_the_viewer_steps_a_python_model_and_can_be_embedded():
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def post_request(body):
        with opener.open(viewer.url + "api", json.dumps(body).encode()) as response:
            return response.read().decode()

    with im.view(build_shop, parameters={"service": 7.25}, block=False) as viewer:
        with opener.open(viewer.url) as response:
            assert "frame-ancestors" not in response.headers["Content-Security-Policy"]
        assert f'<iframe src="{viewer.url}"' in viewer._repr_html_()
        post_request({"request": "command", "command": {"type": "step", "count": 1}})
        deadline = time.monotonic() + 30
        while (
            "Job(id=0" not in (frame := post_request({"request": "inspect", "path": "cpu"}))
            and time.monotonic() < deadline
        ):
            time.sleep(0.01)
        assert "Processor(service=7.25, left=7.25, queue=deque([Job(id=0" in frame
    with pytest.raises(im.BuildError, match="no parameter `size`"):
        im.view(build_shop, parameters={"size": 1}, block=False)

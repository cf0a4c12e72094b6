"""Runs the `unsafe` code of the extension under valgrind."""

import os
import shutil
import subprocess
import sys

import pytest


@pytest.mark.skipif(shutil.which("valgrind") is None, reason="valgrind is not installed")
def test_the_extension_makes_no_invalid_memory_access(tmp_path):
    source = """
import gc
import imminent.process as simpy

def use(env, desk, priority):
    with desk.request(priority) as request:
        try:
            result = yield request | env.timeout(3, env)
            yield env.timeout(2) & env.timeout(0.5, result)
        except simpy.Interrupt:
            del request.proc

for _ in range(2):
    env = simpy.Environment()
    desk, chain = simpy.PreemptiveResource(env), env.event()
    for index in range(100):
        chain = chain | simpy.util.start_delayed(env, use(env, desk, -index % 7), 1 + index / 10)
    env.run(until=8)
    del env, desk, chain
    gc.collect()

def keep_times(env, store, times):
    for index in range(40):
        yield env.timeout(2**25) | store.put(index)
        times.append((env.now, (yield store.get())) if index % 3 else (yield env.timeout(2**25 + index)))

env = simpy.Environment()
env.run(env.process(keep_times(env, simpy.Store(env), [])))
desk = simpy.PriorityResource(env)
for request in [desk.request(index % 7) for index in range(100)]:
    request.cancel()

import imminent as im

class Echo(im.Atomic):
    inputs = outputs = {"message": object}
    kept = None

    def time_advance(self):
        return 1

    def output(self, y):
        y.message.send([y.now] if y.now % 3 == 0 else y.now)

    def external(self, elapsed, x):
        self.kept = [x, x.message, elapsed, None, None][int(x.now) % 5]

    def confluent(self, x):
        self.external(0.5 + x.now, x)
        if x.now == 4:
            Echo.time_advance = lambda self: 1.0
        elif x.now == 8:
            self.time_advance = lambda: 2.5

for message_type in object, float:
    model, first = im.Coupled(), Echo()
    if message_type is float:
        first.outputs, first.output = {"message": float}, lambda y: y.message.send(y.now)
    model.connect(model.add("first", first).message, model.add("second", Echo()).message)
    im.Simulation(model).run(30)

class Timer(im.Atomic):
    def __init__(self):
        self.sigma, self.count = 1.0, 0

    def time_advance(self):
        return self.sigma

    def internal(self):
        self.sigma, self.count = 1.0 + self.count % 2, self.count + 1
        if self.count == 8:
            self.__dict__ = dict(vars(self))
        elif self.count == 12:
            Timer.time_advance.__code__ = (lambda self: im.INFINITY).__code__

im.Simulation(Timer()).run(30)
"""
    # The dynamic loader reads whole words of a library's search path.
    (tmp_path / "suppressions").write_text("{\nloader\nMemcheck:Addr8\nfun:strncmp\nfun:is_dst\n}\n")
    # CPython itself reads uninitialized padding.
    valgrind = ["valgrind", "--quiet", "--error-exitcode=1", "--undef-value-errors=no"]
    valgrind.append(f"--suppressions={tmp_path / 'suppressions'}")
    environment = {**os.environ, "PYTHONMALLOC": "malloc"}
    subprocess.run([*valgrind, sys.executable, "-c", source], env=environment, check=True, timeout=120)

"""A compiled function answers as the function does now, whatever has changed since it was traced."""

import dataclasses
import datetime
import enum
import functools
import itertools
import logging
import math
import operator
import os
import random
import secrets
import subprocess
import sys
import time
import types
import uuid
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.random import default_rng as fresh
from numpy.testing import assert_allclose
from scipy import integrate, interpolate, stats

import minigraph as mg

SCALE = 1.0
FROZEN = stats.gamma(2)
SPLINE = interpolate.CubicSpline([0, 1, 2], [1, 2, 0])


def helper(x):
    return SCALE * x


@dataclasses.dataclass(slots=True)
class Slotted:
    scale: float = 1.0


class Model:
    shared = 1.0

    def __init__(self):
        self.layers, self.history = [{"gain": np.ones(1)}], []

    @property
    def gain(self):
        return self.layers[0]["gain"][0] * self.shared

    def __call__(self, x):
        return self.gain * x


def cases():
    model, slotted, config, table = Model(), Slotted(), types.SimpleNamespace(scale=1.0), pd.DataFrame({"a": [1.0]})
    big, module, scale = np.ones(100_000), types.ModuleType("settings"), 1.0
    module.scale, view = 1.0, big.view()
    view.flags.writeable = False

    record, frozen, w = np.ones(1, [("scale", float)])[0], np.ones(1), mg.Node(0.0)
    line = np.polynomial.Polynomial([1.0])
    frozen.flags.writeable = False
    w.backward()

    def thaw():
        frozen.flags.writeable = True
        frozen.fill(5)
        frozen.flags.writeable = False

    def rebind():
        nonlocal scale
        scale = 5.0

    class Built:
        def __init__(self):
            self.scale = scale

    def plain(x):
        return x

    return {
        "a closure": (lambda x: scale * x, rebind),
        "an entry, through a property": (model, lambda: model.layers[0]["gain"].fill(5)),
        "an item of a list": (model.__call__, lambda: model.layers.insert(0, {"gain": [5]})),
        "an attribute that hides the class's": (model, lambda: setattr(model, "shared", 5)),
        "a slot": (lambda x: slotted.scale * x, lambda: setattr(slotted, "scale", 5)),
        "a namespace, by getattr": (lambda x: getattr(config, "sc" + "ale") * x, lambda: setattr(config, "scale", 5)),
        "a module of the user's": (lambda x: module.scale * x, lambda: setattr(module, "scale", 5)),
        "a partial's array": (functools.partial(lambda a, x: a[-1] * x, big), lambda: big.fill(5)),
        "a default": (lambda x, a=big: a[-1] * x, lambda: big.fill(5)),
        "a read-only view": (lambda x: view[-1] * x, lambda: big.fill(5)),
        "an attribute that was absent": (lambda x: getattr(model, "extra", 1) * x, lambda: setattr(model, "extra", 5)),
        "what a constructor reads": (lambda x: Built().scale * x, rebind),
        "a reloaded helper": (lambda x: plain(x), lambda: setattr(plain, "__code__", (lambda x: 5 * x).__code__)),
        "a table's attrs": (lambda x: table.attrs.get("scale", 1) * x, lambda: table.attrs.update(scale=5)),
        "a record": (lambda x: record["scale"] * x, lambda: record.__setitem__("scale", 5)),
        "a read-only array, thawed for a moment": (lambda x: frozen[0] * x, thaw),
        "a node's gradient": (lambda x: w.grad * x, lambda: (5 * w).backward()),
        "a library's object": (lambda x: line(0) * x, lambda: line.coef.fill(5)),
        "a table": (lambda x: table["a"].to_numpy()[0] * x, lambda: table.__setitem__("a", 5.0)),
    }


def roundabout_cases():
    scale = 1.0

    def rebind():
        nonlocal scale
        scale = 5.0

    class Decorator:
        def __init__(self, f):
            functools.update_wrapper(self, f)

        def __call__(self, x):
            return self.__wrapped__(x)

    class Density(stats.rv_continuous):
        def _pdf(self, x):
            return scale

    class Copied:
        def __init__(self):
            self.scale = scale

        def again(self):
            return type(self)()

    class Meta(type):
        @property
        def scale(cls):
            return scale

    class WithUnit(np.ndarray):
        unit = 1.0

    class Other(Model):
        shared = 5.0

    class Child(Model):
        pass

    def plain(x):
        return x

    def clear():
        rebind()
        cached.cache_clear()

    wrapped, density, copied, config = Decorator(lambda x: scale * x), Density(), Copied(), Meta("Config", (), {})
    level, lengths, cached = (
        enum.Enum("Level", {"LOW": [1.0]}),
        np.ones(1).view(WithUnit),
        functools.cache(lambda: scale),
    )
    spline, model, module = interpolate.CubicSpline([0, 1], [1, 1]), Child(), types.ModuleType("lazy")
    module.__getattr__ = lambda name: scale
    return {
        "a class as a decorator": (wrapped, rebind),
        "a method that only a library calls": (lambda x: density.pdf(0) * x, rebind),
        "a constructor, through type(self)": (lambda x: copied.again().scale * x, rebind),
        "a metaclass": (lambda x: config.scale * x, rebind),
        "a module's __getattr__": (lambda x: module.scale * x, rebind),
        "a cache that is cleared": (lambda x: cached() * x, clear),
        "an enum's value": (lambda x: level.LOW.value[0] * x, lambda: level.LOW.value.insert(0, 5)),
        "an array's attribute": (lambda x: lengths.unit * x, lambda: setattr(lengths, "unit", 5)),
        "a library's slot": (lambda x: spline(0) * x, lambda: setattr(spline, "c", 5 * spline.c)),
        "a function's attribute": (lambda x: getattr(plain, "k", 1) * x, lambda: setattr(plain, "k", 5)),
        "another class": (model, lambda: setattr(model, "__class__", Other)),
        "a new special method": (lambda x: model(x), lambda: setattr(Child, "__call__", lambda self, x: 5 * x)),
    }


@pytest.mark.parametrize("name", [*cases(), *roundabout_cases()])
def test_a_change_is_seen(name):
    f, change = (cases() | roundabout_cases())[name]
    slope = mg.compile(mg.grad(f))
    assert slope(2.0) == slope(3.0) == 1
    change()
    assert slope(2.0) == 5


def test_a_global_of_a_helper_or_of_a_setting_is_seen(monkeypatch):
    direct, as_setting = mg.compile(lambda x: helper(x)), mg.compile(lambda f, x: f(x))
    assert direct(1.0) == as_setting(helper, 1.0) == 1
    monkeypatch.setitem(globals(), "SCALE", 5.0)
    assert direct(1.0) == as_setting(helper, 1.0) == 5


def test_what_lies_outside_the_process_is_read_again(tmp_path, monkeypatch):
    text, binary = tmp_path / "k.txt", tmp_path / "k.bin"
    np.zeros(1).tofile(binary)
    mapped = np.asarray(np.memmap(binary, float, "r"))
    readers = [
        lambda x: x * np.loadtxt(text),
        lambda x: x * float(text.read_text()),
        lambda x: x * pd.read_csv(text, header=None).iloc[0, 0],
        lambda x: x * np.fromfile(binary)[0],
        lambda x: x * mapped[0],
        lambda x: x * float(os.environ["SCALE"]),
        lambda x: x * float(os.getenv("SCALE")),
        lambda x: x * sys.scale,
    ]
    compiled = list(map(mg.compile, readers))
    for k in 2, 3, 4:
        text.write_text(str(k))
        np.memmap(binary, float, "r+")[0] = k
        monkeypatch.setenv("SCALE", str(k))
        monkeypatch.setattr(sys, "scale", k, raising=False)
        assert [f(1.0) for f in compiled] == [k] * len(readers)


def test_what_is_not_read_causes_no_new_trace():
    model, counts, calls = Model(), [0], 0
    model.shared, beam = 1.0, types.SimpleNamespace(load=2.0)

    @mg.compile
    def f(x):
        nonlocal calls
        calls += 1
        counts[0] += 1
        logging.getLogger().debug("traced")
        x = x * SPLINE(0.5)
        return model(x) * math.sqrt(np.linalg.det(np.eye(2))) * stats.norm.cdf(0) * FROZEN.cdf(0) * beam.load

    for k in range(3):
        model.history.append(f(1.0))
        model.shared = float("1")
        np.random.default_rng(k).random()
    assert (calls, counts) == (1, [1])


def test_a_cache_in_a_librarys_object_causes_no_new_trace():
    line, traces = np.polynomial.Polynomial([1.0]), []
    f = mg.compile(lambda x: traces.append(1) or line(0) * x)
    f(1.0)
    line.cached = 2
    assert (f(1.0), len(traces)) == (1, 1)


RNG, NUMBERS = np.random.default_rng(0), iter(range(100))


@pytest.mark.parametrize(
    "f",
    [
        lambda x: x * RNG.random(),
        lambda x: x * np.random.rand(),
        lambda x: x * random.random(),
        lambda x: x * np.random.default_rng().random(),
        lambda x: x * next(NUMBERS),
        lambda x: x * sum(itertools.islice(NUMBERS, 2)),
        lambda x: x * fresh().random(),
        lambda x: x * time.perf_counter(),
        lambda x: x + np.random.randn(),
        lambda x: x + random.gauss(0, 1),
        lambda x: x + stats.norm.rvs(),
        lambda x: x + FROZEN.rvs(),
        lambda x: x + stats.Normal().sample(),
        lambda x: x + integrate.qmc_quad(lambda z: z[0] ** 2, [0], [1], n_points=8).integral,
        lambda x: x + stats.qmc.Sobol(1).random(1).item(),
        lambda x: x + random.SystemRandom().random(),
        lambda x: x + random.Random().random(),
        lambda x: x + np.random.RandomState().rand(),
        lambda x: x + secrets.randbits(40),
        lambda x: x + uuid.uuid4().int % 2**40,
        lambda x: x + datetime.datetime.now().timestamp() % 100,
        lambda x: x + pd.Series(np.arange(1e6)).sample().item(),
        lambda x: x + eval("next(NUMBERS)"),
    ],
)
def test_what_is_new_on_each_call_is_never_frozen_and_says_so_once(f):
    compiled = mg.compile(f)
    with pytest.warns(mg.RetraceWarning, match="Pass that as an argument") as caught:
        assert len({float(compiled(1.0)) for _ in range(12)}) == 12
    assert [warning.filename for warning in caught] == [__file__]


def test_a_draw_is_not_frozen_when_it_is_the_first_use_of_numpy_random():
    script = """
import minigraph as mg

@mg.compile
def noisy(x):
    import numpy as np
    return x + np.random.randn()

print(len({float(noisy(1.0)) for _ in range(3)}))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "3\n"


def subtract_from_each(weights):
    for w in weights:
        w -= 1
    return 0.0


def replace_an_item(weights):
    weights[0] = weights[0] - 1
    return 0.0


@pytest.mark.parametrize("f", [subtract_from_each, replace_an_item])
def test_a_change_to_an_argument_is_refused(f):
    with pytest.raises(TypeError, match="changes an argument"):
        mg.compile(f)([np.ones(2)])


@pytest.mark.parametrize("given", [pd.Series([1.0, 2]), pd.DataFrame([[1.0, 2]])])
def test_a_pandas_argument_is_refused(given):
    with pytest.raises(TypeError, match="to_numpy"):
        mg.compile(lambda x: x.var())(given)


@dataclasses.dataclass
class Learner:
    w: float = 1.0

    def step(self, g):
        self.w = self.w - g
        return self.w

    @mg.compile
    def predict(self, x):
        return self.w * x

    def __call__(self, x):
        return self.w * x


def test_storing_a_traced_value_is_refused_and_nothing_is_lost():
    learner, memo = Learner(), {}
    for f in (learner.step, lambda x: memo.setdefault("twice", 2 * x)):
        with pytest.raises(TypeError, match="Return it"):
            mg.compile(f)(1.0)
    assert (learner.w, memo) == (1, {})


def test_a_method_may_be_compiled_and_a_model_may_be_a_setting():
    first, second = Learner(2.0), Learner(3.0)
    assert [first.predict(1.0), second.predict(1.0), mg.compile(lambda f, x: f(x))(second, 2.0)] == [2, 3, 6]


def test_what_is_named_in_a_string_is_watched():
    frame, box, weight = pd.DataFrame({"a": [1.0, 2, 3]}), types.SimpleNamespace(w=1.0), operator.attrgetter("w")
    functions = [lambda x: x * weight(box), lambda x: x * float("{0.w}".format(box))]  # noqa: UP030, UP032
    functions.append(lambda x: x * frame.query("a == @SCALE").a.sum())
    compiled = list(map(mg.compile, functions))
    assert [f(1.0) for f in compiled] == [1, 1, 1]
    box.w = 2.0
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(globals(), "SCALE", 2.0)
        assert [f(1.0) for f in compiled] == [2, 2, 2]


@pytest.mark.filterwarnings("ignore::minigraph.RetraceWarning", "ignore::minigraph.NotFiniteWarning")
@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize(
    "use",
    [
        lambda x, noise: 1e30 * x * noise,  # which overflows with the loss scale
        lambda x, noise: np.where(x < 0, np.sqrt(-x), x * noise),  # which needs masks
        lambda x, noise: np.sqrt(x - 1) + x * noise,  # which is run again to find the op to blame
        lambda x, noise: x * noise * len(str(x.value)[:1]),  # which makes a decision
        lambda x, noise: np.sum((x * np.ones(2))[np.nonzero(x * np.ones(2))]) * noise,
    ],
)
def test_a_function_that_is_run_twice_in_a_call_draws_once(make, use):
    def calls(run):
        generator = make(0)
        f = run(mg.value_and_grad(lambda x: use(x, generator.random())))
        return [f(1.0) for _ in range(3)]

    assert_allclose(calls(mg.compile), calls(lambda f: f))


@pytest.mark.filterwarnings("ignore::minigraph.RetraceWarning")
def test_threads_that_share_a_generator_never_draw_the_same_number():
    rng = np.random.default_rng(0)
    f = mg.compile(lambda x: mg.grad(lambda x: 1e30 * x * x)(x) * rng.random())
    with ThreadPoolExecutor(2) as pool:
        assert len(set(pool.map(f, [1.0] * 100))) == 100


def test_another_threads_draw_is_not_repeated_when_the_function_cannot_be_traced():
    rng, drawn = np.random.default_rng(0), []

    def f(x):
        drawn.append(pool.submit(rng.random).result())
        return types.SimpleNamespace(x=x)

    with ThreadPoolExecutor(1) as pool:
        mg.compile(f)(1.0)
    assert len(set(drawn)) == len(drawn) == 2


def test_a_function_that_draws_has_its_stable_forms_from_the_first_call():
    rng = np.random.default_rng(0)
    assert mg.compile(lambda x: np.log(1 + np.exp(x + 0 * rng.random())))(800.0) == 800


def test_a_function_that_could_draw_and_does_not_is_compiled():
    rng = np.random.default_rng(0)
    f = mg.compile(lambda x, is_training: x * rng.random() if is_training else 2 * x)
    assert [f(1.0, False), f(2.0, False)] == [2, 4]
    assert f.executor.name != "eager"
    assert f(1.0, True) == np.random.default_rng(0).random()

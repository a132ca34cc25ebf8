import os
import warnings

import jax
import numpy as np
import pytest
from jax.experimental.compilation_cache import compilation_cache

from firstcause.core.errors import InputError
from firstcause.models import cache, compilation, runtime
from firstcause.models.disentangled import construct
from firstcause.models.runtime import current_platform, on_device

ONE = np.float32(1)


def test_compiler_options_are_only_for_a_cpu(monkeypatch):
    monkeypatch.setattr(compilation, "_QUICK", {"xla_backend_optimization_level": "no number"})
    monkeypatch.setattr(compilation, "current_platform", lambda: "gpu")
    assert compilation.quick_jit(lambda x: 2 * x)(ONE) == 2


def test_the_platform_follows_the_chosen_device():
    assert current_platform() == jax.default_backend()
    with on_device("cpu"):
        assert current_platform() == "cpu"
    with jax.default_device("cpu"):
        assert current_platform() == "cpu"


@pytest.mark.parametrize(("parent", "expected"), [(None, None), ("a process", "false")])
def test_only_workers_decline_to_reserve_the_memory_of_a_gpu(monkeypatch, parent, expected):
    name, seen = "XLA_PYTHON_CLIENT_PREALLOCATE", []
    monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("multiprocessing.parent_process", lambda: parent)
    monkeypatch.setattr(runtime, "_find_device", lambda _: seen.append(os.environ.get(name)))
    with on_device():
        assert (seen, os.environ.get(name)) == ([expected], None)


def test_an_unknown_device_is_refused():
    with pytest.raises(InputError, match="'auto', 'cpu' or 'gpu'"), on_device("abacus"):
        pass


def test_an_absent_gpu_is_refused():
    if jax.default_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    with pytest.raises(InputError, match="no GPU"), on_device("gpu"):
        pass


def test_every_product_of_the_disentangled_model_asks_for_full_precision():
    block, tokens = np.eye(3), np.ones((2, 4, 3), "f4")
    model = construct(2, 4, block, block, beta=1.0, w_kk=block)
    program = jax.jit(jax.grad(lambda model: model(tokens, tokens).sum())).lower(model).as_text()
    products = [line for line in program.splitlines() if "dot_general" in line]
    assert len(products) > 7
    assert all("HIGHEST" in line for line in products)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """Where our cache goes, for a caller who has none of their own."""
    monkeypatch.setattr(cache, "user_cache_path", lambda name: tmp_path / name)
    before = jax.config.jax_compilation_cache_dir
    jax.config.update("jax_compilation_cache_dir", None)
    compilation_cache.reset_cache()
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield tmp_path / "firstcause" / "jax"
    jax.config.update("jax_compilation_cache_dir", before)
    compilation_cache.reset_cache()


def compile_ours(addend=1):
    def ours(x):
        return x + addend

    with on_device("cpu"), on_device():
        assert float(jax.jit(ours)(ONE)) == 1 + addend


def test_the_callers_settings_and_programs_are_left_alone(folder):
    before = dict(jax.config.values), list(warnings.filters), warnings.showwarning
    jax.jit(lambda x: x - 1)(ONE)
    compile_ours()
    with pytest.warns(UserWarning, match="passed on"), on_device():
        warnings.warn("passed on", stacklevel=1)
    with pytest.raises(ZeroDivisionError), on_device():
        raise ZeroDivisionError
    jax.jit(lambda x: x - 2)(ONE)
    assert (dict(jax.config.values), warnings.filters, warnings.showwarning) == before
    assert [entry.name.split("-")[0] for entry in folder.iterdir()] == ["jit_ours"]


def test_the_callers_own_cache_is_respected(folder, tmp_path):
    jax.config.update("jax_compilation_cache_dir", str(tmp_path / "own"))
    compile_ours()
    assert jax.config.jax_compilation_cache_dir == str(tmp_path / "own")
    assert not folder.exists()


def test_a_cache_that_cannot_be_made_is_done_without(folder):
    folder.parent.write_text("a file where the folder should be")
    compile_ours()


def test_a_truncated_entry_is_compiled_again(folder):
    compile_ours()
    (entry,) = folder.iterdir()
    entry.write_bytes(entry.read_bytes()[:40])
    with pytest.warns(UserWarning, match="compilation cache"):
        compile_ours()


def test_the_least_recently_used_entries_go_when_the_cache_is_full(folder, monkeypatch):
    compile_ours()
    (old,) = folder.iterdir()
    os.utime(old, (0, 0))
    os.utime(folder, (0, 0))
    monkeypatch.setattr(cache, "MOST_BYTES", 1.5 * old.stat().st_size)
    compile_ours(2)
    (new,) = folder.iterdir()
    assert new != old

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread
from safetensors.numpy import save_file

from firstcause.core.errors import InputError
from firstcause.trees.infer import infer_tree


def test_json_from_standard_input_imports_no_jax(chain, fasta, truth):
    program = (
        "import atexit, sys; atexit.register(lambda: print('jax' in sys.modules));"
        "from firstcause.cli.app import main; main()"
    )
    finished = subprocess.run(
        [sys.executable, "-c", program, "tree", "-", "--json"],
        input=fasta(chain(100)).read_bytes(),
        capture_output=True,
        check=True,
    )
    document, imported = finished.stdout.splitlines()
    result = json.loads(document)
    assert (result["format"], result["parents"], imported) == (1, truth, b"False")
    assert result["probability"]["5"] == result["posterior"]["5"]["4"] > 0.9


def test_out_writes_what_can_be_read_back(command, chain, fasta, tmp_path, truth):
    path, out = fasta(chain(100)), tmp_path / "out"
    finished = command("tree", path, "--out", out, "--predict", fasta(chain(3, 1), "new.fa"))
    assert finished.status == 0
    assert "Positions with a parent: 7 of 8" in finished.out
    assert json.loads((out / "tree.json").read_text())["parents"] == truth
    posterior = pd.read_csv(out / "posterior.csv", index_col=0)
    assert posterior.sum(axis=1).to_numpy() == pytest.approx(1, abs=1e-4)
    assert pd.read_csv(out / "predictions.csv").shape == (3, 8)
    assert pd.read_csv(out / "probabilities.csv").sum(axis=1).to_numpy() == pytest.approx(8, 1e-4)
    assert all(imread(out / name).std() > 0 for name in ("heat-map.png", "arcs.png"))
    again = json.loads(command("tree", path, "--kernel", out / "kernel.csv", "--json").out)
    assert (again["kernel"], again["parents"]) == ("given", truth)


def test_names_and_categories_stay_text(command, tmp_path):
    cells = np.random.default_rng(0).choice(["=1+1", "@x"], 60)
    names = ["=cmd()", "[bold]$x^$", "\x1b[31mred"]
    pd.DataFrame(dict.fromkeys(names, cells)).to_csv(tmp_path / "t.csv", index=False)
    path, out = tmp_path / "t.csv", tmp_path / "out"
    finished = command("tree", path, "--kernel", "shared", "--out", out, "--predict", path)
    assert "[bold]$x^$" in finished.out
    assert "\x1b" not in finished.out + finished.err
    result = infer_tree(path)
    assert "\x1b" not in repr(result) + result.summary
    tables = list(out.glob("*.csv"))
    assert len(tables) == 5
    for table in tables:
        written = pd.read_csv(table, header=None, dtype=str, keep_default_na=False).to_numpy()
        assert not any(cell.startswith(("=", "@")) for cell in written.ravel())
    assert command("tree", path, "--kernel", out / "kernel.csv").status == 0


def test_unusable_input_exits_with_2(command, fasta):
    ragged = command("tree", fasta(["ACGT", "ACGT", "ACG"]))
    assert (ragged.status, ragged.out) == (2, "")
    assert "'seq3'" in ragged.err
    path = fasta(["ACGT", "AGGT"])
    assert "Add --out" in command("tree", path, "--predict", path).err
    assert "is not a folder" in command("tree", path, "--out", path).err


@pytest.mark.parametrize("name", ["parents.csv", "kernel.csv"])
def test_out_replaces_only_its_own_files(command, chain, fasta, tmp_path, name):
    path, mine = fasta(chain(100)), tmp_path / name
    mine.write_text("mine")
    refused = command("tree", path, "--out", tmp_path)
    assert (refused.status, mine.read_text()) == (2, "mine")
    assert "is in the way" in refused.err
    assert not (tmp_path / "tree.json").exists()


def test_files_name_no_rare_category_and_can_be_written_again(command, tmp_path):
    cells = [*np.random.default_rng(0).choice(["red", "blue"], 60), "Ann Smith"]
    path, out = tmp_path / "t.csv", tmp_path / "out"
    pd.DataFrame({"a": cells, "b": cells}).to_csv(path, index=False)
    for kernel in ("pair", "shared"):
        done = command("tree", path, "--kernel", kernel, "--out", out, "--predict", path)
        assert done.status == 0
        assert not any(b"Smith" in file.read_bytes() for file in out.iterdir())
    assert pd.read_csv(out / "probabilities.csv").sum(axis=1).to_numpy() == pytest.approx(2, 1e-4)


@pytest.mark.parametrize("gaps", [0, 0.2])
def test_the_constructed_engine_gives_the_exact_posterior(chain, kernel, gaps):
    frame = chain(11)
    frame = frame.mask(np.random.default_rng(0).random(frame.shape) < gaps, "-")
    exact, built = (infer_tree(frame, kernel=kernel, engine=e) for e in ("exact", "constructed"))
    assert built.posterior.to_numpy() == pytest.approx(exact.posterior.to_numpy(), abs=1e-4)


def test_the_constructed_engine_takes_numbers():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 5)).cumsum(axis=1))
    line = {"slope": 1, "sd": 1.5}
    exact, built = (infer_tree(frame, kernel=line, engine=e) for e in ("exact", "constructed"))
    assert built.posterior.to_numpy() == pytest.approx(exact.posterior.to_numpy(), abs=1e-4)


def test_a_trained_transformer_is_saved_and_used_again(command, chain, fasta, tmp_path, truth):
    path, saved = fasta(chain(60)), tmp_path / "out" / "transformer.safetensors"
    first = command("tree", path, "--engine", "trained", "--out", saved.parent, "--json")
    again = infer_tree(path, engine=saved)
    assert json.loads(first.out)["parents"] == again.parents == truth

    few = chain(5, seed=4)
    exact = infer_tree(few, kernel=again.shared_kernel).posterior.to_numpy()
    difference = np.abs(infer_tree(few, engine=saved).posterior.to_numpy() - exact).max()
    assert 1e-5 < difference < 0.15
    with pytest.raises(InputError, match="missing cell"):
        infer_tree(fasta(["AC-T", "ACGT"]), engine=saved)
    with pytest.raises(InputError, match="no row for 'U'"):
        infer_tree(fasta(["ACGU", "ACGU"]), engine=saved)
    saved.write_bytes(saved.read_bytes()[:-10])
    with pytest.raises(InputError, match="damaged"):
        infer_tree(path, engine=saved)


def test_a_later_format_asks_for_an_upgrade(chain, tmp_path):
    save_file({}, tmp_path / "next.safetensors", metadata={"transformer": '{"format": 2}'})
    with pytest.raises(InputError, match="Upgrade"):
        infer_tree(chain(20), engine=tmp_path / "next.safetensors")


def test_a_format_1_transformer_still_opens(chain, kernel, tmp_path):
    logs = np.log(kernel.to_numpy(), dtype="f4", order="C")
    arrays = {
        "w_l": 40 * np.eye(2, dtype="f4"),
        "w_h": np.array([[40, 0, 0]] * 2, dtype="f4"),
        "w_kq": logs,
        "w_ov": logs,
        "kernel": np.ascontiguousarray(kernel),
    }
    about = '{"format": 1, "states": ["A", "C", "G", "T"]}'
    save_file(arrays, tmp_path / "old.safetensors", metadata={"transformer": about})
    saved = infer_tree(chain(5), engine=tmp_path / "old.safetensors").posterior.to_numpy()
    assert saved == pytest.approx(
        infer_tree(chain(5), kernel=kernel).posterior.to_numpy(), abs=1e-4
    )

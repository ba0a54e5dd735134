import json
import logging
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import gguf
import pytest

from dagrep.agent.errors import SetupError
from dagrep.agent.local import convert, loading
from dagrep.agent.local.loading import load_local_model
from dagrep.agent.local.sources import DEFAULT_REPO, FALLBACK_REPO, choose_gguf, locate


@pytest.fixture
def toy_folder(tmp_path, toy_files):
    folder = tmp_path / "toy"
    folder.mkdir()
    for name, content in toy_files.items():
        (folder / name).write_bytes(content)
    return folder


def refusal(source, home):
    with pytest.raises(SetupError) as raised:
        load_local_model(source and str(source), home)
    assert "\n" not in str(raised.value)
    return str(raised.value)


def test_the_default_is_announced_then_used_without_the_network(mock_hub, home, caplog):
    caplog.set_level(logging.INFO, "dagrep")
    mock_hub.repos[DEFAULT_REPO] = {"m-Q2_K.gguf": b"2", "m-Q4_K_M.gguf": b"4" * 2_000_000}
    name, file = locate(None, home)
    assert (name, file.name, file.stat().st_size) == (DEFAULT_REPO, "m-Q4_K_M.gguf", 2_000_000)
    assert f"Downloading {DEFAULT_REPO} (m-Q4_K_M.gguf, 2.0 MB)" in caplog.text
    mock_hub.requests.clear()
    assert locate(None, home) == locate(DEFAULT_REPO, home) == (name, file)
    assert mock_hub.requests == []


def test_a_refused_default_falls_back_and_says_so_each_time(mock_hub, toy_files, home, caplog):
    mock_hub.repos[FALLBACK_REPO] = toy_files
    name, file = locate(None, home)
    assert name == FALLBACK_REPO
    assert file.name.endswith(".v1.gguf")
    mock_hub.requests.clear()
    assert locate(None, home) == (name, file)
    assert mock_hub.requests == []
    assert caplog.text.count("refused the default model") == 2

    mock_hub.repos[DEFAULT_REPO] = {"m-Q4_K_M.gguf": b"4"}
    locate(DEFAULT_REPO, home)
    assert locate(None, home)[0] == DEFAULT_REPO


def test_downloaded_weights_convert_without_the_network(mock_hub, toy_files, home):
    mock_hub.repos["some/toy"] = toy_files
    locate("some/toy", home)[1].unlink()
    mock_hub.requests.clear()
    assert locate("some/toy", home)[1].exists()
    assert mock_hub.requests == []


def test_an_outage_is_not_a_refusal(mock_hub, home):
    mock_hub.refusal = 500
    assert "HTTP 500" in refusal(None, home)
    assert not any(FALLBACK_REPO in request for request in mock_hub.requests)


def test_offline_with_nothing_on_disk(mock_hub, home):
    mock_hub.shutdown()
    mock_hub.server_close()
    assert "Check the connection" in refusal(None, home)


@pytest.mark.parametrize("size", [None, 1])
def test_a_gated_repository_lists_its_files_but_keeps_them(mock_hub, home, size):
    mock_hub.repos["some/gated"] = {"m.gguf": b"1"}
    mock_hub.gated, mock_hub.size = True, size
    assert "HF_TOKEN" in refusal("some/gated", home)


def test_a_download_that_cannot_fit_is_not_begun(mock_hub, home):
    mock_hub.repos["some/huge"], mock_hub.size = {"m.gguf": b"1"}, 10**18
    assert "Free some space" in refusal("some/huge", home)
    assert not any("resolve" in request for request in mock_hub.requests)


def test_the_weights_of_an_unsupported_model_are_not_downloaded(mock_hub, toy_files, home):
    mock_hub.repos["some/bert"] = {**toy_files, "config.json": b'{"model_type": "bert"}'}
    assert "its architecture is bert" in refusal("some/bert", home)
    assert not any(r.startswith("GET") and "safetensors" in r for r in mock_hub.requests)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("some/repo:Q9", "Choose from m-Q8_0.gguf"),
        ("some/empty", "no GGUF or safetensors"),
        ("some/unknown", "The hub refused"),
        ("some/bad--name", "not a repository name"),
        ("models/absent.gguf", "There is no model at"),
        ("llama", "There is no model at"),
    ],
)
def test_a_wrong_source(mock_hub, home, source, message):
    mock_hub.repos.update({"some/repo": {"m-Q8_0.gguf": b"8"}, "some/empty": {"README.md": b""}})
    assert message in refusal(source, home)


SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]


@pytest.mark.parametrize(
    ("files", "quant", "chosen"),
    [
        (["m-Q8_0.gguf", "m-Q4_K_M.gguf"], None, ["m-Q4_K_M.gguf"]),
        (["m-Q8_0.gguf", "m-Q4_K_M.gguf"], "q8_0", ["m-Q8_0.gguf"]),
        (["m-BF16.gguf", "mmproj-F16.gguf"], "F16", []),
        (["odd.gguf", "README.md"], None, ["odd.gguf"]),
        (SPLIT, "Q8_0", SPLIT),
        (SPLIT[:1], "Q8_0", []),
    ],
)
def test_choosing_among_gguf_files(files, quant, chosen):
    assert choose_gguf(files, quant) == chosen


def test_a_folder_is_converted_again_only_when_it_changes(toy_folder, home):
    file = locate(str(toy_folder), home)[1]
    inode = file.stat().st_ino
    assert locate(str(toy_folder), home)[1].stat().st_ino == inode
    (toy_folder / "chat_template.jinja").write_text("another")
    assert locate(str(toy_folder), home)[1] != file


def test_a_folder_with_a_gguf_file_or_nothing(tmp_path, home):
    assert "has no .gguf" in refusal(tmp_path, home)
    (tmp_path / "m.gguf").touch()
    assert locate(str(tmp_path), home)[1] == tmp_path / "m.gguf"


def test_a_large_model_gets_four_bits(toy_folder, home, monkeypatch):
    monkeypatch.setattr(convert, "FOUR_BITS_FROM_PARAMETERS", 1)
    tensors = gguf.GGUFReader(locate(str(toy_folder), home)[1]).tensors
    assert [tensor.tensor_type.name for tensor in tensors] == ["Q8_0", "F32", "Q4_0"]


def test_smollm3_keeps_its_architecture_and_its_way_of_splitting(toy_folder, home):
    steps = [{"type": "Split", "pattern": {"Regex": convert.LLAMA_3_SPLIT}}, {"type": "ByteLevel"}]
    for name, changed in {
        "config.json": {"model_type": "smollm3"},
        "tokenizer.json": {"pre_tokenizer": {"type": "Sequence", "pretokenizers": steps}},
    }.items():
        file = toy_folder / name
        file.write_text(json.dumps(json.loads(file.read_text()) | changed))
    fields = gguf.GGUFReader(locate(str(toy_folder), home)[1]).fields
    assert fields["smollm3.block_count"].contents() == 1
    assert fields["tokenizer.ggml.pre"].contents() == "llama-bpe"


def test_an_interrupted_conversion_leaves_no_model(toy_folder, home, monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(gguf, "quantize", interrupt)
        with pytest.raises(KeyboardInterrupt):
            locate(str(toy_folder), home)
    assert {file.suffix for file in home.iterdir()} <= {".lock"}
    assert locate(str(toy_folder), home)[1].exists()


def test_two_at_once_convert_once(toy_folder, home, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "dagrep")
    conversions = []

    def convert_once_the_other_waits(folder, target):
        conversions.append(folder)
        while "Waiting for another" not in caplog.text:
            threading.Event().wait(0.01)
        target.touch()

    monkeypatch.setattr(convert, "convert", convert_once_the_other_waits)
    with ThreadPoolExecutor() as pool:
        first, second = pool.map(locate, [str(toy_folder)] * 2, [home] * 2)
    assert first == second
    assert len(conversions) == 1


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("config.json", b"{", b"[", "damaged"),
        ("config.json", b"{", b'{"rope_scaling": {"type": "yarn"},', "rotary"),
        ("tokenizer.json", b"ByteLevel", b"Metaspace", "tokenizer is of another kind"),
        ("tokenizer_config.json", b"chat_", b"", "no chat template"),
        ("model.safetensors", b"F16", b"I16", "its weights are I16"),
        ("model.safetensors", b"q_proj", b"z_proj", "it has a tensor"),
        ("model.safetensors", b"\x00\x3c", b"", "cut short"),
        ("model.safetensors", b"\x00" * 6, b"damage", "not a safetensors file"),
    ],
)
def test_a_checkpoint_that_would_convert_wrongly(toy_folder, home, file, old, new, message):
    path = toy_folder / file
    path.write_bytes(path.read_bytes().replace(old, new, 1))
    assert message in refusal(toy_folder, home)


def test_a_full_disk(toy_folder, home, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=0))
    assert "Free some space" in refusal(toy_folder, home)


def test_without_the_extra(home, monkeypatch):
    monkeypatch.setattr(loading, "find_spec", lambda _: None)
    assert "install dagrep's extra `local`" in refusal("absent.gguf", home)


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ("raise ImportError('libgomp.so.1: cannot open shared object file')", "libgomp1"),
        ("raise ImportError('GLIBC_2.35 not found')", "GLIBC_2.35"),
        ("raise SystemExit('failed to allocate buffer')", "not enough memory"),
    ],
)
def test_a_runtime_that_cannot_start(tmp_path, home, monkeypatch, failure, message):
    (tmp_path / "xllamacpp.py").write_text(failure)
    (tmp_path / "m.gguf").touch()
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    assert message in refusal(tmp_path / "m.gguf", home)


@pytest.mark.parametrize("length", [0, 1000, 5_000_000])
def test_a_damaged_model_file(tiny_model_file, tmp_path, home, capfd, length):
    with tiny_model_file.open("rb") as whole:
        (tmp_path / "cut.gguf").write_bytes(whole.read(length))
    assert "delete it" in refusal(tmp_path / "cut.gguf", home)
    assert capfd.readouterr() == ("", "")

import collections
import http.server
import os
import pickle
import shutil
import subprocess
import sys
import threading

import numpy as np
import pytest
import scipy.sparse

from xgnn.data import Planetoid, planetoid
from xgnn.data.datasets import download, planetoid as citation
from xgnn.data.datasets.folder import read_folder
from xgnn.data.datasets.planetoid_format import parse_features

FIELDS = ("x", "edge_index", "y", "train_mask", "val_mask", "test_mask")
HTML = b"\n<!DOCTYPE html><html><body>Please sign in</body></html>"
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 4054\n"


def synthetic(name="cora"):
    """A set with 530 nodes before its 20 test nodes, and the quirks of the real ones."""
    rng = np.random.default_rng(0)
    skipped = {531, 532, 540, 552} if name == "citeseer" else set()
    num_nodes = 550 + len(skipped)
    test_index = rng.permutation([n for n in range(530, num_nodes) if n not in skipped])
    x = rng.random((num_nodes, 9)) * (rng.random((num_nodes, 9)) < 0.4)
    x = x if name == "pubmed" else (x > 0).astype(np.float32)
    y = np.eye(3, dtype=np.int32)[rng.integers(3, size=num_nodes)]
    graph = collections.defaultdict(list)
    for a, b in rng.integers(num_nodes, size=(1500, 2)).tolist():
        graph[a].append(b)
        graph[b].append(a)
    graph[0] += [0, 7, 7]
    for node in (100, 531):
        for neighbours in graph.values():
            neighbours[:] = [n for n in neighbours if n != node]
    graph[100], graph[531] = [], [531, 531]
    parts = {"graph": graph, "test.index": "".join(f"{n}\n" for n in test_index).encode()}
    for prefix, rows in {"": slice(12), "all": slice(530), "t": test_index}.items():
        parts[f"{prefix}x"], parts[f"{prefix}y"] = scipy.sparse.csr_matrix(x[rows]), y[rows]
    return parts


def write(raw, parts, name="cora", protocol=2):
    raw.mkdir(parents=True, exist_ok=True)
    for part, value in parts.items():
        content = value if isinstance(value, bytes) else pickle.dumps(value, protocol)
        (raw / f"ind.{name}.{part}").write_bytes(content)
    return raw


def assert_same(data, expected):
    for field in FIELDS:
        actual = getattr(data, field)
        np.testing.assert_array_equal(actual, np.asarray(expected[field]), field, strict=True)
        assert actual.flags.writeable and actual.flags.c_contiguous


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in [folder, *folder.rglob("*")]}


class Mirror(http.server.BaseHTTPRequestHandler):
    """Serves the synthetic set, except where `server.faults` has another way to answer."""

    def do_GET(self):
        name = self.path.rpartition("/")[2]
        self.server.requests.append(name)
        self.server.faults.get(name, Mirror.reply)(self, (self.server.folder / name).read_bytes())

    def reply(self, body, status=200, headers=None):
        self.send_response(status)
        for key, value in ({"Content-Length": len(body)} if headers is None else headers).items():
            self.send_header(key, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture(scope="module")
def reference_root(tmp_path_factory):
    root = tmp_path_factory.mktemp("reference")
    write(root / "Cora/raw", synthetic())
    return root


@pytest.fixture
def expected(reference_root):
    return vars(planetoid(reference_root, "Cora"))


@pytest.fixture(autouse=True)
def offline(monkeypatch, tmp_path):
    """No mistake in a test or in the loader may reach the public address."""
    monkeypatch.setattr(citation, "DEFAULT_URL", (tmp_path / "no-mirror").as_uri())
    monkeypatch.setenv("no_proxy", "*")


@pytest.fixture
def mirror(reference_root):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.folder, server.requests, server.faults = reference_root / "Cora/raw", [], {}
        server.url = f"http://127.0.0.1:{server.server_port}/data"
        server.finished = threading.Event()
        thread = threading.Thread(target=server.serve_forever, args=(0.01,))
        thread.start()
        yield server
        server.finished.set()
        server.shutdown()
        thread.join()


# Reading


def test_cora_equals_the_reference_arrays(shared_data):
    data = planetoid(shared_data / "Planetoid", "Cora")
    with np.load(shared_data / "cora.npz") as arrays:
        assert_same(data, arrays)
        assert_same(read_folder(shared_data / "Planetoid/Cora"), arrays)
    sizes = data.num_nodes, data.num_edges, data.num_features, data.num_classes
    assert sizes == (2708, 10556, 1433, 7)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
@pytest.mark.parametrize("name", ["cora", "citeseer", "pubmed"])
def test_matches_pyg(tmp_path, name):
    pyg = pytest.importorskip("torch_geometric.io")
    raw = write(tmp_path / name / "raw", synthetic(name), name)
    assert_same(planetoid(tmp_path, name), pyg.read_planetoid_data(str(raw), name))


def test_skipped_test_ids_are_blank_nodes_in_no_mask(tmp_path):
    write(tmp_path / "CiteSeer/raw", synthetic("citeseer"), "citeseer")
    data, skipped = planetoid(tmp_path, "CiteSeer"), [531, 532, 540, 552]
    assert data.num_nodes == 554
    assert not data.x[skipped].any()
    assert not (data.train_mask | data.val_mask | data.test_mask)[skipped].any()


def test_validation_nodes_stop_before_the_test_nodes(tmp_path):
    parts = synthetic()
    write(tmp_path / "Cora/raw", parts | {"x": parts["allx"][:100], "y": parts["ally"][:100]})
    assert np.flatnonzero(planetoid(tmp_path, "Cora").val_mask).tolist() == list(range(100, 530))


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_files_saved_again_by_python_3(tmp_path, expected, protocol):
    parts = synthetic()
    parts["x"] = scipy.sparse.csr_array(parts["x"].shape)
    parts["tx"] = parts["tx"].toarray()
    parts["allx"] = scipy.sparse.csr_array(parts["allx"])
    parts["ally"] = np.asfortranarray(parts["ally"])
    parts["ty"] = parts["ty"].astype(">f8")
    parts["graph"][0] = list(np.array(parts["graph"][0]))
    write(tmp_path / "Cora/raw", parts, protocol=protocol)
    assert_same(planetoid(tmp_path, "Cora"), expected)


TEXT_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "blank lines": lambda text: f"\n{text}".replace("\n", "\n\n").encode(),
    "spaces": lambda text: text.replace("\n", " \t\n ").encode(),
    "no final newline": lambda text: text.strip().encode(),
    "comment": lambda text: f"# test nodes\n{text}".encode(),
    "savetxt": lambda text: "".join(f"{int(n):.18e}\n" for n in text.split()).encode(),
    "csv": lambda text: "".join(f'"{n}",\n' for n in text.split()).encode(),
    "ctrl-z": lambda text: f"{text}\x1a".encode(),
} | {
    encoding: lambda text, encoding=encoding: text.encode(encoding)
    for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
}


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_test_index_as_editors_save_it(tmp_path, expected, form):
    parts = synthetic()
    parts["test.index"] = TEXT_FORMS[form](parts["test.index"].decode())
    write(tmp_path / "Cora/raw", parts)
    assert_same(planetoid(tmp_path, "Cora"), expected)


@pytest.mark.parametrize("folder, name", [("Cora", "cora"), ("cora", "Cora"), ("CORA", "cOrA")])
def test_any_case_is_found_and_nothing_is_written(tmp_path, capsys, expected, folder, name):
    write(tmp_path / folder / "raw", synthetic())
    before = snapshot(tmp_path)
    assert_same(planetoid(str(tmp_path), name), expected)
    assert snapshot(tmp_path) == before
    assert capsys.readouterr() == ("", "")


def test_a_full_folder_wins_over_an_empty_one_of_another_case(tmp_path, expected):
    write(tmp_path / "cora/raw", synthetic())
    (tmp_path / "Cora").mkdir(exist_ok=True)
    assert_same(planetoid(tmp_path, "Cora"), expected)


def test_wrong_arguments(tmp_path):
    with pytest.raises(ValueError, match="name is 'nell'; expected one of Cora, CiteSeer, PubMed"):
        planetoid(tmp_path, "nell")
    with pytest.raises(ValueError, match="url is 'mirror'; expected an http"):
        planetoid(tmp_path, "Cora", url="mirror")
    with pytest.raises(NotADirectoryError, match=r"root is .* a file"):
        planetoid(__file__, "Cora")
    assert not list(tmp_path.iterdir())


def test_reading_imports_nothing_heavy(reference_root):
    script = (
        "import sys, xgnn.data, xgnn.data.datasets.folder;"
        "xgnn.data.planetoid(sys.argv[1], 'Cora', url='file:///no-mirror');"
        "print(*{'torch', 'jax', 'scipy', 'tqdm'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", script, reference_root], text=True)
    assert output.strip() == ""


# Damaged files


def poke(attribute, position, value):
    def damage(matrix):
        getattr(matrix, attribute)[position] = value
        return matrix

    return damage


def first_line(line):
    return lambda text: line + b"\n" + text.partition(b"\n")[2]


DAMAGE = [
    ("x", lambda _: b"", "it is empty"),
    ("y", lambda _: LFS_POINTER, "Git LFS pointer"),
    ("graph", lambda _: HTML, "HTML"),
    ("allx", lambda m: pickle.dumps(m, 2)[:900], "truncated"),
    ("allx", lambda m: pickle.dumps(m, 5)[:900], "truncated"),
    ("allx", lambda _: b"\xff\x00\x01", "not a valid pickle"),
    ("allx", poke("indices", 3, 2**30), r"column index 1073741824, outside \[0, 9\)"),
    ("allx", poke("indices", 3, -1), "column index -1"),
    ("tx", poke("indptr", 3, 2**30), "indptr does not rise"),
    ("tx", poke("data", 0, np.nan), "NaN"),
    ("tx", lambda m: m.tocoo(), "coo_matrix', which is not allowed"),
    ("tx", lambda m: m[:, :8], "8 columns, but ind.cora.allx has 9"),
    ("x", lambda _: [1], "holds a list; expected a matrix"),
    ("ty", lambda y: y[:-1], "20 rows, but ind.cora.ty has 19"),
    ("ty", lambda y: y.argmax(1), r"shape \(20,\)"),
    ("ty", lambda y: y * 2, "row 0 is not a one-hot label"),
    ("ty", lambda y: y.astype(object), "dtype 'O8'"),
    ("graph", lambda g: list(g), "holds a list; expected a dict"),
    ("graph", lambda g: g | {0: 1}, "expected a list"),
    ("graph", lambda g: g | {0: [550]}, "names node 550"),
    ("graph", lambda g: g | {0: [-1]}, "node id -1"),
    ("graph", lambda g: g | {0: [1.5]}, "float as a node id"),
    ("graph", lambda _: b"\x80\x02})" + b"\x85" * 500_000 + b"]s.", "nests tuples"),
    ("test.index", lambda _: b"\r\n", "it is empty"),
    ("test.index", lambda _: LFS_POINTER, "Git LFS pointer"),
    ("test.index", first_line(b""), "lists 19 nodes, but the tx file has 20"),
    ("test.index", first_line(b"5.5"), "line 1 is '5.5'"),
    ("test.index", first_line(b"529"), r"line 1 names node 529.*\[530, 550\)"),
    ("test.index", first_line(b"99999999999"), "line 1 names node 99999999999"),
    ("test.index", lambda text: text + text, "line 21 repeats node"),
]


@pytest.mark.parametrize("part, damage, cause", DAMAGE)
def test_damage_is_reported_with_file_and_cause(tmp_path, part, damage, cause):
    parts = synthetic()
    raw = write(tmp_path / "Cora/raw", parts | {part: damage(parts[part])})
    with pytest.raises(ValueError, match=cause) as caught:
        planetoid(tmp_path, "Cora")
    assert f"ind.cora.{part}" in str(caught.value)
    assert str(raw) in str(caught.value)


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_a_pickle_cannot_call_other_functions(tmp_path, protocol):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    write(tmp_path / "Cora/raw", synthetic() | {"graph": Payload()}, protocol=protocol)
    with pytest.raises(ValueError, match=r"ind\.cora\.graph.*\.mkdir', which is not allowed"):
        planetoid(tmp_path, "Cora")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("protocol", [0, 2, 5])
def test_every_cut_and_changed_byte_is_a_value_error_or_a_matrix(protocol):
    content = pickle.dumps(scipy.sparse.csr_matrix(np.eye(3, dtype=np.float32)), protocol)
    rejected = 0
    for position in range(len(content)):
        with pytest.raises(ValueError, match=r"truncated|empty"):
            parse_features(content[:position])
        try:
            value = parse_features(content[:position] + b"\x72" + content[position + 1 :])
        except ValueError:
            rejected += 1
        else:
            assert value.shape[0] == 3
            assert np.isfinite(value if isinstance(value, np.ndarray) else value.toarray()).all()
    assert rejected > len(content) / 2


# Downloads


def test_download_says_what_it_does_and_happens_once(tmp_path, capsys, mirror, expected):
    raw = tmp_path / "new/Cora/raw"
    assert_same(planetoid(tmp_path / "new", "Cora", url=mirror.url + "/"), expected)
    out, err = capsys.readouterr()
    assert out == ""
    assert f"Downloading 8 of Cora's 8 files from {mirror.url} into {raw}" in err
    assert "ind.cora.allx: 100%" in err
    modes = [{p.name: p.stat().st_mode for p in f.iterdir()} for f in (raw, mirror.folder)]
    assert modes[0] == modes[1]
    planetoid(tmp_path / "new", "Cora", url=mirror.url)
    assert len(mirror.requests) == 8


def test_only_missing_files_are_fetched_and_redirects_are_followed(tmp_path, mirror, expected):
    (write(tmp_path / "cora/raw", synthetic()) / "ind.cora.ty").unlink()

    def redirect(handler, body):
        mirror.faults.clear()
        handler.reply(b"", 302, {"Location": "/moved/ind.cora.ty"})

    mirror.faults["ind.cora.ty"] = redirect
    assert_same(planetoid(tmp_path, "Cora", url=mirror.url), expected)
    assert mirror.requests == ["ind.cora.ty"] * 2


FAULTS = {
    "404": (lambda h, body: h.reply(HTML, 404), "answered 404"),
    "html": (lambda h, body: h.reply(HTML), "HTML"),
    "empty": (lambda h, body: h.reply(b""), "empty"),
    "short": (lambda h, body: h.reply(body[:-1], 200, {"Content-Length": len(body)}), "truncated"),
    "short, no length": (lambda h, body: h.reply(body[:-2], 200, {}), "truncated|names node"),
    "short chunk": (
        lambda h, body: h.reply(b"ffff\r\n" + body[:9], 200, {"Transfer-Encoding": "chunked"}),
        "truncated",
    ),
    "hang up": (lambda h, body: None, "closed connection"),
    "stall": (lambda h, body: h.server.finished.wait(), "timed out"),
}


@pytest.mark.parametrize("name", ["ind.cora.allx", "ind.cora.test.index"])
@pytest.mark.parametrize("fault", FAULTS)
def test_failed_download_leaves_nothing(tmp_path, monkeypatch, mirror, expected, fault, name):
    raw = write(tmp_path / "Cora/raw", synthetic())
    (raw / name).unlink()
    mirror.faults[name], cause = FAULTS[fault]
    with monkeypatch.context() as patch, pytest.raises(OSError) as caught:
        if fault == "stall":
            patch.setattr(download, "TIMEOUT_SECONDS", 0.1)
        planetoid(tmp_path, "Cora", url=mirror.url)
    caught.match(rf"into \S+: .*({cause})")
    assert f"{name} from {mirror.url}/{name} into {raw}" in str(caught.value)
    assert f"by hand and save it as {raw / name}" in str(caught.value)
    assert len(list(raw.iterdir())) == 7

    mirror.faults.clear()
    assert_same(planetoid(tmp_path, "Cora", url=mirror.url), expected)


def test_oversized_reply_is_refused(tmp_path, monkeypatch, mirror):
    monkeypatch.setattr(download, "MAX_BYTES", 100)
    with pytest.raises(OSError, match="larger than the limit of 100 bytes"):
        planetoid(tmp_path, "Cora", url=mirror.url)


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
def test_interrupted_write_leaves_nothing(tmp_path, monkeypatch, mirror, error):
    def fail(descriptor):
        raise error

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        planetoid(tmp_path, "Cora", url=mirror.url)
    assert not list((tmp_path / "Cora/raw").iterdir())


# The command line's folder


@pytest.mark.parametrize(
    "cwd, path",
    [
        (".", "Cora"),
        (".", "Cora/"),
        (".", "Cora/raw"),
        ("Cora", "."),
        ("Cora/raw", "."),
        ("Cora/raw", ".."),
        (".", "cora"),
        (".", "renamed"),
        (".", "flat"),
        (".", "PubMed"),
    ],
)
def test_read_folder(tmp_path, monkeypatch, mirror, expected, cwd, path):
    for raw in ("Cora/raw", "renamed/raw", "flat", "PubMed/raw"):
        shutil.copytree(mirror.folder, tmp_path / raw)
    monkeypatch.chdir(tmp_path / cwd)
    assert_same(read_folder(path, url=mirror.url), expected)
    assert mirror.requests == []


@pytest.mark.parametrize("path", ["new/Cora", "new/Cora/raw"])
def test_read_folder_downloads_a_new_folder_and_can_retry(tmp_path, mirror, expected, path):
    mirror.faults["ind.cora.x"] = FAULTS["404"][0]
    with pytest.raises(OSError, match="answered 404"):
        read_folder(tmp_path / path, url=mirror.url)
    mirror.faults.clear()
    assert_same(read_folder(tmp_path / path, url=mirror.url), expected)
    assert len(list((tmp_path / "new/Cora/raw").iterdir())) == 8


@pytest.mark.parametrize(
    "path, error, message",
    [
        ("absent", FileNotFoundError, "does not exist; expected a data set's own folder"),
        ("sets/Cora/raw/ind.cora.x", NotADirectoryError, "is a file; expected"),
        ("sets", ValueError, r"holds no data set; expected .*Did you mean .*Cora\?"),
        ("PubMed", ValueError, "holds no data set; expected"),
        ("mixed", ValueError, r"several data sets \(Cora, PubMed\)"),
    ],
)
def test_read_folder_says_what_it_expected(tmp_path, path, error, message):
    for raw, name in [("sets/Cora/raw", "cora"), ("mixed", "cora"), ("mixed", "pubmed")]:
        write(tmp_path / raw, {"x": b""}, name)
    write(tmp_path / "PubMed", {"x": b""}, "other")
    before = snapshot(tmp_path)
    with pytest.raises(error, match=message):
        read_folder(tmp_path / path)
    assert snapshot(tmp_path) == before


@pytest.mark.parametrize("split", ["full", "random"])
def test_no_split_takes_the_nodes_that_citeseer_skips(tmp_path, split):
    write(tmp_path / "CiteSeer" / "raw", synthetic("citeseer"), "citeseer")
    (data,) = Planetoid(tmp_path, "CiteSeer", split, 1000, 0, 0)
    unused = np.flatnonzero(~(data.train_mask | data.val_mask | data.test_mask))
    assert {531, 532, 540, 552} <= set(unused) and not data.x[unused].any()

import pytest

from spkengine import Config
from spkengine.errors import ConfigError

TOML = """
backend = "gmm"
vad = "ltsd"
features = ["mfcc", { name = "lpc", order = 12 }]
model = "models/mine.safetensors"

[options]
components = 8
init = "k-means||"
"""


@pytest.fixture
def file(tmp_path):
    (tmp_path / "voices.toml").write_text(TOML)
    return tmp_path / "voices.toml"


def test_a_file_names_plugins_and_their_options(file):
    config = Config.load(file)
    assert [(feature.name, feature.options) for feature in config.features] == [
        ("mfcc", {}),
        ("lpc", {"order": 12}),
    ]
    assert (config.vad.name, config.model) == ("ltsd", file.parent / "models/mine.safetensors")


def test_a_file_saved_on_windows_reads_alike(file):
    clean = Config.load(file)
    file.write_bytes(TOML.replace("\n", "\r\n").encode("utf-8-sig"))
    assert Config.load(file) == clean


def test_arguments_overrule_the_file(file):
    assert Config.load(file, options={"components": 4}).options == {"components": 4, "init": "k-means||"}
    assert Config.load(file, backend="vq").options is None


@pytest.mark.parametrize("key", ["preset", "backend"])
def test_the_classic_preset_is_15_mfcc_and_23_lpc_with_a_gmm_32(key):
    config = Config.load(**{key: "classic"})
    assert (config.backend, config.options) == ("gmm", {"components": 32})
    assert [(one.name, one.options) for one in config.features] == [
        ("mfcc", {"cepstra": 15}),
        ("lpc", {"order": 23}),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("backnd = 'gmm'", "'backnd' is not an option"),
        ("backend = gmm", "not valid TOML.*line 1"),
        ("false_accept_rate = 5", "false_accept_rate.*less than 1"),
        ("backend = ''", "backend"),
        ("preset = 'modern'", "there are: classic"),
    ],
)
def test_a_fault_is_named_with_its_file(file, text, message):
    file.write_text(text)
    with pytest.raises(ConfigError, match=rf"voices\.toml.*{message}"):
        Config.load(file)


def test_a_tilde_need_not_name_a_user(file):
    file.write_text("model = '~#/m'")
    assert Config.load(file).model == file.parent / "~#/m"

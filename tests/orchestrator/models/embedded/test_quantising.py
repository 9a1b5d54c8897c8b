import gguf
import numpy as np
import pytest
from gguf import GGMLQuantizationType as Quantisation
from gguf import LlamaFileType

from orchestrator.models.embedded.child import _is_q4_k
from orchestrator.models.embedded.quantising import quantise


def error(values, kind):
    return np.sqrt(((gguf.dequantize(quantise(values, kind), kind) - values) ** 2).mean())


@pytest.mark.parametrize("size", [0.02, 1, 300])
def test_q4_k_reads_back_closer_than_q4_0(size):
    random = np.random.default_rng(1)
    spreads = random.uniform(0.2, 1, (130, 16)).repeat(32, axis=1)
    values = (random.normal(size=(130, 512)) * spreads * size).astype(np.float32)
    assert error(values, Quantisation.Q4_K) < error(values, Quantisation.Q4_0) < size / 10


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, 1e-12, 0.5, -0.5])
def test_weights_that_are_all_alike_survive(value):
    assert error(np.full((2, 256), value, np.float32), Quantisation.Q4_K) < 1e-3


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (LlamaFileType.MOSTLY_Q4_K_S, True),
        (LlamaFileType.MOSTLY_Q4_K_M, True),
        (LlamaFileType.MOSTLY_Q4_0, False),
        (None, False),
    ],
)
def test_the_kind_of_a_file_is_read_from_its_header(tmp_path, kind, expected):
    writer = gguf.GGUFWriter(tmp_path / "m.gguf", "llama")
    writer.add_token_list(["general.file_type", "b"])
    if kind:
        writer.add_file_type(kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    assert _is_q4_k(tmp_path / "m.gguf") is expected

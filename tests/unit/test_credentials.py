"""No format repeats a credential from a log, and ordinary text stays as it is."""

import io
import json

import pytest
from support.machine import machine_of

from cudaguard_build import diagnose
from cudaguard_build.credentials import mask_credentials
from cudaguard_build.python_env.distributions import find_packages
from cudaguard_build.python_env.installer import source_of
from cudaguard_build.render import FORMATS

SECRET = "S3cr3tValue0123456789abcd"
CREDENTIALS = [
    "https://ci:{}@example.com/cuda.whl",
    "https://ci:p@ss/{}@example.com/cuda.whl",
    "git+https://{}@example.com/org/repo",
    "redis://:{}@localhost:6379",
    "https://example.com/t/{}/channel",
    "https://example.com/x.whl?X-Amz-Signature={}&a=1",
    "https://example.com/x.whl?sv=1&sig={}",
    "TOKEN={}",
    "HF_TOKEN='two {}'",
    'AWS_SECRET_ACCESS_KEY="{}"',
    "-DHUB_TOKEN:STRING={}",
    "LICENSE_KEY={}",
    "--password {}",
    "--api-key={}",
    "curl -u ci:{} x",
    "Authorization: Bearer {}",
    "authorization: Basic {}",
    "-H 'X-Api-Key: {}'",
    "PRIVATE-TOKEN: {}",
    "Cookie: a=1; session={}",
    '{{"api_key": "{}"}}',
    "{{'Authorization': 'Bearer {}'}}",
    "ghp_{}",
    "sk-proj-{}",
    "['serve', '--api-key', '{}']",
    'HF_TOKEN = "{}"',
    'api_key=["{}"]',
    "curl --user ci:{} x",
    "docker login -u ci -p {}",
    "machine example.com login ci password {}",
    "-hft {}",
    "hf_{}",
]
ORDINARY = [
    "undefined reference to `cudaMemset@libcudart.so.13'",
    "https://download.pytorch.org/whl/cu128",
    "http://localhost:8080/@scope/x",
    "git+ssh://git@example.com/org/repo.git@main",
    "max_tokens=5 TOKENIZERS_PARALLELISM=false",
    "docker run -u 1000:1000 --gpus all",
    "/models/token: No such file or directory; unexpected token: foo",
    "eos_token_id=2 pad_token=eos pass=2 PWD=/home/a -DUSE_AUTH=ON --no-token foo",
    "activate it or pass --python",
    "export LD_LIBRARY_PATH=/opt/keys/lib:$LD_LIBRARY_PATH",
    "site-packages/hf_transfer_cuda_kernels_12/hf_transfer_cuda_kernels_12.so",
]


@pytest.mark.parametrize("credential", CREDENTIALS)
@pytest.mark.parametrize(
    "line",
    [
        "ERROR: cuda step failed: {}",
        "{} gave an error in the cuda step",
        "ERROR: cuda" + " ." * 100 + " {}",  # the quotation ends in the middle of it
        "{}" + " ." * 50 + " error in cuda",  # or starts there
        "{}.so: undefined reference to `cudaMemset@libcudart.so.13'",
    ],
)
def test_no_format_repeats_a_credential(line, credential):
    report = diagnose(io.BytesIO(line.format(credential.format(SECRET)).encode()), env={})
    for rendered in (render(report) for render in FORMATS.values()):
        assert "cuda" in rendered and SECRET[:6] not in rendered and SECRET[-6:] not in rendered


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_stays(text):
    assert mask_credentials(text) == text


def test_the_rest_of_the_line_stays():
    masked = mask_credentials(f"403 from https://ci:{SECRET}@example.com/k.whl with TOKEN={SECRET} set")
    assert masked == "403 from https://ci:****@example.com/k.whl with TOKEN=**** set"


def test_a_package_is_not_rebuilt_from_a_url_with_its_password(tmp_path):
    origin = {"url": f"https://ci:{SECRET}@example.com/k.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    (tmp_path / "k-1.dist-info").mkdir()
    (tmp_path / "k-1.dist-info/METADATA").write_text("Name: k\nVersion: 1\n")
    (tmp_path / "k-1.dist-info/direct_url.json").write_text(json.dumps(origin))
    packages, _ = find_packages(machine_of(), [str(tmp_path)])
    assert source_of(packages["k"]) == ["git+https://example.com/k.git@abc"]

"""What can be tried of the container without an engine."""

import subprocess
import sys
from pathlib import Path

import pytest
from live_rig import free_port

HEALTH = Path(__file__).parents[2] / "container/health.py"


def health(port):
    return subprocess.run([sys.executable, HEALTH, str(port)], capture_output=True, text=True)


@pytest.mark.parametrize("tls", ["", "certificate = 'cert.pem'\nkey = 'key.pem'"])
def test_the_health_check_passes_while_the_console_answers(tls, supervisor_of, program, tmp_path):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=console"
    command = program("openssl"), *request.split(), "-keyout", "key.pem", "-out", "cert.pem"
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    console = f"token = '{'a' * 16}'\n{tls}"
    supervisor = supervisor_of({"source": "rtsp://127.0.0.1:9"}, console=console, running=False)
    answered = health(supervisor.web.base_url.port)
    assert (answered.returncode, '"degraded"' in answered.stdout) == (0, True)
    assert health(free_port()).returncode == 1

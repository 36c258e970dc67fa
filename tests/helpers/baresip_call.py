"""Places one call between two baresip clients on loopback, and captures it.

    unshare --net python -m tests.helpers.baresip_call DIRECTORY

It reads caller.wav and callee.wav (8 kHz) from DIRECTORY, and writes call.pcap there. The call
ends with the shorter file.
"""

import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.helpers.processes import wait_until

SIP_PORTS = {"caller": 15060, "callee": 15070}
RTP_PORTS = {"caller": range(30000, 30020), "callee": range(31000, 31020)}
CONFIG = """\
net_interface 127.0.0.1
sip_listen 127.0.0.1:{sip_port}
rtp_ports {rtp_ports.start}-{rtp_ports.stop}
audio_source aufile,{speech_path}
audio_player aubridge,{name}
audio_alert aubridge,{name}-alert
module_path /usr/lib/baresip/modules
module g711.so
module aufile.so
module aubridge.so
module_app account.so
module_app menu.so
"""


@contextmanager
def run_program(command, log_path, ready_text):
    with log_path.open("w") as log:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        wait_until(lambda: ready_text in log_path.read_text(errors="replace"), 15)
        yield
    finally:
        process.terminate()
        process.wait(10)


def run_client(directory, name, *arguments):
    config_directory = directory / name
    config_directory.mkdir()
    config = CONFIG.format(
        name=name,
        sip_port=SIP_PORTS[name],
        rtp_ports=RTP_PORTS[name],
        speech_path=directory / f"{name}.wav",
    )
    (config_directory / "config").write_text(config)
    account = f"<sip:{name}@127.0.0.1:{SIP_PORTS[name]}>;regint=0;answermode=auto\n"
    (config_directory / "accounts").write_text(account)
    command = ["stdbuf", "-oL", "baresip", "-f", config_directory, *arguments]
    return run_program(command, directory / f"{name}.log", "baresip is ready")


def capture_call(directory):
    # A new namespace has no address. Any other must not be captured or configured.
    addresses = subprocess.check_output(["ip", "-oneline", "address"], text=True)
    assert not addresses, f"expected a new network namespace, but found {addresses}"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    capture = ["dumpcap", "-q", "-P", "-i", "lo", "-f", "udp", "-w", directory / "call.pcap"]
    dial = f"/dial sip:callee@127.0.0.1:{SIP_PORTS['callee']}"
    with ExitStack() as stack:
        stack.enter_context(run_program(capture, directory / "dumpcap.log", "File:"))
        stack.enter_context(run_client(directory, "callee"))
        stack.enter_context(run_client(directory, "caller", "-e", dial))
        wait_until(lambda: b"BYE sip:" in (directory / "call.pcap").read_bytes(), 35)
        time.sleep(0.5)  # for the response to the BYE


if __name__ == "__main__":
    capture_call(Path(sys.argv[1]))

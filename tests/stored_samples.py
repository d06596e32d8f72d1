"""What released versions stored, laid out so that a test can carry on from it."""

import json
import shutil
from pathlib import Path

import ebbtrace
from ebbtrace.federation import certificates

FORMAT_1 = Path(__file__).with_name("stored") / "format-1"
FORMAT_2 = FORMAT_1.with_name("format-2")
SCHOOLS = ("north", "south", "east")


def reported(samples):
    """Give what the release that wrote `samples` reported of them."""
    return json.loads((samples / "expected.json").read_text())


EXPECTED = reported(FORMAT_1)


def unpack(stage, samples=FORMAT_1):
    """Copy a stage's folders here as they are. The coordinator's is called `fed`."""
    shutil.copytree(samples / stage / "district", "fed")
    for name in SCHOOLS:
        shutil.copytree(samples / stage / name, name)


def revive(stage, district, samples=FORMAT_1):
    """Unpack a stage, and give it what the samples leave out: keys, a free port and logs.

    Each school must then agree to the new keys, whether or not it has pinned the old ones.
    """
    unpack(stage, samples)
    certificate, key = certificates.issue("127.0.0.1")
    Path("fed/certificate.pem").write_text(certificate)
    Path("fed/key.pem").write_bytes(key)
    invitation = json.loads(Path("fed/invitation.json").read_text())
    invitation |= {"authority": certificate, "address": f"127.0.0.1:{district.port}"}
    Path("fed/invitation.json").write_text(json.dumps(invitation))
    logs = ebbtrace.generate_cohort(90, 4, 20, schools=3).log.groupby("school")
    for name, (_, log) in zip(SCHOOLS, logs, strict=True):
        log.to_csv(f"{name}.csv", index=False)
        district.run("school", "join", name, "fed/invitation.json", "--name", name, "--force")
        district.run("server", "revoke", "fed", name)
        district.run("server", "enrol", "fed", f"{name}/request.json")

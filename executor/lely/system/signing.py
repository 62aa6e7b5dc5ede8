"""Signs a plan file and checks the signature, with `ssh-keygen -Y`."""

import os
from pathlib import Path

from lely.errors import LelyError, Refused
from lely.system import process

NAMESPACE = "lely-plan"


def signature_of(plan_file: Path) -> Path:
    return plan_file.with_name(plan_file.name + ".sig")


def sign(data: bytes, key: Path) -> bytes:
    code, out = _keygen(["sign", "-q", "-f", str(key), "-n", NAMESPACE], data)
    if code:
        raise LelyError(f"cannot sign with {key}: {out}")
    return out.encode() + b"\n"


def signer_of(data: bytes, signature: Path, signers: Path) -> str:
    """The name, in the allowed-signers file, of whoever signed `data`."""
    if not signers.is_file():
        raise Refused(f"there is no signers file {signers}")
    if not signature.is_file():
        raise Refused(f"the plan is not signed: there is no {signature}")
    files = ["-f", str(signers), "-s", str(signature)]
    code, names = _keygen(["find-principals", *files], b"")
    if code:
        raise Refused(f"{signature} is not a signature by anyone in {signers}")
    for name in names.splitlines():
        code, said = _keygen(["verify", *files, "-I", name, "-n", NAMESPACE], data)
        if code == 0:
            return name
    raise Refused(f"{signature} is not a valid signature of this plan: {said}")


def _keygen(args: list[str], data: bytes) -> tuple[int, str]:
    if not process.find("ssh-keygen", Path.cwd(), os.environ):
        raise LelyError("signatures need ssh-keygen, which is not on PATH; install OpenSSH 8.2+")
    done = process.run(["ssh-keygen", "-Y", *args], cwd=Path.cwd(), env=os.environ, stdin=data)
    return done.returncode, (done.stderr if done.returncode else done.stdout).strip()

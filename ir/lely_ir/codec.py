"""Plans and results to bytes and back. No other module knows the encodings."""

import hashlib
from codecs import BOM_UTF8
from typing import Literal, TypeVar

import msgspec

from lely_ir.base import Node
from lely_ir.plan import Plan
from lely_ir.project import Project
from lely_ir.result import Result

VERSION = 1
MAGIC = b"\x89LELYPLAN\r\n"
MAX_BYTES = 256 * 1024 * 1024
_JSON_START = b'{"format":"lely-'
_T = TypeVar("_T")


class FormatError(Exception):
    """The bytes are not a file this release can read."""


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0


class _PlanFile(Node, frozen=True):
    format: Literal["lely-plan"]
    version: int
    digest: str
    plan: Plan


def digest(plan: Plan) -> str:
    """The same for a plan's `.lp` and `.json` forms."""
    return "sha256:" + hashlib.sha256(msgspec.msgpack.encode(plan)).hexdigest()


def encode_plan(plan: Plan, *, as_json: bool) -> bytes:
    file = _PlanFile("lely-plan", VERSION, digest(plan), plan)
    return pretty(file) if as_json else MAGIC + bytes([VERSION]) + msgspec.msgpack.encode(file)


def decode_plan(data: bytes) -> Plan:
    _check_size(data)
    if data.startswith(MAGIC) and len(data) > len(MAGIC):
        _check_version(data[len(MAGIC)])
        file = _decode(msgspec.msgpack.Decoder(_PlanFile), data[len(MAGIC) + 1 :])
        # MessagePack can hold bytes, dates and NaN where the IR takes only JSON. They do not
        # survive this round trip, so the digest below no longer matches.
        try:
            data = msgspec.json.encode(file)
        except (TypeError, ValueError, RecursionError) as error:
            raise FormatError(f"it is damaged ({error})") from None
    data = _json_of(data, "lely-plan")
    file = _decode(msgspec.json.Decoder(_PlanFile), data)
    try:
        intact = file.digest == digest(file.plan)
    except (OverflowError, RecursionError):
        intact = False
    if not intact:
        raise FormatError("its content does not match its digest, so it was edited or damaged")
    _check_steps(file.plan)
    return file.plan


def encode_result(result: Result) -> bytes:
    return pretty({"format": "lely-result", "version": VERSION, **msgspec.structs.asdict(result)})


def decode_result(data: bytes) -> Result:
    fields = _decode(msgspec.json.Decoder(dict), _json_of(data, "lely-result"))
    del fields["format"], fields["version"]
    return _decode(msgspec.json.Decoder(Result), msgspec.json.encode(fields))


def decode_saved(data: bytes) -> Plan | Result:
    _check_size(data)
    is_result = not data.startswith(MAGIC) and _header(data, "lely-plan").format == "lely-result"
    return decode_result(data) if is_result else decode_plan(data)


def encode_project(project: Project) -> bytes:
    return pretty({"format": "lely-project", "version": VERSION, "project": project})


def is_ours(head: bytes) -> bool:
    """Whether a file that starts with these bytes is one this module wrote."""
    return head.startswith(MAGIC) or b"".join(head.split()).startswith(_JSON_START)


def pretty(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value), indent=2) + b"\n"


def _json_of(data: bytes, wanted: str) -> bytes:
    header = _header(data, wanted)
    if header.format != wanted:
        found = f": it is a {header.format}" if header.format.startswith("lely-") else ""
        raise FormatError(f"it is not a {wanted}{found}".replace("lely-", "lely "))
    _check_version(header.version)
    return data.removeprefix(BOM_UTF8)


def _header(data: bytes, wanted: str) -> _Header:
    data = data.removeprefix(BOM_UTF8)
    if not data.lstrip().startswith(b"{"):
        raise FormatError(f"it is not a {wanted.replace('-', ' ')}" if data else "it is empty")
    return _decode(msgspec.json.Decoder(_Header), data)


def _decode(decoder: "msgspec.json.Decoder[_T] | msgspec.msgpack.Decoder[_T]", data: bytes) -> _T:
    try:
        return decoder.decode(data)
    except (msgspec.MsgspecError, ValueError, TypeError, OverflowError, RecursionError) as error:
        raise FormatError(f"it is damaged or cut short ({error})") from None


def _check_size(data: bytes) -> None:
    if len(data) > MAX_BYTES:
        raise FormatError(f"it is larger than {MAX_BYTES >> 20} MiB, the limit for a plan")


def _check_version(version: int) -> None:
    if version != VERSION:
        raise FormatError(
            f"it has format version {version} and this release reads version {VERSION}; "
            "use the lely release that wrote it, or a later one"
        )


def _check_steps(plan: Plan) -> None:
    """The executor relies on these, and a digest can be made for any content."""
    names = [step.name for step in plan.project.steps]
    if names != [step.name for step in plan.steps] or len(set(names)) != len(names):
        raise FormatError("its planned steps are not its project's steps")
    above: set[str] = set()
    for step in plan.project.steps:
        if not step.needs() <= above:
            raise FormatError(f'its step "{step.name}" takes from a step that is not above it')
        if step.in_target:
            above.add(step.name)

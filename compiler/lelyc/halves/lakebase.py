"""`lakebase.schema` offline: its names and its SQL files."""

from collections.abc import Callable

from lely.errors import LelyError
from lely.steps.lakebase import names
from lely.steps.lakebase.options import ONE_WAY
from lely_ir.postgres import SchemaFiles
from lelyc.halves import Compiled, StepSource
from lelyc.halves.postgres_statements import statements_in
from lelyc.halves.reading import given, sources

_LONGEST_WAIT = 86_400


def compile_schema(source: StepSource) -> Compiled:
    _check_options(source)
    before = source.files.report.errors_so_far
    statements = [
        statement
        for path, file in sources(source, "schema", (".sql",))
        for statement in statements_in(file, path.as_posix())
    ]
    if not statements and source.files.report.errors_so_far == before:
        help = "with none, the plan would drop everything in the schemas"
        source.error(source.at("path"), "the SQL files hold no statement", help)
    return Compiled(SchemaFiles(tuple(statements)))


def _check_options(source: StepSource) -> None:
    def check(option: str, text: object, rule: Callable[[str], object]) -> None:
        try:
            if isinstance(text, str):
                rule(text)
        except LelyError as error:
            source.error(source.config.source.within(source.at(option), str(text)), str(error))

    if given(source, "endpoint") == given(source, "dsn"):
        source.error(source.at("dsn", key=True), ONE_WAY)
    check("endpoint", source.constant("endpoint"), names.endpoint)
    seconds = source.constant("lock_timeout")
    if isinstance(seconds, int | float) and not 0 < seconds <= _LONGEST_WAIT:
        source.error(source.at("lock_timeout"), "`lock_timeout` is in seconds: over 0, up to a day")
    written = source.constant("schemas")
    if written == []:
        source.error(source.at("schemas"), "`schemas` is empty", "list the schemas this step owns")
    for schema in written or ():
        check("schemas", schema, names.schema)
    renames = source.entries("renames")
    for new in renames.values():
        check("renames", new, lambda text: names.parse(text, 1))
    if written:
        schemas = [part for schema in written for part in names.split(schema)]
        for option, listed in (("renames", renames), ("discard", source.constant("discard") or ())):
            for name in listed:
                check(option, name, lambda text: names.owned(text, schemas))

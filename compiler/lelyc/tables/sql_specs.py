"""Turns a SQL spec into the nodes that the same spec would have in YAML. It is never executed."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import pairwise
from typing import Any

import sqlglot
from sqlglot import exp

from lely.steps.tables import tokens
from lely.steps.tables.expressions import same_expression
from lely.steps.tables.tokens import Token
from lely_grammar.nodes import Map, Node, ParseError, Scalar, Seq, Span
from lelyc.diagnostics import Source
from lelyc.tables.variables import REFERENCE

_DIALECT = "databricks"
# While a file is parsed, a reference is spelled in letters, so that it reads as a name of the
# same length and every position stays true.
_SIGNS, _LETTERS = "${}.- ", "ꀀꀁꀂꀃꀄꀅ"
_HIDE, _SHOW = str.maketrans(_SIGNS, _LETTERS), str.maketrans(_LETTERS, _SIGNS)
_HIDDEN = re.compile("ꀀꀁ.*?ꀂ")
_AFTER_DEFAULT = {",", ")", "not", "null", "comment", "generated", "default", "constraint"}
_AFTER_DEFAULT |= {"primary", "references", "check"}
_IN_YAML = "write this spec in YAML, which can say more"

# sqlglot logs a statement that it does not understand; that is reported as a mistake instead.
logging.getLogger("sqlglot").addHandler(logging.NullHandler())


def parse(source: Source, respelled: dict[str, str] | None = None) -> Map | None:
    """Raises ParseError at the first mistake. Fills `respelled`, which `Table` explains."""
    return _File(source, {} if respelled is None else respelled).spec()


class _File:
    def __init__(self, source: Source, respelled: dict[str, str]) -> None:
        self._respelled, self._span = respelled, source.span
        self._text = REFERENCE.sub(lambda match: match[0].translate(_HIDE), source.text)
        self._tokens: list[Token] = []
        self._entries: dict[str, Node] = {}

    def spec(self) -> Map | None:
        statements: list[list[Token]] = [[]]
        for token in tokens.split(self._text):
            if token.kind == "broken":
                raise ParseError("this quote or comment is not closed", self._span(token.start))
            if token.key == ";":
                statements.append([])
            else:
                statements[-1].append(token)
        kind = name = ""
        grants: dict[str, tuple[Node, list[Node]]] = {}
        tags: dict[str, Node] = {}
        for self._tokens in filter(None, statements):
            if not kind:
                kind, name = self._create()
                continue
            tree = self._parsed(self._tokens)
            target = tree.args.get("securable") or tree.this
            if not isinstance(tree, exp.Grant | exp.Alter) or not isinstance(target, exp.Table):
                help = "after its one CREATE, a spec holds only GRANT and ALTER … SET TAGS"
                raise ParseError("this statement does not belong in a spec", self._at(), help)
            if self._name(target).text.lower() != name.lower():
                raise ParseError(f"this statement is not about {name}", self._at(target))
            if isinstance(tree, exp.Grant):
                self._grant(tree, grants)
            else:
                tags |= self._tags(tree, kind)
        if grants:
            rows = (
                self._map(principal=who, privileges=self._list(p)) for who, p in grants.values()
            )
            self._entries["grants"] = self._list(rows)
        if tags:
            self._entries["tags"] = self._map(**tags)
        return self._map(**self._entries) if kind else None

    def _create(self) -> tuple[str, str]:
        head, rest = self._split()
        tree = self._parsed(head)
        kind = str(tree.args.get("kind")).lower().replace("database", "schema")
        if not isinstance(tree, exp.Create) or kind not in ("table", "view", "function", "schema"):
            help = f"a SQL spec is one CREATE TABLE, VIEW, FUNCTION or SCHEMA; else {_IN_YAML}"
            raise ParseError("lely cannot read this as a spec", self._at(), help)
        inner = isinstance(tree.this, exp.Schema | exp.UserDefinedFunction)
        name = self._entries[kind] = self._name(tree.this.this if inner else tree.this)
        listed = tree.this.expressions if inner else []
        if kind == "table":
            if not listed or tree.expression or tree.args.get("clone"):
                raise ParseError("a table's spec lists its columns, and has no query", name.span)
            self._table(listed)
        elif kind == "function":
            self._entries["parameters"] = self._list(self._column(p, []) for p in listed)
        elif listed:
            raise ParseError("a view's columns are named in its query", self._at(listed[0]))
        if rest:
            text = self._text[rest[0].start : rest[-1].end]
            key = "query" if kind == "view" else "body"
            self._entries[key] = Scalar(
                self._span(rest[0].start, rest[-1].end), _shown(text), False
            )
        for clause in tree.args["properties"].expressions if tree.args.get("properties") else ():
            self._clause(clause)
        return kind, name.text

    def _split(self) -> tuple[list[Token], list[Token]]:
        """A view's query and a function's body are kept as written, and need not be parsed."""
        words = [token.key for token in self._tokens[:5]]
        begins, depth = "as" if "view" in words else "return" if "function" in words else "", 0
        for number, token in enumerate(self._tokens):
            depth += (token.key == "(") - (token.key == ")")
            if token.key == begins and not depth and self._tokens[number - 1].key != ".":
                return self._tokens[:number], self._tokens[number + 1 :]
        return self._tokens, []

    def _parsed(self, found: list[Token]) -> Any:
        for one, other in pairwise(found):
            if one.kind == other.kind == "text" and one.end == other.start:
                help = "Databricks may drop it; write a quote inside text with a backslash: \\'"
                raise ParseError("this quote is doubled", self._span(one.end - 1), help)
        start = found[0].start
        # Padded, so that sqlglot's positions are the file's.
        text = re.sub(r"[^\n]", " ", self._text[:start]) + self._text[start : found[-1].end]
        try:
            return sqlglot.parse_one(text, read=_DIALECT)
        except sqlglot.ParseError as error:
            first = error.errors[0] if error.errors else {}
            line, end = first.get("line") or 1, (first.get("col") or 0) + 1
            word = first.get("highlight") or ""
            quote = "if that is a name, put it in backticks" if word.isidentifier() else None
            way = _IN_YAML if word.lower() in ("mask", "with", "row", "filter") else quote
            span = Span(line, max(end - len(word), 1), line, end)
            raise ParseError(f'this SQL cannot be read at "{_shown(word)}"', span, way) from None
        except (sqlglot.errors.SqlglotError, RecursionError):
            raise ParseError("this SQL cannot be read", self._span(start)) from None

    def _table(self, items: list[Any]) -> None:
        constraints: list[Node] = []
        columns = [self._column(i, constraints) for i in items if isinstance(i, exp.ColumnDef)]
        for item in items:
            if isinstance(item, exp.Constraint):
                name = self._scalar(item.name, item.this)
                constraints += (self._constraint(rule, name, None) for rule in item.expressions)
            elif isinstance(item, exp.Identifier):
                raise ParseError(f'column "{item.name}" needs a type', self._at(item))
            elif not isinstance(item, exp.ColumnDef):
                constraints.append(self._constraint(item, None, None))
        self._entries |= {"columns": self._list(columns), "constraints": self._list(constraints)}

    def _column(self, column: Any, constraints: list[Node]) -> Node:
        if not isinstance(column, exp.ColumnDef) or column.kind is None:
            raise ParseError(f'"{column.name}" needs a type', self._at(column))
        name = self._scalar(column.name, column.this)
        keys: dict[str, Node] = {"name": name, "type": self._sql(column.kind, column.this)}
        for clause in column.constraints:
            rule: Any = clause.kind
            if isinstance(rule, exp.NotNullColumnConstraint):
                keys["nullable"] = Scalar(name.span, str(bool(rule.args.get("allow_null"))), True)
            elif isinstance(rule, exp.CommentColumnConstraint):
                keys["comment"] = self._literal(rule.this)
            elif isinstance(rule, exp.DefaultColumnConstraint):
                keys["default"] = self._expression(rule.this, name, "default")
            elif isinstance(rule, exp.ComputedColumnConstraint):
                keys["generated"] = self._expression(rule.this, name, "as")
            elif isinstance(rule, exp.GeneratedAsIdentityColumnConstraint):
                numbers = {
                    k: self._sql(v) for k in ("start", "increment") if (v := rule.args.get(k))
                }
                when = self._scalar("always" if rule.this else "by_default", column.this)
                keys["identity"] = self._map(generated=when, **numbers)
            else:
                label = self._scalar(clause.name, clause.this) if clause.this else None
                constraints.append(self._constraint(rule, label, name))
        return self._map(**keys)

    def _constraint(self, rule: Any, name: Scalar | None, column: Scalar | None) -> Node:
        keys: dict[str, Node] = {"name": name} if name else {}
        at = name or column
        if isinstance(rule, exp.CheckColumnConstraint):
            if name is None:
                help = "write CONSTRAINT name CHECK (…)"
                raise ParseError("a CHECK needs a name", self._at(rule), help)
            expression = self._expression(rule.this, name, "check")
            return self._map(check=self._map(**keys, expression=expression))
        if rule.find(exp.TimeseriesKey):
            raise self._unsupported(rule)
        listed = (self._scalar(key.name, key) for key in rule.expressions)
        keys["columns"] = self._list([column] if column else listed)
        if isinstance(rule, exp.PrimaryKey | exp.PrimaryKeyColumnConstraint):
            self._plain(rule)
            return self._map(primary_key=self._map(**keys))
        reference = rule.args.get("reference") if isinstance(rule, exp.ForeignKey) else rule
        if not isinstance(reference, exp.Reference):
            raise self._unsupported(rule, at.span if at else None)
        if not isinstance(reference.this, exp.Schema):
            raise ParseError("name the columns that it refers to", self._at(reference))
        self._plain(rule, reference)
        keys["references"] = self._name(reference.this.this)
        targets = (self._scalar(key.name, key) for key in reference.this.expressions)
        return self._map(foreign_key=self._map(**keys, referenced_columns=self._list(targets)))

    def _plain(self, *rules: Any) -> None:
        for rule in rules:
            if set(rule.args.get("options") or ()) - {"NOT ENFORCED", "NORELY"}:
                raise self._unsupported(rule)

    def _clause(self, clause: Any) -> None:
        entries = self._entries
        if isinstance(clause, exp.SchemaCommentProperty):
            if "comment" in entries:
                raise ParseError("there are two comments", self._at(clause))
            entries["comment"] = self._literal(clause.this)
        elif isinstance(clause, exp.ReturnsProperty) and not clause.args.get("is_table"):
            entries["returns"] = self._sql(clause.this)
        elif type(clause) is exp.Property:
            held = entries.setdefault("properties", self._map())
            assert isinstance(held, Map)
            key = self._literal(clause.this).text
            if key in held.entries:
                raise ParseError(f'property "{key}" is there twice', self._at(clause))
            held.entries[key] = self._literal(clause.args["value"])
            held.keys[key] = self._at(clause)
        elif clause.key in ("clusterproperty", "cluster", "partitionedbyproperty"):
            self._layout(clause)
        elif (clause.key, clause.name.lower()) not in {
            ("fileformatproperty", "delta"),
            ("languageproperty", "sql"),
        }:
            raise self._unsupported(clause)

    def _layout(self, clause: Any) -> None:
        key = "partitioned_by" if isinstance(clause, exp.PartitionedByProperty) else "cluster_by"
        if isinstance(clause.this, str):
            auto = clause.this.upper() == "AUTO"
            self._entries[key] = self._scalar("auto") if auto else self._list([])
            return
        names = []
        for item in clause.expressions or clause.this.expressions:
            if not isinstance(item, exp.Column | exp.Identifier):
                help = "list it with the other columns, and name it here"
                raise ParseError("a layout names columns, and nothing else", self._at(item), help)
            parts = item.parts if isinstance(item, exp.Column) else [item]
            names.append(self._scalar(".".join(part.name for part in parts), item))
        self._entries[key] = self._list(names)

    def _grant(self, tree: Any, grants: dict[str, tuple[Node, list[Node]]]) -> None:
        if tree.args.get("grant_option") or any(p.expressions for p in tree.args["privileges"]):
            raise self._unsupported(tree)
        for who in tree.args["principals"]:
            name = self._scalar(who.name, who)
            _, held = grants.setdefault(name.text, (name, []))
            held += (self._scalar(privilege.name) for privilege in tree.args["privileges"])

    def _tags(self, tree: Any, kind: str) -> dict[str, Node]:
        pairs = [pair for action in tree.args["actions"] for pair in action.find_all(exp.EQ)]
        only_tags = all(action.args.get("tag") for action in tree.args["actions"])
        if kind not in ("table", "view") or not (pairs and only_tags):
            raise self._unsupported(tree)
        for literal in tree.find_all(exp.Literal, exp.RawString):
            if not literal.find_ancestor(exp.EQ):
                help = f"write '{_shown(literal.name)}' = ''"
                raise ParseError("this tag has no value", self._at(literal), help)
        return {self._literal(pair.left).text: self._literal(pair.right) for pair in pairs}

    def _literal(self, tree: Any) -> Scalar:
        """Text, or the number, truth value or dotted word that stands for it."""
        if isinstance(tree, exp.Concat):
            return self._scalar("".join(self._literal(p).text for p in tree.expressions), tree)
        if isinstance(tree, exp.Literal | exp.RawString | exp.Var | exp.Identifier):
            return self._scalar(tree.name, tree)
        if isinstance(tree, exp.Column | exp.Dot):
            words = tokens.split(tree.sql(_DIALECT, comments=False))
            return self._scalar("".join(word.value for word in words), tree)
        if isinstance(tree, exp.Boolean) or (isinstance(tree, exp.Neg) and tree.is_number):
            return self._scalar(tree.sql().lower(), tree)
        raise ParseError("this has to be text in quotes", self._at(tree))

    def _expression(self, tree: Any, owner: Scalar, keyword: str) -> Scalar:
        """In the file's own words: sqlglot's can mean something else, as with `datediff`."""
        theirs = self._sql(tree)
        start = sum(map(len, self._text.split("\n")[: owner.span.line - 1])) + owner.span.line
        after = [token for token in self._tokens if token.start >= start + owner.span.column - 1]
        for number, token in enumerate(after):
            for ours in (
                self._candidates(after[number + 1 :], keyword) if token.key == keyword else ()
            ):
                with suppress(sqlglot.errors.SqlglotError):
                    found: Any = sqlglot.parse_one(ours, read=_DIALECT)
                    if self._sql(found.unnest()).text == self._sql(tree.unnest()).text:
                        if not same_expression(_shown(ours), theirs.text):
                            self._respelled[_shown(ours)] = theirs.text
                        return Scalar(owner.span, _shown(ours), False)
        raise ParseError("this expression cannot be read", owner.span, _IN_YAML)

    def _candidates(self, found: list[Token], keyword: str) -> Iterator[str]:
        """The texts that an expression after `keyword` may have, shortest first and uncommented."""
        text, depth, bracketed = "", 0, keyword != "default"
        for token, following in pairwise(found):
            depth += (token.key in ("(", "[")) - (token.key in (")", "]"))
            text += self._text[token.start : token.end]
            if not depth and (bracketed or following.key in _AFTER_DEFAULT):
                yield text[1:-1].strip() if bracketed else text
                if bracketed or following.key in (",", ")"):
                    return
            text += " " * (following.start > token.end)

    def _unsupported(self, tree: Any, span: Span | None = None) -> ParseError:
        said = _shown(tree.sql(_DIALECT) or tree.key)[:60]
        return ParseError(f"a SQL spec cannot say {said}", span or self._at(tree), _IN_YAML)

    def _name(self, table: Any) -> Scalar:
        parts = (p.name if "." not in p.name else f"`{p.name}`" for p in table.parts)
        return self._scalar(".".join(parts), table)

    def _sql(self, tree: Any, near: Any = None) -> Scalar:
        return self._scalar(tree.sql(_DIALECT, comments=False), near or tree)

    def _scalar(self, text: str, near: Any = None) -> Scalar:
        return Scalar(self._at(near), _shown(text), False)

    def _list(self, items: Iterable[Node]) -> Seq:
        found = list(items)
        return Seq(found[0].span if found else self._at(), found)

    def _map(self, /, **entries: Node) -> Map:
        keys = {key: node.span for key, node in entries.items()}
        return Map(next(iter(keys.values()), self._at()), entries, keys)

    def _at(self, tree: Any = None) -> Span:
        """Where a part of the statement stands, or else where the statement begins."""
        placed = [n.meta for n in tree.walk() if "start" in n.meta] if tree is not None else []
        if not placed:
            return self._span(self._tokens[0].start, self._tokens[0].end)
        return self._span(min(m["start"] for m in placed), max(m["end"] for m in placed) + 1)


def _shown(text: str) -> str:
    return _HIDDEN.sub(lambda match: match[0].translate(_SHOW), text)

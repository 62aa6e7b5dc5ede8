"""Reads a statement word by word, for the simulated warehouse."""

from lely.steps.tables import tokens


class SqlError(Exception):
    pass


class Words:
    """A cursor over one statement."""

    def __init__(self, sql):
        self.sql, self.tokens, self.at = sql, tokens.split(sql), 0

    def peek(self):
        return self.tokens[self.at].key if self.at < len(self.tokens) else ""

    def take(self, phrase):
        keys = phrase.split()
        found = [token.key for token in self.tokens[self.at : self.at + len(keys)]] == keys
        self.at += len(keys) * found
        return found

    def one(self):
        if not self.peek():
            raise SqlError(f"[PARSE_SYNTAX_ERROR] {self.sql}")
        self.at += 1
        return self.tokens[self.at - 1].value

    def text(self):
        return None if self.take("null") else self.one()

    def path(self):
        parts = [self.one()]
        while self.take("."):
            parts.append(self.one())
        return tuple(parts)

    def name(self):
        return ".".join(self.path()).lower()

    def items(self):
        """What is between the next brackets, cut at its own commas."""
        self.one()
        found, depth, angles, start = [], 0, 0, self.at
        while depth >= 0:
            key, before = self.peek(), self.tokens[self.at - 1].key
            self.one()
            depth += (key == "(") - (key == ")")
            angles += key == "<" and before in ("array", "map", "struct")
            angles -= key == ">" and angles > 0
            if (depth < 0 or (key == "," and not depth and not angles)) and start < self.at - 1:
                found.append(self.sql[self.tokens[start].start : self.tokens[self.at - 2].end])
                start = self.at
        return found

    def names(self):
        return [".".join(Words(item).path()) for item in self.items()]

    def pairs(self):
        split = map(tokens.split, self.items())
        return {item[0].value: item[2].value if len(item) > 2 else None for item in split}

    def rest(self):
        return self.sql[self.tokens[self.at].start :] if self.peek() else ""

    def seek(self, phrase):
        """Moves past a phrase that is outside brackets, and gives the text before it."""
        start, depth = self.at, 0
        while key := self.peek():
            if not depth and self.take(phrase):
                return self.sql[: self.tokens[self.at - len(phrase.split())].start]
            depth += (key == "(") - (key == ")")
            self.at += 1
        self.at = start
        return None

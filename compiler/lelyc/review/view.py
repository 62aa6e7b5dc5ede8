"""What `-f md`, `--github` and `--ci` add to a command."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

from lely.cli.boundary import View
from lely.errors import Refused
from lely.system.console import STDOUT, Console
from lely_ir import codec
from lely_ir.plan import Kind, Plan
from lely_ir.result import Result
from lelyc.review import detected

if TYPE_CHECKING:
    from lelyc.diagnostics import Report
    from lelyc.review.publishing import Publisher


class Review(View):
    """Make it before the console opens, and hand it to `boundary.run`.

    `forks` is what the command does on a pull request from a fork. A deploy refuses, since
    exit code 0 would say that it happened.
    """

    def __init__(
        self,
        format: str,
        *,
        github: bool = False,
        ci: bool = False,
        forks: Literal["skip", "refuse", "allow"] = "refuse",
    ) -> None:
        self._format, self._forks, self._asked = format, forks, github or ci
        self._publisher: Publisher | None = None
        if name := "github" if github else ci and detected():
            from lelyc.review import hosts, publishing

            self._publisher = publishing.Publisher(hosts.named(name))

    def admit(self, console: Console) -> bool:
        if self._asked and not self._publisher:
            console.log("warning: this is not GitHub, Azure DevOps or GitLab, so --ci does nothing")
        if not (self._publisher and self._publisher.host.fork) or self._forks == "allow":
            return True
        why = "this pull request comes from a fork, so lely runs none of its code"
        if self._forks == "refuse":
            raise Refused(why)
        skipped = Result("plan", "done", f"Skipped: {why}.")
        console.log(f"Skipped: {why}.")
        if self._format == "json":
            console.data(codec.encode_result(skipped))
        self.publish(console, skipped)
        return False

    def expect(self, kind: Kind, target: str, config: Path | None) -> None:
        """Names the plan being made, so that a failure replaces the comment of the last one."""
        if self._publisher:
            self._publisher.expect(kind, target, config)

    def annotate(self, report: "Report") -> None:
        if self._publisher:
            self._publisher.annotate(report.diagnostics)

    def show_plan(self, console: Console, plan: Plan, *, saved: bool) -> None:
        if self._format == "json":
            console.data(codec.encode_plan(plan, as_json=True))
        elif self._format == "md":
            from lelyc.review import markdown

            console.write_text(STDOUT, markdown.plan_markdown(plan, saved=saved))
        else:
            super().show_plan(console, plan, saved=saved)

    def publish_plan(self, console: Console, plan: Plan, *, saved: bool) -> None:
        if self._publisher:
            self._publisher.plan(console, plan, saved=saved)

    def show(self, console: Console, result: Result) -> None:
        if self._format == "md":
            from lelyc.review import markdown

            console.write_text(STDOUT, markdown.result_markdown(result))
        else:
            super().show(console, result)

    def publish(self, console: Console, result: Result) -> None:
        if self._publisher:
            self._publisher.result(console, result)

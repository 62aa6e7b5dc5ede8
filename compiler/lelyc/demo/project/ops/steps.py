from dataclasses import dataclass

from lely.errors import LelyError
from lely.model import Output, Outputs, StepPlan
from lely.step import Context, Step

APPROVED = (13, 14, 15)


class ApprovedModel(Step):
    """Gives the model version to deploy, if it is an approved one."""

    @dataclass(frozen=True)
    class Options:
        #: The version that was asked for.
        version: int

    outputs = (Output("version"),)

    def plan(self, ctx: Context[Options]) -> StepPlan:
        if ctx.options.version not in APPROVED:
            raise LelyError(f"version {ctx.options.version} is not approved")
        return StepPlan(outputs={"version": ctx.options.version})

    def apply(self, ctx: Context[Options], plan: StepPlan) -> Outputs:
        return plan.outputs

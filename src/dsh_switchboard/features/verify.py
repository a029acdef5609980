"""The tool that checks a claim that a commit, a file or a text exists."""

from dsh_switchboard.core.errors import Refusal
from dsh_switchboard.core.receipts import Receipt
from dsh_switchboard.core.tools import EVERYONE, tool
from dsh_switchboard.services.checks import verification
from dsh_switchboard.services.checks.verification import Claim
from dsh_switchboard.services.hub import Call, Feature
from dsh_switchboard.services.workspaces.views import view_of


class Verified(Receipt):
    verified: bool
    type: str
    target: str
    cwd: str
    evidence: str
    path: str | None = None
    hit_count: int | None = None


@tool(EVERYONE, concurrent=True, argument_failure={"verified": False})
async def verify_claim(call: Call, args: Claim) -> Verified:
    """ "Is that commit, file or text really there?" """
    try:
        view = await view_of(call)
        # A team's member may look only in its copy, and any other session in its workspace.
        root = view.root or call.workspace
        verdict = await verification.run(call.cwd, args, root, view)
    except Refusal as refusal:
        refusal.details["verified"] = False
        raise
    receipt = Verified(
        verified=verdict.verified,
        type=args.type,
        target=args.wanted,
        cwd=verdict.cwd,
        evidence=verdict.evidence,
    )
    if verdict.path:
        receipt.path = verdict.path
        receipt.hit_count = verdict.hit_count
    if not verdict.verified:
        message = f"The claim is false: {verdict.evidence}."
        raise Refusal(
            "claim-false", message, note=verdict.evidence, **receipt.model_dump(by_alias=False)
        )
    return receipt


FEATURE = Feature("verify", tools=(verify_claim,))

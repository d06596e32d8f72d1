"""What a school will agree to. Only its own folder holds this, and no message can change it."""

from pydantic import Field

from ebbtrace.errors import InputError
from ebbtrace.federation.accounting import Budget
from ebbtrace.federation.terms import LEAST_SCHOOLS, Terms, default_quorum
from ebbtrace.storage.documents import Document, explaining


class Policy(Document):
    budget: Budget = Budget()
    """The privacy budget for one period, across all runs."""
    least_quorum: int | None = Field(default=None, ge=LEAST_SCHOOLS)
    """The smallest quorum that the school accepts. None means 80% of the members."""
    least_colluders: int = Field(default=1, ge=0)
    allow_no_noise: bool = False

    @classmethod
    def just_allowing(cls, terms: Terms) -> "Policy":
        """Give the policy that allows these terms, and no larger budget or fewer colluders."""
        return cls(
            budget=terms.budget or Budget(),
            least_quorum=None if terms.quorum == default_quorum(terms.schools) else terms.quorum,
            least_colluders=terms.colluders,
            allow_no_noise=terms.budget is None,
        )

    def options(self) -> list[str]:
        """Give the options of `school join` that state this policy."""
        return [
            *("--epsilon", str(self.budget.epsilon), "--delta", str(self.budget.delta)),
            *(("--least-quorum", str(self.least_quorum)) if self.least_quorum else ()),
            *("--least-colluders", str(self.least_colluders)),
            "--allow-no-noise" if self.allow_no_noise else "--require-noise",
        ]

    def changed(self, **settings: float | None) -> "Policy":
        """Give a copy of this policy, with each setting that is not None replaced."""
        fields = self.model_dump()
        for name, value in settings.items():
            if value is not None:
                (fields["budget"] if name in fields["budget"] else fields)[name] = value
        with explaining("This policy does not work"):
            return Policy.model_validate(fields)

    def check(self, terms: Terms, role: str = "school") -> None:
        """Refuse terms that are looser than this policy."""
        asked, own = terms.budget, self.budget
        if asked is None and not self.allow_no_noise:
            raise _looser(role, "no noise", "--allow-no-noise")
        if asked and asked.epsilon > own.epsilon:
            raise _looser(role, f"epsilon {asked.epsilon:g}", f"--epsilon {asked.epsilon:g}")
        if asked and asked.delta > own.delta:
            raise _looser(role, f"delta {asked.delta:g}", f"--delta {asked.delta:g}")
        if terms.devices and terms.schools == 1:
            return  # A lone gateway adds the whole noise itself, and relies on no other member.
        if terms.quorum < (self.least_quorum or default_quorum(terms.schools)):
            raise _looser(role, f"a quorum of {terms.quorum}", f"--least-quorum {terms.quorum}")
        if terms.colluders < self.least_colluders:
            raise _looser(
                role, f"{terms.colluders} colluders", f"--least-colluders {terms.colluders}"
            )


def _looser(role: str, asked: str, option: str) -> InputError:
    return InputError(
        f"The invitation asks for {asked}, which this {role}'s policy does not allow. "
        f"Ask for another invitation or, to agree, run `ebbtrace {role} join` with {option}."
    )

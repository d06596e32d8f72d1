"""The command that tells a district what joining is worth, before it enrols."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import ebbtrace
from ebbtrace.choices import DEFAULT_DISTRICTS, DEFAULT_EPSILON
from ebbtrace.cli import options as arg
from ebbtrace.cli.display import show_json

if TYPE_CHECKING:
    from ebbtrace_simulations.federation.estimation import Benefit, Estimate

app = typer.Typer()


@app.command(epilog="Example: ebbtrace estimate curriculum.csv --schools 3 --learners 360")
def estimate(
    curriculum: Annotated[Path, Argument(help="The schools' merged curriculum.")],
    learners: Annotated[int, Option(min=1, help="Who take the course, at all schools together.")],
    schools: Annotated[
        int | None, Option(help="How many would join. [default: those in the curriculum]")
    ] = None,
    answers: Annotated[
        int | None,
        Option(min=1, help="From each learner in the whole course. [default: one a question]"),
    ] = None,
    own_order: Annotated[
        bool, Option("--own-order", help="Each learner takes the topics in an order of their own.")
    ] = False,
    epsilon: Annotated[float, Option(help="The privacy budget.")] = DEFAULT_EPSILON,
    districts: Annotated[int, Option(min=1, help="How many to generate.")] = DEFAULT_DISTRICTS,
    seed: arg.Seed = 0,
    engine: arg.Engine = None,
    as_json: arg.Json = False,
) -> None:
    """Say what a district can expect from joining, without any log."""
    found = ebbtrace.estimate(
        curriculum,
        learners=learners,
        schools=schools,
        answers=answers,
        own_order=own_order,
        epsilon=epsilon,
        districts=districts,
        seed=seed,
    )
    if as_json:
        show_json(found.summary())
    else:
        _show(found)


def _show(found: "Estimate") -> None:
    setting = found.setting
    print(
        "{schools:,} schools, {learners:,} learners and {answers_a_learner:,} answers each. "
        "{shared_questions:.0%} of a school's questions are shared.\n".format_map(setting)
    )
    _show_benefit("A class that has only its own answers so far", found.for_a_class)
    _show_benefit("A school that has last year's answers to the same questions", found.for_a_school)
    if setting["shared_questions"] < 0.5:
        print("Most of a gain comes from shared questions: those on rows without a school.")
    if setting["learners_simulated"] < setting["learners"]:
        print("Only {learners_simulated:,} learners were simulated.".format_map(setting))
    count = len(found.districts)
    print(
        f"This is from {count} generated district{'s' * (count > 1)} of your shape, at epsilon "
        f"{setting['epsilon']:g}, a fifth into the course.\n"
        "AUC is how often a right answer was thought likelier than a wrong one. A coin has 0.5."
    )


def _show_benefit(who: str, benefit: "Benefit") -> None:
    gain = "{0.mean:+.3f}, and from {0.low:+.3f} to {0.high:+.3f}".format
    print(
        f"{who} can expect {benefit.expect} from joining.\n"
        f"  Gain in AUC, from {benefit.auc_alone:.2f} alone: {gain(benefit.auc_gain)}\n"
        f"  Gain in log loss:             {gain(benefit.log_loss_gain)}\n"
    )

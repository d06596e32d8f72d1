"""Which schools are at fault, as far as that can be known, and which of them to leave out.

A fault that costs no budget keeps a school out of one attempt. One that loses a sum after updates
have left keeps it out until the coordinator next starts.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping

from ebbtrace.progress import logger

_MOST_NAMED = 12


class Faults:
    def __init__(self) -> None:
        self.excluded: set[str] = set()
        self.is_baffled = False
        """Whether sums are still spoiled after leaving out suspects has told all that it can."""
        self._found: dict[str, str] = {}
        self._accusers: dict[str, set[str]] = defaultdict(set)
        self._accused: dict[str, set[str]] = defaultdict(set)
        self._turns_out: Counter[str] = Counter()
        self._suspects: set[str] = set()
        """One of these has spoiled a sum in a way that the masks hide."""

    @property
    def notes(self) -> dict[str, str]:
        """Say what is known against each school, in words that follow its name."""
        notes = {name: note for name in list(self._accusers) if (note := self._dispute(name))}
        for name in self._suspects:
            notes[name] = f"is among {len(self._suspects)} schools of which one spoiled a sum"
        notes |= self._found
        for name in self.excluded:
            notes[name] += ", and is left out until the coordinator next starts"
        return dict(sorted(notes.items()))

    @property
    def knowledge(self) -> tuple[int, int]:
        """This changes when a failed attempt has shown what to try next."""
        return len(self.excluded), len(self._suspects)

    def blame(self, name: str, fault: str) -> None:
        if self._found.get(name) != fault:
            logger.warning("%s %s.", name, fault)
        self._found[name] = fault

    def shut_out(self, blamed: Iterable[str]) -> None:
        self.excluded.update(blamed)
        if self._suspects & self.excluded:
            self._suspects = set()

    def settle(self, complaints: Mapping[str, set[str]]) -> set[str]:
        """Keep schools of which none complains of another's shares. Each names whom it accuses.

        Nobody else can open the shares, so a complaint shows only that one of the two is at fault.
        Whoever is at odds with the most goes first, and two that cannot be told apart take turns.
        """
        kept, before = set(complaints), self.notes
        disputes = {(name, other) for name in complaints for other in complaints[name]}
        for accuser, dealer in disputes:
            self._accused[accuser].add(dealer)
            self._accusers[dealer].add(accuser)
            self._accusers.setdefault(accuser, set())
        while disputes := {pair for pair in disputes if kept.issuperset(pair)}:
            counts = Counter(name for pair in disputes for name in pair)
            worst = max(
                sorted(counts),
                key=lambda name: (
                    len(self._rivals(name)),
                    counts[name],
                    -self._turns_out[name],
                    len(self._accusers[name]),
                ),
            )
            kept.remove(worst)
            self._turns_out[worst] += 1
        for name, note in sorted(self.notes.items() - before.items()):
            logger.warning("%s %s.", name, note)
        return kept

    def to_ask(self, online: Collection[str], quorum: int) -> set[str]:
        """Leave out half of any suspects, or as many as can be spared, to see if it was they."""
        asked = set(online) - self.excluded
        suspects = sorted(self._suspects & asked)
        return asked - set(suspects[: min(len(suspects) // 2, max(len(asked) - quorum, 0))])

    def spoiled_by_one_of(self, summed: set[str]) -> None:
        """Note a sum whose masks did not cancel, though every school's answers passed."""
        left = self._suspects & summed if self._suspects else summed
        if len(left) == 1:
            self.blame(min(left), "seems to spoil the sums that it is in")
            self.shut_out(left)
        else:
            self.is_baffled = not left or left == self._suspects
            self._suspects = left

    def sound_sum_of(self, summed: Collection[str]) -> None:
        self._suspects.difference_update(summed)

    def _rivals(self, name: str) -> set[str]:
        return self._accusers[name] | self._accused[name]

    def _dispute(self, name: str) -> str | None:
        """Describe a school's disputes, unless each rival is at odds with more, and so to blame."""
        rivals = self._rivals(name)
        if all(len(self._rivals(other)) > len(rivals) for other in rivals):
            return None
        parts = []
        if accusers := self._accusers[name]:
            parts.append(f"sent shares that {listed(accusers)} found bad")
        if accused := self._accused[name]:
            parts.append(f"complained of the shares from {listed(accused)}")
        doubt = "either may be" if len(rivals) == 1 else "it is most likely the one"
        return f"{' and '.join(parts)}: {doubt} at fault"


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    more = f" and {len(ordered) - _MOST_NAMED} more" if len(ordered) > _MOST_NAMED else ""
    return ", ".join(ordered[:_MOST_NAMED]) + more or "none"

"""What the marks say of each group: who is behind, who missed work, and what most failed."""

from collections import defaultdict
from functools import cached_property

from ebbtrace.logs.log import Log
from ebbtrace_client.mastery.groups import SchoolClass, classes_of
from ebbtrace_client.report.behind import Behind, compare, most_listed
from ebbtrace_client.report.chooser import Group
from ebbtrace_client.report.marks import Marks
from ebbtrace_client.report.missed import Missed, missed


class Findings:
    """Results are keyed by name, and hold codes of `log`."""

    def __init__(self, log: Log, groups: list[Group]) -> None:
        self.log, marks = log, Marks.of(log)
        wanted = {each for group in groups for each in group.classes}
        self._members = {each: own for each, own in classes_of(log).items() if each in wanted}
        self._marks = {each: marks.of_learners(own) for each, own in self._members.items()}
        self._compared = {
            each: compare(self._marks[each], own) for each, own in self._members.items()
        }

    def listed(self, group: Group) -> dict[str, Behind]:
        """Give the help list, worst first."""
        classes = self._classes(group)
        fitting = [
            found
            for each in classes
            for found in self._compared[each].behind[: most_listed(len(self._members[each]))]
        ]
        # Classes may overlap, so a learner may come twice, and the fifths may add up to more.
        worst: dict[str, Behind] = {}
        for found in sorted(fitting, key=lambda found: -found.shortfall):
            worst.setdefault(self.log.learners[found.learner], found)
        size = len({learner for each in classes for learner in self._members[each]})
        return dict(list(worst.items())[: most_listed(size)])

    def behind(self, group: Group) -> set[str]:
        """Give all who are behind, whether or not the list has room for them."""
        compared = (self._compared[each] for each in self._classes(group))
        return {self.log.learners[found.learner] for each in compared for found in each.behind}

    def alone(self, group: Group) -> set[str]:
        compared = (self._compared[each] for each in self._classes(group))
        return {self.log.learners[learner] for each in compared for learner in each.alone}

    def failed(self, group: Group) -> dict[str, list[str]]:
        """Name, for each concept, the classes in which most failed it."""
        found = defaultdict[str, list[str]](list)
        for each in self._classes(group):
            for concept in self._compared[each].failed:
                found[self.log.concepts[concept]].append(group.classes[each])
        return found

    def missed(self, group: Group) -> dict[str, list[Missed]]:
        found = defaultdict[str, list[Missed]](list)
        for each in self._classes(group):
            for learner, gaps in self._missed[each].items():
                own = found[self.log.learners[learner]]
                own += [gap for gap in gaps if gap not in own]
        return found

    @cached_property
    def _missed(self) -> dict[SchoolClass, dict[int, list[Missed]]]:
        return {each: missed(self._marks[each], own) for each, own in self._members.items()}

    def _classes(self, group: Group) -> list[SchoolClass]:
        """Last week's log may lack a class of this week's."""
        return [each for each in group.classes if each in self._members]

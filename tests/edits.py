"""Edits that a contributor might make to the model's definition."""

import ast
import inspect
import sys

from ebbtrace.model import correction, dynamics, parameters, step

NEW_BLOCK = parameters, '    "passing_share":', '    "new": _shared(0.5),\n    "passing_share":'
NEW_TABLE = [
    (dynamics, "    form_delay: ByModel\n", "    form_delay: ByModel\n    new: ByModel\n"),
    (dynamics, '"knack_gain": rate(', '"new": rate("new"), "knack_gain": rate('),
]
ITEM_DIFFICULTY = '"item_difficulty": pad(parameters["item_difficulty"], (1, 0))'
ITEM_TRAITS = 'return pad(parameters["item_traits"], (0, 0, 1, 0))'

# Each edit, and the kernels that still run after it.
EDITS = {
    "an unread block": ([NEW_BLOCK], {"step", "correction"}),
    "a block by concept that was shared": (
        [
            (parameters, '"cross_transfer": Block("shared"', '"cross_transfer": Block("concept"'),
        ],
        {"step", "correction"},
    ),
    "an unread rate among the others": ([NEW_BLOCK, *NEW_TABLE], {"correction"}),
    "a rate that the step reads": (
        [NEW_BLOCK, *NEW_TABLE, (step, "+ form_gain *", "+ tables.new[model] * form_gain *")],
        {"correction"},
    ),
    "a field of the state": (
        [
            (step, "    answers: ByLearner\n", "    answers: ByLearner\n    tired: ByLearner\n"),
            (step, "answers=zero", "answers=zero, tired=zero"),
            (step, "answers=count,", "answers=count, tired=state.tired + 0.1,"),
            (step, "+ state.aptitude + state.form", "+ state.aptitude + state.form - state.tired"),
        ],
        {"correction"},
    ),
    "a field of the network": (
        [
            (correction, "    output: ByModel\n", "    new: ByModel\n    output: ByModel\n"),
            (correction, "traits=weights @", 'new=parameters["slope"][None], traits=weights @'),
        ],
        {"step"},
    ),
    "a wider network": ([(parameters, "TRAITS = 16, 8", "TRAITS = 24, 8")], {"step"}),
    "a formula of the tables": (
        [(dynamics, "return 2 * torch.sigmoid", "return 2.02 * torch.sigmoid")],
        {"step", "correction"},
    ),
    "a formula of the step": ([(step, "(level - 0.5)", "(level - 0.49)")], {"correction"}),
    "a formula of the correction": ([(correction, "room = 4 *", "room = 3.9 *")], {"step"}),
    "a block that feeds the items' difficulties": (
        [NEW_BLOCK, (dynamics, ITEM_DIFFICULTY, f'{ITEM_DIFFICULTY} * parameters["new"]')],
        {"step", "correction"},
    ),
    "a block that feeds the items' traits": (
        [NEW_BLOCK, (correction, ITEM_TRAITS, f'{ITEM_TRAITS} * parameters["new"]')],
        {"step", "correction"},
    ),
}


def edit(monkeypatch, *changes):
    """Edit the model's definition for one test. A change is a module, old text and new text.

    Each changed statement is run again, and so is each assignment, which may rest on one.
    """
    for module in dict.fromkeys(change[0] for change in changes):
        source, before = inspect.getsource(module), dict(vars(module))
        unedited = set(map(ast.dump, ast.parse(source).body))
        for _, old, new in (change for change in changes if change[0] is module):
            assert source.count(old) == 1, old
            source = source.replace(old, new)
        tree = ast.parse(source)
        tree.body = [
            s for s in tree.body if isinstance(s, ast.Assign) or ast.dump(s) not in unedited
        ]
        # This has the module's own names restored afterwards.
        for name, value in before.items():
            monkeypatch.setitem(vars(module), name, value)
        exec(compile(tree, module.__file__, "exec"), vars(module))
        # Others imported those names. The kernels keep theirs, which they have been compiled with.
        for other in [m for name, m in sys.modules.items() if name.startswith("ebbtrace.")]:
            for name, old in before.items():
                is_constant = other.__name__.startswith("ebbtrace.engine.cpu") and name.isupper()
                if name in vars(other) and vars(other)[name] is old and not is_constant:
                    monkeypatch.setitem(vars(other), name, vars(module)[name])

"""`ebbtrace server run`: open the port, start or resume a run, and hand out its model."""

import threading
from functools import partial

from ebbtrace.engine.threads import keeping_cores
from ebbtrace.errors import InputError, RunError
from ebbtrace.federation.invitation import Invitation, where_to_listen
from ebbtrace.federation.roster import Roster
from ebbtrace.federation.terms import PLANNED
from ebbtrace.flower.superlink import SuperLink
from ebbtrace.model.file import last_copy, load_model, save_model
from ebbtrace.model.model import Model
from ebbtrace.progress import logger
from ebbtrace.storage.locks import exclusive
from ebbtrace_server.admin import history
from ebbtrace_server.admin.folder import FederationFolder
from ebbtrace_server.network.closing import Closing
from ebbtrace_server.network.front_door import listening
from ebbtrace_server.network.gateways import Gateways
from ebbtrace_server.network.rounds import Enrolment, Patience, Rounds
from ebbtrace_server.training.app import server_app
from ebbtrace_server.training.coordinator import Coordinator
from ebbtrace_server.training.ledgers import OvertakenError
from ebbtrace_server.training.run_record import WAITING, Run, State, read_run
from ebbtrace_server.training.start import may_follow

_ENROLMENT_SECONDS = 1


class Service:
    def __init__(
        self,
        folder: FederationFolder,
        new: bool,
        afresh: bool,
        seed: int,
        patience: Patience,
        closing: Closing,
    ) -> None:
        self._folder, invitation = folder, folder.invitation()
        name = history.new_run_id(folder)
        begin = partial(Coordinator, folder.curriculum(), invitation.terms, name, seed)
        self._round_seconds: list[float] = []
        self._finished, self._note = False, ""
        self._delivered: set[str] = set()
        self._delivery_ended = self._is_lost = False
        secrets = folder.device_secrets()
        self._gateways = Gateways(invitation, secrets, closing, patience.reply) if secrets else None
        earlier = read_run(folder.run_file)
        if (outdated := earlier and history.out_of_date(folder, earlier)) and not new:
            raise InputError(outdated)
        if earlier and earlier.terms != invitation.terms and earlier.round_seconds and not new:
            raise InputError("The terms have changed since the last run. Add --new.")
        if (
            earlier
            and earlier.terms == invitation.terms
            and not outdated
            and _goes_on(earlier, new)
        ):
            if afresh:
                logger.warning("The last run goes on, so --afresh does nothing.")
            self._coordinator = begin()
            self._coordinator.progress = earlier.progress()
            self._round_seconds = list(earlier.round_seconds)
            self._finished = earlier.state == "finished"
            self._note = "" if earlier.is_lost else earlier.note
            self._delivered, self._delivery_ended = set(earlier.delivered), earlier.delivery_ended
            if self._gateways:
                self._gateways.opening = earlier.opening
            earlier = None
        else:
            self._coordinator = begin(None if afresh else _last_model(folder, invitation))
        # The earlier run stays on disk until this one has asked the schools to spend something.
        # Devices spend from the moment that a round opens.
        is_kept = earlier and earlier.round_seconds and not invitation.gateways
        self._superseded = earlier if is_kept else None
        tally = history.read_tally(folder)
        self._spent_before = tally.spent if tally.run == self._coordinator.progress.run else 0.0
        """What this run is known to have spent, though its checkpoint may show less."""
        if tally.run == (now := self._coordinator.progress).run and tally.releases > now.releases:
            self._coordinator.progress = now._replace(releases=tally.releases)
        self._link = SuperLink()
        self._enrolment = Enrolment(Roster(keys={}), {})
        self._rounds = Rounds(lambda: self._enrolment, self._record, patience, self._gateways)

    def run(self, host: str, port: int) -> None:
        settings, path, stop = self._folder.settings(), self._folder.path, threading.Event()
        self._folder.check_certificate()
        self._admit()
        threading.Thread(target=self._follow_enrolment, args=[stop], daemon=True).start()
        with listening(
            self._link.app, host, port, path / settings.certificate, path / settings.key
        ):
            logger.info("Listening on %s:%d for run %s.", host, port, self._coordinator.plan.run)
            try:
                self._train()
                self._deliver()
            except RunError as error:
                if isinstance(error, OvertakenError):
                    self._is_lost, self._spent_before = True, max(self._spent_before, error.spent)
                self._record("failed", str(error))
                is_spent = self._is_lost and not self._finished
                self._rounds.announce_failure(self._link, self._coordinator, is_spent)
                raise
            finally:
                stop.set()
                self._link.app.close()

    def _train(self) -> None:
        if self._finished:
            logger.info("This run has finished: only sending its model. Then --new starts another.")
            return
        coordinator = self._coordinator
        if coordinator.terms.devices:
            self._record("waiting", "")
        self._link.serve(server_app(coordinator, self._rounds.collect, self._after_round))
        done, planned = coordinator.plan.rounds_done, coordinator.terms.all_rounds
        if done == 0:
            raise RunError(
                "Too little privacy budget is left for a run. In a new term, "
                f"{coordinator.terms.renewing}, and the coordinator runs with --new."
            )
        if done < planned:
            raise self._cut_short(f"The privacy budget ran out after round {done} of {planned}")
        model = coordinator.shared_model
        save_model(model, self._folder.path / "runs" / f"{model.run}.ebb")
        save_model(model, self._folder.model_file)
        self._finished, self._note = True, ""
        self._record("finished", self._note)

    def _cut_short(self, news: str) -> RunError:
        """Say what can be done with an unfinished run. Its model never becomes the shared one."""
        coordinator, terms = self._coordinator, self._coordinator.terms
        if coordinator.has_budget:
            return RunError(
                f"{news} at too many {terms.members_word}. The shared model stays as it is. Run "
                f"again to resume when more of them have budget: in a new term, {terms.renewing}."
            )
        path = self._folder.path / "runs" / f"{coordinator.plan.run}-unfinished.ebb"
        save_model(coordinator.model, path)
        self._is_lost = True
        return RunError(
            f"{news}. The shared model stays as it is, and the unfinished one is {path}. In a new "
            f"term, {terms.renewing}, and the coordinator runs with --new."
        )

    def _deliver(self) -> None:
        for name in self._rounds.deliver(self._link, self._coordinator, frozenset(self._delivered)):
            self._delivered.add(name)
            self._record("finished", self._note)
        self._delivery_ended = True
        self._record("finished", self._note)
        if missed := sorted(self._enrolment.roster.keys.keys() - self._delivered):
            logger.warning(
                "There is no receipt for the model from %s. Run again, without --new, to send it.",
                ", ".join(missed),
            )

    def _after_round(self) -> None:
        self._round_seconds.append(self._rounds.seconds)
        self._record("training", "")
        done, planned = len(self._round_seconds), self._coordinator.terms.all_rounds
        logger.info("Round %d of %d took %.1f s.", done, planned, self._rounds.seconds)

    def _record(self, state: State, note: str) -> None:
        nodes = set(self._link.get_node_ids())
        online = [name for node, name in self._enrolment.names.items() if node in nodes]
        now, faults = self._coordinator.progress, self._rounds.faults.notes
        if self._superseded and not now.releases:
            next_run = f"failed: {note}" if note else WAITING
            news = {"online": online, "faults": faults, "next_run": next_run}
            self._superseded.model_copy(update=news).write(self._folder.run_file)
            return
        if not self._finished:
            spent = max(now.spent, self._spent_before)
            releases = now.releases if self._gateways else 0
            history.write_tally(
                self._folder, history.Tally(run=now.run, spent=spent, releases=releases)
            )
        Run(
            terms=self._coordinator.terms,
            state="finished" if self._finished else state,
            note=note,
            online=online,
            round_seconds=self._round_seconds,
            delivered=sorted(self._delivered),
            delivery_ended=self._delivery_ended,
            faults=faults,
            is_lost=self._is_lost,
            opening=self._gateways.opening if self._gateways else None,
            **Run.fields_of(now, self._coordinator.layout),
        ).write(self._folder.run_file)

    def _admit(self) -> None:
        keys = self._folder.settings().enrolled
        nodes = self._link.admit(key.encode() for key in keys.values())
        names = {nodes[key.encode()]: name for name, key in keys.items()}
        self._enrolment = Enrolment(Roster(keys=keys), names)

    def _follow_enrolment(self, stop: threading.Event) -> None:
        while not stop.wait(_ENROLMENT_SECONDS):
            try:
                self._admit()
            except (InputError, OSError) as error:
                logger.warning("%s", error)


def _goes_on(earlier: Run, new: bool) -> bool:
    """Say whether to resume `earlier`. Even --new never discards a run that can be finished."""
    if earlier.is_lost and new:
        return False
    if earlier.state == "finished":
        return not (new and earlier.delivery_ended)
    if earlier.terms.devices:
        return True  # They may have paid for its first round already.
    return bool(earlier.round_seconds) or (earlier.releases > 0 and earlier.spent < PLANNED / 2)


def _last_model(folder: FederationFolder, invitation: Invitation) -> Model | None:
    """Give the shared model that a new run starts from, and say what it starts from."""
    if not (folder.model_file.exists() or last_copy(folder.model_file)):
        logger.info("There is no earlier shared model, so this run starts from nothing.")
        return None
    try:
        last = load_model(folder.model_file)
    except InputError as error:
        raise InputError(f"{error} Or add --afresh, to start from nothing.") from error
    concepts = invitation.curriculum.concepts
    known = len(set(concepts) & set(last.curriculum.concepts))
    if last.privacy.kind == "no-data":
        logger.info("The last shared model holds no data, so this run starts from the curriculum.")
    elif not may_follow(last, invitation.terms):
        logger.info("The last shared model is less private, so this run starts from nothing.")
    elif not known:
        logger.info("The last shared model has other concepts, so this run starts from nothing.")
    else:
        logger.info(
            "This run starts from the last shared model, which knows %d of its %d concepts.",
            *(known, len(concepts)),
        )
        return last
    return None


@keeping_cores()
def run(
    folder: FederationFolder,
    listen: str | None,
    new: bool,
    afresh: bool,
    seed: int,
    patience: Patience,
    closing: Closing,
) -> None:
    invitation = folder.invitation()
    host, port = where_to_listen(invitation.address, listen)
    with exclusive(folder.path):
        Service(folder, new, afresh, seed, patience, closing).run(host, port)

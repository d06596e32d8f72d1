"""`ebbtrace server recover`: remake what a federation's folder has lost. The terms stay."""

from pathlib import Path

from ebbtrace.errors import InputError, command_line
from ebbtrace.federation import certificates
from ebbtrace.federation.invitation import Invitation, split_address
from ebbtrace.model.file import last_copy, load_model
from ebbtrace.storage.locks import exclusive
from ebbtrace.storage.outputs import OWNER_ONLY, write_bytes
from ebbtrace_server.admin.folder import Federation, FederationFolder


def damage(folder: FederationFolder) -> list[str]:
    """Name each lost file that only a run would otherwise meet, with its remedy."""
    found = []
    try:
        folder.check_certificate()
    except (InputError, OSError) as error:
        found.append(str(error))
    try:
        if folder.course_file.exists():
            folder.curriculum()
    except (InputError, OSError) as error:
        found.append(str(error))
    try:
        folder.device_secrets()
    except (InputError, OSError) as error:
        found.append(str(error))
    try:
        if folder.model_file.exists() or last_copy(folder.model_file):
            load_model(folder.model_file)
    except (InputError, OSError) as error:
        found.append(str(error))
    return found


def recover(folder: FederationFolder, own: tuple[Path, Path] | None) -> list[str]:
    """Mend the folder, and say what was done and is left. `own` is a certificate and its key."""
    if not folder.exists():
        folder.settings()
    with exclusive(folder.path), folder.editing():
        invitation, earlier = folder.issued_invitation(), folder.whole_settings()
        settings, notes = earlier or Federation(), []
        if own:
            files = {"certificate": own[0].absolute(), "key": own[1].absolute()}
            settings = settings.model_copy(update=files)
        if _fault(folder, settings, invitation):
            notes.append(_mend_certificate(folder, settings, invitation))
        elif own:
            notes.append(f"The certificate is now {own[0]}. The schools need do nothing.")
        if not earlier:
            enrol = command_line("server", "enrol", folder.path, "REQUESTS")
            notes.append(
                f"{folder.settings_file} is made anew, with nobody enrolled. Run `{enrol}` on the "
                "request.json of each school but those that were revoked. With the same keys the "
                "roster is the same, and the schools need do nothing."
            )
        if not notes:
            whole = "Its settings, invitation and certificate are whole: there is nothing to do."
            raise InputError(" ".join(damage(folder)) or f"{folder.path}: {whole}")
        settings.write(folder.settings_file)
    return notes


def _fault(folder: FederationFolder, settings: Federation, invitation: Invitation) -> str | None:
    host = split_address(invitation.address)[0]
    return folder.certificate_fault(settings, host, invitation.authority)


def _mend_certificate(
    folder: FederationFolder, settings: Federation, invitation: Invitation
) -> str:
    if settings.has_own_certificate or not certificates.is_issued_here(invitation.authority):
        raise InputError(f"{_fault(folder, settings, invitation)} {folder.own_remedy()}")
    certificate = folder.path / settings.certificate
    # The invitation holds a copy, which is enough if the key is whole.
    write_bytes(certificate, invitation.authority.encode())
    if not _fault(folder, settings, invitation):
        return f"{certificate} is restored from the invitation. The schools need do nothing."
    authority, key = certificates.issue(split_address(invitation.address)[0])
    invitation = invitation.model_copy(update={"authority": authority})
    write_bytes(folder.path / settings.key, key, OWNER_ONLY)
    write_bytes(certificate, authority.encode())
    invitation.write(folder.invitation_file)
    join = command_line("school", "join", "SCHOOL", "INVITATION", "--name", "NAME", "--force")
    return (
        f"There is a new key and certificate. Send {folder.invitation_file}, whose fingerprint is "
        f"now {invitation.summary()['invitation_fingerprint']}, to every school. Each runs "
        f"`{join}`, and keeps its key, ledger and pins. An unfinished run then resumes."
    )

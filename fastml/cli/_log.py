"""``fastml log``."""

import getpass
from argparse import Namespace
from collections import Counter
from contextlib import closing

from fastml._runtime.text_table import counted, format_table, printable
from fastml.auditing import Log, TagChange, Verdict, convert_verdicts
from fastml.auditing.entries import ACTIONS, Entry, Snapshot, now
from fastml.auditing.history import label_names_in
from fastml.auditing.stores import read_entries
from fastml.auditing.vocabulary import Vocabulary, last_tag_change
from fastml.cli._output import show


def run(arguments: Namespace) -> None:
    changes = [
        TagChange(action, *tags, reviewer=getpass.getuser(), time=now())
        for action in ACTIONS
        for tags in getattr(arguments, f"{action}_tag")
    ]
    is_changing = changes or arguments.undo_tag_change or arguments.invite or arguments.revoke
    if is_changing or not arguments.output:
        with closing(Log(arguments.log, create=bool(arguments.invite or arguments.add_tag))) as log:
            if arguments.undo_tag_change:
                log.undo([last_tag_change(read_entries(log.all_entries()))], getpass.getuser())
            log.append(_checked(changes, read_entries(log.all_entries())))
            _change_links(arguments, log)
            if not arguments.invite:
                _show_log(log)
    if arguments.output:
        n_entries = convert_verdicts(arguments.log, arguments.output)
        show(f"Wrote {n_entries:,} entries to {arguments.output}.")


def _checked(changes: list[TagChange], entries: list[Entry]) -> list[TagChange]:
    """Against the table as a review last saw it. If none has, any tag may be in it."""
    snapshots = [entry for entry in entries if isinstance(entry, Snapshot)]
    if snapshots:
        written = label_names_in(snapshots[-1])
    else:
        written = [change.tag for change in changes if change.action != "add"]
        written += [change.to for change in changes if change.action == "merge"]
    checked: list[TagChange] = []
    for change in changes:
        vocabulary = Vocabulary([*entries, *checked])
        names = vocabulary.names_now([*written, *vocabulary.added_at])
        checked.append(vocabulary.checked(change, names if snapshots else [*names, ""]))
    return checked


def _change_links(arguments: Namespace, log: Log) -> None:
    if arguments.revoke:
        log.revoke(arguments.revoke)
    if arguments.invite:
        token = log.invite(arguments.invite)
        show(f"Their link is the review's address with /{token}/ after it. It is not shown again.")


def _show_log(log: Log) -> None:
    entries = [entry for entry in log.all_entries() if not entry.undone_at]
    verdicts = [entry for entry in entries if isinstance(entry, Verdict) and entry.checked]
    counts = Counter(verdict.reviewer for verdict in verdicts)
    latest = {verdict.reviewer: verdict.time for verdict in verdicts}
    linked = log.reviewers()
    rows = [
        [name or "(no name)", "yes" if name in linked else "no", latest.get(name, ""), counts[name]]
        for name in dict.fromkeys([*counts, *linked])
    ]
    show(f"{log.path} holds {counted(len(verdicts), 'verdict')}.")
    if rows:
        show(format_table(["reviewer", "link", "last verdict", "verdicts"], rows, 3))
    for change in (entry for entry in entries if isinstance(entry, TagChange)):
        show(printable(f"{change.time} {change.reviewer}: {change}"))

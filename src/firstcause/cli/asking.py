"""An answer's questions in the terminal. `--ask` puts them, and keeps what the user says."""

from collections.abc import Callable, Sequence
from pathlib import Path

import tomli_w

from firstcause.cli.terminal import console, remark, say
from firstcause.core.errors import InputError
from firstcause.core.text import printable
from firstcause.discovery.questions import Interview, Question
from firstcause.discovery.statements import Statements, read_statements

_REPLIES = {"y": True, "yes": True, "n": False, "no": False}
_UNKNOWN = ("", "?", "d", "don't know", "dont know")


def ask_questions(
    stated: Statements, answer: Callable[[Statements], tuple[str, Sequence[Question]]]
) -> Statements:
    """`stated` with the user's replies added. The dialogue goes to standard error.

    Args:
        stated: What the options state already.
        answer: Gives the summary and the questions, best first, that follow from statements.
    """
    known, interview = stated, Interview()
    summary, questions = answer(known)
    _say(f"So far: {summary}")
    while question := interview.next(questions):
        typed = _prompt(f"{question.question} [y]es, [n]o, [d]on't know, [q]uit:")
        if typed is None or (typed := typed.casefold()) in ("q", "quit"):
            break
        if typed not in (*_REPLIES, *_UNKNOWN):
            _say("Type y, n, d or q.")
        elif added := interview.record(question, _REPLIES.get(typed)):
            known = read_statements([known, added])
            summary, questions = answer(known)
            _say(f"Now: {summary}")
    else:
        _say("No question is left that would settle more.")
    if known != stated:
        _offer_file(known)
    return known


def print_question(question: Question) -> None:
    say(question.question, "bold")
    # An option is never wrapped, so that it can be pasted.
    console().print(f"  If yes, rerun with {printable(question.yes)}", soft_wrap=True)
    if question.no:
        console().print(f"  If no, rerun with {printable(question.no)}", soft_wrap=True)
    else:
        say("Name any exception with --after instead.", indent=2)


def check_askable(files: Sequence[str]) -> None:
    if "-" in files:
        raise InputError("--ask reads your replies from standard input. Give the table as a file.")


def _offer_file(known: Statements) -> None:
    while name := _prompt("To keep these facts, name a new TOML file (Enter to skip):"):
        try:
            with Path(name).expanduser().open("xb") as file:
                tomli_w.dump(known.to_dict(), file)
        except OSError as error:
            remark("error", f"Cannot write {name}: {error.strerror}. Choose another name.")
        else:
            remark("note", f"Wrote {name}. Next time, pass it to --knowledge.")
            return


def _prompt(text: str) -> str | None:
    """The line typed, or None at the end of input."""
    _say(text, end=" ")
    try:
        return input().strip()
    except EOFError:
        _say("")
        return None


def _say(text: str, end: str = "\n") -> None:
    console(stderr=True).print(printable(text), end=end, soft_wrap=True)

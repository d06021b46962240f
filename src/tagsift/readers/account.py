"""The record of what one reading understood, assumed and set aside."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import SupportsInt

from tagsift.errors import counted, listed

_TOPICS = ("format", "encoding", "heading", "layout", "asset", "time", "dates")


@dataclass
class Account:
    """Counts add up over files, so a year of daily exports gives each note once.

    Attributes:
        found: For each topic (format, layout, time), how it was understood.
        rejected: For each signal, how many readings became missing for each reason.
    """

    found: defaultdict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    rejected: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _notes: dict[tuple[str, str], int | dict[str, None]] = field(default_factory=dict)

    def understood(self, topic: str, finding: str) -> None:
        if finding not in self.found[topic]:
            self.found[topic].append(finding)

    def note(self, sentence: str) -> None:
        self._notes["", sentence] = 0

    def count(self, count: SupportsInt, noun: str, rest: str) -> None:
        """`3 rows` + rest, unless there are none."""
        before = self._notes.get((noun, rest), 0)
        if int(count) and isinstance(before, int):
            self._notes[noun, rest] = before + int(count)

    def name(self, name: str, noun: str, rest: str) -> None:
        """`2 columns` + rest + `: 'a', 'b'.`"""
        names = self._notes.setdefault((noun, rest), {})
        if isinstance(names, dict):
            names[name] = None

    def absorb(self, later: "Account") -> None:
        """Add the notes and rejections of a task that kept its own account."""
        for (noun, rest), entry in later._notes.items():
            if isinstance(entry, dict):
                for name in entry:
                    self.name(name, noun, rest)
            elif noun:
                self.count(entry, noun, rest)
            else:
                self.note(rest)
        for name, counts in later.rejected.items():
            self.rejected[name].update(counts)

    def findings(self) -> dict[str, str]:
        topics = [topic for topic in _TOPICS if topic in self.found]
        return {
            topic: "; ".join(self.found[topic][:3] + ["others"] * (len(self.found[topic]) > 3))
            for topic in topics
        }

    def notes(self) -> tuple[str, ...]:
        sentences = [
            f"{counted(len(entry), noun)} {rest}: {listed(entry)}."
            if isinstance(entry, dict)
            else f"{counted(entry, noun)} {rest}"
            if noun
            else rest
            for (noun, rest), entry in self._notes.items()
        ]
        reasons: Counter[str] = Counter()
        for counts in self.rejected.values():
            reasons.update(counts)
        if reasons:
            common = ", ".join(f"{reason[:40]!r} ({count:,})" for reason, count in reasons.most_common(5))
            sentences.append(
                f"{counted(reasons.total(), 'reading')} of {counted(len(self.rejected), 'signal')} "
                f"taken as missing: {common}{' and others' * (len(reasons) > 5)}."
            )
        return tuple(sentences)

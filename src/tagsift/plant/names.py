"""Signal names as users write them: with or without the unit, in any case and spacing."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

_SYMBOL = (
    r"[°º]\s?[cfk]?|deg(rees?)?\.?\s?[cfk]?|cel[cs]ius|fahrenheit|kelvin|%\s?\w*|‰|percent|pct|pp[mb]v?|rp[ms]|[$€£]"
    r"|[kmgμuhcdn]?(wh?|v|ah?|va(rh?)?|hz|pa|bar[ag]?|m|g|l|s|j|n|nm|ohm|Ω|mol)|psi[agd]?|atm|torr|(mm|in)\s?(hg|h2o|wc)"
    r"|t|tons?|tonnes?|k?lbs?|gal|bbl|ft|inch(es)?|[gl]p[mh]|tph|s?cf[mh]|mph|kph|knots|sm|db[am]?|ph|ntu|cp|rad|hp|btu"
    r"|h|hrs?|hours?|min(ute)?s?|sec(ond)?s?|ss|d|days?|[cfk]|u|eur|usd|gbp|lux|p\.?u\.?|counts?"
    r"|(milli|kilo)?(volts?|amps?|amperes?|watts?|bars|met(er|re)s?|lit(er|re)s?)"
)
_FACTOR = rf"(?:{_SYMBOL})(?:\^?-?[123])?"
_UNIT = re.compile(rf"(?:1?/)?{_FACTOR}(?:\s?[/·*. ]\s?{_FACTOR}){{0,3}}", re.IGNORECASE)
_BRACKETED = re.compile(r"(.*\S)\s*(?:\[([^\[\]]*)\]|[(（]([^()（）]*)[)）])")


def tidy(text: str) -> str:
    """The text with composed accents and single spaces."""
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").split())


def fold(text: str) -> str:
    """What two spellings of one name share."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_unit(text: str) -> bool:
    return len(text) < 30 and bool(_UNIT.fullmatch(unicodedata.normalize("NFKC", text).strip("[]() ")))


def _bracketed(heading: str) -> re.Match[str] | None:
    return _BRACKETED.fullmatch(heading) if heading.endswith(("]", ")", "）")) else None


def without_brackets(heading: str) -> str:
    return match[1] if (match := _bracketed(heading)) else heading


def split_unit(heading: str) -> tuple[str, str | None]:
    """`Flow [t/h]` is the signal `Flow` in `t/h`; `Tank[3]` and `Flow (north)` are whole names."""
    if match := _bracketed(heading):
        name, square, round_ = match.groups()
        unit = (square or round_ or "").strip()
        set_apart = square is not None and heading[len(name)] == " " and not unit.isdigit()
        if is_unit(unit) or set_apart:
            return name, unit or None
    return heading, None


def split_units(headings: Sequence[str]) -> list[tuple[str, str | None]]:
    """As `split_unit`, but headings that only their brackets tell apart stay whole."""
    stems = list(map(without_brackets, headings))
    uses = Counter(stems)
    return [
        (name if uses[stem] == 1 else heading, unit)
        for heading, stem, (name, unit) in zip(headings, stems, map(split_unit, headings), strict=True)
    ]


def match_names(asked: Collection[str], names: Collection[str]) -> dict[str, str]:
    """For each asked name, the name that differs at most in case, spacing or a unit, if just one does."""
    exact, whole, bare = set(names), defaultdict(set), defaultdict(set)
    for name in names if not exact.issuperset(asked) else ():
        whole[fold(name)].add(name)
        bare[fold(split_unit(name)[0])].add(name)

    def matches(name: str) -> set[str]:
        return whole[fold(name)] or whole[fold(split_unit(name.strip())[0])] | bare[fold(name)]

    meant = {name: {name} if name in exact else matches(name) for name in asked}
    return {name: min(found) for name, found in meant.items() if len(found) == 1}


def match_name(name: str, names: Collection[str]) -> str | None:
    return match_names([name], names).get(name)

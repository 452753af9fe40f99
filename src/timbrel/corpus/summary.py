"""A prepared corpus and its findings, as text for the terminal."""

from collections import defaultdict

from timbrel.corpus.columns import SPLITS
from timbrel.corpus.manifest import Finding, Prepared

LISTED = 50
# Errors come last, so that they stay on the screen.
HEADINGS = {"note": "Note", "dropped": "Left out", "error": "Error"}


def list_findings(findings: list[Finding], limit: int | None = LISTED) -> str:
    """Findings by severity and kind, at most `limit` of each kind."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.severity, finding.kind].append(finding.message)
    lines = []
    for severity, kind in sorted(groups, key=lambda group: list(HEADINGS).index(group[0])):
        messages = groups[severity, kind]
        lines.append(f"{HEADINGS[severity]}: {kind}" + (f" ({len(messages)})" if len(messages) > 1 else ""))
        lines += [f"  {printable(message)}" for message in messages[:limit]]
        if limit and len(messages) > limit:
            lines.append(f"  and {len(messages) - limit} more, which `timbrel check --all` lists")
    return "\n".join(lines)


def describe_splits(prepared: Prepared) -> str:
    lines = []
    for split in SPLITS:
        clips = prepared.clips[prepared.clips["split"] == split]
        counts = {"clip": len(clips)}
        counts |= {name: len(set(clips[name].unique()) - {""}) for name in ("speaker", "sentence", "emotion")}
        counts["session"] = len(clips.loc[clips["session"] != "", ["speaker", "session"]].drop_duplicates())
        described = ", ".join(f"{count} {name}{'s' * (count > 1)}" for name, count in counts.items() if count)
        minutes = clips["duration"].sum() / 60
        lines.append(f"  {split:<5}  " + (f"{described}, {minutes:.1f} min" if len(clips) else "no clips"))
    return "\n".join(lines)


def printable(message: str) -> str:
    """Escape control characters, so that a user's text cannot send commands to the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)

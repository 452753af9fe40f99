"""Ways to look at what `prepare` returns."""


def kinds(prepared, severity):
    return {finding.kind for finding in prepared.findings if finding.severity == severity}


def messages(prepared, kind):
    return "\n".join(finding.message for finding in prepared.findings if finding.kind == kind)


def members(prepared, column):
    """The values of `column` in each split."""
    return {split: set(clips[column]) for split, clips in prepared.clips.groupby("split")}

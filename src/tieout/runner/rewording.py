"""Advice that names flags, in the words of a project file."""

import re
from dataclasses import replace

from tieout.project.load import ProjectSpec
from tieout.project.validation import settings_of
from tieout.result import CheckResult
from tieout.spec.connections import ConnectionSpec
from tieout.spec.files import FileSpec
from tieout.spec.schemas import SchemaSpec

_FLAG = re.compile(
    r"""--([a-z]+(?:-[a-z]+)?)"""
    r"""(?: "([^"=]+)=([^"]*)"| ([^ =]+)=([\w.%]*\w)| (dmy|mdy|none|yes|1|[.,](?= |$)))?"""
)
_SETTINGS = {
    **settings_of(SchemaSpec),
    **settings_of(ConnectionSpec),
    **settings_of(FileSpec),
    "null": None,
}


def in_a_project(result: CheckResult, project: ProjectSpec) -> CheckResult:
    """With advice in the file's words, and with no secret."""
    redacted = project.document.redacted
    message, found, excerpt = result.summary.partition("\nFound: ")
    return replace(
        result,
        summary=redacted(with_settings(message) + found + excerpt),
        notices=tuple(redacted(with_settings(each)) for each in result.notices),
        causes=tuple(
            replace(each, setting=each.setting and with_settings(each.setting, whole=True))
            for each in result.causes
        ),
        inputs=tuple(
            replace(each, label=redacted(each.label), reading=redacted(each.reading))
            for each in result.inputs
        ),
        settings={name: redacted(value) for name, value in result.settings.items()},
    )


def with_settings(text: str, *, whole: bool = False) -> str:
    """`--tolerance a=1` as `tolerance: {a: 1}`. `whole` is for text that is nothing but flags."""

    def as_setting(flag: re.Match[str]) -> str:
        name, column, value = flag[1].replace("-", "_"), flag[2] or flag[4], flag[3] or flag[5]
        if name not in _SETTINGS:
            return flag[0]
        if column:
            return f"{name}: {{{column}: {value}}}"
        if flag[6]:
            return f'{name}: "{flag[6]}"' if flag[6] in ".," else f"{name}: {flag[6]}"
        return f"{name}: true" if whole else {"null": "nulls"}.get(name, name)

    return _FLAG.sub(as_setting, text.replace(" --", ", --") if whole else text)

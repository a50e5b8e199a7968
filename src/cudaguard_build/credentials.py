"""Masks the credentials in text that the guard quotes: a line of a log, a command or a tool's error."""

import re

MASK = "****"
# A word in the name of a variable or an option that holds a credential. A tokenizer's tokens are not secret.
_SECRET = (
    r"(?:(?<![be]os_)(?<!pad_)(?<!unk_)token|secret|passw(?:or)?d|passphrase|credentials?|signature"
    r"|(?:api|access|private|auth|account)[_-]?key|(?<=[a-z\d][_-])key(?![a-z])|(?<=[?&])key"
    r"|(?<![a-z])(?:auth|pass|pwd(?!=/)|pat|sig)(?![a-z]))"
)
_NAME = rf"{_SECRET}(?:[_-][\w-]{{0,40}})?"
_OPTION = rf"(?<![\w-])(?:--(?!no-)[\w-]{{0,40}}?{_SECRET}|-hft)"
_QUOTE = r"""\\?["']"""
_NO_SECRET = r"(?!(?:on|off|true|false|none|null|\d{1,3})(?:[\s,;)]|$)|no such|permission denied)"
_VALUE = rf"""{_NO_SECRET}(?:\[[^]\n]{{1,4096}}]|\\?"[^"\n]{{1,4096}}"|'[^'\n]{{1,4096}}'|["']?[^\s"']+)"""
# Each pattern keeps its first group, and masks the rest.
_PATTERNS = (
    r"(://[^\s/:@]{0,256}:)(?!\d+[/\s])\S{1,4096}(?=@[\w.\[-])",  # the password of a URL
    r"(https?://)[^\s/:@]{1,4096}(?=@[\w.\[-])",  # a token in place of the user
    r"(://[^\s/]{1,256}/t/)[\w-]{16,}",  # the token of a conda channel
    rf"""(authorization(?:{_QUOTE})?\s?[:=]\s?(?:{_QUOTE})?(?:(?:basic|bearer|token)\s)?)[^\s"']+""",
    r"(\bbearer\s)[\w.~+/=-]{6,}",
    r"(\b(?:set-)?cookie:\s)[^\n\"']+",
    rf"({_NAME}(?::(?:string|internal))?(?:=(?!=)|\s=\s)){_VALUE}",  # a variable or an option
    rf"({_NAME}{_QUOTE}\s?:\s?){_VALUE}",  # a key of JSON or of a dictionary
    rf"((?:[_-]{_SECRET}|\b(?:password|api-?key|(?<!unexpected )(?<!invalid )token)):\s){_VALUE}",  # a header
    rf"({_OPTION}(?:\s|{_QUOTE},\s?)(?![\"']?-)){_VALUE}",  # also in a list, as Python prints a command
    rf"((?<![\w-])(?:-u|--user)(?:[\s=]|{_QUOTE},\s?)[^\s:]{{1,256}}:)(?!\d+\b)[^\s\"']+",  # curl's
    rf"(\blogin\s(?:\S{{1,256}}\s){{0,4}}?(?:-p|password)\s){_VALUE}",  # docker's, and a line of .netrc
    r"(\b(?:gh[pousr]|hf)_)[a-z\d]{20,}",  # tokens that name their issuer
    r"(\b(?:github_pat_|glpat-|nvapi-|pypi-(?=AgE)|sk-|xox[abp]-))[\w-]{20,}",
)
# Most text has none of these, and then the patterns need not even be compiled.
_SIGN = re.compile(
    r"[=@]|/t/|-u|-hft|auth|bearer|cookie|token|secret|pass|key|cred|sig|pat|pwd|login|hf_|gh._|pi-|sk-|xox"
)


def mask_credentials(text: str) -> str:
    """Return the text with each password, token and key replaced by asterisks."""
    if _SIGN.search(text.lower()):
        for pattern in _PATTERNS:
            text = re.sub(pattern, rf"\1{MASK}", text, flags=re.IGNORECASE)
    return text


def quotation(text: str, limit: int) -> str:
    """Return the start of a text. It is masked first, since a credential that is cut cannot be recognized."""
    return mask_credentials(text)[:limit]

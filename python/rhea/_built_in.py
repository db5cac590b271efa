"""Names for the tools that are inside the `rhea` program."""


class BuiltIn:
    """Stands for one of them in `tools` or `extra_tools`."""

    name: str


class AskUser(BuiltIn):
    name = "AskUser"


class Bash(BuiltIn):
    name = "Bash"


class Delegate(BuiltIn):
    name = "Delegate"


class Edit(BuiltIn):
    name = "Edit"


class Glob(BuiltIn):
    name = "Glob"


class Grep(BuiltIn):
    name = "Grep"


class Read(BuiltIn):
    name = "Read"


class ReadImage(BuiltIn):
    name = "ReadImage"


class ReadPDF(BuiltIn):
    name = "ReadPDF"


class ScholarSearch(BuiltIn):
    name = "ScholarSearch"


class StrReplaceEditor(BuiltIn):
    name = "str_replace_editor"


class TerminalInterrupt(BuiltIn):
    name = "TerminalInterrupt"


class TerminalKill(BuiltIn):
    name = "TerminalKill"


class TerminalRead(BuiltIn):
    name = "TerminalRead"


class TerminalStart(BuiltIn):
    name = "TerminalStart"


class TerminalWrite(BuiltIn):
    name = "TerminalWrite"


class WebFetch(BuiltIn):
    name = "WebFetch"


class WebSearch(BuiltIn):
    name = "WebSearch"


class Write(BuiltIn):
    name = "Write"

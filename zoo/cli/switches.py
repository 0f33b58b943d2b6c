"""Help text in which a switch, such as `--version`, is not shown as taking a value."""

from typing import Any

from typer.core import TyperGroup, TyperOption


class PlainSwitches(TyperGroup):
    """A group that blanks the type of its own switches and of its commands'.

    Typer prints each option's type, and `--version <bool>` reads as `--version true`.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        for command in (self, *self.commands.values()):
            for param in command.get_params(ctx):
                if isinstance(param, TyperOption) and param.is_flag:
                    param.metavar = ""
        return super().parse_args(ctx, args)

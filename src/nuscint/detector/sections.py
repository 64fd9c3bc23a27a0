"""Parts of a description that may be left out, until some work needs them."""

from typing import TYPE_CHECKING, Any, ClassVar

from nuscint.errors import InputError
from nuscint.settings import Settings

# The default of a field that may be left out. Its type stays that of the value, since reading it is an error.
LEFT_OUT: Any = object()


class Section(Settings):
    """A field that was left out is in no file that carries the section, and reading it names it."""

    # Where the section stands in the TOML file.
    PREFIX: ClassVar[str] = ""

    def model_post_init(self, context: Any, /) -> None:
        for name in [name for name, value in self.__dict__.items() if value is LEFT_OUT]:
            del self.__dict__[name]

    def has(self, name: str) -> bool:
        return name in self.__dict__

    # Seen by a type checker, this would make every misspelt field pass.
    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            if name in type(self).model_fields:
                raise InputError(
                    f"The detector's description has no `{self.PREFIX}{name}`, which this work needs. "
                    "Add it to the detector's TOML file, and name that file with --detector."
                )
            return super().__getattr__(name)

"""The ranges that the aggregators' options are checked against."""

from typing import Annotated

from pydantic import Field

Size = Annotated[int, Field(ge=1)]
Dropout = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]

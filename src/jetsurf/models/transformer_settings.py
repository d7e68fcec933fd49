"""The size of a transformer, for every model that has one."""

from typing import Self

from pydantic import Field, model_validator

from jetsurf.models.model import ModelSettings


class TransformerSettings(ModelSettings):
    layers: int = Field(12, ge=1, le=256)
    width: int = Field(256, ge=1, le=16384)
    heads: int = Field(8, ge=1)
    feedforward: int = Field(1024, ge=1, le=65536)
    dropout: float = Field(0, ge=0, lt=1)

    @property
    def block_size(self) -> int:
        return self.width * (4 * self.width + 2 * self.feedforward)

    @model_validator(mode="after")
    def _heads_divide_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"width {self.width} must be a multiple of heads, {self.heads}")
        return self

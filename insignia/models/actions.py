"""Actions: writes that were sent under one id, and can be undone together."""

from datetime import datetime

from pydantic import BaseModel, Field


class Action(BaseModel):
    id: str
    time: datetime = Field(description="Of its first write.")
    added: int = Field(description="The references that it made.")
    changed: int = Field(description="Those that it edited or replaced.")
    deleted: int


class Undone(BaseModel):
    removed: list[str] = Field(default=[], description="The references that the action had made.")
    restored: list[str] = Field(default=[], description="Those that are again what they were before it.")

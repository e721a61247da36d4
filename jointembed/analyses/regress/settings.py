"""Options of `regress`."""

from jointembed.analyses.inference.settings import By, Top, ValidationSettings


class RegressSettings(ValidationSettings):
    top: Top = 10
    by: By = None

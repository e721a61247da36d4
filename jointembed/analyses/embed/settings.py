"""Options of `embed` and `project`."""

from jointembed.features.settings import EmbedSettings
from jointembed.settings import Device, Settings, Where

__all__ = ["EmbedSettings", "ProjectSettings"]


class ProjectSettings(Settings):
    where: Where = ()
    device: Device = "cpu"

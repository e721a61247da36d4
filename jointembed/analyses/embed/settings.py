"""Options of `project`. Those of `embed` are in `features.settings`."""

from jointembed.settings import Device, Settings, Where


class ProjectSettings(Settings):
    where: Where = ()
    device: Device = "cpu"

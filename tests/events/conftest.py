import pytest

import jointembed as je


@pytest.fixture
def read(tmp_path):
    """Imports a log from its text, in memory."""

    def run(content, every="1d", time_column=3, **options):
        (tmp_path / "log.txt").write_text(content)
        return je.import_graphs(
            tmp_path / "log.txt", time_column=time_column, every=every, **options
        )

    return run

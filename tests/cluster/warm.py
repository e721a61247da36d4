"""What the server of `processes` does once, so that the processes forked from it need not.

Nothing here may start a thread.
"""

import gc
from importlib import import_module

from distributed.versions import get_versions
from threadpoolctl import threadpool_limits

from jointembed.reports import parts, style
from jointembed.runner import one_blas_thread
from jointembed.verbs import VERBS

for verb in VERBS:
    if verb.function and not verb.needs:
        import_module(f"jointembed.analyses.{verb.folder}.run")
    if verb.plots and not verb.needs:
        import_module(f"jointembed.analyses.{verb.folder}.figures")
get_versions()
assert parts.Picture(style.panels()[0], "To load the fonts").url
with one_blas_thread():  # which searches for the libraries only once
    pass
threadpool_limits(1)
gc.freeze()  # or each process would copy the libraries' objects, to search them for garbage
gc.set_threshold(20_000)

"""What the server of `processes` does once, so that the processes forked from it need not.

Nothing here may start a thread.
"""

import gc
import io
from importlib import import_module

from distributed.versions import get_versions
from threadpoolctl import threadpool_limits

from jointembed.reports import style
from jointembed.runner import one_blas_thread
from jointembed.verbs import VERBS

for verb in VERBS:
    if verb.function:
        import_module(f"jointembed.analyses.{verb.folder}.run")
    if verb.plots:
        import_module(f"jointembed.analyses.{verb.folder}.figures")
get_versions()
style.panels()[0].savefig(io.BytesIO(), format="png")  # which loads the fonts
with one_blas_thread():  # which searches for the libraries only once
    pass
threadpool_limits(1)
gc.freeze()  # or each process would copy the libraries' objects, to search them for garbage
gc.set_threshold(20_000)

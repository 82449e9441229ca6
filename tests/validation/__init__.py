"""Statistical claims, shown by simulation. Run with `make validate`."""

import os
import warnings

# Replicates run in one process per core.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", RASCH_THREADS="1")
warnings.simplefilter("ignore", UserWarning)

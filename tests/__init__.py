import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests run in two processes

"""Compiles a kernel once and sends it to worker processes, which load the same library by path."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tvm_ffi.cpp import load_inline

SOURCE = """
double sum_of_squares(tvm::ffi::TensorOf<const double, 1> x) {
  double sum = 0;
  for (int64_t i = 0; i < x.numel(); ++i) sum += x(i) * x(i);
  return sum;
}
"""


def on_a_process_pool(kernel, chunks):
    with ProcessPoolExecutor(2, mp_context=multiprocessing.get_context("spawn")) as pool:
        return sum(pool.map(kernel, chunks))


def on_a_dask_cluster(kernel, chunks):
    """Needs `dask[distributed]`. Workers on other machines need the library at the same path."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=2,
        host="127.0.0.1",
        dashboard_address=None,
        # Even with no dashboard, the scheduler would take port 8787.
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        return sum(client.gather(client.map(kernel, chunks)))


if __name__ == "__main__":
    kernel = load_inline("squares", cpp_sources=SOURCE, functions="sum_of_squares").sum_of_squares
    chunks = np.split(np.arange(1000.0), 4)
    print("process pool:", on_a_process_pool(kernel, chunks))
    print("dask:", on_a_dask_cluster(kernel, chunks))

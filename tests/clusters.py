from distributed import LocalCluster


def local_cluster(n_workers, threads_per_worker=1, **options):
    """On the loopback and any free port: otherwise two test processes would both ask for 8787."""
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return LocalCluster(
        n_workers=n_workers, threads_per_worker=threads_per_worker, **addresses, **options
    )

from bench.suite import WORKLOADS


class Workloads:
    params = (list(WORKLOADS),)
    param_names = ("workload",)
    timeout = 300

    def setup(self, name: str) -> None:
        self.run = WORKLOADS[name]().run
        self.run()  # so that --quick does not time compiling

    def time_run(self, name: str) -> None:
        self.run()

    def peakmem_run(self, name: str) -> None:
        self.run()

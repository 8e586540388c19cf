"""A contract for import-linter: no package imports another's modules that start with "_"."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    def check(self, graph, verbose):
        trespasses = []
        for module in graph.modules:
            root, *path = module.split(".")
            if root == "fastml" and any(part.startswith("_") for part in path[1:]):
                importers = graph.find_modules_that_directly_import(module)
                outsiders = (one for one in importers if one.split(".")[1:2] != path[:1])
                trespasses += [f"{one} -> {module}" for one in outsiders]
        return ContractCheck(kept=not trespasses, metadata={"trespasses": sorted(trespasses)})

    def render_broken_contract(self, check):
        for trespass in check.metadata["trespasses"]:
            output.print_error(trespass)

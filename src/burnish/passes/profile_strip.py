"""Removes the debug records in which a profile's observations have travelled, once no pass needs them."""

from collections.abc import Iterable

from burnish.findings import Remark
from burnish.ir.module import Module
from burnish.options import Options
from burnish.profile.observations import detach_all


def run(module: Module, options: Options) -> Iterable[Remark]:
    detach_all(module)
    return ()

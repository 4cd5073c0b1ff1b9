"""Running IR natively in this process, with LLVM's JIT.

A trap in the code, an unknown intrinsic or bad inline assembly ends the process: compile and call inside
`workers.isolate` unless the module is known to be good.
"""

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from burnish.toolchain.llvm import LlvmError, parse, target_machine


class Jit:
    """A module compiled for this machine's CPU, with no IR pass run on it. Addresses are valid while it lives.

    Compiling many functions in one module is several times cheaper than compiling each alone.
    """

    def __init__(self, text: str, level: int = 2) -> None:
        triple = llvm.get_process_triple()
        # An engine takes its target machine for its own, so each needs a new one.
        machine = target_machine(
            triple, llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten(), level, jit=True
        )
        try:
            module = parse(text)
        except RuntimeError as error:
            raise LlvmError(str(error)) from None
        module.triple = triple
        module.data_layout = str(machine.target_data)
        self._engine = llvm.create_mcjit_compiler(module, machine)
        self._engine.finalize_object()
        self._engine.run_static_constructors()

    def address(self, name: str) -> int:
        """Where a function or global variable with external linkage lies. The name has no `@`."""
        address: int = self._engine.get_global_value_address(name)
        if not address:
            raise LlvmError(f"the module exports no symbol {name!r}")
        return address

    def function(self, name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
        """A function as a Python callable, given its ctypes signature. It keeps the code alive."""
        function: Any = ctypes.CFUNCTYPE(result, *parameters)(self.address(name))
        function.owner = self
        return function  # type: ignore[no-any-return]

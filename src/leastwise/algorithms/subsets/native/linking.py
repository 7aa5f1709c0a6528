"""Compile all the kernels as one program, which LLVM optimises once.

Left to itself, Numba optimises each function with all that it calls, and makes machine code of it: the same code over
again at each level of the calls.
"""

from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler, compiler_machinery, registry, typed_passes, types, untyped_passes
from numba.extending import lower_builtin

from leastwise.algorithms.subsets import simd
from leastwise.algorithms.subsets.native.values import BUILTINS, declare, inner_type, inner_value

_TARGET = registry.cpu_target
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.IRLegalization,
    typed_passes.AnnotateTypes,
    typed_passes.NativeLowering,
    typed_passes.NoPythonBackend,
)


class _Unoptimised(codegen.JITCodeLibrary):  # type: ignore[misc]
    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self.codegen._data_layout


class _Kernels(_Unoptimised):
    """Never finished, since another entry may need more of them."""

    def finalize(self) -> None:
        while self._linking_libraries:
            self._final_module.link_in(self._linking_libraries.pop()._get_module_for_linking(), preserve=True)
        self._shared_module = None


class _Program(_Unoptimised):
    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == binding.Linkage.linkonce_odr:
                function.linkage = "internal"
        # The loops that matter are vectorised and unrolled by hand.
        options = binding.create_pipeline_tuning_options(speed_level=1)
        options.loop_vectorization = options.loop_unrolling = options.loop_interleaving = False
        builder = binding.create_pass_builder(self.codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _Pipeline(compiler.CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        manager = compiler_machinery.PassManager("kernels")
        for each in _PASSES:
            manager.add_pass(each)
        manager.finalize()
        return [manager]


class EntryPipeline(_Pipeline):
    """For a function that Python calls."""

    def define_pipelines(self) -> list[Any]:
        self.state.library = _Program(self.state.targetctx.codegen(), "entry")
        self.state.library.enable_object_caching()
        return super().define_pipelines()


@cache
def _kernels() -> _Kernels:
    return _Kernels(_TARGET.target_context.codegen(), "kernels")


@cache
def _specialised(function: Callable[..., Any], inline: bool, *kinds: Any) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.error_model, flags.forceinline = False, "numpy", inline
    twin = FunctionType(function.__code__, function.__globals__ | BUILTINS)
    return _Pipeline(_TARGET.typing_context, _TARGET.target_context, _kernels(), kinds, None, flags, {}).compile_extra(
        twin
    )


def _teach(function: Callable[..., Any], inline: bool) -> None:
    specialised = partial(_specialised, function, inline)

    def call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        callee = specialised(*map(inner_type, signature.args))
        if context.active_code_library is not _kernels():
            context.add_linking_libs([_kernels()])
        arguments = [inner_value(context, builder, *pair) for pair in zip(signature.args, values, strict=True)]
        # A kernel cannot raise.
        return context.call_internal_no_propagate(builder, callee.fndesc, callee.signature, arguments)[1]

    declare(function, lambda *kinds: types.unliteral(specialised(*map(inner_type, kinds)).signature.return_type))
    lower_builtin(function, types.VarArg(types.Any))(call)


for _kernel in simd.KERNELS:
    _teach(*_kernel)
